from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit, logit, ndtri

import scorecal as sc
from scorecal.config.use import NO_CARD, used_card
from scorecal.core.segments import SegmentLevel, Segments

PLAIN = sc.fit([500, 600, 700, None], [200, 50, 10, 30], count=[1000] * 4, method="platt")
LEVELS = {"36": SegmentLevel(3000, 150, -0.4, 0.1), "60": SegmentLevel(900, 130, 0.7, 0.2)}
BY_TERM = replace(PLAIN, segments=Segments("term", LEVELS))


def moved(scores, shifts):
    return expit(logit(PLAIN.predict(scores)) + np.array(shifts))


def test_each_row_gets_its_segment_s_level_and_then_the_floor():
    scores, terms = [550, 550, None, 700, 700], [36, 60.0, "60", " 36", 60]
    wanted = moved(scores, [-0.4, 0.7, 0.7, -0.4, 0.7])
    assert BY_TERM.predict(scores, segment=terms) == approx(wanted)
    assert replace(BY_TERM, floor=0.015).predict(scores, segment=terms) == approx(np.maximum(wanted, 0.015))
    assert BY_TERM.predict(550, segment=60) == approx(wanted[1]) == BY_TERM.for_segment("60").predict(550)
    assert BY_TERM.score_at(wanted[:2], segment=terms[:2]) == approx([550, 550])


def test_a_new_segment_gets_the_overall_level_and_a_warning():
    with pytest.warns(sc.ScorecalWarning, match="no level for .?84"):
        assert BY_TERM.predict([550, 550], segment=[84, 60]) == approx(moved([550, 550], [0, 0.7]))
    assert BY_TERM.overall().predict(550) == PLAIN.predict(550)


def test_an_interval_includes_the_error_of_the_level():
    lower, upper = logit(BY_TERM.interval([550, None], segment=60))
    own = np.diff(logit(PLAIN.interval([550, None])), axis=0)[0] / 2
    assert (upper - lower) / 2 == approx(np.hypot(own, ndtri(0.975) * 0.2))
    assert expit(lower / 2 + upper / 2) == approx(moved([550, None], 0.7))


def test_a_shift_reaches_its_target_with_the_levels_in_place():
    scores, terms = [520, 610, 680], [60, 36, 36]
    assert BY_TERM.shift_to(0.03, on=scores, segment=terms).predict(scores, segment=terms).mean() == approx(
        0.03
    )


@pytest.mark.parametrize(
    "use",
    [
        lambda cal: cal.predict(600),
        lambda cal: cal.interval(600),
        lambda cal: cal.score_at(0.05),
        lambda cal: cal.best_estimate().shift_to(0.03, on=[600]),
        lambda cal: cal.to_sql("score"),
        lambda cal: cal.rule(),
        lambda cal: cal.plot(),
    ],
)
def test_no_route_drops_the_segment_not_even_after_saving(use, tmp_path):
    replace(BY_TERM, floor=0.001).save(tmp_path / "app.json")
    loaded = sc.load(tmp_path / "app.json")
    assert loaded.segments == BY_TERM.segments
    with pytest.raises(sc.ScorecalError, match='a level for each value of "term"'):
        use(loaded)


def test_segments_must_pair_with_the_scores():
    with pytest.raises(sc.ScorecalError, match="differ in length"):
        BY_TERM.predict([500, 600, 700], segment=[36, 60])
    with pytest.raises(sc.ScorecalError, match="different indexes"):
        BY_TERM.predict(pd.Series([500, 600]), segment=pd.Series([36, 60], index=[1, 0]))
    with pytest.raises(sc.ScorecalError, match="Leave segment out"):
        PLAIN.predict(600, segment=36)


def test_the_first_card_with_an_ordinary_score_is_used_or_else_the_first_that_covers():
    covers = np.array([[1, 1, 1, 0, 0], [1, 1, 1, 1, 0]], bool)
    ordinary = np.array([[1, 0, 0, 1, 1], [1, 1, 0, 0, 1]], bool)
    assert used_card(list(covers), list(ordinary)).tolist() == [0, 1, 0, 1, NO_CARD]
