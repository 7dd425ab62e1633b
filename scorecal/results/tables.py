"""The content of results.json as tidy frames, with a row for each card and whatever the table lists."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

# By table, the path from a card to its rows. A step "*name" takes each entry of a list, or of a mapping, whose key
# becomes the column of that name.
_OF_RUNS = {
    "lights": "lights/*test",
    "level": "level",
    "bridge": "bridge/*",
    "development_bridge": "level/bridge/*",
    "attribution_segments": "attribution/segments/*",
    "what_if": "what_if/*",
    "evidence": "evidence/*check",
    "methods": "held_out/forecasts/*forecast",
    "reliability": "held_out/forecasts/*forecast/reliability/*",
    "ranking": "ranking",
    "gains": "gains/*",
    "concentration": "concentration",
    "neighbours": "soundness/neighbours/*",
    "suggested_scale": "soundness/suggested/*",
    "assigned": "assigned/grades/*",
    "psi": "stability",
    "stability": "stability/bins/*",
    "cohorts": "cohorts/*",
    "early_read": "early/cohorts/*",
    "current_series": "level/current/series/*",
    "years": "level/years/*",
    "cycle": "level/cycle/grades/*",
    "segments": "segments/levels/*",
    "challenger": "challenge",
    "swap_set": "swap_set/*",
    "impact": "impact",
    "cut_offs": "impact/cut_offs/*",
    "curve": "curve/points/*",
    "special": "special/*",
    "mapping": "mapping/*",
    "reconciliation": "reconciliation/*",
    "exclusions": "exclusions/periods/*",
    "leavers": "leavers/grades/*",
    "development": "development",
}
_OF_PACKS = {
    "lights": "lights/*test",
    "trend": "trend/*",
    "stability": "stability/bins/*",
    "inputs": "inputs/*",
    "input_bins": "inputs/*input/bins/*",
    "ranking": "outcomes/ranking",
    "early_read": "outcomes/early/cohorts/*",
    "vintages": "outcomes/vintages/*",
}

Json = Mapping[str, Any]
Rows = list[dict[str, Any]]


def tables_of_run(results: Json) -> dict[str, pd.DataFrame]:
    """Every table is there, and is empty where the run has nothing for it."""
    cards, aligned, combined = results["cards"], results["alignment"], results["portfolio"]
    tables = {name: _listed(cards, path) for name, path in _OF_RUNS.items()}
    tables["backtests"] = _backtests(cards, "backtests")
    tables["attribution"] = [
        {"card": row["card"], "cause": cause, "change": row[cause]}
        for row in _listed(cards, "attribution")
        for cause in ("mix", "risk", "margins")
    ]
    tables["alignment"] = [
        {
            "card": name,
            **_flat(grade),
            **{key: column[at] for key, column in card.items() if isinstance(column, list)},
        }
        for name, card in aligned["cards"].items()
        for at, grade in enumerate(aligned["grades"])
    ]
    grades = [grade["grade"] for grade in aligned["grades"]]
    for name, part, key in (("regrading", "impact", "moves"), ("migration", "migration", "counts")):
        tables[name] = [
            {"card": card, "from_grade": grades[start], "to_grade": grades[end], "rows": rows}
            for card, own in cards.items()
            for start, line in enumerate((own[part] or {}).get(key) or ())
            for end, rows in enumerate(line)
            if rows
        ]
    tables["portfolio"] = [*_rows(combined, ["portfolio"], {}), *_rows(combined, ["grades", "*"], {})]
    tables |= {name: list(map(_flat, results["history"][name])) for name in ("runs", "approvals", "findings")}
    frames = _frames(tables)
    frames["runs"].columns = frames["runs"].columns.str.removeprefix("figures_")
    return frames | {
        name: frames[name].rename(columns={"move": "move_bp"}) for name in ("bridge", "development_bridge")
    }


def tables_of_pack(results: Json) -> dict[str, pd.DataFrame]:
    cards = results["cards"]
    tables = {name: _listed(cards, path) for name, path in _OF_PACKS.items()}
    tables["trend"] = [
        {key: row[key] for key in row if not key.startswith("grades_")} for row in tables["trend"]
    ]
    tables["grades"] = [
        {
            "card": name,
            "month": month["month"],
            "grade": grade,
            "share": share,
            "reference": card["reference_grades"].get(grade),
        }
        for name, card in cards.items()
        for month in card["trend"]
        for grade, share in month["grades"].items()
    ]
    return _frames(tables | {"backtests": _backtests(cards, "outcomes/backtests")})


def _backtests(cards: Json, path: str) -> Rows:
    return [
        {"card": row["card"], "kind": kind, "group": row.pop(kind, None)} | row
        for name, card in cards.items()
        for kind, part in (("portfolio", "portfolio"), ("grade", "grades/*"), ("segment", "segments/*"))
        for row in _listed({name: card}, f"{path}/{part}")
    ]


def _listed(cards: Json, path: str) -> Rows:
    return list(_rows(cards, ["*card", *path.split("/")], {}))


def _rows(value: Any, steps: list[str], keys: dict[str, Any]) -> Iterator[dict[str, Any]]:
    if not isinstance(value, dict | list):
        return
    if not steps:
        yield keys | _flat(value) if isinstance(value, dict) else keys
    elif not steps[0].startswith("*"):
        yield from _rows(dict(value).get(steps[0]), steps[1:], keys)
    elif isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, dict):
                yield from _rows(item, steps[1:], keys | {steps[0][1:]: key})
    else:
        for item in value:
            yield from _rows(item, steps[1:], keys | {name: item[name] for name in [steps[0][1:]] if name})


def _flat(row: Json, prefix: str = "") -> dict[str, Any]:
    """Nested figures get joined names. Lists have tables of their own, and sentences are in the workbook."""
    flat: dict[str, Any] = {}
    for key, value in row.items():
        if key == "months" and isinstance(value, list):
            flat |= dict(zip((f"{prefix}first_month", f"{prefix}last_month"), value, strict=True))
        elif isinstance(value, dict) and "values" not in value:
            flat |= _flat(value, f"{prefix}{key}_")
        elif not isinstance(value, dict | list):
            flat["light" if prefix + key == "light_status" else prefix + key] = value
    return flat


def _frames(tables: Mapping[str, Rows]) -> dict[str, pd.DataFrame]:
    return {
        name: pd.DataFrame(rows) if rows else pd.DataFrame(columns=_empty(name))
        for name, rows in tables.items()
    }


def _empty(name: str) -> list[str]:
    return {"attribution": ["card", "cause", "change"], "inputs": ["card", "input", "psi"]}.get(
        name, ["card"]
    )
