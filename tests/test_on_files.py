"""Fitting from files and predicting to files, from Python."""

import io
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import basisfit as bf
from basisfit.passes.runner import Threads
from basisfit.passes.sample import SAMPLE_ROWS, sample_table
from basisfit.tables.files import open_table
from basisfit.tables.files.progress import progress_bar


@pytest.fixture
def frame(tmp_path, monkeypatch):
    """Three files, each with its own range of x."""
    monkeypatch.chdir(tmp_path)
    generator = np.random.default_rng(0)
    x, noise = np.sort(generator.random(300)), generator.standard_normal((2, 300))
    frame = pd.DataFrame({"x": x, "u": np.sin(6 * x) + 0.1 * noise[0], "v": 100 * x**2 + noise[1]})
    for i in range(3):
        frame[100 * i : 100 * (i + 1)].to_csv(f"{i}.csv", index=False, sep=";", decimal=",")
    return frame


@pytest.mark.parametrize("make", [bf.BasisRegressor, bf.ProjectionRegressor])
def test_files_fit_and_predict_as_memory_does(make, frame):
    heard = []
    model = make().fit_files("?.csv", ["U", "v"], decimal=",", progress=lambda *counts: heard.append(counts))
    assert heard[:3] == [(1, 3), (2, 3), (3, 3)]
    assert list(model.feature_names_in_) == ["x"]
    written = bf.predict_files(model, "?.csv", "out.parquet")
    assert (written.rows, written.unsupported, written.missing) == (300, 0, 0)
    out = pd.read_parquet("out.parquet")
    assert list(out) == ["x", "u", "v", "prediction_u", "prediction_v", "supported"]
    expected = make().fit(frame[["x"]], frame[["u", "v"]]).predict(frame)
    assert_allclose(out[["prediction_u", "prediction_v"]], expected, atol=1e-7)


def test_one_simultaneous_band_spans_all_the_files(frame):
    model = bf.BasisRegressor().fit(frame[["x"]], frame.u)
    bf.predict_files(model, "?.csv", "out.parquet", interval="simultaneous", derivative="x", order=2)
    out = pd.read_parquet("out.parquet")
    assert_allclose(out[["lower", "upper"]].T, model.predict_interval(frame, kind="simultaneous"), atol=1e-7)
    band = model.derivative_interval(frame, "x", 2, kind="simultaneous")
    assert_allclose(out[["derivative2_x_lower", "derivative2_x_upper"]].T, band, atol=1e-5)


def test_the_sample_is_bounded_and_even(tmp_path):
    for i, (start, stop) in enumerate([(0, 10_000), (10_000, 200_000)]):
        pd.DataFrame({"x": np.arange(start, stop)}).to_parquet(tmp_path / f"{i}.parquet")
    with open_table([tmp_path / "*.parquet"]) as table:
        x = sample_table(table, ["x"], Threads()).columns["x"]
    assert len(x) == SAMPLE_ROWS
    assert_allclose(x, np.linspace(0, 200_000, SAMPLE_ROWS), atol=2500)


@pytest.mark.parametrize("terminal", [True, False])
def test_the_bar_is_drawn_only_on_a_terminal(terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr("basisfit.tables.files.progress._QUIET_SECONDS", -1)
    monkeypatch.setenv("TERM", "xterm")
    with progress_bar(True) as show:
        for timer in [thread for thread in threading.enumerate() if isinstance(thread, threading.Timer) and show]:
            timer.join()
        for done in [1, 2, 1] if show else []:
            show(done, 2)
    assert ("Pass 2" in stream.getvalue()) == terminal


def test_a_row_with_no_response_needs_no_weight(frame):
    frame = frame.assign(w=1 + frame.x)
    pd.concat([frame, pd.DataFrame({"x": [0.3, 0.4], "w": [np.nan, 1e6]})]).to_csv("gaps.csv", index=False)
    model = bf.BasisRegressor().fit_files("gaps.csv", "u", "x", weight="w")
    expected = bf.BasisRegressor().fit(frame[["x"]], frame.u, frame.w)
    assert_allclose(model.predict(frame), expected.predict(frame), atol=1e-7)
    assert_allclose(model.noise_std(frame), expected.noise_std(frame), rtol=1e-6)


def test_a_lone_row_group_is_shared_out_whole(tmp_path):
    pd.DataFrame({"x": np.arange(400_000.0)}).to_parquet(tmp_path / "t.parquet")
    with open_table([tmp_path / "t.parquet"]) as table:
        halves = [np.concatenate([batch.columns["x"] for batch in part()]) for part in table.parts(["x"])]
    assert len(halves) == 2
    assert_allclose(np.concatenate(halves), np.arange(400_000), rtol=0)
