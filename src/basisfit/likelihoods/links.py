"""Links between the mean of y and the predictor."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from basisfit.arrays import Floats

_LONGEST_ODDS = 30.0  # their log: any longer, and a probability would round to 1
_LEAST_LOG = -300.0  # any lower, and the square of a mean would round to 0


class Link(ABC):
    """A map from predictor to mean that never falls."""

    name: ClassVar[str]
    ratio: ClassVar[str] = ""  # what the exponential of a difference in the predictor is called

    @property
    def plain(self) -> bool:
        """Whether the mean is the predictor itself."""
        return False

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        """Those of the mean, where they are not simply its family's."""
        return None, None

    def ratios(self, predictor: float, changes: Floats) -> Floats:
        """What these changes in the predictor multiply the mean, or its odds, by."""
        return np.exp(np.clip(changes, _LEAST_LOG, -_LEAST_LOG))

    @abstractmethod
    def predictor(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def mean(self, predictor: Floats) -> Floats: ...

    @abstractmethod
    def slope(self, predictor: Floats, order: int = 1) -> Floats:
        """A derivative of `mean`."""

    @property
    @abstractmethod
    def source(self) -> str:
        """`mean` as a NumPy expression in `z`."""


@dataclass(frozen=True)
class Identity(Link):
    """The mean is the predictor, held within any bounds that y has."""

    name = "identity"
    low: float | None = None
    high: float | None = None

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        return self.low, self.high

    @property
    def plain(self) -> bool:
        return self.low is None and self.high is None

    def predictor(self, mean: Floats) -> Floats:
        return mean

    def mean(self, predictor: Floats) -> Floats:
        return predictor if self.plain else np.clip(predictor, self.low, self.high)

    def slope(self, predictor: Floats, order: int = 1) -> Floats:
        return np.asarray((self.mean(predictor) == predictor) * float(order == 1))

    @property
    def source(self) -> str:
        return "z" if self.plain else f"np.clip(z, {self.low!r}, {self.high!r})"


@dataclass(frozen=True)
class Log(Link):
    """Above the predictor `ceiling` the mean follows its tangent, so that an extreme input cannot make it explode."""

    name, ratio = "log", "ratio"
    ceiling: float = -_LEAST_LOG

    def predictor(self, mean: Floats) -> Floats:
        return np.log(mean)

    def mean(self, predictor: Floats) -> Floats:
        return np.asarray(self.slope(predictor) * (1 + np.maximum(predictor - self.ceiling, 0)))

    def slope(self, predictor: Floats, order: int = 1) -> Floats:
        slope = np.exp(np.clip(predictor, _LEAST_LOG, self.ceiling))
        return np.asarray(slope if order == 1 else slope * (predictor < self.ceiling))

    @property
    def source(self) -> str:
        return f"np.exp(np.clip(z, {_LEAST_LOG!r}, {self.ceiling!r})) * (1 + np.maximum(z - {self.ceiling!r}, 0))"


@dataclass(frozen=True)
class Logit(Link):
    """The logistic curve of shift + gain · predictor, from `low` to `high`. Only a calibration changes those."""

    name, ratio = "logit", "odds ratio"
    low: float = 0.0
    high: float = 1.0
    shift: float = 0.0
    gain: float = 1.0

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        return self.low or None, self.high if self.high < 1 else None

    def ratios(self, predictor: float, changes: Floats) -> Floats:
        before, after = self.mean(np.array(predictor)), self.mean(predictor + changes)
        return after / (1 - after) * ((1 - before) / before)

    def predictor(self, mean: Floats) -> Floats:
        return np.asarray((np.log(mean - self.low) - np.log(self.high - mean) - self.shift) / self.gain)

    def mean(self, predictor: Floats) -> Floats:
        return self.low + (self.high - self.low) * _logistic(self.shift + self.gain * predictor)

    def slope(self, predictor: Floats, order: int = 1) -> Floats:
        share = _logistic(self.shift + self.gain * predictor)
        slope = share * (1 - share)
        factor = 1 if order == 1 else [1 - 2 * share, 1 - 6 * slope, (1 - 2 * share) * (1 - 12 * slope)][order - 2]
        return np.asarray((self.high - self.low) * self.gain**order * slope * factor)

    @property
    def source(self) -> str:
        odds = f"np.exp(-np.clip({self.shift!r} + {self.gain!r} * z, {-_LONGEST_ODDS!r}, {_LONGEST_ODDS!r}))"
        return f"{self.low!r} + {self.high - self.low!r} / (1 + {odds})"


def _logistic(predictor: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.clip(predictor, -_LONGEST_ODDS, _LONGEST_ODDS))))
