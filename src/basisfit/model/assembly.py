"""From an estimate to the finished model of one output."""

from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.likelihoods import Log
from basisfit.likelihoods.calibration import calibrated
from basisfit.likelihoods.scatter import fit_scatter
from basisfit.model.checks import failed_checks
from basisfit.model.continuation import continuation
from basisfit.model.drift import drift_of
from basisfit.model.fitted import Fitted
from basisfit.model.forecast import outlook
from basisfit.model.model import Model
from basisfit.model.noise import Noise, noise_quantiles, passes_for_normal
from basisfit.model.solution import KNOWN_FREEDOM, Estimate, affordable_rows
from basisfit.model.validation import held_out, quality
from basisfit.passes.data import Data, Variables
from basisfit.passes.serial import whole_series
from basisfit.passes.sums import Rows
from basisfit.spaces.block import Block, total
from basisfit.tables.encoding import Encoding
from basisfit.terms.structure import Structure

_HEADROOM = 0.3  # of the log mean, for new rows just beyond the old
_FEWEST_RUNS = 50  # of correlated residuals, to say anything about their distribution
_NOISY, _COPIED = 1e-6, 1.05  # residuals of an exact fit, or of copies, would fail any check
_HIDDEN_UNDER_A_LINK = 0.3  # on the scale of a link: a flat fit is no proof that nothing changes beyond the data


def assemble(fitted: Fitted, offsets: list[Block], rows: int, encoding: Encoding, structure: Structure) -> Model:
    """A column that was given a basis, a line or a curvature continues as that does."""
    estimate, at, levels = fitted.estimate, fitted.at, fitted.levels
    solution, data = estimate.solution, estimate.data
    series = whole_series(estimate.serial)
    time = series.column if series else data.variables.order or next(iter(data.variables.dates), None)
    periodic = [axis.coordinate.columns[0] for axis in solution.blocks[0].space.axes if axis.period]
    onward = next(iter(periodic), None) if time is None else time
    onward = onward if onward in data.variables.marginals else None
    settled = structure.straight | {constraint.column for constraint in structure.constraints if constraint.curvature}
    tails = [beyond] if (beyond := continuation(solution.blocks, data, onward, settled)) else []

    # Folds, level effects and rare events need every row.
    yes_or_no = at.likelihood.is_yes_or_no(fitted.observed)
    whole = data.complete and (time is not None or data.factors or yes_or_no)
    count = len(data.sample) if whole else affordable_rows([block.space for block in solution.blocks])
    part = data if whole else replace(data, sample=data.sample.thinned(count))
    groups = tuple(factor for factor in data.factors if factor.group)
    residuals = replace(data if groups else part, factors=groups).residuals(fitted.blocks).thinned(count)
    free, observed = fitted.free(residuals), fitted.observed.thinned(count)
    noise = Noise(
        solution.noise_variance**0.5,
        _freedom(estimate, fitted.dimension),
        estimate.shape,
        group_level=sum(solution.noise_variance / factor.ratio for factor in groups if factor.along is None) ** 0.5,
        serial=estimate.serial,
        known=data.noise is not None,
        design_effect=fitted.weighting.design_effect,
    )
    hidden = _HIDDEN_UNDER_A_LINK / at.scale if at.likelihood.link.ratio else noise.level
    drift, checks = drift_of(fitted.blocks, data, hidden), tuple[str, ...]()
    noisy = solution.noise_variance > 1e-12 and solution.held_out is None
    if noisy and residuals.y.std() > 0 and _runs(data) > _FEWEST_RUNS * bool(data.serial):
        left_out = at.centre + at.scale * (part.sample.y - residuals.y / free)
        standard = residuals.y * np.sqrt(residuals.weights / free / observed.weights**fitted.weighting.excess)
        noise, scores = _with_distribution(noise, fitted, observed, left_out, standard)
        if solution.noise_variance > _NOISY and estimate.serial is None and data.copies < _COPIED * noise.design_effect:
            checks = failed_checks(residuals, scores, encoding, data.variables, drift)
    scheme, predictor = held_out(replace(estimate, data=part), levels, residuals.y / free, time)
    if yes_or_no and data.complete and not groups and time is None and not structure.named:
        at = replace(at, likelihood=replace(at.likelihood, link=calibrated(at, observed, predictor)))
    if isinstance(link := at.likelihood.link, Log) and data.complete:  # the rows vouch for no larger mean
        highest = at.centre + at.scale * float(total(fitted.blocks, data.sample.x).max())
        at = replace(at, likelihood=replace(at.likelihood, link=Log(min(link.ceiling, highest + _HEADROOM))))
    score, errors = quality(estimate, at, observed, scheme, predictor), solution.errors
    given = {*structure.bases, *structure.shaped, *settled}
    if onward is not None and onward not in given and solution.members[0].priors and solution.noise_variance > _NOISY:
        left = data.residuals(solution.blocks)
        if ahead := outlook([*solution.blocks, *tails], left, data, onward, drift[onward]):
            tails, errors = [*tails, ahead.change], (*errors, ahead.errors)
            unit = at.scale / max(1 - fitted.dimension / data.count, 0.5)  # the cycles were fitted to all the rows
            score = replace(score, forecasts=tuple((far, unit * error) for far, error in ahead.scores))
    return Model(
        data.response.name,
        at.centre,
        at.scale,
        solution.members,
        tuple(levels),
        tuple(offsets),
        tuple(tails),
        errors,
        data.factors,
        noise,
        drift,
        rows,
        float(fitted.dimension),
        "fixed" if structure.parametric else solution.limit,
        score,
        determined_by=_determining(data.variables, fitted.observed),
        missing_codes=data.response.missing_codes,
        likelihood=at.likelihood,
        checks=checks,
        information=at.information,
        fixed=structure.fixed,
        constraints=structure.constraints,
        corrections=solution.corrections,
    )


def _with_distribution(
    noise: Noise, fitted: Fitted, observed: Rows, left_out: Floats, standard: Floats
) -> tuple[Noise, Floats | None]:
    """With any departure from the family's distribution, and scores of the rows that should then be alike everywhere.

    `standard` are the working residuals, at equal variance.
    """
    likelihood, variables = fitted.at.likelihood, fitted.estimate.data.variables
    if likelihood.linear:
        scores = standard / standard.std()
    elif likelihood.is_yes_or_no(observed):
        return noise, None
    else:
        scores = likelihood.randomised_scores(observed.y * observed.units, *fitted.left_out(observed), observed.units)
    x = observed.x[: len(variables.sources)]
    if (scatter := fit_scatter(scores, x, left_out, variables)) is not None:
        scores = scatter.unskewed(scores, scatter.parameters(x, left_out))
        return replace(noise, quantiles=noise_quantiles(scores), scatter=scatter), scores
    unit_variance = (scores.var() - 1) ** 2 * len(scores) / 2 < 9  # to three standard errors
    normal = passes_for_normal(scores / scores.std()) and (unit_variance or len(scores) < 20)
    return noise if normal else replace(noise, quantiles=noise_quantiles(scores)), scores


def _determining(variables: Variables, observed: Rows) -> tuple[str, ...]:
    """Numeric inputs whose bins explain nearly all of y. One with few values must explain even more."""
    rows = observed.thinned(2000)
    rows = replace(rows, y=rows.y / (np.abs(rows.y).max() or 1.0))
    if len(variables.used) < 2 or len(rows) < 20 or not rows.y.var():
        return ()
    found, step = [], max(len(rows) // 50, 5)
    for column in variables.smooth:
        bins = np.searchsorted(np.sort(rows.x[column])[step::step], rows.x[column])
        counts = np.bincount(bins)
        within = rows.y - (np.bincount(bins, rows.y) / np.maximum(counts, 1))[bins]
        left = within @ within / (len(rows) - np.count_nonzero(counts)) / rows.y.var()
        if left < (0.06 if len(variables.marginals[column].distinct) > len(rows) / 2 else 0.02):
            found.append(variables.names[column])
    return tuple(found)


def _runs(data: Data) -> float:
    """How many independent rows the correlated ones are worth."""
    return data.count / (data.serial.run_length if data.serial else 1.0)


def _freedom(estimate: Estimate, dimension: float) -> float:
    """How much independent evidence there is about the size of the errors."""
    data = estimate.data
    if data.noise is not None:
        return KNOWN_FREEDOM
    if estimate.solution.held_out is not None:  # each row shows the size of the function itself
        return data.count - 1.0
    freedom = (data.effective_count - dimension) * _runs(data) / data.count
    if estimate.shape is not None:  # each part of the range has only its own rows to go on
        freedom /= 5
    return float(max(1.0, min([freedom, *(factor.levels - 1 for factor in data.factors if factor.group)])))
