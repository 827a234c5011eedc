"""Frames and files are read alike, and a model reads new rows as it read its own."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

import basisfit as bf
from basisfit.cli import run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(frame, name="table.csv", **options):
    frame.to_parquet(name) if name.endswith(".parquet") else frame.to_csv(name, index=False, **options)
    return name


def from_file(model, name, **options):
    bf.predict_files(model, name, "out.parquet", **options)
    return pd.read_parquet("out.parquet").prediction.to_numpy()


def from_text(model, text, **options):
    with open("new.csv", "w", encoding="utf-8") as file:  # noqa: PTH123
        file.write(text)
    return from_file(model, "new.csv", **options)


def trained(frame, sep=",", **options):
    """By way of the model file."""
    bf.BasisRegressor().fit_files(saved(frame, sep=sep), "y", **options).save("model.json")
    return bf.load("model.json")


def exported(model):
    names = {}
    exec(model.to_python(), names)
    return names["predict"]


STEPS = np.arange(90) % 3
SPANS = pd.to_timedelta(np.arange(90) * 7 - 100, unit="h")
COLUMNS = {
    "NA": (np.array(["NA", "EU", "AS"])[STEPS], STEPS),
    "booleans": (np.array(["true", "FALSE", "x"])[STEPS], STEPS),
    "spaces and accents": (np.array([" a", "b ", "e\u0301"])[STEPS], STEPS),
    "floats": (pd.Categorical(STEPS - 1.0), STEPS),
    "durations": (SPANS, np.arange(90) / 45),
    "whole days": (pd.to_timedelta(np.arange(90) * 2, unit="D"), np.arange(90) / 45),
    "zoned text": (pd.date_range("2020", periods=90).strftime("%Y-%m-%dT%H:%M:%SZ"), np.arange(90) / 45),
}


@pytest.mark.parametrize("name", ["table.csv", "table.parquet"])
@pytest.mark.parametrize(("column", "y"), COLUMNS.values(), ids=COLUMNS)
def test_a_frame_and_its_own_file_predict_alike(column, y, name):
    frame = pd.DataFrame({"c": column, "y": y})
    category = ["c"] if isinstance(column, pd.Categorical) else []
    in_memory = bf.BasisRegressor().fit(frame[["c"]], y)
    for model in (in_memory, bf.BasisRegressor().fit_files(saved(frame, name), "y", "c", category=category)):
        assert_allclose(model.predict(frame), y, atol=0.01)
        assert_allclose(from_file(model, name), model.predict(frame), atol=1e-9)
        if model._fit.encoding.kinds["c"] != "date":
            assert_allclose(exported(model)(frame), model.predict(frame), atol=1e-9)


def test_durations_are_in_days():
    frame = pd.DataFrame({"c": SPANS, "y": SPANS.total_seconds() / 86_400})
    model = bf.BasisRegressor().fit_files(saved(frame, "table.parquet"), "y")
    for column in ([1.5], ["1 day, 12:00:00"], [pd.Timedelta(hours=36).to_pytimedelta()]):
        assert model.predict({"c": column}) == pytest.approx([1.5])
    assert from_text(model, "c\n1 days 12:00:00\n-1 days +18:00:00\n") == pytest.approx([1.5, -0.25])


def test_words_for_a_gap_are_missing_among_the_numbers_of_a_frame():
    y = np.where(np.arange(60) % 6, np.arange(60.0), 200)
    model = bf.BasisRegressor().fit({"x": ["N/A" if value == 200 else str(value) for value in y]}, y)
    assert model.predict({"x": [np.nan, 20]}) == pytest.approx([200, 20], abs=0.01)


@pytest.mark.parametrize("code", ["-999", "-99.9"])
def test_a_missing_code_is_remembered(code):
    x = np.where(np.arange(100) % 10, np.arange(100) / 100, float(code))
    model = trained(pd.DataFrame({"x": x, "y": np.where(x < 0, 7, x)}), missing=[code, "n.d."])
    new, expected = np.array([float(code), 0.5]), pytest.approx([7, 0.5], abs=1e-3)
    for X in ({"x": new}, {"x": new.astype("f4")}, new[:, None], {"x": [code, "0.5"]}, {"x": ["n.d.", 0.5]}):
        assert model.predict(X) == expected
    assert exported(model)({"x": new}) == expected
    assert from_text(model, f"x\n{code}\n0.5\n") == expected
    assert from_text(model, "x\nn.d.\n0.5\n", missing=["gone"]) == expected
    assert from_file(model, saved(pd.DataFrame({"x": new.astype("f4")}), "new.parquet")) == expected
    assert bf.Statistics(model).add({"x": x}, np.where(x < 0, 7, x)).refit().predict({"x": new}) == expected
    with pytest.raises(bf.BasisfitError, match="response is missing"):
        bf.Statistics(model).add({"x": [0.5]}, [float(code)])
    assert run(["show", "model.json", "--report", "report.html", "--data", "table.csv"]) == 0


def test_a_missing_code_holds_for_labels_and_dates():
    day = np.where(np.arange(90) % 10, np.datetime64("2020-01-01") + np.arange(90), np.datetime64("1900-01-01"))
    y = STEPS + np.where(np.arange(90) % 10, 0, 5)
    model = trained(
        pd.DataFrame({"c": np.array(["a", "b", "?"])[STEPS], "day": day, "y": y}), missing=["?", "1900-01-01"]
    )
    for predict in (model.predict, exported(model)):
        assert predict({"c": ["?", "a"], "day": day[:2]}) == pytest.approx([7, 0], abs=0.01)


def test_a_given_decimal_mark_settles_only_what_is_ambiguous():
    frame = pd.DataFrame({"x": [f"{1 + i // 10}.{i % 10}00" for i in range(90)], "y": 1000 + 100 * np.arange(90)})
    for sep in ",;\t":
        model = trained(frame, sep, decimal=",")
        assert_allclose(from_file(model, "table.csv"), frame.y)
    for text, value in (("x\n2.500", 2500), ("x\n2500.5", 2500.5), ("x,z\n2.500,1", 2.5), ("x;z\n2.500;0.5", 2.5)):
        assert from_text(model, text) == pytest.approx(model.predict({"x": value}))
    assert from_text(model, "x\n2.500", decimal=".") == pytest.approx(model.predict({"x": 2.5}))
    assert model.predict({"x": "2.500"}) == pytest.approx([2500])
    assert model.predict({"x": "2500.5"}) == pytest.approx([2500.5])


@pytest.mark.parametrize(
    ("pattern", "options"),
    [("%m/%d/%Y", {"date_order": "month-first"}), ("%y/%m/%d", {"date_format": "%y/%m/%d"})],
)
def test_a_given_spelling_of_dates_settles_only_what_is_ambiguous(pattern, options):
    days = pd.date_range("2001-01-01", periods=90)
    model = trained(pd.DataFrame({"day": days.strftime(pattern), "y": np.arange(90)}), **options)
    for text, value in ((days[33].strftime(pattern), 33), ("2001-02-03", 33), ("13/02/2001", 43)):
        assert from_text(model, f"day\n{text}\n") == pytest.approx([value])
        assert model.predict({"day": text}) == pytest.approx([value])
    assert from_text(model, "day\n02/03/2001\n", date_order="day-first") == pytest.approx([60])


def test_another_unit_is_refused():
    frame = pd.DataFrame({"mass": [f"{i / 4} kg" for i in range(60)], "y": np.arange(60) / 4})
    for model in (trained(frame), bf.BasisRegressor().fit(frame[["mass"]], frame.y)):
        for cell in ("7 kg", "7"):
            assert model.predict({"mass": cell}) == pytest.approx([7])
            assert from_text(model, f"mass\n{cell}\n") == pytest.approx([7])
        with pytest.raises(bf.BasisfitError, match="'mass' was in kg in training, but is now in lb"):
            model.predict({"mass": "7 lb"})
        with pytest.raises(bf.BasisfitError, match="'mass' was in kg in training, but is now in lb"):
            from_text(model, "Mass\n7 lb\n")


def test_floats_stand_for_dates_that_are_missing():
    day = np.where(np.arange(90) % 10, np.datetime64("2020-01-01") + np.arange(90), np.datetime64("NaT", "D"))
    model = bf.BasisRegressor().fit({"day": day}, np.where(np.isnat(day), -50, np.arange(90)))
    for cells, expected in (([np.nan] * 2, [-50, -50]), ([np.nan, 20200105.0], [-50, 4])):
        pq.write_table(pa.table({"day": cells}), "new.parquet")
        assert from_file(model, "new.parquet") == pytest.approx(expected, abs=0.01)
        assert model.predict({"day": cells}) == pytest.approx(expected, abs=0.01)
