"""Formulas, on random problems: python benchmarks/formulas.py

How often tests of idle terms reject at the 5% level, and how often 95% intervals hold the truth.
With --mgcv, which needs R: how far the estimates lie from those of mgcv for the same formula.
"""

import argparse

import numpy as np
import peers
from joblib import Parallel, delayed
from questions import RESPONSES

import basisfit as bf

FAMILIES = {"measured": "gaussian", "counts": "poisson", "yes or no": "binomial"}
IDLE = ["idle", "kind", "s(spare)", "s(age, by=arm)", "te(age, spare)", "re(site)"]


def sample(response, seed):
    """The idle inputs move with those that matter."""
    rng, (link, draw) = np.random.default_rng(seed), RESPONSES[response]
    count, wiggle, gain = rng.choice([200, 600, 2000]), rng.uniform(2, 8), rng.normal(0, 0.4)
    age, dose = rng.uniform(size=count), rng.uniform(size=count)
    X = {"age": age, "dose": dose, "idle": age + rng.normal(0, 0.4, count), "spare": age + rng.uniform(size=count)}
    X |= {"arm": rng.choice(["a", "b"], count), "kind": rng.choice(["p", "q", "r"], count)}
    X["site"] = rng.integers(rng.choice([8, 30]), size=count)

    def mean(X):
        return link(1.5 * (X["dose"] - 0.5) + 0.6 * np.sin(wiggle * X["age"]) + gain * (np.asarray(X["arm"]) == "b"))

    return X, 1.0 * draw(rng, mean(X)), mean


def outcomes(response, seed):
    X, y, mean = sample(response, seed)
    model = bf.BasisRegressor(family=FAMILIES[response], formula=" + ".join(["dose + arm + s(age)", *IDLE])).fit(X, y)
    p_values = {term["term"]: term["p_value"] for term in model.terms()}
    model = bf.BasisRegressor(family=FAMILIES[response], formula="dose + arm + s(age, by=arm)").fit(X, y)
    rows = {"dose": np.linspace(0.3, 0.7, 10), "age": np.linspace(0.05, 0.95, 10)}
    first, second = rows | {"arm": "b"}, rows | {"arm": "a"}
    answers = [
        (model.contrast(first, second), mean(first) - mean(second)),
        (model.contrast(first, second, ratio=True), mean(first) / mean(second)),
        (model.invert(mean(first), "dose", first), rows["dose"]),
    ]
    held = [((found.lower <= truth) & (truth <= found.upper))[~np.isnan(found.estimate)] for found, truth in answers]
    return [p_values[term] < 0.05 for term in IDLE] + [own.mean() if len(own) else np.nan for own in held]


def between_subjects(seed):
    """An idle treatment of whole subjects, who each have a level and a slope."""
    rng = np.random.default_rng(seed)
    subjects = rng.choice([12, 30, 100])
    subject, day = np.repeat(np.arange(subjects), 8), np.tile(np.arange(8.0), subjects)
    y = rng.normal(size=subjects)[subject] + (1 + rng.normal(0, 0.2, subjects))[subject] * day
    X, y = {"subject": subject, "day": day, "treated": subject % 2 == 0}, y + rng.normal(0, 0.7, len(day))
    model = bf.BasisRegressor(family="gaussian", formula="treated*day + re(subject, day)").fit(X, y)
    return [term["p_value"] < 0.05 for term in model.terms() if term["term"] in ("treated", "treated:day")]


def beside_mgcv(response, seed):
    """The gaps in a coefficient and in the curve, in mgcv's standard errors, and the ratios of the errors."""
    X, y, _ = sample(response, seed)
    table = np.column_stack([X["dose"], X["age"], X["arm"] == "b"])
    model = bf.BasisRegressor(family=FAMILIES[response], formula="x0 + s(x1) + x2").fit(table, y)
    (slope, error), (theirs, errors) = peers.with_formula("V1 + s(V2) + V3", FAMILIES[response], table, y)
    term, (ours, own) = model.terms()[0], model.predict(table, return_std=True)
    gap = np.sqrt(np.mean(((ours - theirs) / errors) ** 2))
    return abs(term["estimate"] - slope) / error, term["std_error"] / error, gap, np.median(own / errors)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=400)
    parser.add_argument("--mgcv", action="store_true")
    arguments = parser.parse_args()
    seeds, run = range(arguments.problems), Parallel(-1)
    if arguments.mgcv:
        print("| response | gap in a slope | ratio of its errors | gap in the fit | ratio of its errors |")
    else:
        print(f"| response | {' | '.join(IDLE)} | difference | ratio | inversion |")
    for response in RESPONSES:
        found = run(delayed(beside_mgcv if arguments.mgcv else outcomes)(response, seed) for seed in seeds)
        ranges = (f"{low:.2f} to {high:.2f}" for low, high in np.quantile(found, [0, 1], axis=0).T)
        cells = ranges if arguments.mgcv else (f"{share:.3f}" for share in np.nanmean(found, axis=0))
        print(f"| {response} | {' | '.join(cells)} |", flush=True)
    if not arguments.mgcv:
        print("Between subjects, a level and a slope:", np.mean(run(map(delayed(between_subjects), seeds)), axis=0))
