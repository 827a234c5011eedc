from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

import basisfit as bf

settings.register_profile("quick", max_examples=8, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(params=["BasisRegressor", "ProjectionRegressor"])
def regressor(request):
    """Each estimator's class."""
    return getattr(bf, request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def public_data():
    """Public tables, which are kept beside the checkout rather than in it."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public tables are not present")
    return folder
