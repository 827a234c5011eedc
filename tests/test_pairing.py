"""Rows of Dask collections are paired rightly or refused, whatever Dask has done to their order."""

from itertools import product
from operator import add

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import basisfit as bf
from basisfit.passes.cluster import Cluster
from basisfit.tables.encoding import as_numbers
from basisfit.tables.lazy import lazy_table_of

GENERATOR = np.random.default_rng(0)
PLACE = np.arange(240.0)
# Every column tells which row it is from.
FRAME = pd.DataFrame({"x": PLACE, "y": 2 * PLACE, "w": 1 + PLACE, "g": -PLACE, "key": GENERATOR.integers(12, size=240)})
MIXED = FRAME.sample(frac=1, random_state=0)
KEYS = pd.DataFrame({"key": range(12), "other": 1.0})


@pytest.fixture(scope="module")
def histories(tmp_path_factory):
    """For each history, a Dask frame and the pandas frame that a user would take for the same rows."""
    folder, lazy = tmp_path_factory.mktemp("parts"), dd.from_pandas(FRAME, 3)
    for i in range(3):
        FRAME[80 * i : 80 * (i + 1)].to_parquet(folder / f"{i}.parquet", index=False)
    return {
        "plain": (lazy, FRAME),
        "parquet": (dd.read_parquet(folder), FRAME),
        "filtered": (lazy[lazy.key > 2], FRAME[FRAME.key > 2]),
        "sorted by from_pandas": (dd.from_pandas(MIXED, 3), MIXED),
        "shuffled": (lazy.shuffle("key"), FRAME),
        "shuffled by tasks": (lazy.shuffle("key", shuffle_method="tasks"), FRAME),
        "indexed": (lazy.set_index("key"), FRAME.set_index("key")),
        "indexed in one partition": (dd.from_pandas(FRAME, 1).set_index("key"), FRAME.set_index("key")),
        "merged": (lazy.merge(dd.from_pandas(KEYS, 3), on="key", broadcast=False), FRAME.merge(KEYS, on="key")),
        "merged by broadcast": (lazy.merge(dd.from_pandas(KEYS, 2), on="key", broadcast=True), FRAME),
    }


HISTORIES = [
    *("plain", "parquet", "filtered", "sorted by from_pandas", "shuffled", "shuffled by tasks", "indexed"),
    *("indexed in one partition", "merged", "merged by broadcast"),
]
FORMS = {
    "dask series": lambda lazy, eager, name: lazy[name],
    "dask frame": lambda lazy, eager, name: lazy[[name]],
    "dask values": lambda lazy, eager, name: lazy[name].values,
    "dask array": lambda lazy, eager, name: da.from_array(eager[name].to_numpy(), chunks=70),
    "series": lambda lazy, eager, name: eager[name],
    "renumbered series": lambda lazy, eager, name: eager[name].reset_index(drop=True),
    "array": lambda lazy, eager, name: eager[name].to_numpy(),
}


def is_accepted(X, *others):
    """Whether the arguments are taken. If they are, every row must be whole."""
    try:
        table, roles = lazy_table_of(X, *others)
        batches = Cluster()(table.parts(roles.names), lambda part, _: [batch.columns for batch in part()], add)
    except bf.BasisfitError as error:
        assert "from one Dask frame" in str(error)  # noqa: PT017
        return False
    for columns in batches:
        x, y, weights = (as_numbers(columns[name], name) for name in roles.names[:3])
        groups = np.array(columns[roles.group].names, float)[columns[roles.group].codes]
        assert_allclose([y, weights, groups], [2 * x, 1 + x, -x])
    assert sum(len(columns[roles.group]) for columns in batches) > 150
    return True


@pytest.mark.parametrize("history", HISTORIES)
def test_rows_are_paired_rightly_or_refused(history, histories):
    lazy, eager = histories[history]
    for turn, (own, form) in enumerate(product(["dask frame", "dask values"], FORMS)):
        forms = [own] * 3
        forms[turn % 3] = form  # y, the weights and the groups take turns
        others = [FORMS[one](lazy, eager, name) for one, name in zip(forms, "ywg", strict=True)]
        accepted = is_accepted(FORMS[own](lazy, eager, "x"), *others)
        is_one_frame = form == own or (own, form) == ("dask frame", "dask series")
        is_in_order = history in ("plain", "filtered") or (history == "parquet" and form != "dask values")
        if is_one_frame or (is_in_order and own == "dask frame"):
            assert accepted, (own, form)


def test_frames_that_were_shuffled_apart_are_refused():
    lazy, keys = dd.from_pandas(FRAME, 3), dd.from_pandas(KEYS, 3)
    left, right = lazy.merge(keys, on="key"), keys.merge(lazy, on="key")
    assert not is_accepted(left[["x"]], right.y, left.w, left.g)
    assert not is_accepted(lazy[["x"]], MIXED.y, lazy.w, lazy.g)


def test_a_persisted_frame_goes_only_with_its_own_columns():
    lazy = dd.from_pandas(MIXED, 3).persist()
    assert is_accepted(lazy[["x"]], lazy.y, lazy.w, lazy.g)
    assert not is_accepted(lazy[["x"]], MIXED.y.to_numpy(), lazy.w, lazy.g)


def test_arrays_after_a_shuffle_fit_every_time(histories):
    lazy = histories["indexed"][0]
    for _ in range(3):
        assert bf.BasisRegressor().fit(lazy[["x"]].values, lazy.y.values).predict([[100]]) == pytest.approx([200])


@pytest.mark.parametrize("history", ["parquet", "shuffled", "indexed", "merged"])
@pytest.mark.parametrize("inputs", [["x"], ["x", "w", "g"]])
def test_lazy_predictions_align_with_their_frame(history, inputs, histories):
    lazy = histories[history][0]
    model = bf.ProjectionRegressor(dimensions=1).fit(FRAME[inputs], FRAME.y)
    residuals = lazy["y"] - model.predict(lazy)
    assert residuals.abs().max().compute() < 1e-6
    both = lazy.assign(fitted=model.predict(lazy)).compute()
    assert_allclose(both.fitted, both.y, atol=1e-6)


def test_a_score_pairs_rows_as_a_fit_does(histories):
    lazy, model = histories["merged"][0], bf.BasisRegressor().fit(FRAME[["x"]], FRAME.y)
    assert model.score(lazy[["x"]], lazy.y, lazy.w) == pytest.approx(1)


def test_all_partitions_settle_the_spelling_of_one():
    days = pd.date_range("2020-02-01", periods=24)
    lazy = dd.from_pandas(pd.DataFrame({"day": days.strftime("%m/%d/%Y"), "y": np.arange(24.0)}), 4)
    model = bf.BasisRegressor().fit(lazy[["day"]], lazy.y)
    assert_allclose(model.predict({"day": days}), np.arange(24), atol=1e-6)
    assert (lazy.y - model.predict(lazy)).abs().max().compute() < 1e-6


def test_an_array_that_only_could_be_lazy_is_in_memory():
    class Labelled:
        """As an xarray is, before it is chunked."""

        def __init__(self, values):
            self.values, self.shape = values, values.shape

        def __array__(self, dtype=None, copy=None):
            return self.values

        def __dask_graph__(self):
            return None

    model = bf.BasisRegressor().fit(Labelled(PLACE[:, None]), Labelled(2 * PLACE))
    assert model.predict(Labelled(np.array([[7.0]]))) == pytest.approx([14])
