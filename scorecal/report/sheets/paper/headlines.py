"""The Summary's headline: what is proposed, how far it moves the PDs, and what else the committee must know."""

from scorecal.report.sheets.context import Report, has_new_margins, short
from scorecal.report.sheets.evidence import challenger, portfolio
from scorecal.results.card import CardResult
from scorecal.results.forecasts import HeldOut

_MOST_MOVES = 4


def lead(r: Report) -> str:
    sentences = []
    for decision in r.keys("proposal"):
        if cards := {name: card for name, card in r.cards.items() if card.decision == decision}:
            sentences.append(r.words(f"proposal.{decision}", cards=r.named(cards)))
            sentences += _moves(r, cards)
    if padded := [name for name, card in r.cards.items() if has_new_margins(card)]:
        sentences.append(r.words("summary.new_margins", cards=r.named(padded)))
    # Only a first calibration's sentence would pass over a red light.
    first = {name: card for name, card in r.cards.items() if card.decision == "initial"}
    if red := [n for n, c in first.items() if any(one.status == "red" for one in c.lights.values())]:
        sentences.append(r.words("summary.red", cards=r.named(red)))
    sentences += r.by_card(lambda card: _missed_level(r, card)) + _lags(r)
    if worse := [name for name, card in r.cards.items() if _was_better(card.held_out)]:
        sentences.append(r.words("summary.was_better", cards=r.named(worse)))
    if dropped := r.results.dropped_cards:
        sentences.append(r.words("summary.dropped", cards=r.named(dropped)))
    return r.sentences(
        [*sentences, *_in_use(r), r.words("summary.dry_run" if r.is_dry_run else "summary.proposes")]
    )


def _moves(r: Report, cards: dict[str, CardResult]) -> list[str]:
    """Cards whose figures read alike share a sentence. Many different ones are left to the table."""
    alike: dict[str, list[str]] = {}
    for name, card in cards.items():
        alike.setdefault(_move(r, card), []).append(name)
    if len(alike) == 1:
        return [r.words("move.all", move=next(iter(alike)))]
    said = [r.words("move.some", cards=r.named(names), move=move) for move, names in alike.items()]
    return said if len(said) <= _MOST_MOVES else []


def _move(r: Report, card: CardResult) -> str:
    (kind, before), rate = r.earlier(card), card.level.observed_rate
    figures = {"old": before or 0.0, "new": card.mean_pd, "rate": rate, "final": card.final_mean_pd}
    # Two significant digits for the PDs, and one more where that would hide a move.
    places = 1 + sum(min(card.mean_pd, before or 1) < limit for limit in (0.01, 0.001))
    places += card.action != "keep" and f"{before or 0:.{places}%}" == f"{card.mean_pd:.{places}%}"
    shown = {key: r.percent(figure, places) for key, figure in figures.items()}
    key = "kept" if card.action == "keep" or shown["old"] == shown["new"] else kind or "first"
    move = r.words(f"move.{key}", **shown)
    if (
        key == "kept"
        and card.attribution
        and abs(card.attribution.mix) > r.config.policy.material_gap * card.mean_pd
    ):
        move = r.words("move.mix", move=move, then=r.percent(card.attribution.approved, places))
    return r.words("move.padded", move=move, **shown) if shown["final"] != shown["new"] else move


def _missed_level(r: Report, card: CardResult) -> str:
    """A first run's alarm on the level is about PDs made without the held-out rows, and not the proposed ones."""
    tests = card.backtests
    is_missed = tests.role == "held_out" and card.lights["portfolio"].alarming and len(r.cards) <= _MOST_MOVES
    return (
        r.words("summary.missed", pd=tests.portfolio.pd, rate=tests.portfolio.default_rate)
        if is_missed
        else ""
    )


def _lags(r: Report) -> list[str]:
    """Where the counted rate is materially far from the current level. Many cards are only named."""
    material = r.config.policy.material_gap
    lags = {name: lag for name, card in r.cards.items() if (lag := card.level.lag(material))}
    if len(lags) > 1:
        return [r.words("summary.lags", cards=r.named(lags))]
    return [r.of_cards([name], r.words.say(lag)) for name, lag in lags.items()]


def _was_better(held: HeldOut) -> bool:
    before = held.fitted(held.before)
    return bool(before and before.differences and before.differences.log_loss.verdict == "better")


def _in_use(r: Report) -> list[str]:
    """The portfolio's PD, challengers, and segments that are shown to need levels of their own."""
    said = [portfolio.verdict(r, r.results.portfolio)] if r.results.portfolio else []
    if off := [name for name, card in r.cards.items() if card.assigned and card.assigned.material]:
        said.append(r.words("summary.assigned_gap", cards=r.named(off)))
    said += [r.words("summary.unaligned")] if r.results.alignment.light.alarming else []
    for name, card in r.cards.items():
        if card.challenge:
            said.append(challenger.verdict(r, name, card.challenge))
        if (
            (gain := card.segment_gain)
            and not card.segments
            and gain.differences.log_loss.verdict == "better"
        ):
            said.append(r.words("segments.headline", card=r.label(name), by=short(gain.by), share=gain.share))
    return said
