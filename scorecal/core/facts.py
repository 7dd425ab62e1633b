"""How a result shows itself, in a terminal and in a notebook."""

from collections.abc import Mapping
from dataclasses import dataclass
from html import escape

import pandas as pd


@dataclass(frozen=True, eq=False)
class Printout:
    """A title, some named facts, and perhaps a table. An empty fact is not shown."""

    title: str
    facts: Mapping[str, str]
    table: pd.DataFrame | None = None

    def text(self) -> str:
        lines = [self.title, *(f"  {name}: {text}" for name, text in self.facts.items() if text)]
        if self.table is not None and len(self.table):
            lines.append(self.table.to_string(index=False, na_rep="-"))
        return "\n".join(lines)

    def html(self) -> str:
        row = '<tr><th>{}</th><td style="text-align: left">{}</td></tr>'
        rows = "".join(row.format(escape(name), escape(text)) for name, text in self.facts.items() if text)
        table = "" if self.table is None else self.table.to_html(index=False, na_rep="-")
        return f"<p><strong>{escape(self.title)}</strong></p><table>{rows}</table>{table}"


class Printed:
    """A result that shows its `Printout`. A dataclass among them needs `repr=False`."""

    def _printout(self) -> Printout:
        raise NotImplementedError

    def __repr__(self) -> str:
        return self._printout().text()

    def _repr_html_(self) -> str:
        return self._printout().html()


def percent(share: float | None) -> str:
    """A PD to four significant digits, so that a small one stays legible."""
    return "-" if share is None or share != share else f"{100 * share:.4g}%"
