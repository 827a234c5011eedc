"""Frames and the kinds of column that they hold."""

import datetime
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import basisfit as bf
from basisfit.tables.memory import table_of


@pytest.fixture
def table(rng):
    n = 300
    frame = pd.DataFrame(
        {
            "size": np.where(rng.uniform(size=n) < 0.1, np.nan, rng.uniform(size=n)),
            "count": rng.integers(5, size=n),
            "flag": rng.uniform(size=n) < 0.4,
            "when": pd.Timestamp("2021-03-04 05:06") + pd.to_timedelta(rng.integers(10**7, size=n), unit="s"),
            "kind": rng.choice(np.array(["a", "b", "None", None]), n),
        }
    )
    days = (frame.when - frame.when.min()).dt.total_seconds() / 86_400
    truth = (
        frame["size"].fillna(2)
        + frame["count"] / 3
        + frame.flag
        + days / 50
        + frame.kind.map({"a": 1, "None": 3}).fillna(0)
    )
    return frame, truth.to_numpy(), truth.to_numpy() + 0.1 * rng.normal(size=n)


FORMS = {
    "polars": pl.from_pandas,
    "lazy polars": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "nullable": lambda frame: frame.convert_dtypes(),
    "categorical": lambda frame: frame.astype({"kind": "category"}),
    "objects": lambda frame: frame.astype(object),
    "zoned": lambda frame: frame.assign(when=frame.when.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "date text": lambda frame: frame.astype({"when": str}),
    "mapping": lambda frame: {name: column.to_numpy(object) for name, column in frame.items()},
    "array": lambda frame: frame.to_numpy(),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_of_a_table_gives_the_same_fit(regressor, table, form):
    frame, truth, y = table
    model = regressor().fit(frame, y)
    expected = model.predict(frame)
    assert np.mean((expected - truth) ** 2) < 0.001
    np.testing.assert_allclose(regressor().fit(form(frame), y).predict(form(frame)), expected, atol=1e-7)
    np.testing.assert_allclose(model.predict(form(frame)), expected, atol=1e-12)


def test_dates_are_in_days(regressor, table):
    frame, _, y = table
    assert regressor().fit(frame, y).derivative(frame, "when").mean() == pytest.approx(1 / 50, rel=0.05)


def test_plain_dates_match_timestamps(rng):
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(day) for day in range(50)]
    model = bf.BasisRegressor().fit(pl.DataFrame({"day": days}), np.arange(50.0))
    assert model.predict(pd.DataFrame({"day": [pd.Timestamp("2020-01-11 12:00")]}))[0] == pytest.approx(10.5)


def test_a_stray_word_is_reported_not_made_a_category(regressor):
    column = [str(value / 4) for value in range(40)]
    column[7] = "n.d."
    with pytest.raises(ValueError, match=r"'dose' holds numbers, but row 7 has 'n\.d\.'"):
        regressor().fit(pd.DataFrame({"dose": column}), np.arange(40))


def test_categories_interact_with_smooth_inputs(regressor, rng):
    x, codes = rng.uniform(size=1200), rng.integers(4, size=1200)
    frame, truth = pd.DataFrame({"x": x, "kind": np.array(list("abcd"))[codes]}), np.sin(4 * x + codes)
    model = regressor().fit(frame, truth + 0.2 * rng.normal(size=1200))
    assert np.mean((model.predict(frame) - truth) ** 2) < 0.002


@pytest.mark.parametrize(("levels", "n"), [(30, 120), (3000, 12_000), (5000, 60_000)])
def test_level_effects_are_shrunk(regressor, rng, levels, n):
    x, shop, town = rng.uniform(size=n), rng.integers(levels, size=n), rng.integers(levels // 30 + 1, size=n)
    frame = pd.DataFrame({"x": x, "shop": shop, "town": town}).astype({"shop": "category", "town": "category"})
    truth = np.sin(5 * x) + 0.4 * rng.normal(size=levels)[shop] + rng.normal(size=levels)[town]
    model = regressor().fit(frame, truth + rng.normal(size=n))
    ideal = 1 / (n / levels + 1 / 0.16)  # the error of the best predictor; plain level means have levels / n
    assert np.mean((model.predict(frame) - truth) ** 2) < 1.1 * ideal + 12 / n


def test_a_lone_category(regressor, rng):
    codes = rng.integers(6, size=600)
    frame = pd.DataFrame({"kind": codes.astype(str)})
    np.testing.assert_allclose(
        regressor().fit(frame, codes**2 + rng.normal(size=600)).predict(frame), codes**2, atol=0.3
    )


def test_several_outputs_share_their_passes(regressor, rng, monkeypatch):
    from basisfit.tables.memory import MemoryTable

    X, batches, original = rng.uniform(size=(30_000, 1)), [], MemoryTable._batches
    monkeypatch.setattr(MemoryTable, "_batches", lambda *arguments: batches.append(1) or original(*arguments))
    model = regressor().fit(X, pd.DataFrame(np.sin(X * [3, 6, 9]) + rng.normal(size=(30_000, 3)), columns=list("abc")))
    assert len(batches) == (2 if regressor is bf.BasisRegressor else 3)  # as for one output
    np.testing.assert_allclose(model.output("b").predict([[0.5]]), np.sin(3), atol=0.05)


@pytest.fixture
def promoted(rng):
    frame = pd.DataFrame({"x": rng.uniform(size=100), "c": rng.uniform(size=100) < 0.5})
    return bf.BasisRegressor().fit(frame, frame.x + 5 * frame.c + 0.01 * rng.normal(size=100))


@pytest.mark.parametrize("flags", [[1, 0], [1.0, 0.0], ["true", "FALSE"], ["1", "0"]])
def test_booleans_match_in_any_spelling(promoted, flags):
    X, exported = {"x": [0.5, 0.5], "c": flags}, {}
    exec(promoted.to_python(), exported)
    assert promoted.predict(X) == pytest.approx([5.5, 0.5], abs=0.02)
    assert exported["predict"](X) == pytest.approx([5.5, 0.5], abs=0.02)


def test_codes_match_without_their_zeros_unless_that_confuses_them():
    model = bf.BasisRegressor().fit(
        pd.DataFrame({"zip": ["02134", "07", "007"] * 20}, dtype="category"), [1, 2, 3] * 20
    )
    assert model.predict({"zip": 2134}) == pytest.approx([1], abs=0.01)
    assert not model.is_supported({"zip": 7})[0]


@pytest.mark.parametrize(
    "X",
    [
        {"x": 0.5, "c": 1, "other": [1, 2, 3]},
        {"x": [0.5], "c": True},
        [{"c": True, "x": 0.5}],
        pd.DataFrame({"c": [True], "other": "a", "x": 0.5}).iloc[0],
    ],
)
def test_one_row_in_any_form(promoted, X):
    assert promoted.predict(X) == pytest.approx([5.5], abs=0.02)


def test_a_single_value_stands_for_every_row(promoted):
    assert promoted.predict({"x": [0.2, 0.7], "c": "True"}) == pytest.approx([5.2, 5.7], abs=0.02)


def test_a_row_of_a_model_with_one_input_or_no_names():
    frame = pd.DataFrame({"a": np.arange(30.0), "b": np.arange(30.0) % 7})
    assert bf.BasisRegressor().fit(frame[["b"]], frame.b).predict(frame.iloc[9]) == pytest.approx([2])
    assert bf.BasisRegressor().fit(frame.to_numpy(), frame.b).predict(frame.iloc[9]) == pytest.approx([2], abs=1e-3)


def test_masked_means_missing(regressor, rng):
    x, hidden = rng.uniform(size=200), np.arange(200) % 10 == 3
    y, masked = np.where(hidden, 7, x), np.ma.masked_array(np.where(hidden, 0.5, x), hidden)
    for X in (masked[:, None], {"x": masked}):
        np.testing.assert_allclose(regressor().fit(X, y).predict(X), y, atol=0.01)
    with pytest.raises(bf.BasisfitError, match="'y', row 3"):
        regressor().fit(x[:, None], masked)
    with pytest.raises(bf.BasisfitError, match="'sample_weight', row 3"):
        regressor().fit(x[:, None], y, masked)


MONTHS = pd.date_range("2015", periods=48, freq="MS")


@pytest.mark.parametrize(
    ("column", "days"),
    [
        (MONTHS.to_period("M"), MONTHS),
        (MONTHS.to_period("Q").astype(str), MONTHS.to_period("Q").start_time),
        (MONTHS.strftime("%b-%y"), MONTHS),
        (MONTHS.strftime("%Y%m%d"), MONTHS),
        (MONTHS.strftime("%m/20/%Y"), MONTHS + pd.Timedelta(days=19)),
    ],
)
def test_periods_and_spelled_dates(column, days):
    y = (days - days[0]).days.to_numpy()
    model = bf.BasisRegressor().fit(pd.DataFrame({"when": column}), y)
    for when in (days, days.strftime("%Y%m%d").astype(int)):
        np.testing.assert_allclose(model.predict(pd.DataFrame({"when": when})), y, atol=1e-3)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("spell", [datetime.time, "{}:00".format, "{}.0 kg".format, "${:,.2f}".format])
def test_times_of_day_and_quantities_are_numbers(frame, spell):
    model = bf.BasisRegressor().fit(frame({"at": [spell(hour) for hour in range(24)]}), np.arange(24))
    assert model.predict({"at": 10.5}) == pytest.approx([10.5])


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/02/2020", "03/04/2020"], "two ways, as with '01/02/2020': write the dates as YYYY-MM-DD"),
        (["1,234", "2,500"], "two ways, as with '1,234'"),
        (["5%", "0.1"], "mixes % and plain numbers"),
    ],
)
def test_ambiguous_text_is_refused(cells, message):
    with pytest.raises(bf.BasisfitError, match=message):
        bf.BasisRegressor().fit({"a": cells * 10}, np.arange(20))


def test_errors_name_their_argument(rng):
    x = rng.uniform(size=30)
    with pytest.raises(bf.BasisfitError, match=r"^groups needs one value for each row.*frame\['g'\]"):
        bf.BasisRegressor().fit({"x": x, "g": x > 0.5}, x, groups="g")
    with pytest.raises(bf.BasisfitError, match=r"^X has one dimension[^\n]{,150}$"):
        bf.BasisRegressor().fit(x, x)


@pytest.mark.filterwarnings("error")
def test_a_lazy_frame_raises_no_warning():
    frame = pl.LazyFrame({"x": np.arange(30.0)})
    assert bf.BasisRegressor().fit(frame, np.arange(30)).predict(frame)[7] == pytest.approx(7)


@pytest.mark.parametrize("series", [lambda name, x: pd.Series(x, name=name), pl.Series])
def test_a_series_is_matched_by_its_name(series):
    x = np.arange(30.0)
    model = bf.BasisRegressor().fit({"a": x}, 2 * x)
    for name in ("a", ""):
        assert model.predict(series(name, x)) == pytest.approx(2 * x)
    with pytest.raises(bf.BasisfitError, match=r"needs the columns \['a'\], which are not among \['b'\]"):
        model.predict(series("b", x))
    assert bf.BasisRegressor().fit(series("", x), 2 * x).predict(series("b", x)) == pytest.approx(2 * x)


def test_a_whole_float_serves_as_an_order_or_a_position():
    x = np.arange(30.0)
    assert bf.BasisRegressor().fit({"a": x}, 2 * x).derivative({"a": 9}, 0.0, order=1.0) == pytest.approx([2])


def test_a_discrete_output_on_discrete_inputs_beside_a_continuous_one(regressor, rng):
    X = rng.integers([4, 3, 2], size=(150_000, 3))
    chance = 0.2 + 0.1 * X[:, 0] + 0.1 * X[:, 1] * X[:, 2]
    Y = np.column_stack([chance + rng.normal(size=len(X)), rng.uniform(size=len(X)) < chance])
    np.testing.assert_allclose(regressor().fit(X, Y).predict(X)[:, 1], chance, atol=0.02)


def test_named_outputs_are_scored_in_any_order(rng):
    x = rng.uniform(size=(80, 1))
    Y = pd.DataFrame({"a": x[:, 0], "b": -5 * x[:, 0]})
    model = bf.BasisRegressor().fit(x, Y)
    assert [model.score(x, y) for y in (Y, Y[["b", "a"]], Y.to_numpy())] == pytest.approx([1, 1, 1])
    with pytest.raises(bf.BasisfitError, match="the model's outputs are"):
        model.score(x, Y.rename(columns={"b": "c"}))


def test_a_record_batch_is_a_frame():
    batch = pa.record_batch({"x": np.arange(30.0)})
    assert bf.BasisRegressor().fit(batch, np.arange(30)).predict(batch)[7] == pytest.approx(7)


@pytest.mark.parametrize("column", [[[1], [2, 3]], pa.array([[1], [2]]), pl.Series([{"a": 1}, {"a": 2}])])
def test_nested_cells_are_refused_by_name(column):
    with pytest.raises(bf.BasisfitError, match="column 'tags'"):
        bf.BasisRegressor().fit({"tags": column}, [1, 2])


def test_one_long_label_does_not_widen_the_others():
    words = ["word " * 4000, *["a", "b"] * 2500]
    tracemalloc.start()
    tables = [table_of(X, np.zeros(len(words)))[0] for X in ({"t": words}, [[word] for word in words])]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6  # padded to the longest, they would take 400 MB
    assert [list(table.kinds.values()) for table in tables] == [["label", "number"]] * 2


def test_an_array_of_numbers_is_not_copied(rng):
    X = rng.uniform(size=(50, 2)).astype(np.float32)
    assert np.shares_memory(table_of(X, X[:, 0])[0].columns["x1"], X)


def test_an_option_of_another_type_is_saved_as_its_own(tmp_path):
    x = np.arange(30.0)[:, None]
    bf.BasisRegressor(robust=1).fit(x, 2 * x[:, 0]).save(tmp_path / "m.json")
    assert bf.load(tmp_path / "m.json").predict([[3]]) == pytest.approx([6])
    with pytest.raises(bf.BasisfitError, match="robust must be True or False"):
        bf.BasisRegressor(robust="no").fit(x, x[:, 0])


@pytest.mark.parametrize("far", ["9999-12-31", "0001-01-01"])
def test_a_report_reaches_the_ends_of_the_calendar(far, rng, tmp_path):
    end = np.where(np.arange(90) % 5, np.datetime64("2020-01-01") + np.arange(90), np.datetime64(far))
    X, y = {"end": end}, rng.normal(size=90)
    bf.BasisRegressor().fit(X, y).report(tmp_path / "r.html", X, y)
    assert (tmp_path / "r.html").read_text(encoding="utf-8").count("image/svg") >= 3
