"""Tests for the terms that a formula names.

A smooth is tested on functions that are fixed beforehand, with the other terms integrated out, so that no search has
seen them. F-tests on ever more of those functions are joined by Cauchy's rule, which suits slow and quick effects.
"""

from dataclasses import replace

import numpy as np

from basisfit.arrays import Flags, Integers
from basisfit.model.fitted import Fitted
from basisfit.model.model import Stated
from basisfit.model.solution import KNOWN_FREEDOM
from basisfit.model.terms import f_test
from basisfit.passes.data import GRID_TOLERANCE, Data
from basisfit.passes.jobs import Job, finish
from basisfit.passes.levels import Factor
from basisfit.passes.sums import Sums
from basisfit.posterior.dense import Centred
from basisfit.posterior.prior import Unpenalised
from basisfit.posterior.solve import cavity
from basisfit.spaces.joined import joined, side_by_side
from basisfit.spaces.smooth_axes import wave_axis
from basisfit.spaces.tensor import CONSTANT, TensorSpace
from basisfit.tables.encoding import Encoding
from basisfit.terms.formula import quoted
from basisfit.terms.given import plain_term, product_of, straight_axis
from basisfit.terms.named import Named
from basisfit.terms.structure import Structure

_ROUGHNESSES = (1, 3, 8, 20)  # of the nested tests: the largest product of the levels along the numbers
_MOST_FUNCTIONS = 200  # in a test, beyond its smoothest
_ALIASED = 1e-7  # the share of a function's information below which the other terms have taken it all
_MOST_LIKELY = 0.99  # a p-value nearer 1 would cancel one that is small
_UNSHRUNK = 1e-6  # a factor's ratio


def stated_terms(fitted: Fitted, structure: Structure, encoding: Encoding) -> Job[tuple[Stated, ...]]:
    data, solution = fitted.estimate.data, fitted.estimate.solution
    freedom = max(data.effective_count - fitted.dimension, 1.0) if data.noise is None else np.inf
    tested = {term: _test_space(term, data) for term in structure.named if term.smooth and solution.priors}
    leader = solution.members[0].block.space
    if tested:
        space = joined([leader, CONSTANT, *(own for own, _ in tested.values())])
        [sums] = yield from (yield from data.gridded_for([space])).sums([space], GRID_TOLERANCE)
    found, first, start = [], 0, len(leader) + 1
    for term in structure.named:
        stated = Stated(term.label, term.kind, tuple(tuple(sorted(own)) for own in term.sets))
        if term.kind == "plain":
            stated = _plain(stated, term, fitted, structure, encoding, first, freedom)
            first += len(stated.coefficients)
        elif term.kind == "re":
            stated = replace(stated, p_value=(yield from _between_levels(term, fitted)))
        elif term in tested:
            roughness = tested[term][1]
            own = np.append(len(leader), np.arange(start, start := start + len(roughness)))
            alone = _without_the_rest(sums, own, _own_functions(term, fitted, structure), fitted)
            stated = replace(stated, p_value=_joined_tests(alone, roughness, solution.noise_variance, freedom))
        found.append(stated)
    return tuple(found)


def _plain(
    stated: Stated, term: Named, fitted: Fitted, structure: Structure, encoding: Encoding, first: int, freedom: float
) -> Stated:
    """What varies between a factor's levels has about as many degrees of freedom as those: Satterthwaite's rule."""
    data, inputs = fitted.estimate.data, [encoding.inputs[column] for column in term.inputs]
    plain, names = plain_term(term, data, structure), []
    for codes in plain.levels:
        labels = [
            "" if code is None else f"[{one.shown(np.array([code]))[0]}]"
            for one, code in zip(inputs, codes, strict=True)
        ]
        names.append(":".join(quoted(one.name) + label for one, label in zip(inputs, labels, strict=True)))
    if data.factors and names:
        some, space = data.only(data.sample), joined([CONSTANT, plain.space])
        within, whole = (
            np.trace(Centred.of(finish(own.sums([space]))[0]).gram) for own in (some, replace(some, factors=()))
        )
        between, levels = 1 - within / max(whole, 1e-300), min(factor.levels for factor in data.factors)
        freedom = 1 / (between**2 / max(levels - 1 - len(names), 1) + 1 / freedom + 1e-300)
    return replace(stated, coefficients=tuple(names), first=first, unit=plain.unit, freedom=min(freedom, KNOWN_FREEDOM))


def _test_space(term: Named, data: Data) -> tuple[TensorSpace, Integers]:
    """The smoothest functions of each of its main effects and interactions, and how rough each is."""
    marginals, spaces, roughnesses = data.variables.marginals, [], []
    for own in map(sorted, term.sets):
        curved = [column in marginals and column != term.slope_of for column in own]
        axes = [
            wave_axis(marginals[c], int(np.clip(len(marginals[c].distinct) - 1, 1, _ROUGHNESSES[-1] // len(own))), 0.5)
            if curves
            else straight_axis(c, data, term)
            for c, curves in zip(own, curved, strict=True)
        ]
        spaces.append(product_of([axis.first(2) if len(own) > 3 else axis for axis in axes]))
        roughnesses.append(spaces[-1].terms[:, curved].prod(axis=1) if len(spaces[-1]) else np.zeros(0, int))
    roughness = np.concatenate(roughnesses)
    affordable = [most for most in _ROUGHNESSES if np.sum((roughness > 1) & (roughness <= most)) <= _MOST_FUNCTIONS]
    chosen = np.flatnonzero(roughness <= affordable[-1])
    return side_by_side(spaces).subspace(chosen), roughness[chosen]


def _own_functions(term: Named, fitted: Fitted, structure: Structure) -> Flags:
    """Those of the leader that belong to a smooth term."""
    data, member = fitted.estimate.data, fitted.estimate.solution.members[0]
    involves = member.block.space.involves(len(data.sample.x))
    own = np.any([(involves == np.isin(np.arange(involves.shape[1]), list(one))).all(axis=1) for one in term.sets], 0)
    plain = sum(len(plain_term(other, data, structure).space) for other in structure.named if other.kind == "plain")
    own[member.unpenalised[:plain]] = False
    return np.asarray(own)


def _without_the_rest(sums: Sums, tested: Integers, own: Flags, fitted: Fitted) -> Sums:
    """The sums of the constant and the tested functions, with the leader's other functions integrated out."""
    if own.all():  # a lone curve
        return sums.of_functions(tested)
    chosen = sums.of_functions(np.append(np.arange(len(own)), tested))
    priors = [*fitted.estimate.solution.priors, Unpenalised(len(tested))]
    kept = np.pad(1.0 - own, (0, len(tested)), constant_values=1)
    masked = replace(chosen, gram=chosen.gram * np.outer(kept, kept), cross=chosen.cross * kept)
    return cavity(priors, len(priors) - 1, masked)


def _joined_tests(sums: Sums, roughness: Integers, noise: float, freedom: float) -> float | None:
    centred, found = Centred.of(sums), {}
    for most in _ROUGHNESSES:
        some = np.flatnonzero(roughness <= most)
        spectrum, directions = np.linalg.eigh(centred.gram[some][:, some])
        seen = spectrum > _ALIASED * sums.count
        if rank := int(seen.sum()):
            explained = float(np.sum((centred.cross[some] @ directions[:, seen]) ** 2 / spectrum[seen]))
            found[rank] = f_test(explained / noise, rank, freedom)
    if not found:
        return None
    cauchy = np.mean(1 / np.tan(np.pi * np.clip([*found.values()], 1e-300, _MOST_LIKELY)))
    return float(np.arctan2(1, cauchy) / np.pi)


def _between_levels(term: Named, fitted: Fitted) -> Job[float | None]:
    """The analysis of variance of the residuals, without the effects of its own levels."""
    data, (group, *slopes) = fitted.estimate.data, term.inputs
    if not any(factor.column == group for factor in data.factors):
        return None
    axes = [None, *(data.variables.marginals[column].line() for column in slopes)]
    factors = tuple(Factor(group, data.variables.levels[group], _UNSHRUNK, along=axis) for axis in axes)
    others = [block for block in fitted.levels if block.space.axes[0].coordinate.columns != (group,)]
    residuals = data.minus([*fitted.estimate.solution.blocks, *others])
    sums = yield from replace(residuals, factors=factors, serial=None).level_sums()
    effects = sums.effects(factors)
    explained = float(np.concatenate([values for values, _ in effects]) @ sums.totals[:, -2])
    rank = len(factors) * (int(np.count_nonzero(effects[0][1])) - 1)
    left = sums.plain.count - rank - fitted.estimate.solution.dimension
    if rank < 1 or (data.noise is None and left < 1):
        return None
    if data.noise is not None:
        return f_test(explained / data.noise, rank, np.inf)
    return f_test(explained * left / max(sums.plain.squares - explained, 1e-300), rank, left)
