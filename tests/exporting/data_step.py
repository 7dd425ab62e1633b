"""Without SAS at hand, a data step's statements are translated to Python, line by line."""

import math
import re


def is_missing(value):
    return value is None or value != value or not str(value).strip()


def as_number(text):
    try:
        return float(text)
    except ValueError:
        return None


def printed(value):
    """A missing number is a point, and a whole one has no decimals. Give a missing text as ""."""
    if value is None or value != value:
        return "."
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value).strip()


SAS_FUNCTIONS = {
    "MISSING": is_missing,
    "NMISS": is_missing,
    "CATS": printed,
    "KUPCASE": str.upper,
    "INPUT": as_number,
    "STRIP": str.strip,
    "PRXCHANGE": lambda rule, times, text: re.sub(*rule.split("/")[1:3], text, count=times),
    "LOG": math.log,
    "EXP": math.exp,
}


def python(text):
    text = re.sub(r"'(\w+)'n", r"\1", text).replace(", ?? BEST32.", "").replace("' '", "''")
    return re.sub(r"\b(OR|AND|NOT|IN)\b", lambda word: word[0].lower(), re.sub(r"= \.$", "= None", text))


def run_data_step(code, rows):
    """The variables that the step declares, by name. The step's own indentation gives its blocks."""
    body = code[code.index("\n", code.index("(keep=")) + 1 : code.index("  drop ")]
    assert body.count("select;") + body.count(" do;") == body.count("end;")
    lines = []
    for line in body.splitlines():
        margin, line = " " * ((len(line) - len(line.lstrip()) - 2) // 4), line.strip().removesuffix(";")
        if line == "select":
            lines.append(f"{margin}if False: pass")
        elif found := re.fullmatch(r"(?:when (\(.*?\)) |otherwise ?)(do|\S+ = .*|)", line):
            start = f"elif {python(found[1]).replace(' = ', ' == ')}" if found[1] else "else"
            lines.append(f"{margin}{start}: {'' if found[2] == 'do' else python(found[2]) or 'pass'}")
        elif found := re.fullmatch(r"call missing\((.*)\)", line):
            lines.append(f"{margin}{python(found[1])} = None")
        elif not line.startswith(("/*", "length", "end")):
            lines.append(margin + python(line))
    step = compile("\n".join(lines), "step", "exec")
    for row in rows:
        exec(step, dict(SAS_FUNCTIONS), row)
    # SAS has no missing text other than blanks.
    return {
        name: [row[name] if name.endswith("flag") or row[name] != "" else None for row in rows]
        for name in re.findall(r"length '(\w+)'n", body)
    }
