"""Yes or no, counts and amounts, beside mgcv with the right family: python benchmarks/families.py [--problems 40]

Each problem draws a function, a design and a number of rows. basisfit is not told the family. The ratio is of mean
squared errors against the true mean, as a geometric mean over the problems. It needs R.
"""

import argparse

import numpy as np
from joblib import Parallel, delayed
from peers import with_family

import basisfit as bf

CURVES = [
    lambda x, a, b: np.sin((4 + 8 * a) * x + 6 * b),
    lambda x, a, b: np.exp(-(((x - 0.2 - 0.6 * a) / (0.04 + 0.15 * b)) ** 2)),
    lambda x, a, b: np.tanh((5 + 40 * b) * (x - 0.2 - 0.6 * a)),
    lambda x, a, b: np.abs(x - 0.2 - 0.6 * a) + b * x,
    lambda x, a, b: x ** (0.4 + 2 * a),
    lambda x, a, b: np.sin((8 + 10 * a) * x**2) * (1 - b * x),
    lambda x, a, b: (x > 0.2 + 0.6 * a) + b * x,
    lambda x, a, b: x,
]
SURFACES = [
    lambda u, v, a, b: np.sin((3 + 4 * a) * u) * np.cos((2 + 3 * b) * v),
    lambda u, v, a, b: np.exp(-(6 + 20 * a) * ((u - 0.4) ** 2 + (v - 0.3 - 0.4 * b) ** 2)),
    lambda u, v, a, b: np.tanh((3 + 6 * a) * (u - (0.5 + b) * v)),
    lambda u, v, a, b: np.sin((4 + 4 * a) * u) + 2 * np.abs(v - 0.2 - 0.6 * b),
    lambda u, v, a, b: (u - a) * (v - b) + u**2,
]
DESIGNS = [lambda rng, shape: rng.uniform(size=shape), lambda rng, shape: rng.beta(3, 3, shape)]
# mgcv's name, the mean at a predictor, and a draw at a mean. The Tweedie power is 1.5.
FAMILIES = {
    "binary": ("binomial", lambda z: 1 / (1 + np.exp(-z)), lambda rng, mean: rng.binomial(1, mean)),
    "count": ("poisson", lambda z: np.exp(0.5 + 0.7 * z), lambda rng, mean: rng.poisson(mean)),
    "tweedie": ("tw()", lambda z: np.exp(0.7 * z), lambda rng, mean: rng.gamma(rng.poisson(mean**0.5), mean**0.5)),
}
QUERIES = 1000


def problem(family, inputs, seed):
    """X, y, the queries and the true mean there."""
    rng, (_, mean_at, draw) = np.random.default_rng([inputs, seed]), FAMILIES[family]
    functions, rows = (CURVES, SURFACES)[inputs - 1], int(300 * inputs * 15 ** rng.uniform())
    X = DESIGNS[rng.integers(2)](rng, (rows + QUERIES, inputs))
    z = functions[seed % len(functions)](*X.T, *rng.uniform(size=2))
    mean = mean_at(rng.uniform(0.8, 1.5) * (z - z.mean()) / z.std() + rng.uniform(-1, 0.5))
    return X[:rows], draw(rng, mean[:rows]), X[rows:], mean[rows:]


def ours(X, y, queries, mean):
    model = bf.BasisRegressor().fit(X, y)
    lower, upper = model.predict_interval(queries)
    return np.mean((model.predict(queries) - mean) ** 2), np.mean((lower <= mean) & (mean <= upper))


def theirs(family, X, y, queries, mean):
    return np.mean((with_family(FAMILIES[family][0], X, y, queries) - mean) ** 2)


def compared(family, inputs, seed):
    data = problem(family, inputs, seed)
    error, coverage = ours(*data)
    return error / theirs(family, *data), coverage


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=40)
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    print("| response | inputs | error over mgcv's | worst | coverage |\n|---|---|---|---|---|")
    for family in FAMILIES:
        for inputs in (1, 2):
            seeds = range(args.first_seed, args.first_seed + args.problems)
            ratios, coverage = np.transpose(Parallel(-1)(delayed(compared)(family, inputs, seed) for seed in seeds))
            mean = np.exp(np.log(ratios).mean())
            print(f"| {family} | {inputs} | {mean:.2f} | {ratios.max():.2f} | {coverage.mean():.3f} |", flush=True)
