"""What the command line shows. Users' text is printed as it is, never as markup."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console
from rich.table import Table
from rich.text import Text

from scorecal.core.wording import english, formatted, shipped_wording
from scorecal.report.sheets.context import Pages
from scorecal.report.sheets.pack.summary import cautions, findings
from scorecal.results.forecasts import Differences
from scorecal.results.lights import worst
from scorecal.results.monitoring import Monitoring
from scorecal.results.replay import Forward, ReplayResults, verdicts
from scorecal.results.run import Results
from scorecal.runs.history import History
from scorecal.store.schema import Json

_WIDE = 200


def show_table(headers: Sequence[str], rows: Iterable[Sequence[str]], *, left: int) -> None:
    """The first `left` columns are text, and the rest figures."""
    table = Table(box=None, pad_edge=False)
    for position, header in enumerate(headers):
        table.add_column(header, justify="left" if position < left else "right", overflow="fold")
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=None if sys.stdout.isatty() else _WIDE).print(table)


def figure(value: float | None, spec: str) -> str:
    return "-" if value is None or not math.isfinite(value) else formatted(value, spec)


def show_run(results: Results) -> None:
    cards, words = results.cards, shipped_wording()
    is_padded = any(f"{card.mean_pd:.2%}" != f"{card.final_mean_pd:.2%}" for card in cards.values())
    show_table(
        [
            "Card",
            "Decision",
            "Method",
            "Rows",
            "Defaults",
            "Mean PD",
            *(["Final PD"] if is_padded else []),
            "Brier",
            "Log-loss",
            "AUC",
        ],
        (
            [
                name,
                card.decision,
                card.method,
                f"{card.rows:,}",
                f"{card.defaults:,}",
                figure(card.mean_pd, ".2%"),
                *([figure(card.final_mean_pd, ".2%")] if is_padded else []),
                figure(card.brier, ".5f"),
                figure(card.log_loss, ".5f"),
                figure(card.auc, ".3f"),
            ]
            for name, card in cards.items()
        ),
        left=3,
    )
    print()
    for name, card in cards.items():
        print(f"{name}: {card.reason}")
        if lag := card.level.lag(results.config.policy.material_gap):
            print(f"  {english(lag)}")
        for note in card.notes:
            print(f"  {note}")
        if red := [words(f"test.{key}") for key, light in card.lights.items() if light.status == "red"]:
            print(f"  Red lights in the report: {', '.join(red)}.")
    for said in results.history.meanwhile(cards):
        print(english(said))
    _show_findings((each.card, each.raised, each.text) for each in results.history.findings)


def show_pack(results: Monitoring) -> None:
    show_table(
        ["Card", "Light", "Month", "Rows", "PSI", "Mean PD", "Observed/expected", "Gini"],
        (
            [
                name,
                worst(card.lights.values()).status,
                card.trend[-1].month or "-",
                f"{card.trend[-1].rows:,}",
                figure(card.trend[-1].psi, ".3f"),
                figure(card.trend[-1].mean_pd, ".2%"),
                figure(
                    card.outcomes.backtests.portfolio.observed_over_expected if card.outcomes else None, ".2f"
                ),
                figure(card.outcomes.ranking.gini if card.outcomes else None, ".3f"),
            ]
            for name, card in results.cards.items()
        ),
        left=3,
    )
    pages = Pages(results, shipped_wording())
    print("", *findings(pages), *cautions(pages), sep="\n")


def _show_findings(findings: Iterable[Sequence[str]]) -> None:
    if rows := list(findings):
        print("\nOpen findings")
        show_table(["Card", "Raised", "Finding"], rows, left=3)


def show_entry(entry: Json) -> None:
    """A line that has just been added to the log."""
    what = f"{', '.join(entry['cards'])} of {entry['run']}"
    if entry["action"] == "keep":
        print(f"Approval {entry['number']}: the proposal for {what} is declined, and nothing changes.")
    else:
        print(f"Approval {entry['number']}: {what}, in force from {entry['effective']}.")
    for card, pds in entry["overrides"].items():
        recommended, decided = (figure(pds[key], ".2%") for key in ("recommended", "decided"))
        print(f"{card}: the recommended mean PD was {recommended}, and the decided one is {decided}.")
    print(f'The log records the name "{entry["by"]}" as given; this is not authentication.')


def show_history(found: History) -> None:
    if found.runs.empty:
        print("There are no runs yet.")
    else:
        overridden = found.runs["decided_mean_pd"].notna().any()
        show_table(
            ["Run", "As of", "Card", "Decision", "Status", "Mean PD", *(["Decided"] if overridden else [])],
            (
                [
                    r.run,
                    r.as_of if isinstance(r.as_of, str) else "-",
                    r.card,
                    r.decision,
                    r.status.replace("_", " "),
                    figure(r.mean_pd, ".2%"),
                ]
                + ([figure(r.decided_mean_pd, ".2%")] if overridden else [])
                for r in found.runs.itertuples()
            ),
            left=5,
        )
    if not found.approvals.empty:
        print()
        show_table(
            ["Approval", "Action", "Run", "Cards", "By", "Effective", "Reference", "Reason"],
            (
                [
                    str(a.number),
                    "revert" if a.revert else a.action,
                    a.run,
                    ", ".join(a.cards),
                    a.by,
                    a.effective,
                    a.reference,
                    a.reason,
                ]
                for a in found.approvals.itertuples()
            ),
            left=8,
        )
    _show_findings(found.findings[["card", "raised", "text"]].itertuples(index=False))
    for name in found.unreadable:
        print(f"{name} is damaged and cannot be listed.")


def show_replay(results: ReplayResults) -> None:
    def scores(forward: Forward) -> list[str]:
        ratio = figure(forward.observed_over_expected, ".2f")
        return [f"{forward.defaults:,}", ratio, figure(forward.brier, ".5f"), figure(forward.log_loss, ".5f")]

    def paired(differences: Differences | None) -> str:
        if differences is None:
            return "-"
        found = differences.log_loss
        return f"{found.lower:+.5f} to {found.upper:+.5f}: {words(f'replay.verdict.{found.verdict}')}"

    words, later = shipped_wording(), ["Later defaults", "Observed/expected", "Brier", "Log-loss"]
    show_table(
        ["As of", "Card", "Decision", "Mean PD", *later],
        (
            [s.as_of, s.card, s.decision, f"{s.mean_pd:.2%}", *scores(s.forward["config"])]
            for s in results.steps
        ),
        left=3,
    )
    print()
    show_table(
        ["Card", "Policy", "Changes", *later, "Level error", "Log-loss less the config's (95%)"],
        (
            [
                r.card,
                words(f"replay.policy.{r.policy}"),
                str(r.changes),
                *scores(r.forward),
                figure(r.level_error, ".1%"),
                paired(r.differences),
            ]
            for r in results.records
        ),
        left=2,
    )
    print("", *verdicts(results, words), sep="\n")


@contextmanager
def progress_bar() -> Iterator[Callable[[float], None] | None]:
    """A bar on a terminal, and nothing in a log."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=1)
        yield lambda done: bar.update(task, completed=done, description="Reading" if done < 1 else "Working")
