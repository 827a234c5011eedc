"""The columns that a prediction adds to a table, under their headings."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from basisfit.answers import intervals, samples, targets
from basisfit.answers.predictive import scores_of
from basisfit.arrays import Floats
from basisfit.model.fit import Fit


class Query(NamedTuple):
    x: Floats
    exposure: Floats
    y: list[Floats]  # of each output, if its cdf is wanted
    first_row: int


Columns = dict[str, np.ndarray]
Measure = Callable[[Query], Columns]


def _headed(fit: Fit, found: Mapping[str, Floats]) -> Columns:
    """From (outputs, rows) values. With several outputs or classes, each heading ends in the name of its own."""
    owners = fit.classes.modelled if fit.classes else fit.outputs
    return {
        f"{name}_{owner}" if len(owners) > 1 else name: row
        for name, values in found.items()
        for owner, row in zip(owners, values, strict=True)
    }


def estimates(
    target: targets.Target, name: str, standard_error: bool, kind: intervals.Kind | None, level: float, band: Floats
) -> Measure:
    """The target's values, with their errors and interval if those are wanted. The prediction has no `name`."""
    fit, prefix, ends = target.fit, name and f"{name}_", target.interval(level, kind, band) if kind else None

    def measure(query: Query) -> Columns:
        values, found = query.exposure * target.values(query.x), {}
        if standard_error:
            found[f"{prefix}standard_error"] = query.exposure * target.errors(query.x)
        if ends:
            found[f"{prefix}lower"], found[f"{prefix}upper"] = ends(query.x, query.exposure).swapaxes(0, 1)
        if name or fit.classes is None:
            return _headed(fit, {name or "prediction": values} | found)
        probabilities = fit.classes.probabilities(values)
        each = {f"probability_{label}": row for label, row in zip(fit.classes.labels, probabilities, strict=True)}
        return {"prediction": fit.classes.values[probabilities.argmax(axis=0)]} | each | _headed(fit, found)

    return measure


def noise(fit: Fit, query: Query) -> Columns:
    return _headed(fit, {"noise_std": targets.noise_std(fit, query.x, query.exposure)})


def components(fit: Fit, query: Query) -> Columns:
    return _headed(fit, {name: query.exposure * part for name, part in targets.trend_and_cycles(fit, query.x).items()})


def cdf(fit: Fit, query: Query) -> Columns:
    return _headed(fit, {"cdf": targets.cdf(fit, query.x, query.exposure, *query.y)})


def quantiles(fit: Fit, levels: Sequence[float]) -> Measure:
    scores, names = scores_of(levels), [f"quantile_{float(level)}" for level in levels]

    def measure(query: Query) -> Columns:
        found = targets.quantiles(fit, scores, query.x, query.exposure)
        return _headed(fit, dict(zip(names, found.swapaxes(0, 1), strict=True)))

    return measure


def draws(fit: Fit, size: int, kind: samples.Kind, seed: int | None) -> Measure:
    sampler, names = samples.Sampler(fit, size, kind, seed), [f"sample_{k + 1}" for k in range(size)]

    def measure(query: Query) -> Columns:
        found = sampler(query.x, query.exposure, query.first_row)
        if fit.classes is None or kind == "mean":
            return _headed(fit, dict(zip(names, found.swapaxes(0, 1), strict=True)))
        return dict(zip(names, fit.classes.values[fit.classes.probabilities(found).argmax(axis=0)], strict=True))

    return measure
