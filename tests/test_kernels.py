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
from basisfit.estimators.fitting import fit_models
from basisfit.estimators.output import Settings
from basisfit.terms.structure import Structure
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
    np.testing.assert_allclose(fit(NUMBA_DISABLE_JIT="1")[1], expected, atol=1e-9)


def test_a_damaged_cache_does_not_stop_a_fit(tmp_path):
    expected = fit(NUMBA_CACHE_DIR=str(tmp_path))[1]
    damaged = [path.write_bytes(b"not a pickle") for path in tmp_path.rglob("*.nb?")]
    assert damaged
    np.testing.assert_allclose(fit(NUMBA_CACHE_DIR=str(tmp_path))[1], expected, atol=1e-12)
