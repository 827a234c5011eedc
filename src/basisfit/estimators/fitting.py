"""The one path from a table to fitted models: profile, prepare, estimate, finish."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import add

import numpy as np

from basisfit.arrays import Floats
from basisfit.errors import BasisfitError, numerical_failures
from basisfit.estimators.output import Settings, fit_output
from basisfit.likelihoods import Binomial, Likelihood
from basisfit.limits import MAX_CLASSES, MAX_INPUTS, MAX_OUTPUTS, MAX_TERMS
from basisfit.model.classes import Classes
from basisfit.model.fit import Fit, Method
from basisfit.model.model import Model
from basisfit.model.support import Support, describe_support
from basisfit.passes.data import Variables
from basisfit.passes.jobs import run_together
from basisfit.passes.missing_codes import Codes, blanked
from basisfit.passes.preparation import Preparation
from basisfit.passes.profile import profile_table, used_rows, without_missing_codes
from basisfit.passes.resample import resampled
from basisfit.passes.runner import Runner, Threads, one_blas_thread
from basisfit.passes.sample import SAMPLE_ROWS
from basisfit.projection.estimator import Search
from basisfit.projection.options import Projection
from basisfit.tables.encoding import Encoding, Roles, as_numbers, refuse
from basisfit.tables.table import Part, Table
from basisfit.terms.structure import Structure


def fit_models(
    table: Table, roles: Roles, settings: Settings, runner: Runner | None = None
) -> tuple[Fit, tuple[Search | None, ...]]:
    """Every output of the table, in passes that they share."""
    _check(table, roles, settings)
    runner = runner or Threads()
    with one_blas_thread(), numerical_failures():
        preparation, classes = _prepare(table, roles, settings, runner), None
        responses = [preparation.response(name) for name in roles.outputs]
        if roles.classify:
            classes = _classes(preparation, roles.outputs[0], settings.classes)
            if len(classes.modelled) > 1 and settings.structure.constraints:
                raise BasisfitError("a shape is for two classes, as the probabilities of more cannot all rise or fall")
            settings = replace(settings, likelihood=Binomial())
            responses = [preparation.response(classes.name, label) for label in classes.modelled]
        elif settings.likelihood is not None:
            check_values(table, roles, [settings.likelihood] * len(roles.outputs), preparation.profile.codes, runner)
        jobs = [fit_output(preparation, response, place, settings) for place, response in enumerate(responses)]
        outputs = run_together(jobs, table.parts(roles.names), preparation.layout, runner)
        support = _support(preparation.x, preparation.encoding, preparation.variables, [o.model for o in outputs])
        models = tuple(
            model
            if data.variables.marginals is preparation.variables.marginals
            else replace(model, support=_support(data.sample.x, preparation.encoding, data.variables, [model]))
            for model, data in ((output.model, output.data) for output in outputs)
        )
    method: Method = "projection" if isinstance(settings.method, Projection) else "shrinkage"
    read, notes = preparation.profile.read, tuple(preparation.notes)
    fit = Fit(method, preparation.layout, support, models, read, notes, robust=settings.robust, classes=classes)
    return fit, tuple(output.search for output in outputs)


def _classes(preparation: Preparation, name: str, given: Classes | None) -> Classes:
    labels = sorted(preparation.profile.ranges[name].labels)
    if len(labels) < 2:
        raise BasisfitError(
            f"column {name!r} has only one class, {labels[0]!r}: a classifier needs rows of two or more"
        )
    if len(labels) > MAX_CLASSES or (given is None and len(labels) > max(preparation.profile.rows / 2, 10)):
        raise BasisfitError(
            f"column {name!r} has {len(labels):,} classes, and the limit is {MAX_CLASSES}, with a few rows of each: "
            "merge the rare ones, or correct the column if it should hold numbers"
        )
    return Classes.of(name, labels) if given is None else replace(given, name=name)


def check_values(table: Table, roles: Roles, likelihoods: Sequence[Likelihood], codes: Codes, runner: Runner) -> None:
    """Refuse the first row whose response its family cannot take."""
    if not all(likelihood.linear for likelihood in likelihoods):
        runner(table.parts(roles.responses), partial(_check_part, roles, likelihoods, codes), add)


def _check_part(roles: Roles, likelihoods: Sequence[Likelihood], codes: Codes, part: Part, index: int) -> int:
    own = {name: codes[name] for name in roles.outputs if name in codes}
    for batch in (blanked(batch, own) for batch in part()):
        used = used_rows(batch, roles, drop_missing=True)
        exposure = as_numbers(batch.columns[roles.exposure], roles.exposure) if roles.exposure else 1.0
        for name, family in zip(roles.outputs, likelihoods, strict=True):
            y = as_numbers(batch.columns[name], name)
            if (bad := used & (y == y) & ~family.allows(y, exposure)).any():
                problem = f"the {family.name} family takes {family.takes}, not {y[bad][0]:.10g}"
                refuse(batch, name, bad, f"{problem}; correct it or choose another family")
    return 0


def _prepare(table: Table, roles: Roles, settings: Settings, runner: Runner) -> Preparation:
    """The sample steers a choice of terms, and the knots in sparse tails, so a pass makes it independent of order.

    An average of curves over a compact range barely depends on the sample, and saves that pass.
    """
    profile, kinds = profile_table(table, roles, settings.drop_missing, runner), dict(table.kinds)
    if settings.screens:
        profile = without_missing_codes(profile, table, roles, runner)
    if isinstance(settings.method, Structure) and sum(profile.ranges[name].varies for name in roles.inputs) < 2:
        preparation = Preparation(profile, roles, kinds, settings.zones)
        marginals = (preparation.variables.marginals[column] for column in preparation.variables.smooth)
        if profile.rows <= SAMPLE_ROWS or not any(marginal.compressed for marginal in marginals):
            return preparation
    return Preparation(resampled(profile, table, roles, runner), roles, kinds, settings.zones)


def _support(x: Floats, encoding: Encoding, variables: Variables, models: Sequence[Model]) -> Support:
    involved = [block.space.involves(len(x)).any(axis=0) for model in models for block in model.blocks]
    return describe_support(x, encoding, variables, set(np.flatnonzero(np.any(involved, axis=0)).tolist()))


def _check(table: Table, roles: Roles, settings: Settings) -> None:
    method = settings.method
    if roles.classify and (
        len(roles.outputs) > 1 or roles.exposure or settings.robust or isinstance(method, Projection)
    ):
        raise BasisfitError(
            f"column {roles.outputs[0]!r} is taken for classes, which are fitted one column at a time, by shrinkage, "
            "with no exposure and no robust option: leave those out, or correct the column if it should hold numbers"
        )
    if settings.robust and settings.likelihood and not settings.likelihood.linear:
        raise BasisfitError(f"robust is for the gaussian family, not {settings.likelihood.name}: leave one of them out")
    kinds = [table.kinds[name] for name in roles.inputs]
    for count, limit, what in (
        (len(kinds), MAX_INPUTS, "inputs"),
        (len(roles.outputs), MAX_OUTPUTS, "outputs"),
    ):
        if not 0 < count <= limit:
            raise BasisfitError(f"a fit takes from 1 to {limit} {what}, not {count:,}: choose which columns to use")
    if both := set(roles.inputs) & set(roles.outputs):
        raise BasisfitError(f"column {both.pop()!r} is both an input and a response: use it as one of them")
    if dated := [name for name in roles.responses if table.kinds[name] == "date"]:
        raise BasisfitError(
            f"column {dated[0]!r} holds dates, but a response, a weight or an exposure must be a number"
        )
    if roles.time and (table.kinds[roles.time] == "label" or isinstance(method, Projection)):
        raise BasisfitError("time must hold dates or numbers, and is only for shrinkage: correct it or leave it out")
    shaped = [*method.bases]
    if isinstance(method, Structure):
        shaped += [*method.coordinates, *(column for column, _ in method.cycles)]
        if (method.max_terms or 0) > MAX_TERMS:
            raise BasisfitError(f"max_terms is {method.max_terms:,}, and the limit is {MAX_TERMS:,}: lower it")
    elif method.box is not None and len(method.box) != len(kinds):
        raise BasisfitError(f"the dimensions {method.box} need one number for each of the {len(kinds)} inputs")
    if labelled := [roles.inputs[column] for column in shaped if kinds[column] == "label"]:
        raise BasisfitError(f"column {labelled[0]!r} holds labels, so it takes no basis, period or place on a map")
