"""Every fast way to the statistics, against the plain dense one."""

from functools import partial
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from basisfit import bases
from basisfit.bases.cells import Cells
from basisfit.passes.levels import Factor, LevelSums
from basisfit.passes.moments import Grid
from basisfit.passes.preparation import Preparation
from basisfit.passes.profile import profile_table
from basisfit.passes.resample import resampled
from basisfit.passes.runner import Threads
from basisfit.passes.sample import SAMPLE_ROWS, sample_table
from basisfit.passes.serial import Serial
from basisfit.passes.sums import Rows, accumulate, orthonormalised
from basisfit.spaces import index_sets
from basisfit.spaces.axis import Axis
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.tensor import TensorSpace
from basisfit.tables.memory import table_of
from basisfit.tables.table import Batch


def tensor(*axes):
    return TensorSpace(axes, index_sets.box([len(axis) + 1 for axis in axes]))


def plain_design(space, x):
    design = np.ones((len(space), x.shape[1]))
    for axis, indices in zip(space.axes, space.terms.T, strict=True):
        design *= np.vstack([np.ones(x.shape[1]), axis(x)])[indices]
    return design


def assert_matches(statistics, design, y, precision):
    weighted = design * precision if precision.ndim == 1 else design @ precision
    scale = np.abs(weighted @ design.T).max()
    np.testing.assert_allclose(statistics.gram, weighted @ design.T, rtol=0, atol=1e-10 * scale)
    np.testing.assert_allclose(statistics.cross, weighted @ y, rtol=0, atol=1e-10 * scale)
    assert statistics.squares == pytest.approx(y @ (precision * y if precision.ndim == 1 else precision @ y))


@pytest.fixture
def rows(rng):
    return Rows(rng.uniform(-1, 1, (3, 9001)), rng.normal(size=9001), rng.uniform(0.5, 2, 9001))


HERMITE = Axis(Coordinate((0,)), bases.Hermite(0, 0.4), 9)
COSINE = Axis(Coordinate((1,)), bases.Cosine(-1, 1), 6)
SPLINE = Axis(Coordinate((0,)), bases.Spline(np.linspace(-1, 1, 11)), 13)
ROTATED = Axis(Coordinate((0, 2), (0.0, 0.1), (0.6, 0.3)), bases.Legendre(-1, 1), 3)


@pytest.mark.parametrize("space", [TensorSpace.of(SPLINE), tensor(HERMITE, COSINE, ROTATED)])
def test_runs_and_merges(rows, space):
    merged = accumulate(space, rows[:4000]) + accumulate(space, rows[4000:])
    assert_matches(merged, plain_design(space, rows.x), rows.y, rows.weights)


@pytest.mark.parametrize(
    "space", [TensorSpace.of(SPLINE), tensor(HERMITE), tensor(HERMITE, COSINE), tensor(SPLINE, COSINE)]
)
def test_local_moments(rows, space):
    grid = Grid(tuple(range(len(space.axes))), (Cells(np.linspace(-1, 1, 101)),) * len(space.axes))
    moments = grid.add(rows[:100], None) + grid.add(rows[200:], grid.add(rows[100:200], None))
    assert_matches(moments.sums(space, 1e-8), plain_design(space, rows.x), rows.y, rows.weights)


def test_cells_that_are_too_coarse_are_not_used(rows):
    moments = Grid((0,), (Cells(np.linspace(-1, 1, 51)),)).add(rows, None)
    assert moments.sums(TensorSpace.of(Axis(Coordinate((0,)), bases.Legendre(-1, 1), 60)), 1e-6) is None


@pytest.mark.parametrize("spline", [False, True])
def test_crossed_level_effects_equal_generalised_least_squares(rng, spline):
    x = np.array([rng.normal(size=300), rng.integers(20, size=300), rng.integers(7, size=300)])
    rows, space = Rows(x, rng.normal(size=300), rng.uniform(0.5, 2, 300)), tensor(HERMITE)
    space = TensorSpace.of(Axis(Coordinate((0,)), bases.Spline(np.linspace(-4, 4, 6)), 8)) if spline else space
    factors = (Factor(1, 20, 0.5), Factor(2, 7, 3.0, group=True))
    covariance = np.diag(1 / rows.weights) + sum((x[f.column] == x[f.column, :, None]) / f.ratio for f in factors)
    halves = [LevelSums.of(space, half, factors) for half in (rows[:90], rows[90:])]
    sums, precision = halves[0] + halves[1], np.linalg.inv(covariance)
    assert_matches(sums.absorbed(factors), plain_design(space, x), rows.y, precision)
    np.testing.assert_allclose(sums.effects(factors)[0][0], (np.arange(20)[:, None] == x[1]) @ precision @ rows.y / 0.5)


def test_whitening_equals_the_inverse_covariance(rows):
    rows, serial, space = rows[:200], Serial(0, 0.002, 0.7), tensor(COSINE)
    correlation = 0.7 ** (np.abs(rows.x[0] - rows.x[0, :, None]) / 0.002)
    precision = np.linalg.inv(correlation) * np.sqrt(np.outer(rows.weights, rows.weights))
    assert_matches(serial.sums(space, rows), plain_design(space, rows.x), rows.y, precision)
    np.testing.assert_allclose(serial.scores(rows), precision @ rows.y, atol=1e-8)
    assert serial.log_jacobian(rows) == pytest.approx(-np.linalg.slogdet(correlation)[1] / 2)


def test_orthonormalising_skips_what_is_spanned(rng):
    design = rng.normal(size=(6, 50))
    design[3] = design[0] - 2 * design[2]
    gram, kept = design @ design.T, np.arange(6) != 3
    expected = np.zeros((6, 6))
    expected[np.ix_(kept, kept)] = np.linalg.inv(np.linalg.cholesky(gram[np.ix_(kept, kept)]))
    np.testing.assert_allclose(orthonormalised(gram), expected, atol=1e-14)


@pytest.mark.parametrize("cost", [index_sets.total_degree, index_sets.hyperbolic_cross, index_sets.limited_order(2)])
def test_sparse_sets_are_the_cheapest_of_the_box(cost):
    chosen, ends = index_sets.cheapest(cost, (9, 3, 9), 60)
    whole = index_sets.box([10, 4, 10])
    for end in ends:
        assert sorted(chosen[:end].tolist()) == whole[cost(whole) <= cost(chosen[:end]).max()].tolist()
    assert 30 < len(chosen) <= 60


def test_the_sample_is_uniform_over_sorted_rows():
    x = np.arange(2_500_000.0)
    profile = profile_table(*table_of(x[:, None], x), False, Threads())
    sampled = profile.sample.picked().columns["x0"]
    assert len(np.unique(sampled)) == SAMPLE_ROWS
    np.testing.assert_allclose(np.histogram(sampled, 20, (0, len(x)))[0], SAMPLE_ROWS / 20, rtol=0.12)
    assert (profile.rows, profile.ranges["x0"].low, profile.ranges["x0"].high) == (len(x), 0, x[-1])


@pytest.mark.parametrize("sizes", [[3000] * 40, [60_000, *[10] * 39], [5000, *[10] * 39]])
def test_the_sample_is_full_and_uniform_however_uneven_the_parts(sizes):
    ends = np.cumsum([0, *sizes])
    batches = [Batch({"x": np.arange(start, stop, dtype=float)}) for start, stop in pairwise(ends)]
    table = SimpleNamespace(parts=lambda names: [partial(list, [batch]) for batch in batches])
    sampled = sample_table(table, ["x"], Threads()).columns["x"]
    assert len(np.unique(sampled)) == min(SAMPLE_ROWS, ends[-1])
    np.testing.assert_allclose(np.histogram(sampled, 10, (0, ends[-1]))[0], len(sampled) / 10, rtol=0.1)


def keyed_profile(X, y):
    table, roles = table_of(X, y)
    return resampled(profile_table(table, roles, False, Threads()), table, roles, Threads())


@pytest.mark.parametrize("design", ["uniform", "heavy tails", "lattice"])
def test_a_keyed_sample_is_as_even_as_a_random_one(design):
    generator = np.random.default_rng(0)
    X = {
        "uniform": generator.random((250_000, 2)),
        "heavy tails": generator.standard_cauchy((250_000, 2)),
        "lattice": index_sets.box([500, 500]).astype(float),
    }[design]
    y = generator.normal(size=len(X))
    profile = keyed_profile(X, y)
    assert profile.keys is not None
    sample = np.column_stack([*profile.sample.picked().columns.values()])
    edges = [np.quantile(column, np.linspace(0, 1, 6)) for column in (*X.T, y)]
    expected = np.histogramdd(np.c_[X, y], edges)[0] * len(sample) / len(X)
    assert 0.9 * SAMPLE_ROWS < len(sample) <= SAMPLE_ROWS
    assert np.sum((np.histogramdd(sample, edges)[0] - expected) ** 2 / expected) < 180  # χ² on 124 degrees


def test_rows_that_values_cannot_tell_apart_are_sampled_at_random():
    generator = np.random.default_rng(0)
    X, y = generator.random((50_000, 2)), generator.normal(size=50_000)
    X[:5000], y[:5000] = 0.25, 0
    profile = keyed_profile(X, y)
    assert profile.keys is None
    assert np.mean(profile.sample.picked().columns["y"] == 0) == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("extra", [0, 6000])
def test_a_keyed_sample_counts_copies(extra):
    generator = np.random.default_rng(0)
    rows = generator.random((200_000, 3))[np.arange(200_000 + extra) % 200_000]
    table, roles = table_of(rows[:, :2], rows[:, 2])
    profile = keyed_profile(rows[:, :2], rows[:, 2])
    preparation = Preparation(profile, roles, table.kinds)
    data = preparation.prepare(preparation.response("y"), 0, True, True, False, additive=True).data
    assert profile.keys is not None
    assert data.copies == pytest.approx(1 + 2 * extra / len(rows), abs=0.01)


def test_a_block_of_equal_inputs_is_sampled_in_proportion():
    generator = np.random.default_rng(0)
    X, y = generator.random((200_000, 2)), generator.normal(size=200_000)
    X[:200] = np.nan
    assert 8 < np.isnan(keyed_profile(X, y).sample.picked().columns["x0"]).sum() < 35


def test_labels_tell_rows_apart_under_any_codes():
    generator = np.random.default_rng(0)
    day, store = index_sets.box([300, 200]).T
    y, samples = generator.poisson(3, len(day)), []
    for order in (np.arange(len(y)), generator.permutation(len(y))):
        profile = keyed_profile({"day": day[order], "store": np.char.add("s", store[order].astype(str))}, y[order])
        samples.append(sorted(zip(*profile.sample.picked().columns.values(), strict=True)))
    assert samples[0] == samples[1]
