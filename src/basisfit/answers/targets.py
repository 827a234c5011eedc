"""A fit's answers at rows that are already encoded. Outputs run along the first axis, and rows along the last."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from basisfit.answers import gaps, intervals
from basisfit.answers.components import components
from basisfit.arrays import Flags, Floats
from basisfit.errors import BasisfitError
from basisfit.model.fit import Fit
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
        return gaps.over_gaps(self._values, self.fit.support, x, gaps.mean)

    def _values(self, x: Floats) -> Floats:
        values = self._predictors(x)
        for row, model in zip(values, self.fit.models, strict=True):
            if not (model.likelihood.linear or self.order):
                row[:] = model.likelihood.link.mean(row)
        return values

    def _predictors(self, x: Floats) -> Floats:
        if not self.order and x.shape[1] >= _MANY_ROWS:
            return np.array([model(x) for model in self.fit.tabulated])
        return np.array([model(x, self.column, self.order) for model in self.fit.models])

    def errors(self, x: Floats) -> Floats:
        own = gaps.over_gaps(self._errors, self.fit.support, x, gaps.root_mean_square)
        return np.asarray(np.hypot(own, gaps.spread_over_gaps(self._values, self.fit.support, x)))

    def _errors(self, x: Floats) -> Floats:
        errors = []
        for model in self.fit.models:
            own = intervals.standard_error(model, model.support or self.fit.support, x, self.column, self.order)
            errors.append(own if model.likelihood.linear else own * model.likelihood.link.slope(model(x)))
        return np.array(errors)

    def interval(self, level: float, kind: intervals.Kind, band: Floats) -> Callable[[Floats], Floats]:
        """The function from x to ends of shape (outputs, 2, rows). A simultaneous one holds over the rows `band`."""
        models, band = self.fit.models, band[:, ~np.isnan(band).any(axis=0)]
        factors = [intervals.multiplier(model, band, level, kind, self.column, self.order) for model in models]

        def ends(x: Floats) -> Floats:
            errors = self.errors(x)
            if kind == "prediction":
                each = zip(models, noise_std(self.fit, x), errors, factors, strict=True)
                offsets = [intervals.prediction_offsets(*arguments, level) for arguments in each]
            else:
                offsets = [(-factor * own, factor * own) for factor, own in zip(factors, errors, strict=True)]
            return np.asarray(self.values(x)[:, None] + np.array(offsets))

        return ends


def supported(fit: Fit, x: Floats) -> Flags:
    """For every output."""
    supports, whole = {model.support or fit.support for model in fit.models}, ~np.isnan(x).any(axis=0)
    x = x if whole.all() else np.nan_to_num(x)
    return np.asarray(whole & (sum(support.distance(x) for support in supports) == 0))


def noise_std(fit: Fit, x: Floats) -> Floats:
    def levels(x: Floats) -> Floats:
        return np.array([model.scale * model.noise(x) for model in fit.models])

    return gaps.over_gaps(levels, fit.support, x, gaps.root_mean_square)


def trend_and_cycles(fit: Fit, x: Floats) -> dict[str, Floats]:
    """An output that lacks a cycle of the others has zeros for it."""
    names = list(dict.fromkeys(name for model in fit.models for name in components(model, fit.encoding, x[:, :0])))

    def parts(x: Floats) -> Floats:
        split = [components(model, fit.encoding, x) for model in fit.models]
        return np.array([[own.get(name, 0 * x[0]) for own in split] for name in names])

    return dict(zip(names, gaps.over_gaps(parts, fit.support, x, gaps.mean), strict=True))
