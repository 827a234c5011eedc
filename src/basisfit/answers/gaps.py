"""Answers for rows that lack an input which was never missing in training: averages over that input."""

from collections.abc import Callable

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.support import Support

_ROWS = 2048  # filled in at a time


def over_gaps(
    answer: Callable[[Floats], Floats], support: Support, x: Floats, summarise: Callable[[Floats], Floats]
) -> Floats:
    """`answer(x)`, whose last axis runs over the rows.

    A row with a gap is answered at each of the support's stand-ins, along a further last axis that `summarise` removes.
    """
    if not np.isnan(x.sum()):
        return answer(x)
    stand_ins, gapped = support.stand_ins, np.flatnonzero(np.isnan(x).any(axis=0))
    values = answer(np.where(np.isnan(x), stand_ins[:, :1], x))
    for start in range(0, len(gapped), _ROWS):
        rows = x[:, gapped[start : start + _ROWS], None]
        filled = np.where(np.isnan(rows), stand_ins[:, None], rows)
        found = answer(filled.reshape(len(x), -1))
        values[..., gapped[start : start + _ROWS]] = summarise(found.reshape(*found.shape[:-1], *filled.shape[1:]))
    return values


def mean(values: Floats) -> Floats:
    return np.asarray(values.mean(axis=-1))


def root_mean_square(values: Floats) -> Floats:
    return np.asarray(np.sqrt(np.mean(values**2, axis=-1)))


def errors_over_gaps(
    values: Callable[[Floats], Floats], errors: Callable[[Floats], Floats], support: Support, x: Floats
) -> Floats:
    """The standard errors of some values, with the spread that a row's gaps leave in them."""
    own = over_gaps(errors, support, x, root_mean_square)
    if not np.isnan(x.sum()):
        return own
    spread = over_gaps(values, support, x, lambda values: values.std(axis=-1)) * np.isnan(x).any(axis=0)
    return np.asarray(np.hypot(own, spread))
