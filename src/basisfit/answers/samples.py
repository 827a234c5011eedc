"""Joint draws of the mean, or of new observations."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from basisfit.answers import gaps, intervals
from basisfit.answers.draws import Draws
from basisfit.answers.predictive import Predictive, predictives
from basisfit.answers.shapes import completions
from basisfit.arrays import Floats
from basisfit.errors import BasisfitError
from basisfit.limits import MAX_DRAWN
from basisfit.model.fit import Fit
from basisfit.model.model import Model
from basisfit.model.support import Support
from basisfit.passes.serial import whole_series
from basisfit.spaces.space import Space

Kind = Literal["mean", "observation"]


@dataclass(frozen=True)
class _Versions:
    """Functions that one output's predictor could have been."""

    draws: Draws
    drifts: Floats  # (size, 1): in standard errors
    sizes: Floats  # (size, 1): of all errors, which are estimated
    completions: list[tuple[Space, Floats]]  # which give each draw the model's shapes

    @classmethod
    def of(cls, model: Model, support: Support, size: int, generator: np.random.Generator) -> "_Versions":
        sizes = np.sqrt(model.noise.freedom / generator.chisquare(model.noise.freedom, (size, 1)))
        draws, drifts = Draws(model, len(support.spreads), size, generator), generator.standard_normal((size, 1))
        return cls(draws, drifts, sizes, completions(model, support, draws, sizes, drifts))


class Sampler:
    """Draws that are the same functions in every call, so that a table can be sampled a batch at a time."""

    def __init__(self, fit: Fit, size: int, kind: Kind, seed: int | np.random.Generator | None) -> None:
        if kind not in ("mean", "observation"):
            raise BasisfitError(f"kind must be 'mean' or 'observation', not {kind!r}")
        if not isinstance(size, int | np.integer) or size < 1:
            raise BasisfitError(f"size must be a whole number from 1 up, not {size!r}")
        self._fit, self._size, self._kind = fit, int(size), kind
        self._check(sum(len(block.space) for model in fit.models for block in model.error_blocks))
        generator = np.random.default_rng(seed)
        self._versions = [_Versions.of(model, model.support or fit.support, size, generator) for model in fit.models]
        self._seed = int(generator.integers(2**62))

    def _check(self, numbers: int) -> None:
        if self._size * numbers > MAX_DRAWN:
            raise BasisfitError(f"{self._size:,} draws would take over {MAX_DRAWN:,} numbers: draw fewer at a time")

    def __call__(self, x: Floats, exposure: Floats | float = 1.0, first_row: int = 0) -> Floats:
        """(outputs, size, rows). An observation of three or more classes is 1 for its class, and 0 for the others."""
        self._check(x.shape[1] * len(self._fit.models))
        generator, each = np.random.default_rng([self._seed, first_row]), predictives(self._fit, x, exposure)
        predictors = [self._predictors(*pair, x, generator) for pair in zip(each, self._versions, strict=True)]
        if self._kind == "observation" and not self._fit.normalised:
            draws = zip(each, predictors, self._versions, strict=True)
            return np.array(
                [one.observed(own, v.sizes * self._scores(one.model, x, generator)) for one, own, v in draws]
            )
        means = np.array([one.model.likelihood.link.mean(own) for one, own in zip(each, predictors, strict=True)])
        if not self._fit.normalised:
            return np.asarray(exposure * means)
        means /= means.sum(axis=0)
        if self._kind == "mean":
            return means
        return np.diff(means.cumsum(axis=0) > generator.random(means.shape[1:]), axis=0, prepend=False).astype(float)

    def _predictors(self, one: Predictive, versions: _Versions, x: Floats, generator: np.random.Generator) -> Floats:
        model, support = one.model, self._fit.support

        def joint(x: Floats) -> Floats:
            held = x.copy()  # along an input that has a shape, the completions stand in for the drift
            for column in (constraint.column for constraint in model.constraints):
                held[column] = support.spreads[column].at(np.array(0.5))
            errors = versions.draws.errors(x) + versions.drifts * intervals.drift(model, model.support or support, held)
            shaping = sum(space.combine(x, coefficients) for space, coefficients in versions.completions)
            return np.asarray(errors + model.scale * shaping / versions.sizes)

        # A row's gaps, and the group of a new observation, are its own.
        apart = gaps.errors_over_gaps(model, lambda x: np.zeros(x.shape[1]), support, x)
        apart = np.hypot(apart, one.group_std * (self._kind == "observation"))
        errors = gaps.over_gaps(joint, support, x, gaps.mean)
        if apart.any():
            errors += apart * generator.standard_normal(errors.shape)
        return one.predictor + versions.sizes * errors

    def _scores(self, model: Model, x: Floats, generator: np.random.Generator) -> Floats:
        white = generator.standard_normal((self._size, x.shape[1]))
        serial = whole_series(model.noise.serial)  # each new row is of a new group
        if serial is None or serial.column >= len(x):  # and has no time, unless that is an input
            return white
        return serial.coloured(white, np.nan_to_num(x))
