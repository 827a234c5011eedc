"""How y scatters about the predictor: one file for each kind of family."""

from basisfit.likelihoods.base import LIKELIHOODS, Likelihood, register_likelihood
from basisfit.likelihoods.binomial import Binomial
from basisfit.likelihoods.counts import NegativeBinomial, Poisson
from basisfit.likelihoods.gamma import Gamma
from basisfit.likelihoods.gaussian import Gaussian
from basisfit.likelihoods.links import Identity, Link, Log, Logit
from basisfit.likelihoods.student import Student
from basisfit.likelihoods.tweedie import Tweedie

__all__ = [
    "LIKELIHOODS",
    "Binomial",
    "Gamma",
    "Gaussian",
    "Identity",
    "Likelihood",
    "Link",
    "Log",
    "Logit",
    "NegativeBinomial",
    "Poisson",
    "Student",
    "Tweedie",
    "register_likelihood",
]
