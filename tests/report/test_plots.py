import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.special import expit

import scorecal as sc
from scorecal import align

# Not valid mathtext, and hidden from legends by its underscore.
AWKWARD = r"_$\frac$ card"


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    z = rng.standard_normal(3000)
    return z, rng.random(3000) < expit(1.3 * z - 3)


def legend_of(ax):
    ax.figure.draw_without_rendering()
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("method", ["platt", "smooth", "isotonic"])
def test_a_calibration_shows_its_curve_its_band_and_the_observed_rates(ax, method):
    cal = sc.fit([500, 600, 700], [200, 50, 10], count=[1000] * 3, method=method)
    assert cal.plot(ax) is ax
    score, pds = ax.lines[0].get_data()
    band, observed = ax.collections
    np.testing.assert_allclose(pds, cal.predict(score))
    assert (score[0], score[-1]) == (500, 700)
    assert band.get_paths()[0].vertices[:, 1].max() == pytest.approx(cal.interval(500)[1])
    assert observed.get_offsets().tolist() == [[500, 0.2], [600, 0.05], [700, 0.01]]
    assert legend_of(ax) == [method, "95% interval", "observed default rate"]


def test_an_observed_rate_sits_at_the_middle_row_of_its_band(ax):
    cal = sc.fit([1, 2, 3, 4, 5, 6], [0, 0, 3, 5, 10, 12], count=[1, 1, 98, 100, 100, 100])
    assert cal.plot(ax, level=None).collections[0].get_offsets()[0].tolist() == [3, 0.03]


def test_curves_on_the_same_axes_differ_in_colour_and_share_a_legend(ax, loans):
    sc.fit(*loans).plot(ax, label=AWKWARD, level=None)
    sc.fit(*loans, method="isotonic").plot(ax, level=None)
    assert ax.lines[0].get_color() != ax.lines[1].get_color()
    assert {AWKWARD, "isotonic"} <= set(legend_of(ax))


def test_grades_label_the_axis_and_one_without_defaults_is_marked(ax):
    grades = ["A", AWKWARD, "C"]
    sc.fit(grades, [0, 10, 40], count=[200] * 3, grades=grades).plot(ax)
    assert "no defaults" in legend_of(ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == grades


@pytest.mark.parametrize("log", [True, False])
def test_a_probability_with_exact_zero_and_one_can_be_drawn(ax, loans, log):
    sc.fit(np.round(expit(5 * loans[0]), 2), loans[1]).plot(ax, log=log)
    ax.figure.draw_without_rendering()
    assert np.isfinite(ax.transData.transform(ax.lines[0].get_xydata())).all()


def test_a_wild_score_does_not_squash_the_chart(ax, loans):
    sc.fit(np.append(loans[0], 1e6), np.append(loans[1], False), special=[]).plot(ax)
    assert ax.get_xlim()[1] < 10


def test_a_promised_scale_and_a_constant_score_can_be_drawn(ax):
    assert legend_of(sc.PointsScale(600, 50, 20).calibration().plot(ax)) == ["promised"]
    with pytest.warns(sc.ScorecalWarning):
        constant = sc.fit([650], [30], count=[1000])
    assert constant.plot(ax).lines[1].get_ydata() == pytest.approx([0.03])


def test_reliability_shows_each_forecast_against_the_default_rates(ax):
    forecasts = {AWKWARD: [0.01, 0.1], "double": [0.02, 0.2]}
    assert sc.plot_reliability(forecasts, [20, 90], count=[1000, 1000], ax=ax) is ax
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[0.01, 0.02], [0.1, 0.09]])
    np.testing.assert_allclose(ax.lines[1].get_xydata(), [[0.02, 0.02], [0.2, 0.09]])
    assert legend_of(ax) == list(forecasts)
    assert ax.get_xlim() == ax.get_ylim()


def test_reliability_respects_weights_and_keeps_a_pd_of_zero_in_sight(ax):
    sc.plot_reliability([0, 0, 0.3, 0.3], [0, 1, 0, 1], weight=[99, 1, 75, 25], ax=ax)
    ax.figure.draw_without_rendering()
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[ax.get_xlim()[0], 0.01], [0.3, 0.25]])


def test_alignment_marks_each_cards_score_at_a_grade_boundary(ax):
    promised = sc.PointsScale(600, 49, 20).calibration()
    graded = sc.fit(list("ABC"), [5, 15, 80], count=[1000] * 3, grades=list("ABC"))
    alignment = align({AWKWARD: promised, "graded": graded}, grades={AWKWARD: 0.02, "weak": 1.0})
    assert alignment.plot(ax) is ax
    assert legend_of(ax) == [AWKWARD, "graded"]
    assert {"600", "B", AWKWARD, "weak"} <= {text.get_text() for text in ax.texts}
    for line in ax.lines:
        across, pds = line.get_data()
        assert across[pds.argmax()] == 0


def test_axes_are_made_when_none_are_given(loans):
    matplotlib.use("agg")
    from matplotlib import pyplot

    ax = sc.fit(*loans).plot()
    pyplot.close(ax.figure)
    assert ax.get_ylabel() == "PD"


def test_without_matplotlib_the_error_names_the_extra(loans, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(sc.ScorecalError, match='"plot" extra'):
        sc.fit(*loans).plot()


def test_the_rates_of_a_sample_are_corrected_as_its_curve_is(ax):
    cal = sc.fit([500, 600, 700], [80, 50, 20], count=[100] * 3, method="platt")
    observed = cal.undo_sampling(population_rate=1 / 21).plot(ax, level=None).collections[0]
    # Each non-default of the 50/50 sample stands for twenty.
    np.testing.assert_allclose(observed.get_offsets()[:, 1], [80 / 480, 50 / 1050, 20 / 1620])
    assert legend_of(ax)[-1] == "observed default rate, sampling undone"
