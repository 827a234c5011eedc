"""What each ingredient and constant of the default estimator is worth: python benchmarks/tuning.py [--constants]

Each row changes one thing, and gives the mean squared error over that of the default: as a geometric mean, and in the
worst case. `--tables` is a folder of Parquet files, scored by cross-validation. The response is the last column,
unless an `index.json` there gives each table's `response` and a `kind`, which must be "mean".
"""

import argparse
import json
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from unseen import CURVES, FIELDS, LINES, simulated

import basisfit as bf
from basisfit.search.proposers import PROPOSERS
from basisfit.tuning import TUNING, Tuning

EVERY_PROPOSER = list(PROPOSERS)
ABLATIONS = {f"no {proposer.__name__}": {"without": proposer.__name__} for proposer in PROPOSERS} | {
    "no ceiling on interactions": {"interaction_variance": 1e12},
    "no fence": {"fence": 6.0},
    "no limit on the error in tails": {"tame_error": 1e9, "widest_margin": 1.0},
    "no optimism for selection, and no ridge on shares": {"selection_optimism": 0.0, "share_ridge": 0.0},
}


def skewed(seed):
    """A bounded truth on correlated, lognormal inputs."""
    rng = np.random.default_rng(seed)
    X = np.exp(rng.normal(size=(3250, 4)) * 0.8 + rng.normal(size=(3250, 1)) * 0.7) - 1
    truth = np.tanh(X[:, 0] * X[:, 1]) + np.cos(X[:, 2]) * (seed % 2)
    yield X[:250], truth[:250] + [0.01, 0.1, 0.3][seed % 3] * rng.normal(size=250), X[250:], truth[250:]


def wide(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1100, 40))
    truth = X @ rng.normal(size=40) / 6
    yield X[:100], truth[:100] + rng.normal(size=100), X[100:], truth[100:]


def stepped(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(6000, 3))
    truth = (X[:, 0] > 0.3 + seed / 10) + np.abs(X[:, 1] - 0.5) + X[:, 2] ** 2
    yield X[:1500], truth[:1500] + 0.2 * rng.normal(size=1500), X[1500:], truth[1500:]


def simulations():
    cases = [simulated(seed, *field, 300, 1) for seed, field in enumerate(FIELDS.values())]
    cases += [simulated(seed, LINES["student"], curve, 300, 2) for seed, curve in enumerate(CURVES.values())]
    return [list(case) for case in (*cases, *map(skewed, range(6)), *map(wide, range(2)), *map(stepped, range(2)))]


def tables(folder, most_rows):
    index = json.loads(path.read_text()) if (path := folder / "index.json").exists() else {}
    for path in sorted(folder.glob("*.parquet")):
        X = pd.read_parquet(path)
        entry = index.get(path.stem, {"response": X.columns[-1], "kind": "mean"})
        if entry["kind"] == "mean" and len(X) <= most_rows:
            y, fold = X.pop(entry["response"]).to_numpy(), np.random.default_rng(0).permutation(len(X)) % 3
            yield [(X[fold != k], y[fold != k], X[fold == k], y[fold == k]) for k in range(3)]


def measured(trials, changes):
    """The mean squared error, and how often 95% intervals hold the target."""
    vars(TUNING).update(asdict(Tuning()), **changes)
    PROPOSERS[:] = [proposer for proposer in EVERY_PROPOSER if proposer.__name__ != changes.get("without")]
    results = []
    for X, y, queries, target in trials:
        fitted, errors = bf.BasisRegressor().fit(X, y).predict(queries, return_std=True)
        results.append([np.mean((fitted - target) ** 2), np.mean(np.abs(fitted - target) < 1.96 * errors)])
    return np.mean(results, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--constants", nargs="*", help="move these constants, or all, instead of the ablations")
    parser.add_argument("--tables", type=Path)
    parser.add_argument("--most-rows", type=int, default=3000)
    arguments = parser.parse_args()
    groups, variants = {"simulations": simulations()}, ABLATIONS
    if arguments.tables:
        groups["tables"] = list(tables(arguments.tables, arguments.most_rows))
    if arguments.constants is not None:
        moved = [(n, v * f) for n, v in asdict(TUNING).items() if n in (arguments.constants or n) for f in (0.6, 1.6)]
        variants = {f"{name} = {value:.3g}": {name: value} for name, value in moved}
    print("| change | " + " | worst | ".join(groups) + " | worst | coverage |\n" + "|---" * (2 * len(groups) + 2) + "|")
    with Parallel(-1, backend="multiprocessing") as parallel:
        default = {}
        for label, changes in ({"none": {}} | variants).items():
            found = {g: np.array(parallel(delayed(measured)(c, changes) for c in some)) for g, some in groups.items()}
            default = default or found
            ratios = [found[group][:, 0] / default[group][:, 0] for group in groups]
            figures = " | ".join(f"{np.exp(np.log(own).mean()):.2f} | {own.max():.2f}" for own in ratios)
            print(f"| {label} | {figures} | {found['simulations'][:, 1].mean():.3f} |", flush=True)


if __name__ == "__main__":
    main()
