"""The examples in the manual and the docstrings run."""

import doctest
import importlib
import json
import pkgutil
import re
import shutil
import tempfile
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

import scorecal
from scorecal.config.file import ConfigFile
from tests.manual import executed, followed

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
WITH_OUTPUT = [ROOT / "README.md", ROOT / "docs/tutorial.md"]
NOTEBOOK = ROOT / "docs/notebook.ipynb"


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks(page, "python") and page not in WITH_OUTPUT],
    ids=lambda page: page.name,
)
def test_the_python_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)


@pytest.mark.parametrize("page", WITH_OUTPUT, ids=lambda page: page.name)
def test_a_page_shows_what_its_commands_print(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    assert followed(text) == text, "Renew it with:  python .ci/tutorial"


def test_the_notebook_shows_what_its_cells_give(tmp_path, monkeypatch):
    def shown(notebook):
        """A plot's bytes depend on the fonts, and a frame's spacing on the version of pandas."""
        outputs = [output["data"] for cell in notebook["cells"] for output in cell.get("outputs", [])]
        return ["".join(data.get("text/plain", "a plot")).split() for data in outputs]

    monkeypatch.chdir(tmp_path)
    notebook = json.loads(NOTEBOOK.read_text(encoding="utf-8"))
    assert shown(executed(notebook)) == shown(notebook), "Renew it with:  python .ci/tutorial"
    assert (tmp_path / "validation.xlsx").is_file()


def merged(base, change):
    if not (isinstance(base, dict) and isinstance(change, dict)):
        return change
    return base | {key: merged(base.get(key), value) for key, value in change.items()}


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")], ids=lambda page: page.name)
def test_the_configs_on_a_page_are_valid(page):
    """A task page's fragments are tried as changes to the demo's config."""
    demo = tomllib.loads((ROOT / "templates/demo.toml").read_text(encoding="utf-8"))
    for table in map(tomllib.loads, blocks(page, "toml")):
        whole = "cards" in table and "data" in table
        if whole or page.parent.name == "tasks":
            config = table if whole else merged(demo, table)
            assert list(ConfigFile.read(config).resolve().cards) == list(config["cards"])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)


def leads_somewhere(link, page):
    """Whether its file is there, and the heading that its anchor names as GitHub spells it."""
    file, _, anchor = link.partition("#")
    target = page.parent / file if file else page
    if not (anchor and target.is_file()):
        return target.exists()
    headings = re.findall(r"^#+ (.*)", prose(target), re.MULTILINE)
    return anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)]+)", prose(page))
    assert [link for link in links if not leads_somewhere(link, page)] == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / link for link in re.findall(r"\]\(([^)#]+)", prose(PAGES[0]))}
    assert [page.name for page in [*PAGES[1:], NOTEBOOK] if page not in linked] == []


def test_the_pages_and_scripts_that_code_and_docs_name_exist():
    sources = [
        path for folder in ("scorecal", "templates", "benchmarks") for path in (ROOT / folder).rglob("*")
    ]
    texts = [
        path.read_text(encoding="utf-8") for path in PAGES + sources if path.suffix in (".md", ".py", ".toml")
    ]
    named = set(re.findall(r"(?:docs|benchmarks|tests)/[\w/-]+\.(?:md|py)(?:#[\w-]+)?", "\n".join(texts)))
    modules = set(re.findall(r"python -m benchmarks\.(\w+)", "\n".join(texts)))
    assert named and [name for name in named if not leads_somewhere(name, PAGES[0])] == []
    assert modules and modules <= {path.stem for path in (ROOT / "benchmarks").iterdir()}


def test_the_reference_names_everything_public():
    text = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    listed = re.findall(r"`([\w.]+)`", text[text.index("\n## ") :])
    assert sorted(listed) == sorted([*scorecal.__all__, "sklearn.CalibratedClassifier"])


def test_each_source_is_cited_and_each_picture_shown():
    text = "\n".join(prose(page) for page in PAGES if page.name != "bibliography.md")
    authors = re.findall(r"^- \*\*(\w+)", prose(ROOT / "docs/bibliography.md"), re.MULTILINE)
    pictures = [f"images/{path.name}" for path in (ROOT / "docs/images").iterdir()]
    assert authors and [name for name in authors + pictures if name not in text] == []


def test_the_examples_in_docstrings_run(tmp_path, monkeypatch):
    """Each in a folder of its own. The demo is run once, and copied for those that start from it."""
    made = scorecal.demo(tmp_path / "made")

    def copied(out):
        shutil.copytree(tmp_path / "made", out)
        return tuple(replace(run, folder=Path(out, "reports", run.folder.name)) for run in made)

    monkeypatch.setattr(scorecal, "demo", copied)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    names = [module.name for module in pkgutil.walk_packages(scorecal.__path__, "scorecal.")]
    modules = [importlib.import_module(name) for name in names if "__main__" not in name]
    runner = doctest.DocTestRunner()
    for test in (
        test for module in modules for test in doctest.DocTestFinder().find(module) if test.examples
    ):
        monkeypatch.chdir(tempfile.mkdtemp(dir=tmp_path))
        runner.run(test)
    assert runner.failures == 0 < runner.tries
