"""Surrogates of standard simulators: python benchmarks/designs.py

Each starts from 10 Sobol points for each input, and gains 3 for each input in each of five rounds. The figures are
ratios of mean squared errors, as geometric means over the seeds.
"""

import argparse
import warnings

import numpy as np
from joblib import Parallel, delayed
from scipy.stats import qmc
from simulators import SIMULATORS
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import basisfit as bf

START, BATCH, ROUNDS = 10, 3, 5
HEADINGS = ["first fit / Gaussian process", "suggested / Sobol", "suggested / largest variance"]


def sobol(inputs, count, seed):
    return qmc.Sobol(inputs, rng=seed).random_base2(int(np.log2(count)) + 1)[:count]


def process(X, y):
    """With the better of two kernels by their evidence, and a length for each input."""
    lengths = {"length_scale": np.ones(X.shape[1]), "length_scale_bounds": (1e-2, 1e3)}
    each = [kernels.ConstantKernel() * kernel for kernel in (kernels.RBF(**lengths), kernels.Matern(**lengths, nu=2.5))]
    options = {"alpha": 1e-8, "normalize_y": True, "n_restarts_optimizer": 1, "random_state": 0}
    with warnings.catch_warnings(action="ignore"):
        fits = [GaussianProcessRegressor(kernel, **options).fit(X, y) for kernel in each]
    return max(fits, key=lambda fit: fit.log_marginal_likelihood_value_)


def by_largest_variance(simulator, X, seed):
    for round_ in range(ROUNDS):
        kernel, candidates = process(X, simulator(X)).kernel_, sobol(X.shape[1], 2000, 100 * seed + round_ + 1)
        for _ in range(BATCH * X.shape[1]):
            known = GaussianProcessRegressor(kernel, alpha=1e-8, optimizer=None).fit(X, np.zeros(len(X)))
            with warnings.catch_warnings(action="ignore"):
                X = np.vstack([X, candidates[known.predict(candidates, return_std=True)[1].argmax()]])
    return process(X, simulator(X))


def by_suggestion(simulator, X, seed):
    for round_ in range(ROUNDS):
        model = bf.BasisRegressor().fit(X, simulator(X))
        X = np.vstack([X, model.suggest(BATCH * X.shape[1], bounds=(0, 1), seed=[seed, round_])])
    return bf.BasisRegressor().fit(X, simulator(X))


def error(model, simulator):
    queries = np.random.default_rng(99).random((4000, SIMULATORS[simulator]))
    return np.mean((model.predict(queries) - simulator(queries)) ** 2)


def ratios(simulator, seed):
    inputs = SIMULATORS[simulator]
    X, whole = (sobol(inputs, count * inputs, seed) for count in (START, START + BATCH * ROUNDS))
    models = [bf.BasisRegressor().fit(X, simulator(X)), process(X, simulator(X)), by_suggestion(simulator, X, seed)]
    models += [bf.BasisRegressor().fit(whole, simulator(whole)), by_largest_variance(simulator, X, seed)]
    first, peer, suggested, *others = (error(model, simulator) for model in models)
    return [first / peer, *(suggested / other for other in others)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[10, 11, 12])
    seeds = parser.parse_args().seeds
    found = Parallel(-1)(delayed(ratios)(simulator, seed) for simulator in SIMULATORS for seed in seeds)
    logs = np.log(found).reshape(len(SIMULATORS), len(seeds), -1).mean(axis=1)
    names = [f"{simulator.__name__.replace('_', ' ')} | {inputs}" for simulator, inputs in SIMULATORS.items()]
    print(f"| simulator | inputs | {' | '.join(HEADINGS)} |\n" + "|---" * 5 + "|")
    for name, own in zip([*names, "geometric mean | "], [*logs, logs.mean(axis=0)], strict=True):
        print(f"| {name} | {' | '.join(f'{ratio:.2g}' for ratio in np.exp(own))} |")
