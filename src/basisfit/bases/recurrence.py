"""Three-term recurrences, which give every classical family."""

import numpy as np

from basisfit import kernels
from basisfit.arrays import Floats, packed


def three_term(t: Floats, a: Floats, b: Floats | float, c: Floats | float, log_first: Floats | float) -> Floats:
    """Rows φₖ₊₁ = (aₖ t + bₖ) φₖ − cₖ φₖ₋₁, as many as `a` is long, from φ₋₁ = 0 and φ₀ = exp(log_first)."""
    steps = np.empty((len(a), 3))
    steps[:, 0], steps[:, 1], steps[:, 2] = a, b, c
    out = np.empty((len(a), len(t)))
    kernels.recurrence(packed(t), packed(log_first), steps, out)
    return out
