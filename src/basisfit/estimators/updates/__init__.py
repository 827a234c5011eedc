"""Adding rows to a fitted model's spaces, here or elsewhere, and refitting from the sums alone."""

from basisfit.estimators.updates.statistics import Statistics, load_statistics

__all__ = ["Statistics", "load_statistics"]
