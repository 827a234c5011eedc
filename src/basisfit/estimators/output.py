"""The fit of one output: under its family, or under the better of two."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from basisfit.likelihoods import Gamma, Gaussian, Likelihood, Logit
from basisfit.likelihoods.linearisation import Linearisation
from basisfit.model.assembly import assemble
from basisfit.model.classes import Classes
from basisfit.model.fitted import Fitted
from basisfit.model.model import Model
from basisfit.model.outliers import outliers_share, trimmed
from basisfit.model.shaping import with_shapes
from basisfit.model.solution import Estimate
from basisfit.passes.data import Data
from basisfit.passes.jobs import Job, Response, finish
from basisfit.passes.preparation import Preparation, Prepared
from basisfit.projection.estimator import Search, project
from basisfit.projection.options import Projection
from basisfit.search.estimator import shrink, too_many_levels
from basisfit.search.families import Comparison, Values, is_borne_out, is_exact, is_too_regular, simplest
from basisfit.search.interpolation import interpolated
from basisfit.search.lack_of_fit import lack_of_fit
from basisfit.search.linked import scored
from basisfit.search.omitted import with_omitted
from basisfit.search.panels import serial_within, with_curves
from basisfit.search.term_tests import stated_terms
from basisfit.search.weights import weighting_of
from basisfit.spaces.block import Block
from basisfit.terms.given import arranged
from basisfit.terms.structure import Structure

_TELLING_SAMPLE = 15_000  # rows


@dataclass(frozen=True)
class Settings:
    method: Structure | Projection
    robust: bool = False
    drop_missing: bool = False  # leave out rows with no response, rather than refuse them
    likelihood: Likelihood | None = Gaussian()  # None chooses one
    classes: Classes | None = None  # if their order and type are known
    zones: Mapping[str, str] = field(default_factory=dict)  # of the inputs whose times have one

    @property
    def structure(self) -> Structure:
        """What a projection settles is only its bases."""
        return self.method if isinstance(self.method, Structure) else Structure(self.method.bases)

    @property
    def screens(self) -> bool:
        """Whether copies, codes and outliers are looked for. The talk's literal estimator takes rows as they are."""
        return self.robust or not (isinstance(self.method, Projection) and self.method.literal)


@dataclass(frozen=True)
class Output:
    """A model, the data that it was prepared from, and a projection's search."""

    model: Model
    data: Data
    search: Search | None = None


@dataclass(frozen=True)
class _Attempt:
    prepared: Prepared
    fitted: Fitted
    offsets: list[Block]
    notes: list[str]
    search: Search | None = None


def fit_output(preparation: Preparation, response: Response, place: int, settings: Settings) -> Job[Output]:
    method, likelihood = settings.method, settings.likelihood
    centred = not isinstance(method, Projection) or method.trend is not None
    structure, projects = settings.structure, isinstance(method, Projection)

    def prepare(additive: bool) -> Prepared:
        found = preparation.prepare(response, place, settings.screens, centred, projects, additive)
        return replace(found, data=arranged(found.data, structure))

    rows = response.usable(preparation.batch, preparation.x, preparation.weights)[0]
    values = Values(preparation.profile.ranges[response.name], rows, preparation.layout.mean_weight)
    attempt = yield from _attempted(prepare, values, settings)
    if (
        preparation.layout.weight
        and settings.screens
        and (weighting := weighting_of(attempt.fitted, values.mean_weight))
    ):
        attempt = yield from _attempted(partial(_discounted, prepare, weighting.design_effect), values, settings)
        attempt = replace(attempt, fitted=replace(attempt.fitted, weighting=weighting))
    fitted = replace(attempt.fitted, estimate=with_omitted(attempt.fitted.estimate, structure.fixed))
    model, search = (
        assemble(fitted, attempt.offsets, attempt.prepared.rows, preparation.encoding, structure),
        attempt.search,
    )
    model = replace(
        model,
        bias=0.0 if structure.fixed else (yield from lack_of_fit(fitted)),
        stated=(yield from stated_terms(fitted, structure, preparation.encoding)),
        selection=search.selection() if search else None,
        notes=tuple(attempt.notes),
    )
    if likelihood is None and not model.likelihood.linear:
        model = replace(model, likelihood=simplest(model.likelihood))
    elif likelihood is None and not (structure.plain or any(one.curvature for one in structure.constraints)):
        model = replace(model, likelihood=Gaussian(values.bounds(is_exact(attempt.fitted))))
    if len(values.found.labels) > 2:
        model = _with_floor(model)
    if response.label is not None:
        model = replace(model, name=f"{response.name} = {response.label}")
    return Output(model, attempt.prepared.data, search)


def _with_floor(model: Model) -> Model:
    """One of several classes may have few rows. As in Jeffreys' rule, it is nowhere less likely than half a row."""
    link = model.likelihood.link
    assert isinstance(link, Logit)
    floored = replace(link, low=max(link.low, 0.5 / (model.rows + 1)))
    return replace(model, likelihood=replace(model.likelihood, link=floored))


def _discounted(prepare: Callable[..., Prepared], design_effect: float, additive: bool) -> Prepared:
    prepared = prepare(additive=additive)
    data = replace(prepared.data, copies=prepared.data.copies * design_effect)
    note = f"the weights are not precisions, so the rows count as {data.effective_count:,.0f} of equal weight"
    return replace(prepared, data=data, notes=(*prepared.notes, note))


def _attempted(prepare: Callable[..., Prepared], values: Values, settings: Settings) -> Job[_Attempt]:
    if settings.likelihood is None:
        return (yield from _chosen(prepare, values, settings))
    if settings.likelihood.linear:
        return _interpolating((yield from _gaussian(prepare(additive=True), settings)), settings)
    return (yield from _linked(prepare(additive=False), values, settings.likelihood, settings))


def _chosen(prepare: Callable[..., Prepared], values: Values, settings: Settings) -> Job[_Attempt]:
    """The Gaussian fit, unless another family suits the values and predicts left-out rows better."""
    rival = None if settings.robust else values.rival(settings.structure)
    other = None
    # On many rows the Gaussian fit to counts is slow, as it needs interactions for what a log link makes additive.
    if rival is not None and (values.settled or (values.counts and len(values.rows) > _TELLING_SAMPLE)):
        other = yield from _linked(prepare(additive=False), values, rival, settings)
        if not is_too_regular(other.fitted) and (values.settled or is_borne_out(other.fitted)):
            return other
    gaussian = yield from _gaussian(prepare(additive=True), settings)
    exact = _interpolating(gaussian, settings)
    if rival is None or not (comparison := Comparison(gaussian.fitted)).worth_fitting(rival):
        return exact
    other = other or (yield from _linked(prepare(additive=False), values, rival, settings))
    if exact is gaussian:
        return other if comparison.prefers(other.fitted) else gaussian
    other = _interpolating(other, settings) if isinstance(rival, Gamma) else other  # many simulators are products
    return exact if comparison.errs_less(exact.fitted, other.fitted) else other


def _interpolating(attempt: _Attempt, settings: Settings) -> _Attempt:
    """It is only for rows of which the user has said nothing, and that are all sound."""
    fitted = attempt.fitted
    data = attempt.prepared.data if fitted.at.likelihood.linear else fitted.estimate.data
    if settings.method != Structure() or settings.robust or attempt.offsets or data.sample.exposure is not None:
        return attempt
    if (estimate := interpolated(fitted.estimate, data)) is fitted.estimate:
        return attempt
    return replace(attempt, fitted=replace(fitted, estimate=estimate, dimension=estimate.solution.dimension))


def _linked(prepared: Prepared, values: Values, likelihood: Likelihood, settings: Settings) -> Job[_Attempt]:
    assert isinstance(settings.method, Structure)
    estimate, at = yield from scored(prepared.data, settings.method, values.capped(likelihood), values.mean_weight)
    estimate = with_shapes(estimate, settings.method.constraints, prepared.data.sample, at)
    return _Attempt(prepared, (yield from Fitted.of(estimate, at, prepared.data.sample)), [], list(prepared.notes))


def _gaussian(prepared: Prepared, settings: Settings) -> Job[_Attempt]:
    data, unscreened, notes = prepared.data, prepared.unscreened, list(prepared.notes)
    by_exposure = Linearisation(Gaussian(), information=float(np.mean(data.sample.units)))
    if data.sample.exposure is not None:
        data, unscreened = data.then(by_exposure), unscreened and unscreened.then(by_exposure)
    screened, at = data, replace(by_exposure, centre=data.response.centre, scale=data.response.scale)
    if data.factors:
        data = yield from _with_ratios(data, settings)
    if settings.robust:
        data = trimmed(data, partial(_pilot, settings=settings, at=at))
        if dropped := round((1 - len(data.sample) / len(screened.sample)) * screened.count):
            notes.append(
                f"the robust fit left out {'' if data.complete else 'about '}{dropped:,} rows far from the rest"
            )
    estimate, search = yield from _estimate(data, settings)
    rows = data.sample
    zero = (0 - at.centre) * (1 / at.scale)  # as it was standardised, so that it comes back exactly
    observed = replace(rows, y=(rows.y - zero) * at.scale, weights=rows.weights * (at.information / rows.units))
    fitted, offsets = (yield from Fitted.of(estimate, at, observed)), []
    if unscreened is not None:
        outcome = "the robust fit left that out"
        if not settings.robust:
            offsets.append((yield from outliers_share(unscreened, screened, fitted.blocks)))
            outcome = "that moves the whole fit, as it does the mean, unless the fit is made robust"
        notes.append(f"{data.response.name} is far from that of all nearby rows in {prepared.outliers}; {outcome}")
    return _Attempt(prepared, fitted, offsets, notes, search)


def _estimate(data: Data, settings: Settings) -> Job[tuple[Estimate, Search | None]]:
    method = settings.method
    if isinstance(method, Projection):
        return (yield from project(data, method))
    estimate = yield from shrink(data, method)
    return with_shapes(estimate, method.constraints, data.sample, Linearisation(Gaussian())), None


def _pilot(complete: Data, settings: Settings, at: Linearisation) -> tuple[Estimate, list[Block]]:
    estimate = finish(_estimate(complete, settings))[0]
    return estimate, finish(Fitted.of(estimate, at, complete.sample)).blocks


def _with_ratios(data: Data, settings: Settings) -> Job[Data]:
    """The data with its factors' variances, and any curves and serial correlation, from a pilot's residuals."""
    part, method = data.only(data.sample), settings.method
    part = replace(part, factors=finish(part.level_sums()).tuned(part.factors))
    additive = (
        replace(settings, method=replace(method, max_interaction=1)) if isinstance(method, Structure) else settings
    )
    plain = part.factors
    for pilot in (additive, settings):
        residuals = replace(data.minus(finish(_estimate(part, pilot))[0].solution.blocks), factors=plain)
        if data.complete and isinstance(method, Structure) and not too_many_levels(data, method):
            residuals = replace(residuals, serial=serial_within(residuals))
        residuals = replace(residuals.only(residuals.sample), factors=(yield from residuals.level_sums()).tuned(plain))
        part = replace(
            part,
            serial=residuals.serial,
            factors=with_curves(residuals, method if isinstance(method, Structure) else Structure(max_interaction=1)),
        )
        # Interactions that an additive pilot lacks would pass for differences between groups.
        if len(data.variables.used) < 2 or not any(factor.group and factor.along for factor in part.factors):
            break
    return replace(data, factors=part.factors, serial=part.serial)
