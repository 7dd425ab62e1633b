"""The PDs of grades, and the design of a master scale."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit
from statsmodels.stats.proportion import proportions_ztest

import scorecal as sc
from scorecal.statistics.grades import grade_means

# Djurovic, "PD and DRs calibration" (github.com/andrija-djurovic/adsfcr), slides 7 to 10. Worst grade first.
OBLIGORS, DEFAULTS = np.array([413, 1269, 1765, 1163, 845]), np.array([63, 134, 80, 28, 10])
SHIFTED = [0.18221778, 0.12751147, 0.05550961, 0.02963321, 0.01460841]


def book(rows, seed=0, level=-3.5):
    random = np.random.default_rng(seed)
    pds = expit(level + 1.1 * random.normal(size=rows))
    return pds, random.random(rows) < pds


def by_grade(scale, pds, default):
    frame = pd.DataFrame({"pd": pds, "bad": default}).groupby(np.searchsorted(scale.upper, pds))
    return frame.agg(rows=("bad", "size"), defaults=("bad", "sum"), pd=("pd", "mean"))


def p_values(defaults, rows):
    return [
        proportions_ztest(defaults[at : at + 2], rows[at : at + 2], alternative="smaller")[1]
        for at in range(len(rows) - 1)
    ]


def test_grade_pds_are_shifted_to_a_target_as_published():
    grades = list("EDCBA")
    cal = sc.fit(grades, DEFAULTS, count=OBLIGORS, grades=grades[::-1], method="isotonic")
    cal = cal.shift_to(0.07, on=grades, weight=OBLIGORS)
    assert cal.shift == approx(0.2134049, abs=1e-7)
    scale = sc.MasterScale.of({"A": 0.02, "B": 0.04, "C": 0.08, "D": 0.15, "E": 1})
    assigned = cal.assign(grade_means(scale, cal.predict(grades), OBLIGORS), grades=scale)
    assert assigned.predict(grades) == approx(SHIFTED, abs=1e-8)


@pytest.mark.parametrize(
    ("pds", "auc"),
    [([0.17331214, 0.12414866, 0.05737420, 0.03208902, 0.01667125], 0.69650003), (SHIFTED, 0.70867641)],
)
def test_the_auc_that_grade_pds_imply(pds, auc):
    """ECB guide to internal models (2025), credit risk, paragraph 243(b): each grade has n·PD defaults."""
    weight = np.concatenate([OBLIGORS * pds, OBLIGORS * (1 - np.array(pds))])
    assert sc.evaluate(pds * 2, [1] * 5 + [0] * 5, weight=weight).auc == approx(auc, abs=1e-7)


def test_without_outcomes_the_scale_is_geometric():
    """The example of `scr_master_scale` in R's scorecraft, by its formula."""
    scale = sc.design_scale([0.25, 0.01, 0.0005, 0, 1], grades=8)
    pds = [0.0005, 0.00121489053, 0.00295191801, 0.0071725145, 0.0174276399, 0.0423453495, 0.102889928, 0.25]
    upper = [
        0.000779387751,
        0.0018937416,
        0.00460137748,
        0.0111803399,
        0.0271657782,
        0.0660068934,
        0.1603823,
        1,
    ]
    assert (scale.checked_pds(), scale.upper) == (approx(pds, rel=1e-8), approx(upper, rel=1e-8))


def test_a_grade_s_mean_is_weighted_and_an_empty_grade_takes_its_middle():
    scale = sc.MasterScale.of({"A": 0.001, "B": 0.01, "C": 0.04, "D": 0.25, "E": 1})
    pds, weights = np.array([0.002, 0.01, 0.1, np.nan, 0.5]), np.array([3.0, 1, 2, 5, 0])
    assert grade_means(scale, pds, weights) == approx([0.0005, 0.004, 0.02, 0.1, 0.5])


@pytest.mark.parametrize(
    ("rows", "grades", "max_share"), [(60_000, 10, 0.25), (60_000, 8, 0.15), (8000, 4, 0.25)]
)
def test_designed_grades_differ_stay_within_their_share_and_keep_the_level(rows, grades, max_share):
    pds, default = book(rows)
    scale = sc.design_scale(pds, default, grades, max_share)
    found = by_grade(scale, pds, default)
    assert len(found) == len(scale) == grades and found["rows"].max() <= max_share * rows
    assert max(p_values(found["defaults"].to_numpy(), found["rows"].to_numpy())) < 0.05
    assert scale.checked_pds() == approx(found["pd"].tolist())


def test_the_design_is_the_best_of_all_that_pass():
    pds, rows = (
        np.geomspace(0.004, 0.2, 11),
        np.array([900, 700, 800, 1000, 900, 700, 600, 500, 300, 200, 100]),
    )
    defaults, passing = np.array([6, 3, 9, 10, 21, 18, 30, 28, 31, 25, 22]), {}
    for cuts in (cuts for size in range(1, 5) for cuts in combinations(range(1, 11), size)):
        n, d, expected = (np.add.reduceat(each, [0, *cuts]) for each in (rows, defaults, rows * pds))
        if n.max() <= 0.4 * rows.sum() and max(p_values(d, n)) < 0.05:
            passing[expected @ np.log(expected / n) + (n - expected) @ np.log(1 - expected / n)] = cuts
    scale = sc.design_scale(pds, defaults, 5, 0.4, count=rows)
    assert tuple(np.searchsorted(pds, scale.upper[:-1])) == passing[max(passing)]


def test_few_defaults_give_fewer_grades_that_still_differ():
    pds, default = book(1500, level=-4.2)
    with pytest.warns(sc.ScorecalWarning, match='Grade "1" holds'):
        scale = sc.design_scale(pds, default)
    found = by_grade(scale, pds, default)
    assert 2 <= len(scale) <= 4
    assert max(p_values(found["defaults"].to_numpy(), found["rows"].to_numpy())) < 0.05


def test_tied_pds_are_never_split():
    with pytest.warns(sc.ScorecalWarning, match='Grade "2" holds 60.0%'):
        scale = sc.design_scale([0, 0.03, 0.03 + 1e-17, 1], [2, 90, 90, 900], count=[2000, 3000, 3000, 2000])
    assert scale.checked_pds() == approx([0, 0.03, 1], abs=1e-12)


def test_counts_order_and_the_unit_of_weights_change_nothing():
    pds, default = book(20_000)
    pds = pds.round(3)
    scale = sc.design_scale(pds, default)
    counts = pd.Series(default).groupby(pds).agg(["sum", "size"])[::-1]
    for other in (
        sc.design_scale(counts.index, counts["sum"], count=counts["size"]),
        sc.design_scale(pds, default, weight=np.full(len(pds), 1000)),
    ):
        assert (other.upper, other.pds) == (scale.upper, approx(scale.pds))


@pytest.mark.filterwarnings("ignore:Grade .* holds")
def test_repeated_obligors_support_no_more_grades():
    pds, default = book(3000)
    repeated = np.tile(pds, 12), np.tile(default, 12)
    once, clustered = sc.design_scale(pds, default), sc.design_scale(*repeated, id=np.tile(range(3000), 12))
    assert len(once) == len(clustered) < len(sc.design_scale(*repeated))


def test_a_sample_of_the_non_defaults_is_weighted_back_to_the_book():
    pds, default = book(60_000)
    kept = default | (np.arange(len(pds)) % 20 == 0)
    scale = sc.design_scale(pds[kept], default[kept], weight=np.where(default[kept], 1, 20))
    found = by_grade(scale, pds, default)
    assert found["rows"].max() < 0.27 * len(pds) and scale.pds == approx(found["pd"].tolist(), rel=0.05)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((book(5000)[0], book(5000, seed=1)[1]), sc.UnsuitableError, "no two grades"),
        (([0.01, 0.1], [0, 0]), sc.UnsuitableError, "With 0 defaults"),
        (([0.01, 0.01], [0, 1]), sc.UnsuitableError, "no two grades"),
        (([0.01, 0.01],), sc.UnsuitableError, "a lowest and a highest"),
        (([0.01, 0.1], None, 1), sc.ScorecalError, "from 2 to 200"),
        (([0.01, 0.1], None, 5, 25), sc.ScorecalError, "Write 25% as 0.25"),
        (([1, 10],), sc.ScorecalError, "not a PD"),
    ],
)
def test_what_cannot_be_graded_is_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        sc.design_scale(*arguments)
