"""The one path from a table to fitted models: profile, prepare, estimate, finish."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from basisfit.arrays import Floats
from basisfit.errors import BasisfitError, numerical_failures
from basisfit.likelihoods import Gaussian, Likelihood
from basisfit.limits import MAX_INPUTS, MAX_OUTPUTS, MAX_TERMS
from basisfit.model.assembly import assemble, level_effects
from basisfit.model.fit import Fit, Method
from basisfit.model.model import Model
from basisfit.model.outliers import outliers_share, trimmed
from basisfit.model.solution import Estimate
from basisfit.model.support import Support, describe_support
from basisfit.passes.data import Data, Variables
from basisfit.passes.jobs import Job, finish, run_together
from basisfit.passes.levels import Factor
from basisfit.passes.preparation import Preparation, Prepared
from basisfit.passes.profile import profile_table, without_missing_codes
from basisfit.passes.resample import resampled
from basisfit.passes.runner import Runner, Threads, one_blas_thread
from basisfit.passes.sample import SAMPLE_ROWS
from basisfit.projection.estimator import Search, project
from basisfit.projection.options import Projection
from basisfit.search.estimator import shrink
from basisfit.spaces.block import Block
from basisfit.tables.encoding import Encoding, Roles
from basisfit.tables.table import Table
from basisfit.terms.structure import Structure


@dataclass(frozen=True)
class Settings:
    method: Structure | Projection
    robust: bool = False
    drop_missing: bool = False  # leave out rows with no response, rather than refuse them
    likelihood: Likelihood = field(default_factory=Gaussian)

    @property
    def screens(self) -> bool:
        """Whether copies, codes and outliers are looked for. The talk's literal estimator takes rows as they are."""
        return self.robust or not (isinstance(self.method, Projection) and self.method.literal)


def fit_models(
    table: Table, roles: Roles, settings: Settings, runner: Runner | None = None
) -> tuple[Fit, tuple[Search | None, ...]]:
    """Every output of the table, in passes that they share."""
    _check(table, roles, settings.method)
    runner, method = runner or Threads(), settings.method
    projecting = isinstance(method, Projection)
    with one_blas_thread(), numerical_failures():
        preparation = _prepare(table, roles, settings, runner)
        factors = preparation.factors(every_category=projecting)
        centred = not isinstance(method, Projection) or method.trend is not None
        outputs = [
            preparation.prepare(name, place, settings.screens, centred, settings.likelihood.linear)
            for place, name in enumerate(roles.outputs)
        ]
        jobs = [_fit_output(output, factors, settings) for output in outputs]
        models, searches = zip(*run_together(jobs, table.parts(roles.names), preparation.layout, runner), strict=True)
        support = _support(preparation.x, preparation.encoding, preparation.variables, models)
        models = tuple(
            model
            if data.variables is preparation.variables
            else replace(model, support=_support(data.sample.x, preparation.encoding, data.variables, [model]))
            for model, data in zip(models, (output.data for output in outputs), strict=True)
        )
    method_name: Method = "projection" if projecting else "shrinkage"
    read, notes = preparation.profile.read, tuple(preparation.notes)
    return Fit(method_name, preparation.layout, support, models, read, notes, robust=settings.robust), searches


def _prepare(table: Table, roles: Roles, settings: Settings, runner: Runner) -> Preparation:
    """The sample steers a choice of terms, and the knots in sparse tails, so a pass makes it independent of order.

    An average of curves over a compact range barely depends on the sample, and saves that pass.
    """
    profile, kinds = profile_table(table, roles, settings.drop_missing, runner), dict(table.kinds)
    if settings.screens:
        profile = without_missing_codes(profile, table, roles, runner)
    if isinstance(settings.method, Structure) and sum(profile.ranges[name].varies for name in roles.inputs) < 2:
        preparation = Preparation(profile, roles, kinds)
        marginals = (preparation.variables.marginals[column] for column in preparation.variables.smooth)
        if profile.rows <= SAMPLE_ROWS or not any(marginal.compressed for marginal in marginals):
            return preparation
    return Preparation(resampled(profile, table, roles, runner), roles, kinds)


def _support(x: Floats, encoding: Encoding, variables: Variables, models: Sequence[Model]) -> Support:
    involved = [block.space.involves(len(x)).any(axis=0) for model in models for block in model.blocks]
    return describe_support(x, encoding, variables, set(np.flatnonzero(np.any(involved, axis=0)).tolist()))


def _check(table: Table, roles: Roles, method: Structure | Projection) -> None:
    kinds = [table.kinds[name] for name in roles.inputs]
    for count, limit, what in (
        (len(kinds), MAX_INPUTS, "inputs"),
        (len(roles.outputs), MAX_OUTPUTS, "outputs"),
    ):
        if not 0 < count <= limit:
            raise BasisfitError(f"a fit takes from 1 to {limit} {what}, not {count:,}: choose which columns to use")
    if both := set(roles.inputs) & set(roles.outputs):
        raise BasisfitError(f"column {both.pop()!r} is both an input and a response: use it as one of them")
    if dated := [name for name in (*roles.outputs, roles.weight) if name and table.kinds[name] == "date"]:
        raise BasisfitError(f"column {dated[0]!r} holds dates, but a response or a weight must be a number")
    shaped = [*method.bases]
    if isinstance(method, Structure):
        shaped += [*method.coordinates, *(column for column, _ in method.cycles)]
        if (method.max_terms or 0) > MAX_TERMS:
            raise BasisfitError(f"max_terms is {method.max_terms:,}, and the limit is {MAX_TERMS:,}: lower it")
    elif method.box is not None and len(method.box) != len(kinds):
        raise BasisfitError(f"the dimensions {method.box} need one number for each of the {len(kinds)} inputs")
    if labelled := [roles.inputs[column] for column in shaped if kinds[column] == "label"]:
        raise BasisfitError(f"column {labelled[0]!r} holds labels, so it takes no basis, period or place on a map")


def _estimate(data: Data, settings: Settings) -> Job[tuple[Estimate, Search | None]]:
    method = settings.method
    if isinstance(method, Projection):
        return (yield from project(data, method))
    return (yield from shrink(data, method, settings.likelihood)), None


def _fit_output(
    prepared: Prepared, factors: tuple[Factor, ...], settings: Settings
) -> Job[tuple[Model, Search | None]]:
    data, notes = replace(prepared.data, factors=factors), list(prepared.notes)
    if data.factors:
        data = yield from _with_ratios(data, settings)
    if settings.robust:
        data = trimmed(data, partial(_pilot, settings=settings))
        if dropped := round((1 - len(data.sample) / len(prepared.data.sample)) * prepared.data.count):
            notes.append(
                f"the robust fit left out {'' if data.complete else 'about '}{dropped:,} rows far from the rest"
            )
    estimate, search = yield from _estimate(data, settings)
    (levels, used), offsets = (yield from level_effects(estimate)), []
    if prepared.unscreened is not None:
        outcome = "the robust fit left that out"
        if not settings.robust:
            blocks = [*estimate.solution.blocks, *levels]
            offsets.append((yield from outliers_share(prepared.unscreened, prepared.data, blocks)))
            outcome = "that moves the whole fit, as it does the mean, unless the fit is made robust"
        notes.append(f"{data.response.name} is far from that of all nearby rows in {prepared.outliers}; {outcome}")
    model = assemble(estimate, levels, offsets, estimate.solution.dimension + used, prepared.rows)
    selection = None if search is None else search.selection()
    return replace(model, selection=selection, notes=tuple(notes), family=settings.likelihood.name), search


def _pilot(complete: Data, settings: Settings) -> tuple[Estimate, list[Block]]:
    estimate = finish(_estimate(complete, settings))[0]
    return estimate, [*estimate.solution.blocks, *finish(level_effects(estimate))[0]]


def _with_ratios(data: Data, settings: Settings) -> Job[Data]:
    """The data with the variance of each factor's effects estimated, from the residuals of an additive pilot."""
    part = data.only(data.sample)
    part = replace(part, factors=finish(part.level_sums()).tuned(part.factors))
    if isinstance(settings.method, Structure):
        settings = replace(settings, method=replace(settings.method, max_interaction=1))
    residuals = data.minus(finish(_estimate(part, settings))[0].solution.blocks)
    return replace(data, factors=(yield from residuals.level_sums()).tuned(part.factors))
