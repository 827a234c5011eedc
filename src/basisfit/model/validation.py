"""Out-of-sample error, in closed form from the fit."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.likelihoods.linearisation import Linearisation
from basisfit.model.level_effects import level_leverages
from basisfit.model.model import Quality
from basisfit.model.solution import Estimate, Solution
from basisfit.passes.data import Data
from basisfit.passes.jobs import finish
from basisfit.passes.sums import Rows, Sums
from basisfit.spaces.block import Block

_FOLDS = 10
_GROUPS, _GROUP_ROWS = 5, 10


def held_out(estimate: Estimate, levels: Sequence[Block], left_out: Floats, time: int | None) -> tuple[str, Floats]:
    """The scheme's name, and the fit to each working row without it.

    `left_out` are the leave-one-out residuals. Groups and time use folds instead.
    """
    data, solution = estimate.data, estimate.solution
    rows, scheme = data.sample, "leave-one-out"
    group = next((factor for factor in data.factors if factor.group), None)
    if solution.held_out is not None:
        left_out = solution.held_out
    elif not data.complete:
        scheme = "a sample of the rows"
        if group is not None:  # a new group's effect is not known
            left_out = replace(data, factors=()).residuals([*solution.blocks, *levels]).y
    elif group is not None:
        scheme = "folds of whole groups"
        folds = np.unique(rows.x[group.column], return_inverse=True)[1] % _FOLDS
        unrefitted = replace(solution, refit=None)  # other groups share the features
        left_out = _fold_residuals(unrefitted, levels, data, folds)
    elif time is not None and len(rows) >= 2 * _FOLDS:
        scheme = "blocks of time"
        ranks = np.searchsorted(np.sort(rows.x[time]), rows.x[time])
        left_out = _fold_residuals(solution, levels, data, ranks * _FOLDS // len(rows))
    return scheme, rows.y - left_out


def quality(estimate: Estimate, at: Linearisation, observed: Rows, scheme: str, predictor: Floats) -> Quality:
    """From what `held_out` returns."""
    optimism = estimate.solution.optimism(estimate.data)
    mean = at.likelihood.link.mean(at.centre + at.scale * predictor)
    overall = np.full(len(observed), np.average(observed.y, weights=observed.weights * observed.units))
    error, variance = (
        float(np.average((observed.units * (observed.y - guess) / at.scale) ** 2, weights=observed.weights))
        for guess in (mean, overall)
    )
    found = Quality(scheme, at.scale * (optimism * error) ** 0.5, _explained(optimism * error, variance))
    if at.likelihood.linear or not np.ptp(observed.y):
        return found
    deviance, null = (
        float(np.average(observed.units * at.likelihood.deviance(observed, guess), weights=observed.weights))
        for guess in (mean, overall)
    )
    return replace(
        found,
        deviance=optimism * deviance,
        deviance_explained=_explained(optimism * deviance, null),
        calibration=calibration(observed, mean),
    )


def _explained(loss: float, null: float) -> float:
    return 1 - loss / null if null > 1e-300 else 0.0


def calibration(observed: Rows, mean: Floats, count: int = _GROUPS) -> tuple[tuple[float, float], ...]:
    """The predicted and the observed mean in each of `count` groups of the rows, by their prediction."""
    if len(mean) < _GROUPS * _GROUP_ROWS:
        return ()
    groups = np.searchsorted(np.quantile(mean, np.arange(1, count) / count), mean)
    weights = observed.weights * observed.units
    mass, predicted, found = (np.bincount(groups, weights * values) for values in (1, mean, observed.y))
    return tuple((float(p / m), float(f / m)) for p, f, m in zip(predicted, found, mass, strict=True) if m)


def _fold_residuals(solution: Solution, levels: Sequence[Block], data: Data, folds: Integers) -> Floats:
    """Taking a fold's statistics out of the posterior precision gives the fit without it."""
    block = solution.inverse_precisions[0]
    assert block.root is not None
    root = block.root
    predicted = replace(data, factors=tuple(factor for factor in data.factors if not factor.group))
    residuals = predicted.residuals(solution.blocks)
    errors = residuals.y / (1 - level_leverages(levels, solution.noise_variance, residuals))
    if solution.refit is not None:
        return errors + _refitted_changes(solution.refit, block, data, folds)
    whole = finish(data.only(residuals).sums([block.space]))[0] if data.serial else None
    unpooled = tuple(replace(factor, group=True) for factor in data.factors)  # a fold cannot see other folds' levels
    for fold in np.unique(folds):
        inside = folds == fold
        held = replace(data.only(residuals[inside]), factors=unpooled)
        if whole is None:
            sums = finish(held.sums([block.space]))[0].mixed(root.T)
        else:  # correlated rows do not add: a block holds what the rest lack
            rest = finish(data.only(residuals[~inside]).sums([block.space]))[0]
            sums = replace(whole, gram=whole.gram - rest.gram, cross=whole.cross - rest.cross).mixed(root.T)
        leverages, directions = np.linalg.eigh(sums.gram)
        shift = root @ directions @ (sums.cross @ directions / np.maximum(1 - leverages, 0.15))
        errors[inside] += block.space.combine(held.sample.x, shift[None])[0]
    return errors


def _refitted_changes(refit: Callable[[Sums], Floats], leader: Block, data: Data, folds: Integers) -> Floats:
    """How far the leader falls at each row, when it is fitted to the other folds. A feature may then move or vanish."""
    changes = np.zeros(len(folds))
    for fold in np.unique(folds):
        rest = replace(data.only(data.sample[folds != fold]), copies=data.copies)
        change = leader.coefficients - refit(finish(rest.sums([leader.space]))[0])
        changes[folds == fold] = Block(leader.space, change)(data.sample.x[:, folds == fold])
    return changes
