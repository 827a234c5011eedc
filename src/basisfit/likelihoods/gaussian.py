"""Noise that adds to the mean. Its level may vary with the inputs: see `noise_function`."""

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods.base import Likelihood, register_likelihood
from basisfit.likelihoods.links import Identity


@register_likelihood
class Gaussian(Likelihood):
    name, link, linear = "gaussian", Identity(), True

    def variance(self, mean: Floats) -> Floats:
        return np.ones_like(mean)
