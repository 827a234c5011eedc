"""Curves: main effects with knots of their own, whose prior knows steps, kinks, bumps and waves."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from basisfit.arrays import Flags, Floats
from basisfit.passes.data import GRID_TOLERANCE, Data
from basisfit.passes.jobs import Job
from basisfit.passes.sums import Rows
from basisfit.posterior.curve_family import Effort
from basisfit.posterior.curve_prior import CurvePrior
from basisfit.posterior.solve import Joint, evidence_alone
from basisfit.search.candidate import Candidate
from basisfit.search.proposers.base import Context, Proposal
from basisfit.search.proposers.knots import adaptive_spline
from basisfit.spaces.axis import Axis
from basisfit.spaces.block import Block
from basisfit.spaces.tensor import TensorSpace
from basisfit.terms.term import Term
from basisfit.tuning import TUNING

FEWEST_KNOTS = 7
_WIGGLY = 8.0  # the effective dimension from which a main effect may be spending its functions on a feature
_NOTABLE = 0.12  # of the candidate's dimension: a main effect with less cannot change the error much
_TRIED = 4  # main effects at most, as each costs about as much as a fit with one input


def curve(data: Data, column: int, knots: int, effort: Effort = "full", coarse: bool = False) -> Job[tuple[Term, Data]]:
    """A curve for the response along one column, and the data with any local moments that it took to make."""
    space, data = yield from adaptive_spline(data, column, knots, coarse)
    return Term(space, CurvePrior(space.axes[0], data.variables.marginals[column], effort)), data


def curves(candidates: Sequence[Candidate], context: Context) -> Job[list[Proposal]]:
    """The best candidate along the inputs' own axes, with a curve in place of each main effect that gains by one."""
    leader = next((one for one in candidates if one.products and one.space.separable), None)
    if leader is None or leader.products is None or context.structure.max_terms:
        return []
    products, found = leader.products, {}
    data, knots, fitted = context.data.thinned(context.budget.search_rows), context.budget.knots, [leader.mean]
    for column in _suspects(leader, context):
        own = _main_effect(leader, column)
        others = [*fitted, Block(leader.space, -leader.posterior.mean * own)]
        term, partial = yield from curve(data.minus(others), column, knots, coarse=not context.data.in_hand)
        fit = yield from Candidate.fitted([term], partial)
        if fit.evidence > (yield from _present_evidence(leader, own, partial)) + TUNING.evidence_for_a_curve:
            if context.all_rows.count > data.count:
                term = (
                    yield from curve(context.all_rows.minus(others), column, knots, coarse=not context.data.in_hand)
                )[0]
            elif isinstance(term.prior, CurvePrior):  # so that the other curves start from this one as it is here
                term = replace(term, prior=term.prior.matched(fit.sums))
            found[column], fitted = term, [*others, fit.mean]
    if not found:
        return []
    margins = tuple(replace(m, alone=m.alone and _column_of(m.axis) not in found) for m in products.basis.margins)
    basis = replace(products.basis, margins=margins)
    indices = products.indices[basis.allowed(products.indices)]
    return [[*([basis.term(indices, products.prior)] if len(indices) else []), *found.values()]]


def _column_of(axis: Axis) -> int | None:
    """The column of an axis that a curve can stand in for."""
    return None if axis.period or len(axis.coordinate.columns) > 1 else axis.coordinate.columns[0]


def _main_effect(candidate: Candidate, column: int) -> Flags:
    """Which of its products depend on this column alone, without repeating."""
    space = candidate.space
    assert isinstance(space, TensorSpace)
    along = [_column_of(axis) == column for axis in space.axes]
    assert candidate.products is not None
    own = (np.count_nonzero(space.terms, axis=1) == 1) & space.terms[:, along].any(axis=1)
    return np.asarray(own & (np.arange(len(space)) <= len(candidate.products.space)))


def _suspects(candidate: Candidate, context: Context) -> list[int]:
    """The columns whose main effects are wiggly, or leave a pattern in the residuals, the strongest first."""
    variables, structure, posterior = context.data.variables, context.structure, candidate.posterior
    residuals, strengths = context.data.residuals([candidate.mean]), {}
    for column in structure.free(variables.smooth):
        alone = not structure.fixed or frozenset([column]) in structure.smooth_sets
        # A curve holds a line too, which would blur the coefficient of a plain term.
        if alone and column not in structure.plain and len(variables.marginals[column].distinct) > FEWEST_KNOTS:
            dimension = float(posterior.determined[_main_effect(candidate, column)].sum())
            strength = dimension + _largest_local_score(residuals, column)
            if strength > max(_WIGGLY, _NOTABLE * posterior.dimension):
                strengths[column] = strength
    return sorted(strengths, key=lambda column: -strengths[column])[:_TRIED]


def _largest_local_score(residuals: Rows, column: int) -> float:
    """The largest squared score of the mean residual in a run of neighbours, less what chance gives."""
    order = np.argsort(residuals.x[column], kind="stable")
    ends = np.flatnonzero(np.diff(residuals.x[column, order], prepend=-np.inf, append=np.inf))  # ties stay together
    scores = (residuals.weights * residuals.y)[order]
    sums, squares = (np.append(0, np.cumsum(values))[ends] for values in (scores, scores**2))
    masses, noise = np.append(0, np.cumsum(residuals.weights[order]))[ends], np.mean(scores * residuals.y[order])
    largest = 0.0
    for width in 2 ** np.arange(int(np.log2(len(ends) - 1))):
        total, spread, mass = (values[width:] - values[:-width] for values in (sums, squares, masses))
        largest = max(largest, float(np.max(total**2 / (np.maximum(spread, noise * mass) + 1e-300))))
    return max(largest - 2 * np.log(len(ends)), 0.0)


def _present_evidence(candidate: Candidate, own: Flags, partial: Data) -> Job[float]:
    """That of the main effect's present prior, on partial residuals."""
    assert isinstance(candidate.posterior, Joint)
    space = candidate.space.subspace(np.append(0, np.flatnonzero(own)))
    scales: Floats = candidate.posterior.dense.scales[np.flatnonzero(own) - 1]
    return evidence_alone((yield from partial.sums([space], GRID_TOLERANCE))[0], 2 * np.log(scales))
