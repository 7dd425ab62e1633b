"""Makes a site of pages that are written for a Git viewer.

It adds the README and the other files outside docs/ that pages link to, shows the notebook as a page, and puts
each name's docstring under the lists of docs/reference.md.
"""

import json
import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).resolve().parents[1]
TOP_PAGES = ("README.md", "CHANGELOG.md", "CONTRIBUTING.md")
# The file of a relative link, without its anchor.
LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#]+")
NAMES = re.compile(r"^`[\w.]+`(?:,\s`[\w.]+`)*$", re.MULTILINE)


def on_files(files, config):
    outside = set(TOP_PAGES)
    for page in [*(ROOT / name for name in TOP_PAGES), *(ROOT / "docs").rglob("*.md")]:
        for link in LINK.findall(page.read_text(encoding="utf-8")):
            target = (page.parent / link).resolve()
            if target.is_file() and not target.is_relative_to(ROOT / "docs"):
                outside.add(target.relative_to(ROOT).as_posix())
    for name in sorted(outside):
        files.append(File.generated(config, name, abs_src_path=str(ROOT / name)))
    files.append(File.generated(config, "notebook.md", content=notebook_page()))


def on_page_markdown(markdown, page, **_):
    name = page.file.src_uri
    if name == "notebook.md":
        return markdown
    if name == "reference.md":
        markdown = NAMES.sub(with_docstrings, markdown)
    folder = posixpath.dirname(name if name in TOP_PAGES else f"docs/{name}")

    def on_the_site(link):
        target = posixpath.normpath(posixpath.join(folder, link[0])).removeprefix("docs/")
        return posixpath.relpath(target.replace(".ipynb", ".md"), posixpath.dirname(name) or ".")

    return LINK.sub(on_the_site, markdown)


def with_docstrings(listed):
    names = re.findall(r"[\w.]+", listed[0])
    links = ", ".join(f"[`{name}`][scorecal.{name}]" for name in names)
    return "\n\n".join([links, *(f"::: scorecal.{name}" for name in names)])


def notebook_page():
    parts = []
    for cell in json.loads((ROOT / "docs/notebook.ipynb").read_text(encoding="utf-8"))["cells"]:
        source = "".join(cell["source"])
        parts.append(f"```python\n{source}\n```" if cell["cell_type"] == "code" else source)
        for output in cell.get("outputs", []):
            if picture := output["data"].get("image/png"):
                parts.append(f"![The plot of the cell above](data:image/png;base64,{picture})")
            else:
                parts.append(f"```text\n{''.join(output['data']['text/plain'])}\n```")
    return "\n\n".join([*parts, "[Download this notebook](notebook.ipynb)."])
