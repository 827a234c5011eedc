"""Fit beside the fastest peer, on five designs and three kinds of noise: python benchmarks/untuned.py [WORK...]

Needs R with mgcv, and `pip install ".[bench]"`. Each peer runs on the first case of a row, and the fastest goes on to
the others. Errors are mean squared errors against the true mean.
"""

import argparse
import time

import numpy as np
import peers
from problems import shown, timed, truth
from scipy import special, stats

import basisfit as bf

DESIGNS = {
    "uniform": stats.uniform(),
    "normal": stats.norm(),
    "logistic": stats.logistic(),
    "lognormal": stats.lognorm(1),
    "Student": stats.t(3),
}
NOISES = {
    "even": lambda rng, u: 0.5 * rng.normal(size=len(u)),
    "uneven": lambda rng, u: (0.15 + 0.7 * u) * rng.normal(size=len(u)),
    "heavy-tailed": lambda rng, u: 0.3 * rng.standard_t(3, len(u)),
}
LINKED = {
    "poisson": (lambda z: np.exp(z / 2), lambda rng, mean: rng.poisson(mean)),
    "binomial": (special.expit, lambda rng, mean: rng.random(len(mean)) < mean),
}
WORK = {  # rows, inputs and the kinds of response
    "curve-1e5": (100_000, 1, NOISES),
    "curve-1e7": (10_000_000, 1, NOISES),
    "surface-1e6": (1_000_000, 2, NOISES),
    "eight-1e6": (1_000_000, 8, NOISES),
    "linked-curve-1e7": (10_000_000, 1, LINKED),
    "linked-eight-1e6": (1_000_000, 8, LINKED),
}


def case(rows, inputs, design, response):
    """X, y, queries and the true mean at them. The truth is smooth in x, and levels off in the tails."""
    rng, law = np.random.default_rng([rows, inputs]), DESIGNS[design]
    X = law.rvs((rows + 20_000, inputs), random_state=rng)
    low, high = law.ppf([0.1, 0.9])
    unit = X if design == "uniform" else special.expit(4 * (X - (low + high) / 2) / (high - low))
    mean = truth(unit) - (inputs > 2) * 3
    if response in LINKED:
        mean = LINKED[response][0](mean)
        y = 1.0 * LINKED[response][1](rng, mean)
    else:
        y = mean + NOISES[response](rng, unit[:, 0])
    return X[:rows], y[:rows], X[rows:], mean[rows:]


def ours(X, y, queries, family):
    model, seconds = timed(lambda: bf.BasisRegressor().fit(X, y), 0.3) if len(y) < 1e6 else once(X, y)
    return seconds, model.predict(queries)


def once(X, y):
    start = time.perf_counter()
    return bf.BasisRegressor().fit(X, y), time.perf_counter() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", nargs="*", default=list(WORK), help=", ".join(WORK))
    parser.add_argument("--alone", action="store_true", help="leave the peers out")
    parser.add_argument("--designs", nargs="+", default=list(DESIGNS))
    arguments = parser.parse_args()
    for work in arguments.work:
        (rows, inputs, responses), found = WORK[work], []
        rivals = {} if arguments.alone else dict(peers.FITTED_ONCE)
        for response in responses:
            once(*case(30_000, inputs, "normal", response)[:2])  # compiling is timed elsewhere
        for design, response in ((design, response) for design in arguments.designs for response in responses):
            X, y, queries, mean = case(rows, inputs, design, response)
            family = response if response in LINKED else "gaussian"
            runs = {name: method(X, y, queries, family) for name, method in ({"basisfit": ours} | rivals).items()}
            runs = {name: (seconds, np.mean((guess - mean) ** 2)) for name, (seconds, guess) in runs.items()}
            cells = (f"{name} {shown(seconds)} ({error:.1e})" for name, (seconds, error) in runs.items())
            print(f"{work}, {design}, {response}: {'; '.join(cells)}", flush=True)
            if rivals:
                fastest = min(rivals, key=lambda name: runs[name][0])
                rivals = {fastest: rivals[fastest]}
                found.append([*runs["basisfit"], *runs[fastest]])
        if found:
            seconds, errors, their_seconds, their_errors = np.transpose(found)
            gains, closer = their_seconds / seconds, their_errors / errors
            figures = [
                shown(np.median(seconds)),
                fastest,
                *(f"{f(own):.2g} ×" for own in (gains, closer) for f in (np.median, min)),
            ]
            print(f"| {work} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
