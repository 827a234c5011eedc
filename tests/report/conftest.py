import matplotlib
import numpy as np
import pytest

import basisfit as bf

matplotlib.use("agg")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session", params=[bf.BasisRegressor, bf.ProjectionRegressor])
def mixed(request):
    """(model, X, y) with every kind of column, under awkward names."""
    rng = np.random.default_rng(1)
    a, days, code = rng.uniform(0, 3, 300), rng.integers(0, 200, 300), rng.integers(0, 4, 300)
    gap = rng.random(300) < 0.1
    X = {
        "<script>document.title='x'</script>": np.where(gap, np.nan, a),
        "$\\when$\x1b[2J": np.datetime64("2021-03-01") + days,
        '"""kind{{ 1 }}': np.array(["<b>one</b>", "$2^$", "'\né", None], object)[code],
    }
    y = np.where(gap, 2, np.sin(2 * a)) + days / 100 + code / 2 + 0.1 * rng.normal(size=300)
    return request.param().fit(X, y), X, y


@pytest.fixture(scope="session")
def seasonal():
    days = np.arange(0, 2000, 4)
    X = {"day": np.datetime64("2010-01-01") + days}
    y = days / 500 + np.sin(2 * np.pi * days / 365.25) + 0.1 * np.random.default_rng(2).normal(size=len(days))
    return bf.BasisRegressor(period=365.25).fit(X, y), X, y
