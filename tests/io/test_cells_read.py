import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from scorecal.core.errors import ScorecalError
from scorecal.core.labels import label_text, word_code
from scorecal.io.chunk import Field
from scorecal.io.source import open_source
from tests.io.reading import BAD, DATE, ID, SCORE, read

pytestmark = pytest.mark.usefixtures("any_chunks")


@pytest.fixture
def column(file):
    """Reads cells, given between bars, as one column of a file."""

    def cells(text, field, separator=";", **options):
        rows = [f'{number}{separator}"{cell}"\n' for number, cell in enumerate(text.split("|"))]
        return read(file(f"n{separator}{field.name}\n" + "".join(rows)), field, **options)

    return cells


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("12|12.0| 12 |+12|1.2e1|1.2E+01", [12] * 6),
        ("0,5|-1,25|3|1,5E-03", [0.5, -1.25, 3, 0.0015]),
        ("1.234|7|8|1.234,5", [1234, 7, 8, 1234.5]),
        ("1,234|7|8|0.5", [1234, 7, 8, 0.5]),
        ("1,234|7|8|0,5", [1.234, 7, 8, 0.5]),
        ("1,234,567|12,34,567.5|1'234.5|1 234|−9", [1234567, 1234567.5, 1234.5, 1234, -9]),
        ("3.5%|0.7 %|100%", [0.035, 0.007, 1]),
        ("|NA|NaN|null|.|n/a| |5", [None] * 7 + [5]),
        ("0.1234567890123456789|2.2250738585072014e-308", [0.1234567890123456789, 2.2250738585072014e-308]),
    ],
)
def test_numbers_are_read_exactly(column, text, expected):
    assert column(text, SCORE) == expected


def test_a_percent_column_keeps_its_unit(column):
    assert column("3,5%|4,5", Field("score", "number", percent=True)) == [3.5, 4.5]


def test_declared_words_become_their_codes_even_when_they_look_missing(column):
    field = Field("score", "number", codes=("No Hit", "NaN"))
    assert column("600|no  hit|nan|NA", field) == [600, word_code(0), word_code(1), None]


def test_the_separator_or_the_setting_settles_a_doubtful_mark(column):
    assert column("1.234|2.500", SCORE, separator=",") == [1.234, 2.5]
    assert column("1.234|2.500", SCORE, decimal=",") == [1234, 2500]
    assert column("1,234|2,500", SCORE, decimal=",") == [1.234, 2.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("7|1.234|2.500", r'row 3, column "score": in "1.234".*decimal = "\."'),
        ("7|1,234", r"row 3.*decimals or thousands"),
        ("0.5|1|2|0,25", r'row 5.*"0,25" does not fit.*decimal point'),
        (
            "600|NA|7|NOHIT",
            r'loans.csv, row 5, column "score": "NOHIT" is not a number',
        ),
        ("1|#DIV/0!", "row 3.*spreadsheet error"),
        ("1|#N/A", "row 3.*spreadsheet error"),
        ("1|-inf", "row 3.*not a finite number"),
        ("1|NA|Infinity", "row 4.*not a finite number"),
        ("1|1e999", "row 3.*not a finite number"),
        ("1|1_000", "row 3.*not a number"),
        ("1|0x10", "row 3.*not a number"),
        ("1|600-650", "row 3.*not a number"),
        ("0.5|1,23,4", "row 3.*not a number"),
    ],
)
def test_a_doubtful_number_is_named(column, text, message):
    with pytest.raises(ScorecalError, match=message):
        column(text, SCORE)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-01-31|2024/01/31|2024.1.31|20240131|20240131.0|2024年1月31日", "2024-01-31"),
        ("31/01/2024|31.01.2024|31-1-2024|31.01.24", "2024-01-31"),
        ("1/31/2024|01-31-2024|1/31/24|1/31/2024 11:59 PM", "2024-01-31"),
        (
            "31 Jan 2024|31JAN2024|31-Jan-24|January 31st, 2024|Wed, 31 Jan 2024|31JAN2024:10:00:00",
            "2024-01-31",
        ),
        ("2024-01-31T23:30:00-05:00|2024-01-31 00:30:00+09|2024-01-31T12:00:00.123Z", "2024-01-31"),
        ("Oct-2024|202410|2024-10|10/2024|2024M10|Oct-24|october 2024|2024Q4|Q4 2024|2024-q4", "2024-10-01"),
        ("2024|2024.0", "2024-01-01"),
        ("01.02.2024", "2024-02-01"),
        ("03/03/2024", "2024-03-03"),
    ],
)
def test_dates_in_many_forms(column, text, expected):
    assert set(column(text, DATE)) == {expected}


def test_a_late_date_settles_the_order_of_earlier_ones(column):
    assert column("01/02/2024||NULL|13/02/2024", DATE) == ["2024-02-01", None, None, "2024-02-13"]
    assert column("01/02/2024|01/03/2024|02/13/2024", DATE)[0] == "2024-01-02"
    assert column("01/02/2024", DATE, day_first=False) == ["2024-01-02"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "01/01/2024|01/02/2024|01/03/2024",
            'row 3, column "date".*day-first or month-first.*day_first = true',
        ),
        ("24/01/31|24/02/28", "row 2.*year-first"),
        ("31/01/2024|01/02/2024|01/31/2024", "row 4.*with the day first"),
        ("2024-01-31|2023-02-29", "row 3.*not a date"),
        ("202401|202413", "row 3.*not a date"),
        ("2024.1", "row 2.*not a date"),
        ("11-Dec", "row 2.*not a date"),
        ("45322", 'row 2.*date_format = "excel"  if it is 2024-01-31'),
    ],
)
def test_a_doubtful_date_is_named(column, text, message):
    with pytest.raises(ScorecalError, match=message):
        column(text, DATE)


def test_labels_stay_as_written(column):
    assert column("NA|007| Bad\0\0 |1.0||小微|None", BAD) == ["NA", "007", "Bad", "1", "", "小微", "None"]


def test_an_id_is_the_same_in_every_form_and_release(column):
    twelve = read(pd.DataFrame({"id": [12]}), ID)
    assert column("12|12.0| 12 |12,00", ID) == twelve * 4
    assert read(pd.DataFrame({"id": [12.0, np.nan]}), ID) == [*twelve, 0]
    assert read(pd.DataFrame({"id": [12, "12", 12.0, None]}), ID) == [*twelve * 3, 0]

    def split_mix(x):
        x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
        return x ^ x >> 31

    assert twelve == [split_mix(2 * 0x9E3779B97F4A7C15 % 2**64 ^ int.from_bytes(b"12", "little"))]


def test_ids_agree_exactly_when_their_label_texts_do(column):
    texts = "7|007|7.0|7.000|7.00000|+7|-7.0|7.5|a|A|é| é|"
    texts += "12345678|123456789|123456780|aaaaaaaabbbbbbbb|bbbbbbbbaaaaaaaa"
    hashes, labels = column(texts, ID), [label_text(text) for text in texts.split("|")]
    assert len(set(hashes)) == len(set(labels)) == len(set(zip(hashes, labels, strict=True))) == 14


def test_rounded_ids_are_refused(column):
    with pytest.raises(ScorecalError, match=r"row 3.*rounded"):
        column("1|1.23457E+17", ID)
    with pytest.raises(ScorecalError, match="rounded"):
        read(pd.DataFrame({"id": [1.0, 2.0**60]}), ID)


@pytest.mark.parametrize(
    ("values", "field", "expected"),
    [
        (pd.array([1, None, 3], "Int64"), SCORE, [1, None, 3]),
        ([Decimal("0.1"), Decimal("123.456"), None], SCORE, [0.1, 123.456, None]),
        ([1.234, "0,5", None, 2], SCORE, [1.234, 0.5, None, 2]),
        (pd.Categorical(["6.5", None, "7"], ["unused", "6.5", "7"]), SCORE, [6.5, None, 7]),
        ([None, None, None], SCORE, [None] * 3),
        ([True, False, True], BAD, ["True", "False", "True"]),
        (pd.array([True, None], "boolean"), BAD, ["True", ""]),
        ([1.0, np.nan, 0.0, 0.25], BAD, ["1", "", "0", "0.25"]),
        ([1, "Bad", True, pd.NA], BAD, ["1", "Bad", "True", ""]),
        (pd.Categorical(["B", None, "A"], ["A", "unused", "B"]), BAD, ["B", "", "A"]),
        (pd.cut([1, 7, 99], [0, 5, 10]), BAD, ["(0, 5]", "(5, 10]", ""]),
        (pd.to_datetime(["2024-01-31", None]), BAD, ["2024-01-31", ""]),
        (
            pd.to_datetime(["2024-01-31 23:30", None]).tz_localize("America/New_York"),
            DATE,
            ["2024-01-31", None],
        ),
        (pd.to_datetime(["2024-02-01 00:30"]).tz_localize("Asia/Tokyo"), DATE, ["2024-02-01"]),
        (pd.PeriodIndex(["2024Q2", None], freq="Q"), DATE, ["2024-04-01", None]),
        ([dt.date(2024, 1, 31), None], DATE, ["2024-01-31", None]),
        (
            [dt.datetime(2024, 1, 2, 9), "31/01/2024", 202403],
            DATE,
            ["2024-01-02", "2024-01-31", "2024-03-01"],
        ),
        ([202401.0, np.nan], DATE, ["2024-01-01", None]),
    ],
)
def test_typed_columns(values, field, expected):
    assert read(pd.DataFrame({field.name: values}), field) == expected


def test_a_databases_padded_decimals_are_plain_labels_ids_and_dates():
    numbers = {"bad": [0, 1], "id": [10, 200], "date": [202401, 202410]}
    padded = pa.table({name: pa.array(cells).cast(pa.decimal128(38, 10)) for name, cells in numbers.items()})
    assert read(padded, BAD, DATE) == [["0", "1"], ["2024-01-01", "2024-10-01"]]
    assert read(padded, ID) == read(pa.table(numbers), ID)


def test_arrow_types_from_engines():
    table = pa.table(
        {
            "score": pa.chunked_array([[1, 2], [None]], pa.uint8()),
            "bad": pa.array(["x", None, "y"], pa.large_string()),
            "date": pa.array([dt.date(2024, 1, 31)] * 3, pa.date64()),
        }
    )
    assert read(table, SCORE, BAD, DATE) == [[1, 2, None], ["x", "", "y"], ["2024-01-31"] * 3]


@pytest.mark.parametrize(
    ("values", "months"),
    [
        (
            ["2024-01-01", "2024-02", "Mar 2024", "2024Q2", "2024", "202405", "", "1 May 2024"],
            [0, 1, 1, 3, 12, 1, 0, 0],
        ),
        (pd.PeriodIndex(["2024Q2", None], freq="Q"), [3, 0]),
        (pd.PeriodIndex(["2023-02", "2023-03"], freq="M"), [1, 1]),
        (pd.PeriodIndex(["2024"], freq="Y"), [12]),
        (["2024-01-01", "20240301"], [0, 0]),
    ],
)
def test_a_date_knows_the_months_that_it_spans(values, months):
    chunks = open_source(pd.DataFrame({"date": values})).chunks([DATE])
    assert [span for chunk in chunks for span in chunk.periods.get(DATE, [0] * chunk.size)] == months


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$2,417.80|-$3.50|$-4|($5.25)|$ 7", [2417.8, -3.5, -4, -5.25, 7]),
        ("2.417,80 €|3 €", [2417.8, 3]),
        ("R$ 1.500,5|R$ 2", [1500.5, 2]),
        ("６１２|６．５|－３|￥１，２００．５", [612, 6.5, -3, 1200.5]),
        ("7|.A|._", [7, None, None]),
    ],
)
def test_currencies_and_full_width_digits(column, text, expected):
    assert column(text, SCORE) == expected


@pytest.mark.parametrize(
    ("text", "message"), [("$5|7|€6", "row 4.*one currency"), ("10²", "not a number"), ("$", "not a number")]
)
def test_what_only_looks_like_an_amount(column, text, message):
    with pytest.raises(ScorecalError, match=message):
        column(text, SCORE)


def test_a_label_may_lack_its_leading_zero(column):
    assert column(".00|1.00|,0|.5", BAD) == ["0", "1", "0", ".5"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("out/2023|Okt 2023|octobre 2023|ott-23|paź 2023|окт. 2023 г.|Ekim 2023", "2023-10-01"),
        ("3 de março de 2023|3. Mrz 2023|3 mars 2023|3 марта 2023|２０２３／０３／０３", "2023-03-03"),
        ("1er août 2023|01-ago-2023|1 Ağustos 2023", "2023-08-01"),
    ],
)
def test_local_month_names(column, text, expected):
    assert set(column(text, DATE)) == {expected}


@pytest.mark.parametrize(
    ("date_format", "text", "expected"),
    [
        ("sas", "22416|22416.0|1936742407|2021-05-16|20210516", "2021-05-16"),
        ("Excel", "44332|44332,75|16MAY2021", "2021-05-16"),
        ("%y%m%d", "050307|50307|2005-03-07", "2005-03-07"),
        ("%y-%b", "22-Mar|22-mrz", "2022-03-01"),
        ("%d%b%y", "07dez21", "2021-12-07"),
        ("%y/%m/%d %H:%M", "21/05/06 23:10|21/5/6", "2021-05-06"),
        ("%Y%m%d%H%M%S", "20210506231000", "2021-05-06"),
    ],
)
def test_a_declared_date_format(column, date_format, text, expected):
    assert column(text + "|", DATE, date_format=date_format) == [expected] * (text.count("|") + 1) + [None]


@pytest.mark.parametrize(
    ("date_format", "text", "message"),
    [
        (None, "22416", 'date_format = "sas"  if it is 2021-05-16'),
        (None, "210101|210201", 'date_format = "%y%m%d"  if it is 2021-01-01'),
        (None, "22-Mar", 'date_format = "%y-%b"  if it is 2022-03-01'),
        (None, "jui 2023", "not a date"),
        ("excel", "22416", 'run from 1961-05-15.*date_format = "sas"'),
        ("sas", "44332", 'date_format = "excel"'),
        ("%y%m%d", "210516|201301", "row 3.*not a date of the form"),
        ("%d/%m", "01/02", "should be"),
        ("yymmdd", "210516", "should be"),
    ],
)
def test_a_date_format_is_asked_for_or_corrected(column, date_format, text, message):
    with pytest.raises(ScorecalError, match=message):
        column(text, DATE, date_format=date_format)
