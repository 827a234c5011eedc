"""How y scatters about the predictor: one file for each family."""

from basisfit.likelihoods.base import LIKELIHOODS, Likelihood, register_likelihood
from basisfit.likelihoods.gaussian import Gaussian
from basisfit.likelihoods.links import Identity, Link, Log

__all__ = ["LIKELIHOODS", "Gaussian", "Identity", "Likelihood", "Link", "Log", "register_likelihood"]
