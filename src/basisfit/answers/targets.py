"""A fit's answers at rows that are already encoded. Outputs run along the first axis, and rows along the last."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from basisfit.answers import intervals
from basisfit.answers.components import components
from basisfit.arrays import Flags, Floats
from basisfit.errors import BasisfitError
from basisfit.model.fit import Fit
from basisfit.model.model import Model
from basisfit.spaces.coordinate import MAX_ORDER

_MANY_ROWS = 15_000  # in a batch: enough to repay the making of tables


@dataclass(frozen=True)
class Target:
    """The fitted mean, or its derivative of some order in one column."""

    fit: Fit
    column: int = 0
    order: int = 0

    @classmethod
    def derivative(cls, fit: Fit, feature: int | str, order: int) -> "Target":
        column = fit.encoding.index(feature)
        if fit.encoding.inputs[column].kind == "label":
            raise BasisfitError(
                f"input {feature!r} holds labels, which have no derivative: compare predictions instead"
            )
        if order not in range(MAX_ORDER + 1):
            raise BasisfitError(f"order must be a whole number from 0 to {MAX_ORDER}, not {order!r}")
        return cls(fit, column, int(order))

    def values(self, x: Floats) -> Floats:
        if not self.order and x.shape[1] >= _MANY_ROWS:
            return np.array([model(x) for model in self.fit.tabulated])
        return np.array([model(x, self.column, self.order) for model in self.fit.models])

    def errors(self, x: Floats) -> Floats:
        return np.array([self._errors(model, x) for model in self.fit.models])

    def _errors(self, model: Model, x: Floats) -> Floats:
        return intervals.standard_error(model, model.support or self.fit.support, x, self.column, self.order)

    def interval(self, level: float, kind: intervals.Kind, band: Floats) -> Callable[[Floats], Floats]:
        """The function from x to ends of shape (outputs, 2, rows). A simultaneous one holds over the rows `band`."""
        models = self.fit.models
        factors = [intervals.multiplier(model, band, level, kind, self.column, self.order) for model in models]

        def ends(model: Model, factor: float, x: Floats) -> Floats:
            errors = self._errors(model, x)
            offsets = (
                intervals.prediction_offsets(model, x, errors, level, factor)
                if kind == "prediction"
                else (-factor * errors, factor * errors)
            )
            return np.asarray(model(x, self.column, self.order) + np.array(offsets))

        return lambda x: np.array([ends(model, factor, x) for model, factor in zip(models, factors, strict=True)])


def supported(fit: Fit, x: Floats) -> Flags:
    """For every output."""
    supports = {model.support or fit.support for model in fit.models}
    return np.asarray(sum(support.distance(x) for support in supports) == 0)


def noise_std(fit: Fit, x: Floats) -> Floats:
    return np.array([model.scale * model.noise(x) for model in fit.models])


def trend_and_cycles(fit: Fit, x: Floats) -> dict[str, Floats]:
    """An output that lacks a cycle of the others has zeros for it."""
    split = [components(model, fit.encoding, x) for model in fit.models]
    names = dict.fromkeys(name for parts in split for name in parts)
    return {name: np.array([parts.get(name, 0 * x[0]) for parts in split]) for name in names}
