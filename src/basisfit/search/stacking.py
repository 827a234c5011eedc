"""Convex combinations of fits, by their estimated error on new rows."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.solution import Solution
from basisfit.passes.reader import Reader


def convex_shares(products: Floats, most: int) -> Floats:
    """The shares of at most `most` fits whose errors have these inner products. Those that add little get none."""
    products = products + np.diag(1e-12 * products.diagonal())  # two fits can make the very same errors
    least, best = np.inf, np.zeros(len(products))
    for size in range(1, most + 1):
        for chosen in map(list, combinations(range(len(products)), size)):
            shares = np.linalg.solve(products[np.ix_(chosen, chosen)], np.ones(size))
            if shares.min() > 0.08 * shares.sum() > 0 and 1 / shares.sum() < least:
                least, best = 1 / shares.sum(), shares / shares.sum() @ np.eye(len(products))[chosen]
    return best


def error_products(fits: Sequence[tuple[Solution, Reader]], fees: Sequence[float], along: int | None) -> Floats:
    """Of fits to the same rows under other weights, measured with the weights of the first.

    Residuals flatter a fit by twice each row's leverage times its noise variance. That is judged row by row,
    by its neighbours `along` a lone input and otherwise by its leave-one-out errors, so that chasing an outlier
    costs more than it gains. A fee is the number of parameters that a fit's leverages do not show.
    """
    count = fits[0][0].affordable_rows if along is None else len(fits[0][1].sample)
    parts = [reader.sampled(count) for _, reader in fits]
    roots = np.sqrt(parts[0].sample.weights)
    residuals = np.array([parts[0].residuals(solution.blocks).y * roots for solution, _ in fits])
    leverages = np.array([fit.leverages(part.sample) for (fit, _), part in zip(fits, parts, strict=True)])
    left_out = residuals / (1 - leverages)
    noise = np.abs(left_out[0] * left_out[-1]) if along is None else parts[0].sample.roughness(along) ** 2
    unit = float(np.average(noise, weights=leverages[0] + 1e-300)) * parts[0].count / fits[0][1].count + 1e-300
    optimism = (leverages + leverages**2 / 2) @ noise  # the square allows for new rows falling between the old
    if parts[0].count < fits[0][1].count:
        # Over all the rows the first fit's residuals are nearly orthogonal to its space. Over some, only by luck.
        optimism -= (residuals - residuals[0]) @ residuals[0]
    return np.asarray(residuals @ residuals.T + optimism + optimism[:, None] + unit * np.diag(fees))
