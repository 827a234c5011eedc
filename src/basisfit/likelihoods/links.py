"""Links between the mean of y and the predictor."""

from abc import ABC, abstractmethod

import numpy as np

from basisfit.arrays import Floats


class Link(ABC):
    """An increasing map."""

    @abstractmethod
    def predictor(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def mean(self, predictor: Floats) -> Floats: ...

    @abstractmethod
    def slope(self, predictor: Floats) -> Floats:
        """The derivative of `mean`."""


class Identity(Link):
    def predictor(self, mean: Floats) -> Floats:
        return mean

    def mean(self, predictor: Floats) -> Floats:
        return predictor

    def slope(self, predictor: Floats) -> Floats:
        return np.ones_like(predictor)


class Log(Link):
    def predictor(self, mean: Floats) -> Floats:
        return np.log(mean)

    def mean(self, predictor: Floats) -> Floats:
        return np.exp(predictor)

    slope = mean
