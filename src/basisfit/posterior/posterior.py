"""What every solver returns."""

from basisfit.arrays import Floats


class Posterior:
    """The coefficients given the data. The precision gives leverages, and the error covariance gives intervals:

    inverse precision = root · rootᵀ
    error covariance = noise_variance · root · rootᵀ + prior_root · prior_rootᵀ
    """

    mean: Floats
    root: Floats
    prior_root: Floats  # the error that comes from not knowing the prior
    determined: Floats  # each coefficient's share of the effective dimension
    noise_variance: float  # of a row of weight 1
    evidence: float  # its log, up to a constant that depends on the rows alone

    @property
    def dimension(self) -> float:
        return float(self.determined.sum())
