import json
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest
from pytest import approx
from scipy.special import expit
from typer.testing import CliRunner

import scorecal as sc
from scorecal.cli import app

TOML = """
[data]
path = "loans.csv"
default = "bad"
date = "opened"
horizon_months = 12
as_of = 2025-12-31
segment = ["channel", "home"]

[cards.app]
score = "points"
label = "Application card"
special = [-1]
inputs = ["income", "home", "enquiries"]
cut_offs = [570]
"""


def book(first, months, seed, size=1000):
    """Renters are riskier than their points say."""
    random, rows = np.random.default_rng(seed), months * size
    risk, home = random.normal(size=rows), random.choice(["own", "rent"], rows)
    opened = np.datetime64(first) + np.repeat(np.arange(months), size).astype("timedelta64[M]")
    return pd.DataFrame(
        {
            "opened": opened.astype("datetime64[s]"),
            "points": np.round(600 - 29 * risk),
            "income": random.lognormal(10, 0.5, rows).round(),
            "enquiries": random.poisson(1.0, rows),
            "home": home,
            "channel": random.choice(["web", "branch"], rows),
            "bad": (random.random(rows) < expit(-3.2 + risk + 0.6 * (home == "rent"))).astype(int),
        }
    )


PAST = book("2023-01", 24, seed=1)
RECENT = book("2026-01", 4, seed=2).drop(columns="bad")
LATEST = RECENT["opened"] == "2026-04-01"
WINDOW = PAST[PAST["opened"] >= "2024-01-01"]


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pack")
    PAST.to_csv(folder / "loans.csv", index=False)
    (path := folder / "scorecal.toml").write_text(TOML)
    sc.approve(sc.run(path).folder, by="Committee")
    return path


def alarms(found):
    lights = found.tables["lights"]
    return set(lights.loc[lights["status"].isin(["amber", "red"]), "test"])


def moved(**changes):
    return RECENT.assign(**{name: RECENT[name].where(~LATEST, values) for name, values in changes.items()})


def test_recent_applications_need_no_outcomes_and_leave_the_record_alone(config, tmp_path):
    before = {path: path.read_bytes() for path in config.parent.rglob("*") if path.is_file()}
    found = sc.monitor(config, data=RECENT, to=tmp_path / "pack.xlsx")
    assert {path: path.read_bytes() for path in config.parent.rglob("*") if path.is_file()} == before
    assert alarms(found) == set()
    assert found.results["absent"] == ["bad"]
    assert np.isnan(found.summary.loc["app", "brier"])
    workbook = openpyxl.load_workbook(found.report)
    assert workbook.sheetnames[:3] == ["Monitoring", "Population", "Inputs"]
    assert "Application card" in {cell.value for row in workbook["Monitoring"] for cell in row}


def test_the_latest_month_has_the_figures_that_pandas_gives(config):
    data = moved(points=np.where(np.arange(len(RECENT)) % 10, RECENT["points"], np.nan))
    found, rows = sc.monitor(config, data=data, to=None), data[LATEST]
    month, card = found.tables["trend"].iloc[-1], sc.in_force(config)["app"]
    assert (month["month"], month["rows"], month["missing"]) == ("2026-04", 1000, approx(0.1))
    assert month["mean_pd"] == approx(card.predict(rows["points"]).mean())
    assert month["approvals_score 570"] == approx(
        (card.predict(rows["points"]) <= card.predict(570) * (1 + 1e-9)).mean()
    )
    assert month["psi"] == approx(sc.score_psi(WINDOW["points"], rows["points"]).value)
    income = found.tables["inputs"].set_index("input").loc["income"]
    assert (income["reference_mean"], income["mean"]) == approx(
        (WINDOW["income"].mean(), rows["income"].mean())
    )
    assert found.results["cards"]["app"]["lights"]["coverage"]["reason"] == "share_missing"


def test_a_move_in_the_latest_months_scores_is_not_pooled_away(config):
    assert alarms(sc.monitor(config, data=moved(points=RECENT["points"] - 14.5), to=None)) == {"stability"}


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("income", RECENT["income"] + RECENT["income"].std() / 2),
        ("enquiries", RECENT["enquiries"] + 0.5),  # No value leaves its bin.
        ("home", np.where(np.arange(len(RECENT)) % 2, "rent", RECENT["home"])),
        ("home", np.where(np.arange(len(RECENT)) % 8, RECENT["home"], "boat")),
    ],
)
def test_an_input_that_has_moved_is_named_first(config, name, values):
    found = sc.monitor(config, data=moved(**{name: values}), to=None)
    inputs = found.tables["inputs"]
    assert alarms(found) == {"inputs"}
    assert (
        inputs.loc[inputs["light"].isin(["amber", "red"]), "input"].tolist() == [name] == [inputs["input"][0]]
    )


def test_one_outlier_is_no_move(config):
    data = RECENT.copy()
    data.loc[len(data) - 1, "income"] = 1e9
    assert alarms(sc.monitor(config, data=data, to=None)) == set()


def test_outcomes_add_the_back_tests_and_what_an_input_says_beyond_the_pds(config):
    later = book("2025-01", 12, seed=3)
    found = sc.monitor(config, data=pd.concat([PAST, later]), as_of="2026-12-31", to=None)
    pds = sc.in_force(config)["app"].predict(later["points"])
    assert found.summary.loc["app", "brier"] == approx(((pds - later["bad"]) ** 2).mean())
    inputs = found.tables["inputs"].set_index("input")
    assert inputs["says_more"].to_dict() == {"home": True, "income": False, "enquiries": False}
    assert inputs.loc["home", "information"] == approx(
        sc.marginal_information(pds, later["bad"], by=later["home"]).value
    )
    rent = found.tables["input_bins"].query("category == 'rent'").iloc[0]
    assert rent["default_rate"] == approx(later.query("home == 'rent'")["bad"].mean())
    segments = found.tables["backtests"].query("kind == 'segment'").set_index("group")
    assert segments.loc["home = rent", "defaults"] == later.query("home == 'rent'")["bad"].sum()
    assert segments.loc["channel = web", "light"] == "green"


def test_no_bin_names_a_rare_label_or_gives_a_few_accounts_outcomes(config, tmp_path):
    later = book("2025-01", 12, seed=3)
    later.loc[:2, "home"] = "castle"
    path = config.with_name("homes.toml")
    path.write_text(TOML.replace(', "home"]\n', "]\n", 1) + '[output]\nrecord_of = "scorecal.toml"')
    found = sc.monitor(path, data=later, as_of="2026-12-31", to=None)
    assert b"castle" not in found.content
    # With only the three hidden, the other bins and the total would give them away.
    assert found.tables["input_bins"].query("input == 'home'")["defaults"].notna().sum() == 1


def test_the_configs_as_of_limits_only_the_outcomes_and_the_argument_cuts_the_rows(config):
    data = pd.concat([PAST, RECENT.assign(bad=0)])
    assert sc.monitor(config, data=data, to=None).summary.loc["app", "month"] == "2026-04"
    assert sc.monitor(config, data=data, as_of="2024-06-30", to=None).summary.loc["app", "month"] == "2024-06"


def test_an_adoption_takes_its_bins_from_the_cohorts_that_it_has_seen(tmp_path):
    (path := tmp_path / "scorecal.toml").write_text(TOML)
    sc.adopt(path, by="Committee", intercept=17.7, slope=-0.0345, seen_until="2024-12-31")
    data = pd.concat([PAST.drop(columns="bad"), moved(income=RECENT["income"] * 1.5)])
    found = sc.monitor(path, data=data, to=tmp_path / "pack.xlsx")
    income = found.tables["inputs"].iloc[0]
    assert (income["input"], income["against"]) == ("income", "seen")
    assert income["reference_mean"] == approx(WINDOW["income"].mean())
    assert alarms(found) == {"inputs"}


def test_without_any_reference_no_light_is_green(tmp_path):
    (path := tmp_path / "scorecal.toml").write_text(TOML)
    sc.adopt(path, by="Committee", intercept=17.7, slope=-0.0345, seen_until=date(2024, 12, 31))
    found = sc.monitor(path, data=RECENT[LATEST], to=tmp_path / "pack.xlsx")
    assert set(found.tables["lights"]["status"]) == {"grey"}


def test_the_card_in_force_is_tested_whatever_the_config_now_says(config):
    path = config.with_name("changed.toml")
    path.write_text(TOML.replace('"points"', '"income"') + '[output]\nrecord_of = "scorecal.toml"')
    found = sc.monitor(path, data=RECENT, to=None)
    assert found.results["cards"]["app"]["changes"] == ["score"]
    assert found.summary["mean_pd"].equals(sc.monitor(config, data=RECENT, to=None).summary["mean_pd"])


def test_outcomes_without_their_dates_are_refused(config):
    with pytest.raises(sc.ScorecalError, match='no column "opened"'):
        sc.monitor(config, data=PAST.drop(columns="opened"), to=None)


@pytest.mark.parametrize(
    ("shift", "colour", "code"), [(0, "amber", 0), (11, "amber", 3), (11, "red", 0), (25, "red", 3)]
)
def test_a_scheduler_gets_json_and_an_exit_code(config, tmp_path, shift, colour, code):
    moved(points=RECENT["points"] - shift).to_csv(file := tmp_path / "recent.csv", index=False)
    arguments = [
        "monitor",
        config,
        "--data",
        file,
        "--to",
        tmp_path / "pack.xlsx",
        "--json",
        "--fail-on",
        colour,
    ]
    done = CliRunner().invoke(app, list(map(str, arguments)))
    assert done.exit_code == code
    assert json.loads(done.stdout)["cards"]["app"]["trend"][-1]["month"] == "2026-04"


def test_the_moves_in_the_means_of_points_add_up_to_that_of_the_score(tmp_path):
    def rows(month, balance, maturity):
        frame = pd.DataFrame(
            {
                "balance": np.repeat([232, 244, 267, 289], balance),
                "maturity": np.repeat([293, 266, 253, 241, 224], maturity),
            }
        )
        return frame.assign(opened=month, score=frame.sum(axis=1))

    # The points and the first month's counts are from A. Djurovic's notes on scorecard scaling.
    data = pd.concat(
        [
            rows("2024-01-01", [274, 269, 63, 394], [87, 344, 399, 100, 70]),
            rows("2024-02-01", [340, 280, 60, 320], [60, 300, 420, 130, 90]),
        ]
    )
    config = {
        "data": {"default": "bad", "date": "opened", "all_mature": True},
        "cards": {"app": {"score": "score", "inputs": ["balance", "maturity"]}},
    }
    sc.adopt(config, by="Committee", intercept=14, slope=-0.03, seen_until="2024-01-31", out=tmp_path)
    inputs = sc.monitor(config, data=data, out=tmp_path, to=None).tables["inputs"].set_index("input")
    assert (inputs["mean"] - inputs["reference_mean"]).to_dict() == approx(
        {"balance": -4.191, "maturity": -2.592}
    )
    assert inputs["psi"].to_dict() == approx(
        {"balance": 0.03022540029171881, "maturity": 0.030028395745015125}
    )


def test_vintage_curves_count_each_quarters_defaults_so_far(tmp_path):
    sc.demo(tmp_path)
    found = sc.monitor(tmp_path / "scorecal.toml", to=None).tables["vintages"]
    loans = pd.read_csv(tmp_path / "loans.csv", parse_dates=["opened", "default_date"]).query(
        "'2026-01' <= opened < '2026-04'"
    )
    age = loans["default_date"].dt.month - loans["opened"].dt.month
    curve = found.query("card == 'app' and cohort == '2026 Q1'")
    assert curve["rate"].tolist() == approx([(age <= months).mean() for months in range(10)])


def lead(found):
    sheet = openpyxl.load_workbook(found.report)["Monitoring"]
    return " ".join(str(cell.value) for row in sheet for cell in row if cell.value)


def approved(folder, loans, toml):
    loans.to_csv(folder / "loans.csv", index=False)
    (path := folder / "scorecal.toml").write_text(toml)
    sc.approve(sc.run(path).folder, by="Committee")
    return path


def test_a_card_whose_scores_fail_does_not_pass_on_the_month_before(tmp_path):
    toml = TOML + '[cards.fallback]\nscore = "other"\n[portfolio]\nuse = ["app", "fallback"]\n'

    def with_fallback(loans):
        return loans.assign(other=loans["points"], points=loans["points"].where(loans.index % 3 > 0))

    config, recent = approved(tmp_path, with_fallback(PAST), toml), with_fallback(RECENT)
    assert alarms(sc.monitor(config, data=recent, to=None)) == set()
    failed = recent.assign(points=recent["points"].where(~LATEST))
    found = sc.monitor(config, data=failed, to=tmp_path / "pack.xlsx")
    for name, share in {"app": 0, "fallback": 1}.items():
        card = found.results["cards"][name]
        assert (card["lights"]["coverage"]["status"], card["taken"]["current"]) == ("red", share)
    assert "card: There are few or no rows for 2026-04, so the month under test is 2026-03" in lead(found)


def test_a_segment_that_the_calibration_does_not_know_is_an_alarm(tmp_path):
    config = approved(tmp_path, PAST, TOML.replace("special", 'by = "channel"\nspecial'))
    data = moved(channel=RECENT["channel"].replace("web", "online"))
    card = sc.monitor(config, data=data, to=None).results["cards"]["app"]
    assert card["lights"]["coverage"]["reason"] == "share_new_segment"
    assert card["trend"][-1]["new_segment"] == approx((data[LATEST]["channel"] == "online").mean())


def test_rows_in_no_month_are_counted(config, tmp_path):
    opened = RECENT["opened"].where(RECENT.index >= 30).mask(RECENT.index < 7, pd.Timestamp("2026-05-01"))
    found = sc.monitor(config, data=RECENT.assign(opened=opened), to=tmp_path / "pack.xlsx")
    assert "Rows dated after 2026-04, or not at all, are in no month under test (30)" in lead(found)


def test_an_input_that_was_constant_is_seen_to_move(tmp_path):
    config = approved(tmp_path, PAST.assign(enquiries=0), TOML)
    assert alarms(sc.monitor(config, data=RECENT.assign(enquiries=0), to=None)) == set()
    assert alarms(sc.monitor(config, data=RECENT.assign(enquiries=1.0 * LATEST), to=None)) == {"inputs"}


def test_one_accounts_many_snapshots_make_no_bin(tmp_path):
    loans = PAST.assign(account=PAST.index % 1000)
    loans["home"] = loans["home"].where(loans["account"] > 0, "castle")
    toml = TOML.replace('segment = ["channel", "home"]', 'id = "account"')
    found = sc.monitor(approved(tmp_path, loans, toml), to=None)
    assert "castle" not in json.dumps(found.results)
    bins = found.tables["input_bins"].query("input == 'home' and group == 'other'")
    assert bins["default_rate"].isna().all()


def test_a_huge_input_and_an_empty_file_are_handled(config, tmp_path):
    data = moved(income=np.where(RECENT.index == 3999, 1e200, RECENT["income"]))
    assert alarms(sc.monitor(config, data=data, to=None)) == set()
    RECENT[:0].to_csv(tmp_path / "none.csv", index=False)
    with pytest.raises(sc.ScorecalError, match=r"empty|no rows"):
        sc.monitor(config, data=tmp_path / "none.csv", to=None)


def test_the_undated_file_of_the_approval_earns_no_green_light(tmp_path):
    toml = '[data]\npath = "loans.csv"\ndefault = "bad"\n[cards.app]\nscore = "points"'
    found = sc.monitor(approved(tmp_path, PAST[["points", "bad"]], toml), to=None)
    assert set(found.tables["lights"]["status"]) == {"grey"}
