"""What a likelihood is to the engine: a way to turn rows into a weighted least-squares problem."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, TypeVar

from basisfit.arrays import Floats
from basisfit.likelihoods.links import Link
from basisfit.passes.sums import Rows
from basisfit.spaces.block import Block, total


class Likelihood(ABC):
    """A link and a variance function. The dispersion is fitted, as the noise variance of the working rows."""

    name: ClassVar[str]
    link: ClassVar[Link]
    linear: ClassVar[bool] = False  # whether the rows are their own working rows, at any predictor

    @abstractmethod
    def variance(self, mean: Floats) -> Floats:
        """That of y, up to the dispersion."""

    def working(self, predictor: Sequence[Block] | float, rows: Rows) -> Rows:
        """The working response and weights of Fisher scoring.

        To start, `predictor` is the overall mean of y, and each row's own mean is taken halfway to that.
        """
        at = (
            total(predictor, rows.x)
            if isinstance(predictor, Sequence)
            else self.link.predictor((rows.y + predictor) / 2)
        )
        mean, slope = self.link.mean(at), self.link.slope(at)
        return Rows(rows.x, at + (rows.y - mean) / slope, rows.weights * slope**2 / self.variance(mean))


LIKELIHOODS: dict[str, Likelihood] = {}
Family = TypeVar("Family", bound=type[Likelihood])


def register_likelihood(family: Family) -> Family:
    """Class decorator that lets fits and model files refer to a likelihood by its `name`."""
    LIKELIHOODS[family.name] = family()
    return family
