"""The one path from a table to fitted models: profile, prepare, estimate, finish."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from basisfit.accumulate.passes import Job, finish, run_together
from basisfit.accumulate.preparation import Preparation, Prepared
from basisfit.accumulate.profile import profile_table
from basisfit.accumulate.reader import Reader
from basisfit.accumulate.runner import Runner, Threads, one_blas_thread
from basisfit.accumulate.statistics import Rows
from basisfit.arrays import Floats
from basisfit.bases import Indicators
from basisfit.data.encoding import Roles
from basisfit.data.table import Table
from basisfit.errors import BasisfitError
from basisfit.limits import MAX_INPUTS, MAX_OUTPUTS, MAX_TERMS
from basisfit.model.continuation import continuation
from basisfit.model.fit import Fit, Method
from basisfit.model.model import Model
from basisfit.model.noise import Estimate, Noise, noise_quantiles, relative_noise
from basisfit.model.support import describe_support
from basisfit.model.validation import validate
from basisfit.selection.options import Projection
from basisfit.selection.projection import Search, project
from basisfit.shrinkage.correlation import time_column
from basisfit.shrinkage.default import shrink
from basisfit.shrinkage.frames import Structure
from basisfit.spaces.block import Block, total
from basisfit.spaces.coordinate import Coordinate
from basisfit.spaces.space import Axis, Space

_ROBUST_CUT = 5.0  # in robust standard deviations


@dataclass(frozen=True)
class Settings:
    method: Structure | Projection
    robust: bool = False
    drop_missing: bool = False  # leave out rows with no response, rather than refuse them


def fit_models(
    table: Table, roles: Roles, settings: Settings, runner: Runner | None = None
) -> tuple[Fit, tuple[Search | None, ...]]:
    """Every output of the table, in passes that they share."""
    _check(table, roles, settings.method)
    runner, method = runner or Threads(), settings.method
    projecting = isinstance(method, Projection)
    literal = isinstance(method, Projection) and method.literal
    with one_blas_thread():
        profile = profile_table(table, roles, settings.drop_missing, runner)
        preparation = Preparation(profile, roles, dict(table.kinds))
        factors = preparation.factors(every_category=projecting)
        centred = not isinstance(method, Projection) or method.trend is not None
        jobs = []
        for place, name in enumerate(roles.outputs):
            prepared = preparation.prepare(name, place, not literal or settings.robust, centred)
            jobs.append(
                _fit_output(replace(prepared, reader=replace(prepared.reader, factors=factors)), settings)
            )
        models, searches = zip(
            *run_together(jobs, table.parts(roles.names), preparation.layout, runner), strict=True
        )
        x = preparation.x
        involved = [block.space.involves(len(x)).any(axis=0) for model in models for block in model.blocks]
        support = describe_support(
            x,
            preparation.encoding,
            preparation.variables,
            set(np.flatnonzero(np.any(involved, axis=0)).tolist()),
        )
    method_name: Method = "projection" if projecting else "shrinkage"
    notes = tuple(preparation.notes)
    return Fit(method_name, preparation.layout, support, models, profile.read, notes), searches


def _check(table: Table, roles: Roles, method: Structure | Projection) -> None:
    kinds = [table.kinds[name] for name in roles.inputs]
    for count, limit, what in (
        (len(kinds), MAX_INPUTS, "inputs"),
        (len(roles.outputs), MAX_OUTPUTS, "outputs"),
    ):
        if not 0 < count <= limit:
            raise BasisfitError(
                f"a fit takes from 1 to {limit} {what}, not {count:,}: choose which columns to use"
            )
    if both := set(roles.inputs) & set(roles.outputs):
        raise BasisfitError(f"column {both.pop()!r} is both an input and a response: use it as one of them")
    if dated := [name for name in (*roles.outputs, roles.weight) if name and table.kinds[name] == "date"]:
        raise BasisfitError(f"column {dated[0]!r} holds dates, but a response or a weight must be a number")
    shaped = [*method.bases]
    if isinstance(method, Structure):
        shaped += [*method.coordinates, *(column for column, _ in method.cycles)]
        if (method.max_terms or 0) > MAX_TERMS:
            raise BasisfitError(
                f"max_terms is {method.max_terms:,}, and the limit is {MAX_TERMS:,}: lower it"
            )
    elif method.box is not None and len(method.box) != len(kinds):
        raise BasisfitError(
            f"the dimensions {method.box} need one number for each of the {len(kinds)} inputs"
        )
    if labelled := [roles.inputs[column] for column in shaped if kinds[column] == "label"]:
        raise BasisfitError(
            f"column {labelled[0]!r} holds labels, so it takes no basis, period or place on a map"
        )


def _estimate(reader: Reader, method: Structure | Projection) -> Job[tuple[Estimate, Search | None]]:
    if isinstance(method, Projection):
        return (yield from project(reader, method))
    return (yield from shrink(reader, method)), None


def _fit_output(prepared: Prepared, settings: Settings) -> Job[tuple[Model, Search | None]]:
    reader, method, notes = prepared.reader, settings.method, list(prepared.notes)
    if reader.factors:
        reader = yield from _with_ratios(reader, method)
    if settings.robust:
        before, reader = len(reader.sample), _trimmed(reader, method)
        if dropped := round((1 - len(reader.sample) / before) * prepared.reader.count):
            notes.append(
                f"the robust fit left out {'' if reader.complete else 'about '}{dropped:,} more rows"
            )
    estimate, search = yield from _estimate(reader, method)
    solution, reader = estimate.solution, estimate.reader
    blocks, noise, dimension = [*solution.blocks], solution.noise_variance, solution.dimension

    group_variance = 0.0
    if reader.factors:
        levels, group_variance, used = yield from _level_blocks(reader, solution.blocks, noise)
        blocks, dimension = blocks + levels, dimension + used
    if prepared.unscreened is not None and not settings.robust:
        blocks.append((yield from _outliers_share(prepared.unscreened, prepared.reader, blocks)))
        notes[-1] += "; that moves the whole fit, as it does the mean, and the robust option leaves it out"
    timed = estimate.serial or reader.variables.dates or any(a.basis.periodic for a in blocks[0].space.axes)
    time = time_column(reader.variables, reader.count) if timed else None
    if (beyond := continuation(solution.blocks, reader, time)) is not None:
        blocks.append(beyond)

    part = (
        reader
        if reader.complete and (time is not None or reader.factors)
        else replace(reader, sample=reader.sample.thinned(max(2000, int(2e8 / len(blocks[0].space) ** 2))))
    )
    residuals = part.residuals(solution.blocks)
    free = (
        1 - solution.leverages(residuals) - (dimension - solution.dimension) / reader.count
        if reader.complete
        else np.ones(1)
    )
    standard = residuals.y * np.sqrt(residuals.weights / np.maximum(free, 0.05))
    quantiles = noise_quantiles(standard / standard.std()) if noise > 1e-12 and standard.any() else None
    weights = residuals.weights * relative_noise(estimate.shape, residuals.x) ** 2
    quality = validate(replace(estimate, reader=part), residuals.y / np.maximum(free, 0.05), weights, time)
    response = reader.response
    model = Model(
        response.name,
        response.centre,
        response.scale,
        (*blocks, *solution.doubt),
        solution.shares,
        reader.factors,
        Noise(
            noise**0.5,
            _freedom(estimate, dimension),
            estimate.shape,
            quantiles,
            group_variance**0.5,
            estimate.serial,
        ),
        prepared.rows,
        float(dimension),
        solution.limit,
        quality,
        None if search is None else search.selection(),
        tuple(notes),
    )
    return model, search


def _freedom(estimate: Estimate, dimension: float) -> float:
    """How much independent evidence there is about the size of the errors."""
    reader = estimate.reader
    freedom = reader.effective_count - dimension
    if reader.serial is not None:
        freedom *= (1 - reader.serial.correlation) / (1 + reader.serial.correlation)
    if estimate.shape is not None:  # each part of the range has only its own rows to go on
        freedom /= 5
    return float(max(1.0, min([freedom, *(factor.levels - 1 for factor in reader.factors if factor.group)])))


def _with_ratios(reader: Reader, method: Structure | Projection) -> Job[Reader]:
    """The reader with the variance of each factor's effects estimated, from the residuals of a pilot fit."""
    part = reader.sampled(len(reader.sample))
    part = replace(part, factors=finish(part.level_sums()).tuned(part.factors))
    pilot = finish(_estimate(part, method))[0]
    return replace(
        reader, factors=(yield from reader.minus(pilot.solution.blocks).level_sums()).tuned(part.factors)
    )


def _level_blocks(
    reader: Reader, blocks: tuple[Block, ...], noise: float
) -> Job[tuple[list[Block], float, float]]:
    """The predicted level effects, the variance that groups share, and the dimension that the levels use."""
    sums = yield from reader.minus(blocks).level_sums()
    found, shared, dimension = [], 0.0, 0.0
    for factor, (effects, mass) in zip(reader.factors, sums.effects(reader.factors), strict=True):
        if factor.group:
            shared = noise / factor.ratio
            continue
        space = Space.of(Axis(Coordinate((factor.column,)), Indicators(), factor.levels))
        found.append(Block(space, effects, np.sqrt(noise / (mass + factor.ratio)).astype(np.float32)))
        dimension += float(np.sum(mass / (mass + factor.ratio)))
    return found, shared, dimension


def _outliers_share(everything: Reader, screened: Reader, blocks: list[Block]) -> Job[Block]:
    """The constant that keeps the fit a mean: the outliers' residuals, spread over all the rows."""
    constant = [Block.constant(0).space]
    whole = (yield from replace(everything.minus(blocks), copies=1.0).statistics(constant))[0]
    clean = (yield from replace(screened.minus(blocks), copies=1.0, factors=()).statistics(constant))[0]
    weight = float(whole.gram[0, 0])
    return Block.constant(
        float(whole.cross[0] - clean.cross[0]) / weight, max(whole.squares - clean.squares, 0) ** 0.5 / weight
    )


def _trimmed(reader: Reader, method: Structure | Projection) -> Reader:
    """The reader without the rows that lie far from a fit on the others."""
    whole = reader.sampled(len(reader.sample))
    size = np.abs(whole.sample.y - np.median(whole.sample.y))
    kept = size <= max(4 * _ROBUST_CUT * np.quantile(size, 0.75), np.quantile(size, 0.75))
    for _ in range(5):
        estimate = finish(_estimate(whole.only(whole.sample[kept]), method))[0]
        fit = (estimate.solution.blocks, estimate.shape)
        size = _misfit(*fit, whole.sample)
        cut = max(_ROBUST_CUT * 1.4826 * float(np.median(size)), 1e-6)
        if np.array_equal(size <= cut, kept):
            break
        kept = size <= cut
    return reader.then(partial(_within, *fit, cut))


def _misfit(blocks: tuple[Block, ...], shape: Block | None, rows: Rows) -> Floats:
    return np.abs(rows.y - total(blocks, rows.x)) * np.sqrt(rows.weights) / relative_noise(shape, rows.x)


def _within(blocks: tuple[Block, ...], shape: Block | None, cut: float, rows: Rows) -> Rows:
    return rows[_misfit(blocks, shape, rows) <= cut]
