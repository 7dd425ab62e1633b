"""Whether the rows that a run takes as mature have had their full horizon.

One test serves an undeclared date, a false all_mature and an old extract. It sets each cohort's defaults against those
that its scores predict. If the outcomes end early, that ratio falls towards nothing in the newest cohorts, which a real
fall in defaults seldom does.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import gammaln, logsumexp

from scorecal.core.arrays import Floats, Integers, Mask
from scorecal.core.table import ScoreTable
from scorecal.core.wording import phrase
from scorecal.data.assumptions.issue import MATERIAL, DataIssue, Extract, band_rates
from scorecal.data.cohorts import USUAL_HORIZON, WINDOW_MONTHS, calendar_period, latest_cohort
from scorecal.data.roles.dates import is_named_start, rough_days
from scorecal.data.strata import RowStatus, month_end, month_number, month_of, month_text

# A run stops if outcomes that end early are this many times as likely as complete ones.
# benchmarks/false_stops.py measures what that costs and finds. Longer cohorts can never show
# more than a step, so the logarithm of the odds is divided by the months in a cohort.
CLEAR_ODDS = 50.0
# Real moves of the default rate, as the share of it that is left, with their prior probabilities.
_MOVES = {1.0: 0.55, 2.5: 0.2, 0.65: 0.13, 0.45: 0.08, 0.3: 0.035, 0.2: 0.005}
# How many months ago a real move may have begun.
_MOVE_MONTHS = np.array([2, 4, 6, 9, 12, 18, 24])
# The share of the horizon that passes before any default can show. Some extracts mark them only at its end.
_LAGS = np.array([0, 0.25, 0.5, 0.99])
# Cohorts scatter beyond chance, with the seasons and the economy. These are shapes of a negative binomial.
_SCATTER = np.array([8.0, 60.0])[:, None, None]
# Even the newest loans show this share of their defaults, through mistyped dates and fraud.
_STRAY_DEFAULTS = 0.01
# Where defaults have dates, it is enough that this many are missing after the last one.
_MISSED_DEFAULTS = 12
# An extract usually holds loans up to the month in which it was made. These are the prior probabilities that its
# outcomes end before its newest loans, and with them.
_ENDS_BEFORE, _ENDS_WITH = 0.3, 0.7
# Only newest cohorts with under this share of the earlier ones' defaults, for their scores, are looked into.
_FALLEN_TO = 0.5


@dataclass(frozen=True, eq=False)
class _Series:
    """By cohort: the weight, the defaults, those that the scores predict, and whether it counts as mature."""

    month: Integers
    rows: Floats
    defaults: Floats
    predicted: Floats
    mature: Mask

    @classmethod
    def of(
        cls, month: Integers, weight: Floats, bad: Mask, predicted: Floats, mature: Mask, events: float
    ) -> "_Series":
        """From rows or strata, scaled so that the defaults are `events` independent ones in all."""
        months, position = np.unique(month, return_inverse=True)
        scale = events / float(weight[bad].sum())
        rows, defaults, due, complete = (
            np.bincount(position, part * scale).astype(float)
            for part in (weight, weight * bad, predicted, weight * mature)
        )
        kept = months <= latest_cohort(months, rows)
        return cls(months[kept], rows[kept], defaults[kept], due[kept], (2 * complete > rows)[kept])


@dataclass(frozen=True)
class _Shortfall:
    """Outcomes that end with the month `end`, which leaves the cohorts from `month` short.

    `shown` is the default rate that the run would go by, and `complete` that with the defaults still to come.
    """

    end: int
    month: str
    shown: float
    complete: float


def undeclared_date(extract: Extract) -> Iterator[DataIssue]:
    """Young loans that only a column outside the config shows.

    Without a date every row counts as mature, so each column that could be the date is tried as one.
    """
    sample, settings = extract.portfolio.undeclared, extract.config.data
    if sample is None or not sample.start_dates:
        return
    weight, bad, horizon = sample.weight, sample.bad, settings.horizon_months or USUAL_HORIZON
    table = ScoreTable.of_counts(sample.score, weight * bad, weight * ~bad).rekeyed(sample.score)
    edges, rates = band_rates(table)
    predicted = weight * rates[np.searchsorted(edges, sample.score, side="right")]
    for dates in sample.start_dates:
        if (days := rough_days(dates)) is None or not bad[dated := ~np.isnat(days)].any():
            continue
        events = float(sample.count[dated & bad].sum()) / extract.copies
        month = month_number(days[dated])
        series = _Series.of(month, weight[dated], bad[dated], predicted[dated], dated[dated], events)
        found = _shortfall(series, calendar_period(month), horizon, None, series.mature)
        if found and (is_named_start(dates.column) or not _follows_outcome(series)):
            lines = [
                f'date = "{dates.column.name}"',
                f"horizon_months = {horizon}",
                f"as_of = {month_end(found.end)}",
            ]
            lines[1:1] = [f'date_format = "{dates.date_format}"'] if dates.date_format else []
            yield DataIssue(
                phrase("assumption.young", column=dates.column.name, **vars(found)),
                "Give these under [data], with your own horizon and the last day that the outcomes cover"
                f"{', in place of all_mature' if settings.all_mature else ''}:\n  " + "\n  ".join(lines),
                "unused_columns",
                dates.column.name,
            )


def _follows_outcome(series: _Series) -> bool:
    """Whether a date is rather that of a loan's end or last payment, along which defaults thin out too.

    Defaults end first, so they fill its early months, or the loans that still run pile up in its last ones.
    """
    age, first = series.month[-1] - series.month, series.month < series.month[0] + 6
    newest, before = series.rows[age < 2].sum(), series.rows[(age >= 2) & (age < 12)].sum()
    is_piled_up = newest > before > 0 and age[0] >= 12
    return bool(is_piled_up or series.defaults[first].sum() > series.rows[first].sum() / 2)


def stale_extract(extract: Extract) -> Iterator[DataIssue]:
    """Whether the outcomes reach as far as as_of, or all_mature, claims. A panel's own months settle that."""
    settings = extract.config.data
    strata = extract.strata
    horizon = settings.horizon_months or USUAL_HORIZON
    weight, predicted = np.sum(list(extract.predicted.values()), axis=0)
    known = strata.dated & strata.has(RowStatus.USED, RowStatus.IMMATURE) & (weight > 0)
    if settings.arrears or not (known & strata.used & strata.bad).any():
        return
    events, month = float(extract.rows[known & strata.bad].sum()) / extract.copies, strata.month[known]
    series = _Series.of(month, weight[known], strata.bad[known], predicted[known], strata.used[known], events)
    span = 1 if settings.snapshot or extract.portfolio.snapshots else calendar_period(month)
    as_of = month_of(settings.as_of) if settings.as_of and not settings.all_mature else None
    window = series.mature & (series.month > series.month[series.mature].max(initial=0) - WINDOW_MONTHS)
    if ceased := _missed_after_last_default(extract, horizon):
        end, said = ceased[0], phrase("assumption.ceased", month=month_text(ceased[0]), missed=ceased[1])
    elif found := _shortfall(series, span, horizon, as_of, window):
        end, said = found.end, phrase("assumption.thin", **vars(found))
    else:
        return
    if as_of is None or settings.as_of is None:
        remedy = (
            "Give these under [data] in place of all_mature, with your own horizon and the last day that the "
            f"outcomes cover:\n  horizon_months = {horizon}\n  as_of = {month_end(end)}"
        )
        yield DataIssue(said, remedy, "mature_until", month_end(int(series.month[-1]) + span - 1))
    else:
        remedy = (
            "Refresh the extract, or give the last day that its outcomes cover, under [data] or with --as-of:\n"
            f"  as_of = {month_end(end)}"
        )
        yield DataIssue(said, remedy, "complete_as_of", settings.as_of)


def _missed_after_last_default(extract: Extract, horizon: int) -> tuple[int, float] | None:
    """Where defaults have dates: the month of the last, and how many more the mature rows should have had since."""
    strata, rows = extract.strata, extract.rows
    timed = strata.timed & strata.scored & (rows > 0)
    if not (extract.config.data.has_default_dates and timed.any()):
        return None
    last = int((strata.month + strata.age)[timed].max())
    complete = strata.used & (strata.month + horizon <= last)
    if not (seen := timed & complete).any():
        return None
    shown = np.cumsum(np.bincount(strata.age[seen], rows[seen], horizon + 1)) / rows[seen].sum()
    weight, predicted = np.sum(list(extract.predicted.values()), axis=0)
    due = rows * predicted / np.where(weight > 0, weight, 1) * strata.used
    due *= rows[seen].sum() / due[complete].sum()
    missed = float(due @ (~complete * (1 - shown[np.clip(last - strata.month, 0, horizon)])))
    latest = due @ (strata.month > strata.month[strata.used].max() - WINDOW_MONTHS)
    return (last, missed) if missed > max(_MISSED_DEFAULTS * extract.copies, MATERIAL * latest) else None


def _shortfall(
    series: _Series, span: int, horizon: int, as_of: int | None, window: Mask
) -> _Shortfall | None:
    """Where the outcomes end, if that is clearly too early for the cohorts of the `window`.

    Each cohort is `span` months long. `as_of` is None where all of them are said to be mature.
    """
    # Where the loans reach the as-of date, the young ones say nothing more about how old the extract is.
    used = series.mature if as_of and series.month[-1] + span > as_of - 2 else series.predicted > 0
    newest = int(series.month[used].max(initial=0))
    used = used & (series.month > newest - max(2 * horizon + 6, 5 * span))
    month, defaults, predicted = series.month[used], series.defaults[used], series.predicted[used]
    if len(month) < 2 or not (window & used).any() or not defaults.any():
        return None
    latest, earlier = (
        defaults[at].sum() / (predicted[at].sum() + 1e-9) for at in (month > newest - 2, month <= newest - 2)
    )
    if latest > _FALLEN_TO * earlier:
        return None

    def shown_by(end: float) -> Floats:
        """For each lag, the share of each cohort's defaults that has come by the end of a month."""
        age, lags = (end + 0.5 - month[:, None] - np.arange(span)) / horizon, _LAGS[:, None, None]
        return np.clip((age - lags) / (1 - lags), 0, 1).mean(axis=2)

    ends = dict.fromkeys(range(newest - horizon, newest), _ENDS_BEFORE / horizon)
    ends |= dict.fromkeys(range(newest, newest + span + 1), _ENDS_WITH / (span + 1))
    # The as-of date may be right, and the loans later than their period's first day.
    if as_of and newest + horizon <= as_of < newest + horizon + span - 1:
        ends[as_of] = 1.0
    early = np.concatenate([shown_by(end) for end in ends])
    complete = np.where(series.mature[used], 1, np.vstack([shown_by(as_of or np.inf), shown_by(np.inf)]))
    fits, levels = _fits(early, month, defaults, predicted)
    fits += np.log(np.repeat(list(ends.values()), len(_LAGS)) / len(_LAGS))
    if (
        logsumexp(fits) - logsumexp(_fits(complete, month, defaults, predicted)[0], b=1 / len(complete))
        < np.log(CLEAR_ODDS) / span
    ):
        return None
    best, full = int(fits.argmax()), series.defaults.copy()
    full[used] = np.minimum(defaults + (1 - early[best]) * levels[best] * predicted, series.rows[used])
    shown, whole = (float(part[window].sum() / series.rows[window].sum()) for part in (series.defaults, full))
    if shown > (1 - MATERIAL) * whole:
        return None
    end = list(ends)[int(np.argmax(fits > fits.max() - 3)) // len(_LAGS)]
    short = int(month[np.argmax(early[best] < 1 - MATERIAL)])
    # The as-of date that is offered must leave the first short cohort immature.
    return _Shortfall(min(end, short + horizon - 1), month_text(short), shown, whole)


def _fits(shown: Floats, month: Integers, defaults: Floats, predicted: Floats) -> tuple[Floats, Floats]:
    """For each row of shares shown: the log marginal likelihood over real moves, and the level if there is none."""
    since = month - month[-1] + _MOVE_MONTHS[:, None]
    progress = np.concatenate([since > 0, np.clip(since / _MOVE_MONTHS[:, None], 0, 1)])
    paths, prior = zip(
        *((left**row, _MOVES[left] / len(progress)) for left, row in product(_MOVES, progress)), strict=True
    )
    due = predicted * np.maximum(shown, _STRAY_DEFAULTS)[:, None] * np.array(paths)
    level = defaults.sum() / due.sum(axis=-1, keepdims=True)
    mean, shape = level * due / _SCATTER[..., None], _SCATTER[..., None]
    fits = (
        gammaln(defaults + shape)
        - gammaln(shape)
        + defaults * np.log(mean)
        - (defaults + shape) * np.log1p(mean)
    ).sum(axis=-1)
    return logsumexp(fits, axis=(0, 2), b=np.array(prior)), level[:, 0, 0]
