"""One simulated response for each family, with its true mean and SciPy's account of its distribution."""

import numpy as np
from scipy import stats
from scipy.special import expit


def predictor(X):
    return np.sin(5 * X[:, 0]) + X[:, 1] - 0.5


class CompoundPoisson:
    """Tweedie with power 1.5 and dispersion 2, by brute force."""

    def __init__(self, mean):
        self.root = np.sqrt(mean)

    def rvs(self, random_state):
        return random_state.gamma(random_state.poisson(self.root), self.root)

    def cdf(self, y):
        counts = np.arange(1, 40)[:, None]
        sums = stats.poisson.pmf(counts, self.root) * stats.gamma.cdf(y, counts, scale=self.root)
        return np.exp(-self.root) + sums.sum(axis=0)


# The mean at a predictor, and the distribution at a mean.
FAMILIES = {
    "gaussian": (lambda z: z, lambda mean: stats.norm(mean, 0.5)),
    "student": (lambda z: z, lambda mean: stats.t(3, mean, 0.3)),
    "binomial": (lambda z: expit(1.5 * z), stats.bernoulli),
    "poisson": (lambda z: np.exp(z + 0.5), stats.poisson),
    "negative_binomial": (lambda z: np.exp(z + 1.5), lambda mean: stats.nbinom(2, 2 / (2 + mean))),
    "gamma": (lambda z: 100 * np.exp(z), lambda mean: stats.gamma(4, scale=mean / 4)),
    "tweedie": (np.exp, CompoundPoisson),
}


def drawn(family, rows, seed=0):
    """X, y, the true mean and the true distribution."""
    rng, (mean_at, distribution_at) = np.random.default_rng(seed), FAMILIES[family]
    X = rng.uniform(size=(rows, 2))
    mean = mean_at(predictor(X))
    return X, np.atleast_1d(distribution_at(mean).rvs(random_state=rng)), mean, distribution_at(mean)
