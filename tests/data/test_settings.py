"""`where`, `join` and outcomes as lenders keep them, against what pandas makes of the same rows."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import scorecal as sc
from benchmarks.extracts import loans
from benchmarks.false_stops import DATED, stop
from scorecal.config.file import ConfigFile
from scorecal.runs.loading import read
from tests.data.test_assumptions import lines

CARDS = {"app": {"score": "score"}}
PANEL = {"id": "account", "date": "month", "horizon_months": 12, "as_of": "2025-06-30"}
FILES = ["csv", "parquet", "frame"]
FORMS = [*FILES, "duckdb", pytest.param("spark", marks=pytest.mark.xdist_group("spark"))]


@pytest.fixture
def given_as(tmp_path, request):
    def convert(form, frame, name="data"):
        path = tmp_path / f"{name}.{'csv' if form == 'csv' else 'parquet'}"
        if form == "csv":
            frame.to_csv(path, index=False)
        else:
            frame.to_parquet(path, coerce_timestamps="us")
        if form == "duckdb":
            return pytest.importorskip("duckdb").read_parquet(str(path))
        if form == "spark":
            return request.getfixturevalue("spark").read.parquet(str(path))
        return frame if form == "frame" else path

    return convert


def counts(data, settings, cards=CARDS):
    """The rows and defaults that a run would calibrate its first card on."""
    cells = next(
        iter(read(data, ConfigFile.read({"data": settings, "cards": cards}).resolve()).cards.values())
    )
    table = cells.table(cells.strata.used)
    return table.rows, table.defaults


def of(outcomes):
    return len(outcomes), outcomes.sum()


def stopped(data, settings, cards=CARDS):
    with pytest.raises(sc.ScorecalError) as error:
        sc.run({"data": settings, "cards": cards}, data=data, dry_run=True, out="no-record")
    return str(error.value)


def run(data, settings, cards=CARDS):
    return sc.run({"data": settings, "cards": cards}, data=data, dry_run=True, out="no-record").results


@pytest.fixture(scope="module")
def book():
    frame, random = loans(150, seed=51).drop(columns="truth"), np.random.default_rng(0)
    size = len(frame)
    return frame.assign(
        loan=[f"L{number:05d}" for number in range(size)],
        booked=random.choice(["Y", "y ", "N"], size),
        amount=random.choice([100, 499.99, 500, 2000, 2000.01, np.nan], size),
        worst=np.where(frame["bad"] == 1, random.integers(91, 200, size), random.integers(0, 91, size)),
        mature=frame["opened"] < "2026-01-01",
    )


@pytest.fixture(scope="module")
def panel():
    """A row for each account and month, up to its third missed payment or until it closes."""
    random, size = np.random.default_rng(3), 900
    score = random.normal(600, 40, size).round()
    fails = (random.exponential(150 * np.exp((score - 600) / 40)) + 3).astype(int)
    leaves = (random.exponential(45, size) + 1).astype(int)
    defaults = np.where(fails - 3 < leaves, fails, 999)
    account, age = np.nonzero(np.arange(30) <= np.where(defaults < 999, defaults, leaves - 1)[:, None])
    cycle = np.maximum(age - defaults[account] + 3, 0)
    month = (np.datetime64("2023-01") + age.astype("timedelta64[M]")).astype(str)
    frame = pd.DataFrame(
        {"account": account, "age": age, "month": month, "score": score[account], "cycle": cycle}
    )
    return frame.assign(used=(cycle < 3) & (age < 18), bad=defaults[account] - age <= 12)


def right(panel, chosen=True):
    return of(panel["bad"][panel["used"] & chosen])


def with_closed_rows(panel):
    last = panel.groupby("account").tail(1).query("cycle == 0")
    later = pd.concat(last.assign(age=last["age"] + more, used=False) for more in range(1, 7)).query(
        "age < 30"
    )
    later["month"] = (np.datetime64("2023-01") + later["age"].to_numpy().astype("timedelta64[M]")).astype(str)
    return pd.concat([panel.assign(closed=False), later.assign(closed=True)], ignore_index=True)


@pytest.mark.parametrize("form", FORMS)
def test_where_keeps_rows_by_label_number_and_date(book, form, given_as):
    where = {"booked": "Y", "amount": {"from": 500, "to": 2000}, "opened": {"from": "2023-07"}}
    kept = (book["booked"] != "N") & book["amount"].between(500, 2000) & (book["opened"] >= "2023-07-01")
    # What the dropped rows hold cannot stop the run.
    frame = book.assign(
        bad=book["bad"].astype(str).mask(book["booked"] == "N", "Declined"), w=np.where(kept, 2, np.nan)
    )
    settings = DATED | {"default": "bad", "where": where, "weight": "w"}
    assert counts(given_as(form, frame), settings) == of(book["bad"][kept & book["mature"]])


def test_the_reconciliation_accounts_for_dropped_rows_and_a_new_where_calls_for_a_refit(book, tmp_path):
    settings = {"data": DATED | {"default": "bad"}, "cards": CARDS}
    sc.approve(sc.run(settings, data=book, out=tmp_path).folder, by="Committee")
    settings["data"]["where"] = {"booked": ["Y"]}
    done = sc.run(settings, data=book, out=tmp_path)
    card, dropped = done.results["cards"]["app"], book["bad"][book["booked"] == "N"]
    found = {line["line"]: (line["rows"], line["defaults"]) for line in card["reconciliation"]}
    assert found["filtered"] == (-len(dropped), -dropped.sum())
    assert np.sum(list(found.values())[:-1], axis=0).tolist() == list(found["sample"])
    assert (card["decision"], card["changes"]) == ("refit", ["data.where"])
    assert sc.verify(done.folder, data=book).recomputed and sc.verify(done.folder, data=book).ok


@pytest.mark.parametrize(
    "outcome", [{"arrears": {"column": "cycle", "default_at": 3}}, {"default_date": "on"}]
)
def test_where_hides_no_later_default(panel, outcome):
    frame = panel.assign(on=(panel["month"] + "-15").where(panel["cycle"] == 3))
    assert counts(frame, PANEL | outcome | {"where": {"cycle": 0}}) == right(panel, panel["cycle"] == 0)
    assert run(frame, PANEL | outcome | {"where": {"cycle": 0}})


@pytest.mark.parametrize("labels", [["open", "closed", "closed"], ["open", "repaid", "written off"]])
def test_a_where_on_todays_status_stops_and_one_on_the_product_runs(book, labels):
    random, settings = np.random.default_rng(1), DATED | {"default": "bad"}
    state = np.where(book["bad"] == 1, 2, random.random(len(book)) < 0.4)
    frame = book.assign(
        status=np.array(labels)[state], product=np.where(book["score"] > 600, "mortgage", "card")
    )
    assert "select on the outcome" in stopped(frame, settings | {"where": {"status": "open"}})
    assert run(frame, settings | {"where": {"product": "mortgage"}})


@pytest.mark.parametrize(
    "where", [{"booked": "Z"}, {"amount": {"from": 9, "to": 1}}, {"amount": {"over": 1}}, {"booked": []}]
)
def test_a_where_that_can_keep_nothing_is_refused(book, where):
    assert "where" in stopped(book, DATED | {"default": "bad", "where": where})


@pytest.mark.parametrize("form", FILES)
def test_a_list_of_defaults_is_joined_by_key(book, form, given_as):
    listed = book.dropna(subset="defaulted_on")[["loan", "defaulted_on"]].sample(frac=1, random_state=0)
    join = [{"path": given_as("csv" if form == "csv" else "parquet", listed, "defaults"), "on": "loan"}]
    data = given_as(form, book[["loan", "opened", "score"]])
    assert counts(data, DATED | {"default_date": "defaulted_on", "join": join}) == of(
        book["bad"][book["mature"]]
    )


def test_origination_scores_are_joined_to_a_panel_on_two_columns_before_where(panel, given_as):
    frame = panel.assign(bank=panel["account"] % 3, number=panel["account"] // 3)
    first = frame.groupby("account").head(1).assign(kind=lambda rows: rows["account"] % 2)
    join = {"path": given_as("csv", first[["bank", "number", "score", "kind"]]), "on": ["bank", "number"]}
    settings = PANEL | {"id": ["bank", "number"], "arrears": {"column": "cycle", "default_at": 3}}
    found = counts(frame.drop(columns=["score", "account"]), settings | {"join": join, "where": {"kind": 1}})
    assert found == right(panel, panel["account"] % 2 == 1)


def test_defaults_that_find_no_loan_stop_the_run_unless_they_are_few_or_confirmed(book, given_as):
    listed = book.dropna(subset="defaulted_on")[["loan", "defaulted_on"]]

    def settings(every):
        rows = listed.assign(
            loan=listed["loan"].mask(np.arange(len(listed)) % every == 0, "X" + listed["loan"])
        )
        return DATED | {
            "default_date": "defaulted_on",
            "join": [{"path": given_as("csv", rows), "on": "loan"}],
        }

    data = book[["loan", "opened", "score"]]
    assert f"of the {len(listed)} defaults in data.csv find no loan" in stopped(data, settings(4))
    assert run(data, settings(4) | {"confirmed": {"unmatched_defaults": True}})
    found = run(data, settings(50))["data"]
    lost = len(listed[::50])
    assert [found["joins"][0][key] for key in ("rows", "unmatched_rows", "unmatched_defaults")] == [
        len(listed),
        lost,
        lost,
    ]
    assert found["unmatched_rows"] == len(book) - len(listed) + lost


def test_defaults_that_find_no_score_stop_the_run_unless_good_loans_lack_one_as_often(book, given_as):
    def settings(lost):
        return DATED | {
            "default": "bad",
            "join": [{"path": given_as("csv", book[~lost][["loan", "score"]]), "on": "loan"}],
        }

    data, some = book[["loan", "opened", "bad"]], book.index % 3 == 0
    assert "find no row in data.csv" in stopped(data, settings(some & (book["bad"] == 1)))
    assert run(data, settings(some))


def test_a_join_that_is_not_clear_is_refused(book, given_as, monkeypatch):
    def settings(rows):
        return {"default": "bad", "join": [{"path": given_as("csv", rows), "on": "loan"}]}

    data, outcomes = book[["loan", "score"]], book[["loan", "bad"]]
    assert "row 2 and data.csv, row 4 have the same" in stopped(data, settings(outcomes.iloc[[0, 1, 0]]))
    assert 'both have a column "score"' in stopped(data, settings(book[["loan", "bad", "score"]]))
    assert "in its own engine" in stopped(given_as("duckdb", data, "engine"), settings(outcomes))
    monkeypatch.setattr("scorecal.io.join.MOST_JOINED_ROWS", 100)
    assert "more than 100 rows" in stopped(data, settings(outcomes))


def test_a_joined_file_is_hashed_verified_and_never_written_over(book, tmp_path):
    book[["loan", "opened", "score"]].to_csv(tmp_path / "loans.csv", index=False)
    book[["loan", "bad"]].to_csv(joined := tmp_path / "outcomes.csv", index=False)
    (config := tmp_path / "scorecal.toml").write_text(
        '[data]\npath = "loans.csv"\njoin = [{ path = "outcomes.csv", on = "loan" }]\ndefault = "bad"\n'
        'date = "opened"\nhorizon_months = 12\nas_of = 2026-12-31\n[cards.app]\nscore = "score"\n'
    )
    done = sc.run(config)
    found = sc.verify(done.folder)
    assert found.ok and found.recomputed
    sc.approve(done.folder, by="Committee")
    with pytest.raises(sc.ScorecalError, match="would replace"):
        sc.apply(config, tmp_path / "loans.csv", to=joined)
    joined.write_text(joined.read_text().replace(",1\n", ",0\n", 1))
    assert "outcomes.csv is no longer" in sc.verify(done.folder).differences[0]


@pytest.mark.parametrize("form", FORMS)
def test_worst_arrears_make_a_default_from_a_threshold(book, form, given_as):
    worst = book["worst"].astype(str).mask(book.index % 10 == 0, "W").mask(book.index % 10 == 1, None)
    wanted = book["bad"].mask(book.index % 10 == 0, 1)[book["mature"] & (book.index % 10 != 1)]
    settings = DATED | {"default": "worst", "default_at": 91, "default_value": "W"}
    cards = CARDS | {"twin": {"score": "score"}}
    assert counts(given_as(form, book.assign(worst=worst)), settings, cards) == of(wanted)


def test_worst_arrears_without_a_threshold_are_told_of_it(book):
    assert "default_at = 91" in stopped(book, DATED | {"default": "worst"})
    assert 'default = "worst"  and  default_at = 31' in stopped(
        book, {"arrears": {"column": "worst", "default_at": 31}}
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ["words", "buckets", "status", "date"])
def test_a_panel_may_show_its_defaults_and_exits_in_labels_or_dates(panel, kind, form, given_as):
    frame = with_closed_rows(panel)
    cycle, closed = frame["cycle"], frame["closed"]
    written_off = (cycle == 3) & (frame["account"] % 2 == 0)
    rule, more = {"column": "arrears", "default_value": ["W"], "closed_value": ["C"]}, {}
    if kind == "words":
        frame["arrears"] = cycle.astype(str).mask(written_off, "W").mask(closed, "C").replace("0", "X")
        rule |= {"default_at": 3, "good_value": ["X"]}
    elif kind == "buckets":
        frame["arrears"] = np.where(closed, "C", np.array(["Current", "1-29", "30-89", "90+"])[cycle])
        rule |= {"default_value": "90+", "good_value": ["Current", "1-29", "30-89"]}
    else:
        frame["arrears"] = (30 * cycle).mask(written_off, 0)
        frame["status"] = np.select([written_off & (kind == "status"), closed], ["W", "C"], "Open")
        rule |= {"default_at": 90, "status_column": "status"}
    if kind == "date":
        frame["on"], more = (frame["month"] + "-20").where(written_off), {"default_date": "on"}
    assert counts(given_as(form, frame), PANEL | more | {"arrears": rule}) == right(panel)


def test_a_label_in_a_panel_that_is_not_declared_is_told_where_to_go(panel):
    frame = panel.assign(arrears=panel["cycle"].astype(str).replace("3", "W"))
    assert 'default_value = ["W"]' in stopped(
        frame, PANEL | {"arrears": {"column": "arrears", "default_at": 3}}
    )
    assert 'default_value = ["90+"]' in stopped(
        frame, PANEL | {"arrears": {"column": "arrears", "default_at": "90+"}}
    )
    rule = {"column": "arrears", "default_value": "W", "good_value": [0, 1]}
    assert 'meaning of "2" is not declared' in stopped(frame, PANEL | {"arrears": rule})


def test_write_offs_in_a_declared_column_stop_the_run_until_they_are_defaults(panel):
    written_off = (panel["cycle"] == 3) & (panel["account"] % 2 == 0)
    frame = panel.assign(
        cycle=panel["cycle"].mask(written_off, 0), status=np.where(written_off, "Written off", "Open")
    )
    settings = PANEL | {"arrears": {"column": "cycle", "default_at": 3}}
    for declared in ({"segment": "status"}, {"where": {"status": "Open"}}):
        assert counts(frame, settings | declared | lines(stopped(frame, settings | declared))[0]) == right(
            panel
        )
    assert run(
        panel.assign(channel=np.where(panel["account"] % 2, "default", "web")),
        settings | {"segment": "channel"},
    )


def test_closed_accounts_without_exposure_stop_the_run_and_idle_months_do_not(panel):
    frame, settings = (
        with_closed_rows(panel),
        PANEL | {"arrears": {"column": "cycle", "default_at": 3}, "exposure": "ead"},
    )
    frame["ead"] = 100 * ~frame["closed"]
    assert counts(frame, settings | lines(stopped(frame, settings))[0]) == right(panel)
    assert run(panel.assign(ead=100 * (panel.index % 4 > 0)), settings)


@pytest.mark.parametrize("form", FORMS)
def test_a_date_of_default_on_its_own_row_applies_to_the_earlier_ones(panel, form, given_as):
    frame = panel.assign(on=(panel["month"] + "-15").where(panel["cycle"] == 3))
    assert counts(given_as(form, frame), PANEL | {"default_date": "on"}) == right(panel)


def test_a_customers_later_loan_does_not_make_an_earlier_one_default(book):
    frame = book.assign(customer=np.random.default_rng(2).integers(0, 10**5, len(book)) // 20)
    frame = frame.drop_duplicates(["customer", "opened"])
    settings = DATED | {"default_date": "defaulted_on", "id": "customer"}
    assert counts(frame, settings) == of(frame["bad"][frame["mature"]])


@pytest.mark.parametrize("form", FORMS)
def test_count_goes_with_outcome_labels(book, form, given_as):
    table = (
        book.groupby([book["score"] // 20, book["bad"].map({0: "Good", 1: "Bad"})])
        .size()
        .reset_index(name="N")
    )
    settings = {"default": "bad", "default_value": "Bad"}
    assert counts(given_as(form, table), settings | {"count": "N"}) == of(book["bad"])
    assert lines(stopped(table, settings))[0] == {"count": "N"}


@pytest.mark.parametrize("form", FORMS)
def test_an_id_may_have_several_columns(panel, form, given_as):
    frame = panel.assign(bank=panel["account"] % 30, number=panel["account"] // 30)
    settings = PANEL | {"arrears": {"column": "cycle", "default_at": 3}}
    assert counts(given_as(form, frame), settings | {"id": ["bank", "number"]}) == right(panel)
    assert 'id = ["bank", "loan"]' in stopped(frame, settings | {"id": "number"})


def test_a_vintage_table_stops_with_the_where_that_mends_it():
    random = np.random.default_rng(4)
    cumulative = random.binomial(500, np.array([0.001, 0.004, 0.01])[:, None, None], (3, 24, 12)).cumsum(
        axis=2
    )
    score, _, age = np.indices(cumulative.shape).reshape(3, -1)
    table = pd.DataFrame({"score": score, "mob": age + 1, "accounts": 500, "bad": cumulative.ravel()})
    settings = {"default": "bad", "count": "accounts"}
    mend = lines(stopped(table, settings))[0]
    assert mend == {"where": {"mob": 12}} and counts(table, settings | mend) == (
        36_000,
        cumulative[..., -1].sum(),
    )
    assert run(table.assign(mob=random.permutation(table["mob"])), settings)


def test_declined_applications_are_in_no_book_and_no_mix(book):
    flag = np.where(book["score"] < 570, "Declined", book["bad"].map({0: "Good", 1: "Bad"}))
    settings = DATED | {"default": "flag", "default_value": "Bad", "unknown_value": "Declined"}
    card, booked = (
        run(rows, settings)["cards"]["app"]
        for rows in (book.assign(flag=flag), book.assign(flag=flag)[flag != "Declined"])
    )
    assert (
        card["stability"]["psi"] == approx(booked["stability"]["psi"]) and card["impact"] == booked["impact"]
    )


def test_loans_that_defaulted_and_were_repaid_are_told_to_keep_the_date_alone(book):
    frame = book.assign(bad=book["bad"].mask(book.index % 3 == 0, 0))
    assert "keep default_date alone" in stopped(
        frame, DATED | {"default": "bad", "default_date": "defaulted_on"}
    )


def test_one_customer_may_be_rated_by_two_models(book):
    frame = pd.concat([book.assign(model="old"), book.assign(model="new")])
    settings, wanted = DATED | {"default": "bad", "id": "loan"}, of(book["bad"][book["mature"]])
    cards = {name: {"score": "score", "where": {"model": name}} for name in ("old", "new")}
    assert counts(frame, settings, cards) == counts(frame, settings | {"where": {"model": "new"}}) == wanted
    assert "stands twice" in stopped(frame, settings)


def test_an_unused_score_called_app_is_no_id():
    random = np.random.default_rng(5)
    risk = random.normal(size=6000)
    bad = random.random(6000) < 1 / (1 + np.exp(-1.5 * risk))
    assert stop(pd.DataFrame({"score": risk, "app": (600 - 40 * risk).round(), "bad": bad})) is None


def test_slips_that_would_give_absurd_figures_are_refused_and_their_twins_are_not(book):
    assert "both the outcome and the score" in stopped(book, {"default": "Score"})
    points = {"anchor": 600, "good_bad_odds": 1 / 19, "pdo": 50}
    assert "give 19" in stopped(
        book, DATED | {"default": "bad"}, {"app": {"score": "score", "points": points}}
    )
    assert run(
        book, DATED | {"default": "bad"}, {"app": {"score": "score", "points": points | {"good_bad_odds": 1}}}
    )
    with pytest.raises(sc.ScorecalError, match="shares"):
        sc.psi([0.2, 0.3, 0.5], [0, 0.4, 0.6])
    assert sc.psi([0.2, 0.3, 0.5], [0, 0.4, 0.6], sizes=(5000, 5000)).value == approx(1.57, abs=0.01)


def test_bands_are_told_to_be_grades_and_then_run():
    table = pd.DataFrame({"score": ["[550, 600)", "[500, 550)"], "n": [2500, 900], "bad": [120, 110]})
    settings = {"default": "bad", "count": "n"}
    assert (
        'special = ["[550, 600)"]' in (message := stopped(table, settings))
        and "grades,  best first" in message
    )
    assert counts(table, settings, {"app": {"score": "score", "grades": table["score"].tolist()}}) == (
        3400,
        230,
    )


def test_a_master_scale_skips_its_grade_of_default():
    scale = pd.DataFrame({"grade": ["1", "2", "D"], "upper_pd": [0.05, 1, 1]})
    assert sc.master_scale(scale).names == sc.master_scale(scale[::-1]).names == ("1", "2")
    with pytest.raises(sc.ScorecalError, match=r"3.5% as 0.035"):
        sc.master_scale({"1": 1, "2": 5, "3": 100})


def test_an_adopted_table_may_number_its_bands_and_total_them_in_another_column(tmp_path):
    table = pd.DataFrame(
        {
            "no": ["1", "2", "3", "Total"],
            "band": ["01 (-Inf,520)", "02 [520,580)", "03 [580,Inf)", None],
            "pd": [0.1, 0.04, 0.01, 0.03],
        }
    )
    settings = {"data": {"default": "bad"}, "cards": CARDS}
    sc.adopt(settings, lookup=table, by="Committee", out=tmp_path)
    pds = sc.in_force(settings, out=tmp_path)["app"].rule().pds(np.array([519, 520, 580, np.nan]))
    assert pds.tolist() == approx([0.1, 0.04, 0.01, np.nan], nan_ok=True)


def drafted(frame, tmp_path):
    """The settings under [data] that `init` writes, and those that it leaves as a TO DO."""
    frame.to_csv(tmp_path / "a.csv", index=False)
    text = sc.init(tmp_path / "a.csv", to=tmp_path / "a.toml").path.read_text(encoding="utf-8")
    offered = [line[2:] for line in text.partition("[cards")[0].splitlines() if line.startswith("# ")]
    keys = (
        "default",
        "default_at",
        "default_value",
        "good_value",
        "unknown_value",
        "count",
        "arrears",
        "where",
        "join",
    )
    return tomllib.loads(text)["data"], tomllib.loads(
        "\n".join(line for line in offered if line.partition(" = ")[0] in keys)
    )


def test_init_leaves_a_default_of_0_to_the_user(book, tmp_path):
    written, offered = drafted(
        book[["score"]].assign(creditability=book.index % 3 == 0).astype(int), tmp_path
    )
    assert "default" not in written and offered["default"] == "creditability"


def test_init_leaves_an_unknown_label_to_the_user(book, tmp_path):
    flag = np.select(
        [book.index % 6 == 0, book.index % 6 == 1, book["bad"] == 1], ["NTU", "ZZ", "Bad"], "Good"
    )
    assert drafted(book[["score"]].assign(gb_flag=flag), tmp_path)[1] == {
        "default_value": ["Bad"],
        "good_value": ["Good"],
        "unknown_value": ["NTU"],
    }


def test_init_finds_the_counts_beside_a_rate(tmp_path):
    table = pd.DataFrame(
        {"rating": list("ABC"), "N": [900, 1200, 400], "D": [9, 42, 36], "Default Rate": [0.01, 0.035, 0.09]}
    )
    written, _ = drafted(table, tmp_path)
    assert (written["default"], written["count"]) == ("D", "N")


def test_init_offers_a_threshold_for_worst_arrears(book, tmp_path):
    assert drafted(book[["score"]].assign(max_dpd=book["worst"]), tmp_path)[1] == {
        "default": "max_dpd",
        "default_at": 90,
    }


def test_init_offers_a_join_where_there_is_no_outcome(book, tmp_path):
    assert (
        drafted(book[["loan", "score"]].rename(columns={"loan": "loan_id"}), tmp_path)[1]["join"][0]["on"]
        == "loan_id"
    )


@pytest.mark.parametrize("kind", ["status", "buckets"])
def test_init_offers_the_labels_of_a_panel(panel, kind, tmp_path):
    frame, written_off = (
        panel[["account", "month", "score"]],
        (panel["cycle"] == 3) & (panel["account"] % 2 == 0),
    )
    if kind == "status":
        frame = frame.assign(
            dpd=(30 * panel["cycle"]).mask(written_off, 0),
            status=np.where(written_off, "Written off", "Open"),
        )
    else:
        frame = frame.assign(bucket=np.array(["Current", "1-29", "30-89", "90+"])[panel["cycle"]])
    assert counts(frame, PANEL | {"arrears": drafted(frame, tmp_path)[1]["arrears"]}) == right(panel)


def test_one_snapshot_of_each_account_keeps_the_defaults_that_later_rows_date(panel):
    frame = panel.assign(on=(panel["month"] + "-15").where(panel["cycle"] == 3))
    assert counts(frame, PANEL | {"default_date": "on", "where": {"age": 3}}) == right(
        panel, panel["age"] == 3
    )


@pytest.mark.parametrize("settings", [{"id": None}, {"default": "now"}])
def test_a_date_on_its_own_row_stops_a_run_that_cannot_carry_it_back(panel, settings):
    frame = panel.assign(now=panel["cycle"] == 3, on=(panel["month"] + "-15").where(panel["cycle"] == 3))
    assert "only in the snapshot of the default" in stopped(frame, PANEL | {"default_date": "on"} | settings)


def test_an_undeclared_weight_is_found_in_a_joined_file(book, given_as):
    weights = book[["loan"]].assign(weight=np.where(book["bad"] == 1, 1, 10))
    settings = DATED | {"default": "bad", "join": [{"path": given_as("csv", weights), "on": "loan"}]}
    assert lines(stopped(book, settings))[0] == {"weight": "weight"}


def test_a_range_includes_its_ends_in_a_column_of_short_floats(book):
    frame = book.assign(ltv=np.resize(np.float32([0.6, 0.7, 0.8, 0.9]), len(book)))
    assert counts(frame, {"default": "bad", "where": {"ltv": {"from": 0.7, "to": 0.8}}})[0] == len(book) / 2
