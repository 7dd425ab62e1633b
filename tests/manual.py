"""Follows a page of the manual as a reader would, and runs its notebook. The tests and .ci/tutorial share it."""

import ast
import base64
import contextlib
import copy
import io
import re
import shlex
from pathlib import Path

import scorecal as sc
from scorecal.cli import app

BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
RUN_NAME = re.compile(r"(?:run|adoption|override)-\d{8}-\d{6}-[0-9a-f]{6}")


def followed(page):
    """The page with the output that it gives today, in the working folder and after the demo, if it needs that.

    Each `$ scorecal` line of a console block is run. A TOML block becomes scorecal.toml. A Python block is
    executed, and the text block after it is what it prints. Run names hold the clock, so the page keeps its
    own, and they stand for the real ones in order of appearance.
    """
    if "scorecal-demo/" in page:
        sc.demo()
    unused = iter(dict.fromkeys(RUN_NAME.findall(page)))
    shown, names, printed = {}, {}, ""

    def as_shown(match):
        if match[0] not in shown:
            shown[match[0]] = next(unused, match[0])
        return shown[match[0]]

    def output_of(action):
        with contextlib.redirect_stdout(io.StringIO()) as output:
            action()
        lines = RUN_NAME.sub(as_shown, output.getvalue()).replace("\\", "/").splitlines()
        return "".join(f"{line.rstrip()}\n" for line in lines)

    def command(line):
        real = {name: actual for actual, name in shown.items()}
        arguments = shlex.split(RUN_NAME.sub(lambda match: real[match[0]], line))[2:]

        def call():
            assert not app(arguments, prog_name="scorecal", standalone_mode=False), line

        return f"{line}\n{output_of(call)}"

    def block(match):
        nonlocal printed
        language, text = match.groups()
        if language == "console":
            text = "\n".join(map(command, re.findall(r"^\$ .*", text, re.MULTILINE)))
        elif language == "toml":
            Path("scorecal.toml").write_text(text, encoding="utf-8")
        elif language == "python":
            printed = output_of(lambda: exec(text, names))
        elif language == "text":
            text = printed
        return f"```{language}\n{text}```"

    return BLOCK.sub(block, page)


def executed(notebook):
    """The notebook with the outputs that it gives today: the value of each cell's last line, or its plots."""
    import matplotlib.pyplot as plt

    plt.switch_backend("Agg")
    plt.close("all")
    notebook, names = copy.deepcopy(notebook), {}
    for number, cell in enumerate((cell for cell in notebook["cells"] if cell["cell_type"] == "code"), 1):
        code = ast.parse("".join(cell["source"]))
        last = ast.unparse(code.body.pop()) if isinstance(code.body[-1], ast.Expr) else "None"
        exec(compile(code, f"cell {number}", "exec"), names)
        value = eval(last, names)
        shown = [{"image/png": as_png(plt.figure(figure))} for figure in plt.get_fignums()]
        plt.close("all")
        cell["execution_count"] = number
        cell["outputs"] = [
            {"output_type": "display_data", "metadata": {}, "data": data}
            for data in shown or [{"text/plain": repr(value).splitlines(keepends=True)}]
        ]
    return notebook


def as_png(figure):
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=72, metadata={"Software": None})
    return base64.b64encode(file.getvalue()).decode()
