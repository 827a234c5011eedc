"""Dask input, and passes on a real cluster of worker processes."""

import json
import os
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

import basisfit as bf
from basisfit.cli import run
from basisfit.passes.cluster import Cluster

GRID = pd.DataFrame({"x": np.linspace(0.01, 0.99, 50)})


def fixed(dimensions=12):
    return bf.ProjectionRegressor(bf.Legendre(0, 1), dimensions=dimensions)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def frame():
    """More rows than the sample holds, so that the fit needs real passes."""
    generator = np.random.default_rng(0)
    x = generator.random(60_000)
    return pd.DataFrame({"x": x, "y": np.sin(7 * x) + 0.3 * generator.standard_normal(len(x))})


@pytest.fixture(scope="module")
def folder(frame, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for name, rows in (
        ("sorted", frame.sort_values("x")),
        ("shuffled", frame.sample(frac=1, random_state=1)),
    ):
        for i in range(10):
            rows[6000 * i : 6000 * (i + 1)].to_parquet(folder / f"{name}{i}.parquet", index=False)
    return folder


@pytest.mark.parametrize("make", [fixed, bf.ProjectionRegressor, bf.BasisRegressor])
def test_memory_files_and_cluster_agree(make, frame, folder, client):
    expected, errors = make().fit(frame[["x"]], frame.y).predict(GRID, return_std=True)
    lazy = dd.read_parquet(folder / "sorted*.parquet")
    with client.as_current():
        from_frame = make().fit(lazy[["x"]], lazy.y)
    for model in (
        from_frame,
        make().fit_files(folder / "sorted*.parquet", "y"),
        make().fit_files(folder / "shuffled*.parquet", "y"),
        make().fit_files(folder / "sorted*.parquet", "y", scheduler=client.scheduler.address),
    ):
        gap = np.abs(model.predict(GRID) - expected)
        assert gap.max() < 1e-8 if make is fixed else np.sqrt(np.mean((gap / errors) ** 2)) < 0.5


@pytest.mark.parametrize("make", [bf.ProjectionRegressor, bf.BasisRegressor])
def test_with_several_inputs_they_agree_to_rounding(make, client, tmp_path):
    generator = np.random.default_rng(0)
    frame = pd.DataFrame(generator.random((120_000, 3)), columns=list("abc"))
    frame["kind"] = generator.choice(["north", "south"], len(frame))
    y = np.sin(4 * frame.a) * frame.b + abs(frame.c - 0.3) + (frame.kind == "north") + generator.normal(size=len(frame))
    ordered = frame.assign(y=y).sort_values(["kind", "a"])
    for i in range(6):
        ordered[20_000 * i : 20_000 * (i + 1)].to_parquet(tmp_path / f"{i}.parquet", index=False)
    expected = make().fit(frame, y).predict(frame[:500])
    for scheduler in (None, client.scheduler.address):
        model = make().fit_files(tmp_path / "*.parquet", "y", scheduler=scheduler)
        np.testing.assert_allclose(model.predict(frame[:500]), expected, rtol=0, atol=1e-8)


def test_a_killed_worker_changes_nothing(frame, client, tmp_path):
    def dying(marker, piece, partition_info):
        """Ends its worker the second time that it is read, which is in the pass for the statistics."""
        if partition_info["number"] == 4:
            with marker.open("a") as file:
                file.write(f"{os.getpid()}\n")
            if len(marker.read_text().split()) == 2:
                os._exit(1)
        return piece

    lazy = dd.from_pandas(frame, npartitions=10)
    fragile = lazy.map_partitions(partial(dying, tmp_path / "reads"), meta=frame[:0])
    with client.as_current():
        calm, shaken = (bf.BasisRegressor().fit(rows[["x"]], rows.y) for rows in (lazy, fragile))
    readers = list(map(int, (tmp_path / "reads").read_text().split()))
    assert os.getpid() not in readers
    assert readers[1] not in readers[2:] != []
    assert_array_equal(shaken.predict(GRID), calm.predict(GRID))


def test_the_merge_is_a_fixed_tree_in_order(client):
    parts, heard = [partial(str, i) for i in range(20)], []
    runner = Cluster(client, lambda *counts: heard.append(counts))
    merged = runner(parts, lambda part, index: f"{part()}:{index}", lambda a, b: f"({a} {b})")
    assert merged == Cluster()(parts, lambda part, index: f"{part()}:{index}", lambda a, b: f"({a} {b})")
    assert merged.replace("(", "").replace(")", "").split() == [f"{i}:{i}" for i in range(20)]
    assert heard == [(done, 20) for done in range(1, 21)]


def test_the_command_line_uses_a_scheduler(folder, client, tmp_path, capsys):
    arguments = ["--y", "y", "--json", "--scheduler", client.scheduler.address]
    assert run(["fit", str(folder / "sorted*.parquet"), *arguments, "-o", str(tmp_path / "m.json")]) == 0
    assert json.loads(capsys.readouterr().out)
    assert_allclose(bf.load(tmp_path / "m.json").predict(GRID), np.sin(7 * GRID.x), atol=0.03)

    damaged = bytearray((folder / "sorted3.parquet").read_bytes())
    damaged[4:2000] = bytes(1996)
    (tmp_path / "bad.parquet").write_bytes(damaged)
    files = [str(folder / "sorted0.parquet"), str(tmp_path / "bad.parquet")]
    assert run(["fit", *files, "--x", "x", *arguments]) == 1
    assert "bad.parquet is damaged" in capsys.readouterr().err


def test_arrays_with_weights_and_several_outputs():
    generator = np.random.default_rng(1)
    X, weights = generator.random((900, 2)), generator.uniform(0.5, 2, 900)
    Y = np.c_[np.sin(3 * X[:, 0]) * X[:, 1], X[:, 1] ** 2] + 0.1 * generator.standard_normal((900, 2))
    lazy = da.from_array(X, chunks=(200, 1))
    for y in (Y, Y[:, 0]):
        expected = fixed(4).fit(X, y, weights).predict(X, return_std=True)
        model = fixed(4).fit(lazy, da.from_array(y, chunks=350), weights)
        for answer, values in zip(model.predict(lazy, return_std=True), expected, strict=True):
            assert answer.shape == values.shape
            assert_allclose(answer.compute(), values, atol=1e-7)
    with pytest.raises(bf.BasisfitError, match="900 rows"):
        fixed(4).fit(lazy, Y[:800])


def test_kinds_come_from_all_partitions_and_groups_count():
    generator = np.random.default_rng(2)
    code = np.repeat(["1", "2.5", "north", "south"], 100)  # the first two partitions look like numbers
    x, site = generator.random(400), generator.integers(0, 20, 400)
    y = x + (code == "north") + 0.1 * generator.standard_normal(20)[site] + generator.normal(0, 0.1, 400)
    size = [None] * 100 + [f"{value:.3f}" for value in generator.random(300)]
    frame = pd.DataFrame({"x": x, "code": code, "size": size, "site": site, "y": y})
    lazy, inputs = dd.from_pandas(frame, npartitions=4), ["x", "code", "size"]
    model = bf.BasisRegressor().fit(lazy[inputs], lazy.y, groups=lazy.site)
    assert model.result_._fit.encoding.kinds == {"x": "number", "code": "label", "size": "number"}
    answer = model.predict(lazy).compute()
    assert answer.index.equals(frame.index)
    expected = bf.BasisRegressor().fit(frame[inputs], frame.y, groups=frame.site).predict(frame)
    assert_allclose(answer, expected, atol=1e-6)
    with pytest.raises(bf.BasisfitError, match="needs the columns"):
        model.predict(lazy[["x"]])


def test_errors_name_the_partition(frame):
    rows = frame[:300].copy()
    rows.loc[205, "y"] = np.inf
    lazy = dd.from_pandas(rows, npartitions=3)
    with pytest.raises(bf.BasisfitError, match="'y', row 6 of partition 2"):
        fixed().fit(lazy[["x"]], lazy.y)
    with pytest.raises(bf.BasisfitError, match="X is in memory"):
        fixed().fit(rows[["x"]], lazy.y)
    with pytest.raises(bf.BasisfitError, match="different partitions"):
        fixed().fit(lazy[["x"]], lazy.y.repartition(npartitions=2))
