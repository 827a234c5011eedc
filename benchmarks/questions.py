"""How often the 95% intervals of contrasts and inversions hold the truth: python benchmarks/questions.py

Each problem draws a rising curve, the effect of a treatment, a further input and a number of rows.
"""

import argparse

import numpy as np
from joblib import Parallel, delayed

import basisfit as bf

CURVES = [
    lambda x, a: np.tanh((3 + 6 * a) * (x - 0.5)),
    lambda x, a: 2 * x ** (0.5 + 1.5 * a) - 1,
    lambda x, a: 2 * x - 1 + 0.15 * a * np.sin(9 * x),
]
RESPONSES = {
    "measured": (lambda z: 5 + z, lambda rng, mean: mean + 0.4 * rng.normal(size=len(mean))),
    "counts": (lambda z: np.exp(z + 1), lambda rng, mean: rng.poisson(mean)),
    "yes or no": (lambda z: 1 / (1 + np.exp(-2 * z)), lambda rng, mean: rng.random(len(mean)) < mean),
}


def covered(response, seed):
    rng, (link, draw) = np.random.default_rng(seed), RESPONSES[response]
    count, a, gain, growth = rng.choice([300, 1000, 4000]), rng.random(), rng.normal(0, 0.4), rng.choice([0, 0.5])

    def rows(count, margin=0.0):
        dose, age = rng.uniform(margin, 1 - margin, (2, count))
        return {"dose": dose, "age": age, "arm": rng.choice(["control", "treated"], count)}

    def mean(X):
        treated = (X["arm"] == "treated") * (gain + growth * X["dose"])
        return link(CURVES[seed % len(CURVES)](X["dose"], a) + treated + 0.3 * np.cos(4 * X["age"]))

    def holds(found, truth):
        return np.mean(((found.lower <= truth) & (truth <= found.upper))[~np.isnan(found.estimate)])

    X, places = rows(count), rows(20, 0.2)
    model = bf.BasisRegressor().fit(X, draw(rng, mean(X)))
    treated, control = (places | {"arm": np.full(20, arm)} for arm in ("treated", "control"))
    other = places | {"dose": rng.random(20)}
    return [
        holds(model.contrast(treated, control), mean(treated) - mean(control)),
        holds(model.contrast(treated, control, ratio=True), mean(treated) / mean(control)),
        holds(model.contrast(places, other), mean(places) - mean(other)),
        holds(model.invert(mean(places), "dose", places | {"dose": np.full(20, 0.5)}), places["dose"]),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=120)
    seeds = range(parser.parse_args().problems)
    print("| response | difference of arms | ratio of arms | difference of doses | inversion |\n" + "|---" * 5 + "|")
    for response in RESPONSES:
        shares = np.mean(Parallel(-1)(delayed(covered)(response, seed) for seed in seeds), axis=0)
        print(f"| {response} | " + " | ".join(f"{share:.3f}" for share in shares) + " |", flush=True)
