import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit, ndtr

import scorecal as sc

TRUTHS = {
    "cliff": lambda z: 0.5 * z + 2.5 * (z > 0.9) - 3.5,
    "stair": lambda z: 1.5 * np.digitize(z, [-0.5, 0.4, 1.3]) - 4.5,
    "straight": lambda z: 1.1 * z - 3,
    "kink": lambda z: 0.3 * z + 1.5 * np.maximum(z - 0.5, 0) - 3,
}


def sample(truth, rows=20_000, seed=0, design="plain"):
    rng = np.random.default_rng(seed)
    z, luck, options = rng.standard_normal(rows), rng.standard_normal(rows), {}
    if design == "clustered":
        options["id"] = obligor = np.arange(2 * rows) // 4
        z, luck = 0.98 * z[obligor] + 0.2 * rng.standard_normal(2 * rows), luck[obligor]
    default = ndtr(luck) < expit(TRUTHS[truth](z))
    if design == "weighted":
        kept = default | (rng.random(rows) < 0.3)
        return z[kept], default[kept], {"weight": np.where(default[kept], 0.3, 1)}
    return z, default, options


@pytest.mark.parametrize("design", ["plain", "weighted", "clustered"])
@pytest.mark.parametrize("truth", ["cliff", "stair"])
def test_on_steps_the_default_is_as_good_as_isotonic_and_its_intervals_hold(truth, design):
    at = stats.norm.ppf((np.arange(4000) + 0.5) / 4000)
    true_pds, excess, covered = expit(TRUTHS[truth](at)), {"auto": 0, "isotonic": 0}, []
    for seed in range(8):
        score, default, options = sample(truth, seed=seed, design=design)
        fits = {method: sc.fit(score, default, method=method, **options) for method in excess}
        for method, cal in fits.items():
            pds = cal.predict(at)
            excess[method] += stats.entropy([true_pds, 1 - true_pds], [pds, 1 - pds]).sum()
        lower, upper = fits["auto"].interval(at)
        covered.append((lower <= true_pds) & (true_pds <= upper))
    assert excess["auto"] < excess["isotonic"]
    assert np.mean(covered) > 0.85


@pytest.mark.parametrize("unit", [1, -40])
def test_a_cliff_is_put_in_its_place_and_the_ranking_is_kept(unit):
    z, default, _ = sample("cliff")
    cal = sc.fit(unit * z, default)
    assert "jumps" in cal.reason
    assert logit(cal.predict(unit * np.array([0.88, 0.92]))) == pytest.approx([-3.06, -0.54], abs=0.25)
    assert (np.diff(cal.predict(unit * np.sort(z))) > 0).all()
    assert cal.predict(unit * z).mean() == pytest.approx(default.mean())


def test_a_cliff_in_counts_lies_between_two_points_and_survives_saving(tmp_path):
    points = np.arange(500, 700)
    truth = expit((600 - points) / 60 + 1.5 * (points < 580) - 3)
    sc.fit(points, np.rint(2000 * truth), count=[2000] * 200).save(tmp_path / "card.json")
    np.testing.assert_allclose(sc.load(tmp_path / "card.json").predict(points), truth, rtol=0.03)


def test_a_cliff_is_found_in_pooled_scores():
    z, default, _ = sample("cliff", rows=250_000)
    at = np.array([0.897, 0.903])
    assert logit(sc.fit(z, default).predict(at)) == pytest.approx(TRUTHS["cliff"](at), abs=0.1)


@pytest.mark.parametrize("design", ["plain", "weighted", "clustered"])
@pytest.mark.parametrize("truth", ["straight", "kink"])
def test_neither_chance_nor_a_bend_passes_for_a_jump(truth, design):
    for seed in range(30):
        score, default, options = sample(truth, 8000, seed, design)
        assert "jumps" not in sc.fit(score, default, **options).reason


@pytest.mark.parametrize("method", ["auto", "smooth"])
@pytest.mark.parametrize("defaults", [[0, 0, 60, 500, 950], [0, 0, 400, 450, 500]])
def test_scores_without_a_default_get_no_upper_limit_below_the_rule_of_three(defaults, method):
    cal = sc.fit([1, 3, 5, 6, 7], defaults, count=[31, 231, 1000, 1000, 1000], method=method, special=[])
    assert (cal.interval([1, 3])[1] > 1 - 0.05 ** (1 / 262) - 1e-4).all()


def test_a_cliff_at_the_riskiest_score_does_not_run_on():
    points = np.arange(500, 701, 10)
    truth = expit(-3.5 - (np.append(points, 480) - 600) / 70 + 2 * (np.append(points, 480) <= 500))
    fitted = sc.fit(points, np.round(2000 * truth[:-1]), count=np.full(len(points), 2000), special=[])
    assert fitted.predict(480) == pytest.approx(truth[-1], abs=0.05)


@pytest.mark.parametrize("method", ["auto", "isotonic"])
def test_a_border_between_segments_is_no_jump(tmp_path, method):
    rng = np.random.default_rng(0)
    points = rng.normal(600, 40, 40_000).round()
    is_subprime = (points < 580) ^ (rng.random(len(points)) < 0.002)
    bad = rng.random(len(points)) < expit(-3.3 - (points - 600) / 50 + is_subprime)
    rows = pd.DataFrame({"points": points, "book": np.where(is_subprime, "sub", "prime"), "bad": bad})
    config = {
        "data": {"default": "bad"},
        "cards": {"app": {"score": "points", "by": "book", "method": method}},
    }
    fitted = sc.run(config, data=rows, out=tmp_path, dry_run=True).calibrations["app"]
    prime, subprime = logit(fitted.predict([570, 570], segment=["prime", "sub"]))
    assert (prime, subprime - prime) == (pytest.approx(-2.7, abs=0.3), pytest.approx(1, abs=0.2))
