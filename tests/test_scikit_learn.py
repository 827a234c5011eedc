import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info

import basisfit as bf
from basisfit.passes.runner import thread_count

EXPECTED = {"check_sample_weight_equivalence_on_dense_data": "weights are precisions, not repeats"}


@parametrize_with_checks(
    [bf.BasisRegressor(), bf.BasisClassifier(), bf.ProjectionRegressor()], expected_failed_checks=lambda _: EXPECTED
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_pipeline_grid_search_and_pickle(regressor, rng):
    X = rng.uniform(size=(200, 1))
    y, step = np.sin(9 * X[:, 0]) + 0.1 * rng.normal(size=200), regressor.__name__.lower()
    options = {f"{step}__basis": ["auto", bf.Legendre(-3, 3)]}
    search = GridSearchCV(make_pipeline(StandardScaler(), regressor()), options, cv=3).fit(X, y)
    assert search.best_score_ > 0.95
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))


def test_fits_in_threads_and_processes_agree_and_stay_on_one_thread(regressor, rng):
    X = rng.uniform(size=(60_000, 1))
    y, before = np.sin(9 * X[:, 0]) + rng.normal(size=len(X)), threadpool_info()

    def fit(_):
        return regressor().fit(X, y).predict(X[:9]), thread_count()

    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(fit, range(3)))
    assert [threads for _, threads in results] == [1, 1, 1]
    for predictions, _ in results + Parallel(2)(delayed(fit)(i) for i in range(2)):
        np.testing.assert_allclose(predictions, fit(0)[0], atol=1e-12)
    assert all(pool in threadpool_info() for pool in before)


def test_a_loaded_model_needs_no_heavy_library(rng, tmp_path):
    bf.BasisRegressor().fit(rng.normal(size=(50, 1)), rng.normal(size=50)).save(tmp_path / "m.json")
    heavy = "{'sklearn', 'matplotlib', 'dask', 'pandas', 'pyarrow'}"
    code = f"import sys, basisfit; basisfit.load('m.json').predict([[0]]); print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "set()\n"
