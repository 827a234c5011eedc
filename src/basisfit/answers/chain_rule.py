"""Derivatives of the mean of y along one column, from those of the predictor. A list runs over the orders from 0."""

from collections.abc import Sequence
from math import comb

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods import Link


def composed(link: Link, predictor: Sequence[Floats], slopes: int = 0) -> list[Floats]:
    """Those of the link's mean, or of its derivative of order `slopes`, by Faà di Bruno's recursion."""
    found = [link.slope(predictor[0], slopes) if slopes else link.mean(predictor[0])]
    outer = composed(link, predictor[:-1], slopes + 1) if len(predictor) > 1 else []
    for n in range(1, len(predictor)):
        found.append(np.sum([comb(n - 1, k) * outer[k] * predictor[n - k] for k in range(n)], axis=0))
    return found


def error_factors(link: Link, predictor: Sequence[Floats]) -> list[Floats]:
    """What the error in each derivative of the predictor is multiplied by, in the highest derivative of the mean."""
    order, slope = len(predictor) - 1, composed(link, predictor, 1)
    return [comb(order, k) * slope[order - k] for k in range(order + 1)]


def normalised(means: Sequence[Floats]) -> list[Floats]:
    """Those of each mean over the sum of them all, along the first axis."""
    sums, found = [mean.sum(axis=0) for mean in means], list[Floats]()
    for n, mean in enumerate(means):
        found.append((mean - sum(comb(n, k) * found[k] * sums[n - k] for k in range(n))) / sums[0])
    return found
