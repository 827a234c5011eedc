"""A fit's answers at rows that are already encoded. Outputs run along the first axis, and rows along the last."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from basisfit.answers import chain_rule, gaps, intervals, shapes
from basisfit.answers.components import components
from basisfit.answers.predictive import predictives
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
        return gaps.over_gaps(self._values, self.fit.support, x, gaps.mean)

    def _values(self, x: Floats) -> Floats:
        if self._plain:
            return self._predictors(x, self.order)
        predictors = np.array([self._predictors(x, order) for order in range(self.order + 1)])
        pairs = zip(self.fit.models, predictors.swapaxes(0, 1), strict=True)
        means = list(np.stack([chain_rule.composed(model.likelihood.link, list(own)) for model, own in pairs], axis=1))
        return (chain_rule.normalised(means) if self.fit.normalised else means)[-1]

    @property
    def _plain(self) -> bool:
        return all(model.likelihood.link.plain for model in self.fit.models)

    def _predictors(self, x: Floats, order: int = 0) -> Floats:
        if not order and x.shape[1] >= _MANY_ROWS:
            return np.array([model(x) for model in self.fit.tabulated])
        return np.array([model(x, self.column, order) for model in self.fit.models])

    def errors(self, x: Floats) -> Floats:
        return gaps.errors_over_gaps(self._values, self._errors, self.fit.support, x)

    def _errors(self, x: Floats) -> Floats:
        """One class gains what the others lose, so the sum of their means is taken to be exact."""
        errors = np.array([self._error(model, x) for model in self.fit.models])
        return errors / sum(model.mean(x) for model in self.fit.models) if self.fit.normalised else errors

    def _error(self, model: Model, x: Floats) -> Floats:
        link, support, column = model.likelihood.link, model.support or self.fit.support, self.column
        if not link.ratio:  # a fit that is held at a bound is no surer for that
            return intervals.standard_error(model, support, x, column, self.order)
        factors = chain_rule.error_factors(link, [model(x, column, order) for order in range(self.order + 1)])
        if not self.order:
            return np.asarray(factors[0] * intervals.standard_error(model, support, x))
        drift = sum((factor * intervals.drift(model, support, x, column, k)) ** 2 for k, factor in enumerate(factors))
        variance = model.scale**2 * sum(block.mixed_variance(x, column, factors) for block in model.error_blocks)
        return np.asarray(np.sqrt(variance + drift))

    def interval(self, level: float, kind: intervals.Kind, band: Floats) -> Callable[..., Floats]:
        """The function from x, and any exposure, to ends of shape (outputs, 2, rows).

        A simultaneous one holds over the rows `band`.
        """
        from scipy.special import ndtri

        models, band = self.fit.models, band[:, ~np.isnan(band).any(axis=0)]
        factors = [intervals.multiplier(model, band, level, kind, self.column, self.order) for model in models]
        sides = np.array([[-1.0], [1.0]])

        def of_mean(x: Floats) -> Floats:
            if self.order:
                reach = self.errors(x) * np.reshape(factors, (-1, 1))
                return np.asarray(self.values(x)[:, None] + sides * reach[:, None])
            each = predictives(self.fit, x)
            means = np.array([one.mean(sides * factor) for one, factor in zip(each, factors, strict=True)])
            if self.fit.normalised:  # each class moves against the others, which stay
                fitted = np.array([one.mean(0.0) for one in each])[:, None]
                odds = means / (1 - means) * (1 - fitted) / (fitted.sum(axis=0) - fitted)
                means = odds / (1 + odds)
            return means

        # A link keeps the sign of a slope, but not that of a curvature.
        known = [c if self._plain else replace(c, curvature=0) for c in models[0].constraints if c.slope or self._plain]
        shaped = shapes.tightened(self.values, of_mean, known, self.fit.support, (self.column, self.order))

        def ends(x: Floats, exposure: Floats | float = 1.0) -> Floats:
            if kind == "prediction":
                return np.array(
                    [one.quantile(sides * ndtri((1 + level) / 2)) for one in predictives(self.fit, x, exposure)]
                )
            return exposure * shaped(x)

        return ends


def supported(fit: Fit, x: Floats) -> Flags:
    """For every output."""
    supports, whole = {model.support or fit.support for model in fit.models}, ~np.isnan(x).any(axis=0)
    x = x if whole.all() else np.nan_to_num(x)
    return np.asarray(whole & (sum(support.distance(x) for support in supports) == 0))


def noise_std(fit: Fit, x: Floats, exposure: Floats | float = 1.0) -> Floats:
    return np.array([one.noise_std() for one in predictives(fit, x, exposure)])


def quantiles(fit: Fit, scores: Floats, x: Floats, exposure: Floats | float = 1.0) -> Floats:
    """(outputs, scores, rows)."""
    return np.array([one.quantile(scores) for one in predictives(fit, x, exposure)])


def cdf(fit: Fit, x: Floats, exposure: Floats | float, *y: Floats) -> Floats:
    """Of one y for each output."""
    return np.array([one.cdf(own) for one, own in zip(predictives(fit, x, exposure), y, strict=True)])


def trend_and_cycles(fit: Fit, x: Floats) -> dict[str, Floats]:
    """An output that lacks a cycle of the others has zeros for it."""
    names = list(dict.fromkeys(name for model in fit.models for name in components(model, fit.encoding, x[:, :0])))

    def parts(x: Floats) -> Floats:
        split = [components(model, fit.encoding, x) for model in fit.models]
        return np.array([[own.get(name, 0 * x[0]) for own in split] for name in names])

    return dict(zip(names, gaps.over_gaps(parts, fit.support, x, gaps.mean), strict=True))
