"""The ways of running the loops agree."""

import json
import os
import subprocess
import sys

import numpy as np

FIT = """
import json, sys, numpy as np
from basisfit import kernels
from basisfit.tables.memory import table_of
from basisfit.estimators.fitting import Settings, fit_models
from basisfit.search.frames import Structure
if sys.argv[1:]:
    kernels.interpret_small_jobs()
x = np.sqrt(np.arange(40.0))
model = fit_models(*table_of(x, np.sin(x) + np.cos(x**5) / 5), Settings(Structure()))[0].models[0]
print(json.dumps(["numba" in sys.modules, model(x[None]).tolist()]))
"""


def fit(*arguments, **environment):
    return json.loads(subprocess.check_output([sys.executable, "-c", FIT, *arguments], env=os.environ | environment))


def test_interpreted_compiled_and_uncached_loops_agree():
    (compiled, expected), (loaded, interpreted) = fit(), fit("small")
    assert (compiled, loaded) == (True, False)
    np.testing.assert_allclose(interpreted, expected, atol=1e-9)
    # With only this locator and no folder named, numba has nowhere to cache, as in a read-only installation.
    np.testing.assert_allclose(fit(NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator")[1], expected, atol=1e-12)
