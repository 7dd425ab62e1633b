"""The bridge from a card's development default rate to its proposed and final mean PD."""

from collections.abc import Sequence
from math import isnan

from scorecal.core.wording import phrase
from scorecal.results.level import Attribution, LevelResult, Span


def bridge(
    *,
    sample_rate: float | None,
    population_rate: float | None,
    implied_rate: float | None = None,
    promised: float | None,
    observed: float,
    proposed: float,
    additions: Sequence[tuple[str, float]] = (),
) -> list[Span]:
    """Moves that add up exactly. `promised`, `observed` and `proposed` are means on the same rows.

    The change in score mix takes the development population's rate to what the card promises for today's
    scores; the change in risk at the same score takes that to the observed rate. `additions` name the mean
    PD after each margin and the floor. `implied_rate` stands in for a population rate that is not known: it is
    that population's at today's risk, so only the change in mix is left.
    """
    spans: list[Span] = []
    reached = 0.0

    def stand(name: str, level: float) -> None:
        nonlocal reached
        spans.append(Span(name, reached := level))

    def move(name: str, level: float, note: str | None = None) -> None:
        nonlocal reached
        spans.append(Span(name, level, (level - reached) * 10_000, phrase(note) if note else None))
        reached = level

    def lack(name: str, note: str) -> None:
        spans.append(Span(name, None, None, phrase(note)))

    if sample_rate and implied_rate:
        stand("development", sample_rate)
        move("sampling", implied_rate, "bridge.implied")
    elif sample_rate and population_rate:
        stand("development", sample_rate)
        move("sampling", population_rate)
    elif population_rate:
        stand("development", population_rate)
        lack("sampling", "bridge.no_sample_rate")
    else:
        lack("sampling", "bridge.no_development")
        lack("mix", "bridge.no_development")
    if sample_rate and implied_rate:
        move("mix", observed, "bridge.implied_mix")
    elif promised is not None:
        if population_rate:
            move("mix", promised)
        else:
            stand("promised", promised)
        move("risk", observed)
    elif population_rate:
        move("mix_and_risk", observed, "bridge.no_promise")
    else:
        lack("risk", "bridge.no_promise")
        stand("observed", observed)
    move("target", proposed)
    stand("best_estimate", proposed)
    for name, level in additions:
        move(name, level)
    if additions:
        stand("final", reached)
    return spans


def shown_bridge(level: LevelResult, moves: Attribution | None, proposed: float) -> list[Span]:
    """The steps that were measured and move the level, from the PD in force if there is one."""
    spans, in_force = level.bridge, level.approved_mean_pd
    rest = spans[[span.name for span in spans].index("best_estimate") :]
    if moves and in_force is not None:
        start = [Span("approved", moves.approved), Span("moved_mix", in_force, moves.mix * 10_000)]
        since = [Span("in_force", in_force), Span("moved_risk", proposed, moves.risk * 10_000)]
        spans = [*([] if isnan(moves.approved) else start), *since, *rest]
    idle = {span.name for span in spans if span.name in ("target", "floor") and abs(span.move or 0) < 0.05}
    idle |= {"final"} if all(span.name in idle for span in rest[1:-1]) else set()
    return [span for span in spans if span.level is not None and span.name not in idle]
