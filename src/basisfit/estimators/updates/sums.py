"""Gathering the sums of a frozen model from rows."""

from dataclasses import replace
from functools import partial
from itertools import cycle

import numpy as np

from basisfit.likelihoods.noise_function import relative_noise
from basisfit.model.fit import Fit
from basisfit.model.model import Model
from basisfit.model.pool import SpaceSums, Totals, bin_edges, frozen_spaces, noise_powers
from basisfit.passes.jobs import Response
from basisfit.passes.levels import LevelSums
from basisfit.passes.profile import used_rows
from basisfit.passes.sums import Rows, accumulate
from basisfit.spaces.block import total
from basisfit.spaces.space import Space
from basisfit.tables.encoding import Roles, refuse
from basisfit.tables.table import Batch

_REMEDY = "so the frozen model cannot represent it; fit again on all the rows"


def gather(fit: Fit, batch: Batch, roles: Roles) -> Totals | None:
    """Of the working rows at the frozen model's predictor, with the weights as they are given."""
    x, weights = replace(fit.layout, weight=roles.weight, time=None).read(batch)
    if not (used := used_rows(batch, roles, drop_missing=False)).any():
        return None
    histograms = []
    for column, (spread, values) in enumerate(zip(fit.support.spreads, x, strict=True)):
        check = partial(refuse, batch, fit.encoding.inputs[fit.encoding.sources[column]].name)
        check(np.isnan(values) & used, f"the value is missing (NaN), as none was in training, {_REMEDY}")
        if spread.shares is not None:
            check((values < 0) & used, f"the label was not seen in training, {_REMEDY}")
            histograms.append(np.bincount(values[used].astype(int), minlength=len(spread.shares)).astype(float))
            continue
        low, high = _domain(fit, column)
        check(((values < low) | (values > high)) & used, f"the value is outside the model's range, {_REMEDY}")
        edges = bin_edges(spread)
        histograms.append(np.bincount(np.searchsorted(edges, values[used]), minlength=len(edges) + 1).astype(float))
    sums, unbounded, unit = [], [], fit.layout.mean_weight if roles.weight else 1.0
    labels = fit.classes.modelled if fit.classes else [None] * len(fit.models)
    for name, label, model in zip(cycle(roles.outputs), labels, fit.models, strict=False):
        rows = Response(name, missing_codes=model.missing_codes, exposure=roles.exposure, label=label).rows(
            batch, x, weights
        )
        unbounded.append(model.likelihood.linear and not np.array_equal(model.likelihood.link.mean(rows.y), rows.y))
        rows = model.linearisation(rows)
        rows = replace(rows, y=rows.y - total(model.tails, rows.x), weights=rows.weights * unit)
        noise = relative_noise(model.noise.shape, rows.x)
        weighed = [replace(rows, weights=rows.weights * noise**power) for power in noise_powers(fit, model)]
        sums.append(tuple(tuple(_space_sums(space, some, model) for space in frozen_spaces(model)) for some in weighed))
    x, medians = x[:, used], np.array([spread.at(np.full(1, 0.5)) for spread in fit.support.spreads])
    centred = np.vstack([np.ones(x.shape[1]), x - medians])
    extent, weight = np.array([x.min(axis=1), x.max(axis=1)]), unit * float(weights[used].sum())
    return Totals(tuple(sums), tuple(histograms), extent, centred @ centred.T, weight, tuple(unbounded))


def _space_sums(space: Space, rows: Rows, model: Model) -> SpaceSums:
    if model.factors:
        return SpaceSums.of(LevelSums.of(space, rows, model.factors))
    return SpaceSums(accumulate(space, rows))


def _domain(fit: Fit, column: int) -> tuple[float, float]:
    """Where the spaces still vary: the domain of a given basis, or else the reach of the first design."""
    low, high = -np.inf, np.inf
    axes = [axis for model in fit.models for space in frozen_spaces(model) for axis in space.axes]
    for axis in (axis for axis in axes if column in axis.coordinate.columns and not axis.period):
        (loc, scale), (start, stop) = axis.basis.placement, axis.basis.window
        clamped = any(bend.high < 1e300 for bend in axis.coordinate.bends)
        ends = (
            fit.support.spreads[column].reach
            if clamped
            else (loc + (start - 1e-9) * scale, loc + (stop + 1e-9) * scale)
        )
        low, high = max(low, ends[0]), min(high, ends[1])
    return low, high
