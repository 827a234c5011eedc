"""The error under a shape that is true, beside the peers that have one: python benchmarks/shapes.py

Each cell is the geometric mean, and then the largest, of the ratio of our mean squared error to the other's.
"""

import argparse
import warnings
from contextlib import redirect_stdout

import numpy as np
from joblib import Parallel, delayed
from lightgbm import LGBMRegressor
from pygam import LinearGAM, s
from pygam.terms import TermList
from sklearn.isotonic import IsotonicRegression

import basisfit as bf

RISING = [
    lambda x, a: np.tanh((3 + 15 * a) * (x - 0.3 - 0.4 * a)),
    lambda x, a: 2 * x ** (0.3 + 3 * a),
    lambda x, a: 3 * np.maximum(x - 0.2 - 0.5 * a, 0),
    lambda x, a: 1.0 * (x > 0.2 + 0.6 * a) + a * x,
    lambda x, a: 2 * x + np.sin((6 + 10 * a) * x) / (3 + 5 * a),
]
KINDS = {  # inputs, and the truth from a curve that rises along the first
    "one input": (1, lambda rise, X: rise),
    "three inputs, additive": (3, lambda rise, X: rise + np.sin(5 * X[:, 1]) + X[:, 2] ** 2),
    "three inputs, interacting": (3, lambda rise, X: rise * (1 + 0.7 * np.sin(5 * X[:, 1])) + X[:, 1] * X[:, 2]),
}
OTHERS = ["no shape", "isotonic", "pyGAM", "LightGBM"]


def ratios(kind, seed):
    rng, (inputs, joined) = np.random.default_rng(seed), KINDS[kind]
    count, noise, a = rng.choice([100, 400, 2000]), rng.choice([0.1, 0.3, 1.0]), rng.random()
    X, queries = (rng.beta(*[1 + seed % 2] * 2, (rows, inputs)) for rows in (count, 2000))
    mean, truth = (joined(RISING[seed % len(RISING)](Z[:, 0], a), Z) for Z in (X, queries))
    y = mean + noise * rng.normal(size=count)
    terms = TermList(s(0, constraints="monotonic_inc"), *map(s, range(1, inputs)))
    trees = LGBMRegressor(monotone_constraints=[1] + [0] * (inputs - 1), n_jobs=1, verbose=-1)
    with warnings.catch_warnings(action="ignore"), redirect_stdout(None):
        models = [
            bf.BasisRegressor(shape={0: "increasing"}).fit(X, y),
            bf.BasisRegressor().fit(X, y),
            IsotonicRegression(out_of_bounds="clip").fit(X, y) if inputs == 1 else None,
            LinearGAM(terms).gridsearch(X, y, progress=False),
            trees.fit(X, y),
        ]
        ours, *others = (np.mean((model.predict(queries) - truth) ** 2) if model else np.nan for model in models)
    return ours / np.array(others)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=60)
    seeds = range(parser.parse_args().problems)
    print(f"| problems | {' | '.join(OTHERS)} |\n" + "|---" * 5 + "|")
    for kind in KINDS:
        found = np.array(Parallel(-1)(delayed(ratios)(kind, seed) for seed in seeds))
        cells = (f"{np.exp(np.log(own).mean()):.2f}, {own.max():.2f}" if own[0] > 0 else "" for own in found.T)
        print(f"| {kind} | {' | '.join(cells)} |", flush=True)
