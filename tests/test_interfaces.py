"""A table means the same as a frame, a mapping, CSV, xlsx, Parquet and a Dask collection."""

import datetime as dt
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from numpy.testing import assert_allclose

import basisfit as bf
from basisfit.estimators.on_files import report_data
from basisfit.tables.files import ReadOptions, open_table

ROWS = 60
DAYS = pd.date_range("2021-03-01", periods=ROWS)

# For each type of column: its kind, and how to write the steps 0 to 59 in it.
TYPES = {
    "float": ("number", lambda k: k / 7),
    "integer": ("number", lambda k: 3 * k - 20),
    "nullable integer": ("number", lambda k: pd.array(k, "Int64")),
    "large integer": ("number", lambda k: pd.array(k + 17 * 10**17, "Int64")),
    "decimal": ("number", lambda k: [Decimal(int(i)) / 8 for i in k]),
    "digits": ("number", lambda k: (k + 100).astype(str)),
    "decimal commas": ("number", lambda k: [f"{i},5" for i in k]),
    "kilograms": ("number", lambda k: [f"{i}.5 kg" for i in k]),
    "percentages": ("number", lambda k: [f"{i}%" for i in k]),
    "duration": ("number", lambda k: pd.to_timedelta(k * 50, "min")),
    "time of day": ("number", lambda k: [dt.time(i // 3, i % 3 * 20) for i in k]),
    "timestamp": ("date", lambda k: DAYS[k] + pd.Timedelta(hours=5)),
    "date": ("date", lambda k: DAYS[k].date),
    "zoned": ("date", lambda k: DAYS[k].tz_localize("Asia/Tokyo")),
    "month": ("date", lambda k: pd.period_range("2015-01", periods=ROWS, freq="M")[k]),
    "day first": ("date", lambda k: DAYS[k].strftime("%d/%m/%Y")),
    "compact date": ("date", lambda k: DAYS[k].strftime("%Y%m%d").astype(int)),
    "words": ("label", lambda k: np.array(["ash", "None", " Ås"])[k % 3]),
    "boolean": ("label", lambda k: pd.array(k % 2 == 0, "boolean")),
    "zip codes": ("label", lambda k: np.array(["02134", "10001", "94110"])[k % 3]),
    "counts and more": ("label", lambda k: np.array(["0", "1", "2", "3+"])[k % 4]),
    "rooms": ("label", lambda k: np.array(["1A", "2A", "1B", "2B"])[k // 15]),
    "category": ("label", lambda k: pd.Categorical(np.array(["low", "high"])[k % 2])),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_sheet(frame, path):
    """Each value in the type that a sheet has for it, and otherwise as text."""
    formats = {dt.timedelta: "[h]:mm:ss", dt.time: "hh:mm", dt.date: "yyyy-mm-dd hh:mm"}
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for j, (name, column) in enumerate(frame.items()):
            sheet.write(0, j, name)
            for i, cell in column.astype(object).dropna().items():
                form = next((form for kind, form in formats.items() if isinstance(cell, kind)), None)
                if form and not getattr(cell, "tzinfo", None):
                    sheet.write_datetime(i + 1, j, cell, book.add_format({"num_format": form}))
                elif isinstance(cell, int | float | Decimal) and abs(cell) < 1e15:
                    sheet.write(i + 1, j, cell)
                else:
                    sheet.write_string(i + 1, j, str(cell))


def predictions(model, table):
    if isinstance(table, str):
        bf.predict_files(model, table, "out.parquet")
        return pd.read_parquet("out.parquet").prediction
    return np.asarray(model.predict(table))


@pytest.mark.parametrize("seed", range(4))
def test_random_tables_mean_the_same_everywhere(seed):
    generator = np.random.default_rng(seed)
    names = np.random.default_rng(seed // 4).permutation(list(TYPES))[seed % 4 :: 4].tolist()  # four seeds cover all
    frame, y = pd.DataFrame(index=range(ROWS)), generator.normal(0, 0.1, ROWS)
    for name in names:
        steps = generator.permutation(ROWS) if generator.random() < 0.7 or not len(frame.columns) else None
        steps = np.sort(generator.integers(ROWS, size=ROWS)) if steps is None else steps
        frame[name] = pd.Series(TYPES[name][1](steps)).mask(generator.random(ROWS) < generator.choice([0, 0.1]))
        y += steps / ROWS if TYPES[name][0] != "label" else steps % 2
    whole = frame.assign(y=y)
    whole.to_csv("t.csv", index=False)
    whole.to_parquet("t.parquet")
    write_sheet(whole, "t.xlsx")
    lazy, mapping = dd.from_pandas(whole, 4), {name: column.tolist() for name, column in frame.items()}

    def make():
        return bf.ProjectionRegressor(dimensions=1)

    first = make().fit(frame, y)
    assert first._fit.encoding.kinds == {name: TYPES[name][0] for name in names}
    expected = first.predict(frame)
    for table in (mapping, pa.Table.from_pandas(frame), lazy, "t.csv", "t.xlsx", "t.parquet"):
        if isinstance(table, str):
            model = make().fit_files(table, "y", names)
        else:
            model = make().fit(lazy[names], lazy.y) if table is lazy else make().fit(table, y)
        assert model._fit.encoding.kinds == first._fit.encoding.kinds
        assert model._fit.spelling.units == first._fit.spelling.units
        assert model._fit.spelling.zones.keys() == first._fit.spelling.zones.keys()
        assert_allclose(model.predict(frame), expected, atol=1e-6)
        assert_allclose(predictions(first, table), expected, atol=1e-6)


def exported(model):
    names = {}
    exec(model.to_python(), names)
    return names["predict"]


@pytest.mark.parametrize(
    "name", ["large integer", "duration", "date", "zoned", "month", "compact date", "boolean", "digits", "zip codes"]
)
def test_the_exported_function_and_the_saved_model_agree(name):
    frame = pd.DataFrame({"c": TYPES[name][1](np.arange(ROWS))})
    model = bf.BasisRegressor().fit(frame, np.sin(np.arange(ROWS) / 9) + np.arange(ROWS) % 6 / 9)
    model.save("m.json")
    for predict in (exported(model), bf.load("m.json").predict):
        assert_allclose(predict(frame), model.predict(frame), atol=1e-8)


@pytest.mark.parametrize("levels", [[7, 20210131, 2**60 + 1], [0.5, 36061000100.0, 2.0], DAYS[:3], DAYS[:3].date])
def test_categories_of_any_type_keep_their_labels(levels):
    steps = np.arange(ROWS) % 3
    frame = pd.DataFrame({"c": pd.Categorical(levels)[steps], "y": steps})
    frame.to_parquet("t.parquet")
    frame.to_csv("t.csv", index=False)
    for model in (
        bf.BasisRegressor().fit({"c": frame.c.array}, steps),
        bf.BasisRegressor().fit_files("t.parquet", "y"),
    ):
        assert model._fit.encoding.kinds == {"c": "label"}
        for found in (*(predictions(model, table) for table in (frame, "t.csv", "t.parquet")), exported(model)(frame)):
            assert_allclose(found, steps, atol=0.01)


@pytest.mark.parametrize("frequency", ["Y", "Y-JUN", "Q", "Q-MAR", "W", "W-WED", "D", "h", "2M"])
def test_a_period_counts_from_its_start(frequency):
    periods = pd.period_range("1965-02-03", periods=30, freq=frequency)
    model = bf.BasisRegressor().fit({"c": periods.start_time}, np.arange(30))
    assert_allclose(model.predict(pd.DataFrame({"c": periods})), model.predict({"c": periods.start_time}))


@pytest.mark.parametrize("name", ["t.parquet", "t.csv"])
def test_a_gap_in_one_file_makes_no_new_codes(name):
    codes = [36061000100, 36061000200] * 20
    for prefix, column in (("a", codes), ("b", [*codes[:-1], None])):
        frame = pd.DataFrame({"tract": column, "y": np.arange(40) % 2})
        frame.to_parquet(prefix + name) if name.endswith("parquet") else frame.to_csv(prefix + name, index=False)
    model = bf.BasisRegressor().fit_files(f"?{name}", "y", "tract", category="tract")
    assert model._fit.encoding.inputs[0].levels == ("36061000100", "36061000200")


def test_large_integers_keep_their_last_digits():
    ticks, y = np.arange(200)[:, None] + 17 * 10**17, np.sin(np.arange(200) / 30)
    model = bf.BasisRegressor().fit(ticks, y)
    assert_allclose(model.predict(ticks), y, atol=1e-5)
    assert model.predict(np.array([[17e17]])) == pytest.approx([0], abs=1e-5)
    assert "counted from 1700000000000000000" in " ".join(str(model.summary()).split())
    assert_allclose(bf.Statistics(model).add(ticks, y).refit().predict(ticks), y, atol=1e-3)
    codes = [2**60 + 1, 2**60 + 2, None] * 20
    model = bf.BasisRegressor().fit(pd.DataFrame({"c": pd.Categorical(pd.array(codes, "Int64"))}), [1, 5, 9] * 20)
    for column in (codes[:3], pd.array(codes[:3], "Int64"), pl.Series(codes[:3]), pa.array(codes[:3])):
        assert model.predict({"c": column}) == pytest.approx([1, 5, 9], abs=0.01)


def test_a_time_without_a_zone_is_in_that_of_the_fit():
    times = pd.date_range("2023-03-05", periods=300, freq="h", tz="America/New_York")  # the clocks change within
    frame, local = pd.DataFrame({"at": times, "y": np.arange(300)}), times[[9, 290]].tz_localize(None)
    model = bf.BasisRegressor().fit(frame[["at"]], frame.y)
    pd.DataFrame({"AT": local}).to_csv("local.csv", index=False)
    for table in ({"at": local}, {"at": local.astype(str)}, {"at": [local[0], times[290]]}, "local.csv"):
        assert_allclose(predictions(model, table), [9, 290], atol=1e-5)
    assert pd.read_parquet("out.parquet").AT.tolist() == local.tolist()
    for column in (local, [local[0], times[290]]):
        assert_allclose(exported(model)({"at": column}), [9, 290], atol=1e-5)
    with open_table(["local.csv"], ReadOptions(trained=model._fit.spelling), {"at": "date"}) as table:
        assert_allclose(model.predict(report_data(model.result_, table)[0]), [9, 290], atol=1e-5)
    frame.to_csv("t.csv", index=False)
    from_text = bf.BasisRegressor().fit_files("t.csv", "y")
    assert_allclose(from_text.predict(frame[:2]), [0, 1], atol=1e-5)
    with pytest.raises(bf.BasisfitError, match="give each time its offset"):
        from_text.predict({"at": local})


def sheet_of(values, form):
    with xlsxwriter.Workbook("t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(2, 1, "c")
        sheet.write_column(3, 1, values, book.add_format({"num_format": form}))
    return "t.xlsx"


def test_durations_in_a_sheet_may_cross_a_day():
    model = bf.BasisRegressor().fit({"c": pd.to_timedelta(np.arange(ROWS), "h")}, np.arange(ROWS))
    for hours in ([2, 6, 12], [6, 24, 36]):
        assert_allclose(predictions(model, sheet_of([h / 24 for h in hours], "[h]:mm:ss")), hours, atol=1e-6)
    with pytest.raises(bf.BasisfitError, match="was in days in training, but is now in times of day"):
        model.predict({"c": ["2:00:00", "36:00:00"]})


def test_percentages_in_a_sheet_are_read_as_they_show():
    model = bf.BasisRegressor().fit({"c": [f"{k}%" for k in range(101)]}, np.arange(101))
    for form, values in (("0%", [0.07, 0.125, 1]), ("0.0%;[Red]-0.0%", [0.07, 0.125, 1]), ('0"%"', [7, 12.5, 100])):
        assert_allclose(predictions(model, sheet_of(values, form)), [7, 12.5, 100], atol=1e-6)
    with pytest.raises(bf.BasisfitError, match="was in plain numbers in training, but is now in %"):
        predictions(bf.BasisRegressor().fit({"c": np.arange(50) / 50}, np.arange(50)), sheet_of([0.5], "0%"))


def test_decimal_commas_settle_the_text_beside_them_but_not_the_numbers():
    k = np.arange(40)
    frame = pd.DataFrame({"a": [f"{i},1" for i in k], "text": [f"3.{750 + 5 * i}" for i in k], "typed": 1.125 + k})
    write_sheet(frame, "t.xlsx")
    for y, expected in (("text", 3945), ("typed", 40.125)):
        assert bf.BasisRegressor().fit_files("t.xlsx", y, "a").predict({"a": 39.1}) == pytest.approx([expected])
    assert bf.BasisRegressor().fit(frame[["a"]], frame.text).predict({"a": 39.1}) == pytest.approx([3945])
