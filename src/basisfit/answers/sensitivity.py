"""Sobol indices, by a pick-freeze estimate that evaluates only the terms which a swap can change."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations, compress, product
from typing import Any

import numpy as np

from basisfit.answers.draws import Draws
from basisfit.answers.intervals import multiplier
from basisfit.answers.population import Population, lattice, net
from basisfit.arrays import Floats
from basisfit.errors import BasisfitError
from basisfit.likelihoods import Log
from basisfit.model.fit import Fit
from basisfit.model.model import Model

_RUNS, _POINTS, _DRAWS = 6, 4096, 100
_PAIRED = 12  # the most groups whose pairs are estimated
_CHEAP = 400  # functions
_NEGLIGIBLE = 5e-4

Pairs = list[tuple[int, int]]


@dataclass(frozen=True, eq=False)
class SobolIndices:
    """Shares of the fitted function's variance, NaN where it has none. Several outputs add a last axis.

    The members of one of the `groups` of dependent inputs each carry the index of the whole group.
    `pairwise` is (inputs, inputs), and NaN within a group. Each interval is (lower, upper).
    """

    names: tuple[str, ...]
    groups: tuple[tuple[str, ...], ...]
    first_order: Floats
    total: Floats
    pairwise: Floats
    first_order_interval: tuple[Floats, Floats]
    total_interval: tuple[Floats, Floats]
    pairwise_interval: tuple[Floats, Floats]
    level: float


@dataclass(frozen=True, eq=False)
class Shares:
    """The indices of one output by group, or their errors: (groups,), (groups,) and (groups, groups)."""

    first: Floats
    total: Floats
    pairs: Floats


class _Swaps:
    """Two independent samples, and what moving groups from the second into the first does to the function."""

    def __init__(self, draws: Draws, population: Population, uniform: Floats) -> None:
        rows = uniform.shape[1]
        self.draws, self.groups = draws, population.groups
        self.a, self.b = population.at(uniform[::2]), population.at(uniform[1::2])
        both, model = np.concatenate([self.a, self.b], axis=1), draws.model
        self._link, self._predictors = model.likelihood.link, None
        if self._link.plain or (self._link.slope(model(both)) == 1).all():
            values = model.scale * draws.part()(both)
        else:  # a link makes every input interact with the others
            predictors = draws.predictors(both)
            values, self._predictors = self._link.mean(predictors), predictors[:, :rows]
        self.size = float(np.abs(values).max())
        values /= self.size or 1.0
        values -= values.mean(axis=1, keepdims=True)
        self.variance = np.maximum(np.mean(values**2, axis=1), 1e-300)
        self.gain, self.both = values[:, rows:] - values[:, :rows], values[:, rows:] + values[:, :rows]

    def joins(self, *groups: list[int]) -> bool:
        """Whether the mean can have an interaction between these sets of columns."""
        return self.draws.joins(*groups) if self._predictors is None else all(map(self.draws.joins, groups))

    def difference(self, *groups: list[int]) -> Floats:
        """The first difference in one group, or the mixed one in two."""
        part = self.draws.part(*groups) if self._predictors is None else self.draws.part([*chain(*groups)])
        signs, values = [], []
        for swaps in product((False, True), repeat=len(groups)):
            columns = [*chain(*compress(groups, swaps))]
            kept, self.a[columns] = self.a[columns], self.b[columns]  # in place: there may be many columns
            signs.append((-1) ** swaps.count(False))
            values.append(self.draws.model.scale * part(self.a))
            self.a[columns] = kept
        if self._predictors is not None:
            values = [self._link.mean(self._predictors + own - values[0]) for own in values]
        return np.tensordot(signs, values, 1) / self.size

    def share(self, first: Floats, second: Floats) -> Floats:
        return np.asarray(np.mean(first * second, axis=1) / self.variance)

    def singles(self) -> Floats:
        """(2, groups, size): first-order and total indices."""
        indices = np.zeros((2, len(self.groups), self.draws.size))
        for place, group in enumerate(self.groups):
            if self.draws.joins(group):
                change = self.difference(group)
                indices[:, place] = self.share(change, change) / 2
                if self.joins(group, [c for c in range(len(self.a)) if c not in group]):
                    # The change covaries with the second sample by the first-order part, and against
                    # the first by the total.
                    indices[0, place] = self.share(change, self.gain - change / 2)
        return indices

    def doubles(self, pairs: Pairs) -> Floats:
        """(groups, groups, size): the indices of these pairs, and zero for the others."""
        indices = np.zeros((len(self.groups), len(self.groups), self.draws.size))
        for i, j in pairs:
            change = self.difference(self.groups[i], self.groups[j])
            # The first sample brings in the higher interactions too, which a quarter of the square removes.
            indices[i, j] = indices[j, i] = self.share(change, self.both - change / 4)
        return indices


def _pairs(run: _Swaps, singles: Floats, most: int) -> tuple[Pairs, Pairs]:
    """The pairs to estimate, and those passed over. A pair is bounded by each member's interactions."""
    interactions = singles[1] - singles[0]
    order = [int(g) for g in np.argsort(-interactions) if interactions[g] > _NEGLIGIBLE]
    pairs = list(combinations(order, 2))
    leading = set(order[:most])
    return (
        [(i, j) for i, j in pairs if {i, j} <= leading and run.joins(run.groups[i], run.groups[j])],
        [(i, j) for i, j in pairs if not {i, j} <= leading],
    )


def shares(model: Model, population: Population, quick: bool = False, errors: bool = True) -> tuple[Shares, Shares]:
    """The indices and their standard errors, which are zero unless wanted. `quick` ones are good to about 0.03."""
    groups, columns = population.groups, len(population.fit.encoding.sources)
    draws, count = Draws(model, columns), len(groups)
    none = Shares(np.zeros(count), np.zeros(count), np.zeros((count, count)))
    runs = [_Swaps(draws, population, lattice(2 * columns))]
    spread = float(np.std(draws.part()(runs[0].a)))
    if runs[0].variance[0] < 1e-26 or spread <= max(1e-10, 8 * np.finfo(float).eps * abs(model.centre) / model.scale):
        return Shares(none.first + np.nan, none.total + np.nan, none.pairs + np.nan), none
    if count == 1:
        return Shares(np.ones(1), np.ones(1), none.pairs), none
    # A mean under a log link has a long tail, which takes more points.
    if not quick or (isinstance(model.likelihood.link, Log) and sum(len(b.space) for b in model.blocks) < _CHEAP):
        runs = [_Swaps(draws, population, net(2 * columns, seed, _POINTS)) for seed in range(_RUNS)]
    singles = np.concatenate([run.singles() for run in runs], axis=-1)
    pairs, passed = _pairs(runs[0], singles.mean(axis=-1), 4 if quick else _PAIRED)
    doubles = np.concatenate([run.doubles(pairs) for run in runs], axis=-1)
    for i, j in passed:
        doubles[i, j] = doubles[j, i] = np.nan
    first, total = np.clip(singles.mean(axis=-1), 0, 1)
    bound = np.minimum.outer(total, total)
    found = Shares(np.minimum(first, total), total, np.clip(doubles.mean(axis=-1), 0, bound))
    if not errors:
        return found, none
    drawn = _Swaps(Draws(model, columns, _DRAWS), population, net(2 * columns, 0, 256 if quick else 1024))

    def error(replicates: Floats, draws: Floats) -> Floats:
        fitting = np.mean((draws[..., 1:] - draws[..., :1]) ** 2, axis=-1)
        return np.asarray(np.sqrt(fitting + (replicates.var(axis=-1, ddof=1) / _RUNS if runs[1:] else 0)))

    first, total = error(singles, drawn.singles())
    return found, Shares(first, total, error(doubles, drawn.doubles(pairs)))


def group_names(population: Population) -> list[tuple[str, ...]]:
    inputs = population.fit.encoding.inputs
    return [tuple(inputs[c].name for c in group if c < len(inputs)) for group in population.groups]


def _quantile_functions(fit: Fit, distributions: Any) -> dict[int, Callable[[Floats], Floats]]:
    inputs = fit.encoding.inputs
    if not isinstance(distributions, Mapping):
        if not isinstance(distributions, Sequence) or len(distributions) != len(inputs):
            raise BasisfitError(
                f"distributions needs one entry for each of the {len(inputs)} inputs, or a mapping by name"
            )
        distributions = dict(enumerate(distributions))
    functions = {}
    for feature, given in distributions.items():
        if given is None:
            continue
        column = fit.encoding.index(feature)
        function = getattr(given, "ppf", None) or getattr(given, "icdf", None)
        if inputs[column].kind == "label":
            raise BasisfitError(f"input {feature!r} holds labels, which keep their shares: leave it out")
        if function is None or not np.isfinite(function(0.5)):
            raise BasisfitError(
                f"input {feature!r} needs a distribution such as scipy.stats.uniform(0, 1), not {given!r}"
            )
        functions[column] = function
    return functions


def sobol_indices(fit: Fit, distributions: Any, level: float, shaped: Callable[[Floats], Floats]) -> SobolIndices:
    """`shaped` moves the outputs from the first axis to where the caller wants them."""
    population = Population(fit, {} if distributions is None else _quantile_functions(fit, distributions))
    factors = [multiplier(model, np.empty((0, 0)), level, "confidence") for model in fit.models]
    place = {column: g for g, group in enumerate(population.groups) for column in group}
    owners = np.array([place[column] for column in range(len(fit.encoding.inputs))])
    within = np.where((owners == owners[:, None]) & ~np.eye(len(owners), dtype=bool), np.nan, 0)
    found = [shares(model, population) for model in fit.models]

    def indices(sign: int) -> list[Floats]:
        outputs = [
            (
                (value.first + sign * factor * error.first)[owners],
                (value.total + sign * factor * error.total)[owners],
                (value.pairs + sign * factor * error.pairs)[np.ix_(owners, owners)] + within,
            )
            for (value, error), factor in zip(found, factors, strict=True)
        ]
        return [shaped(np.clip(kind, 0, 1)) for kind in zip(*outputs, strict=True)]

    first, total, pairwise = indices(0)
    firsts, totals, pairs = zip(indices(-1), indices(1), strict=True)
    groups = tuple(names for names in group_names(population) if len(names) > 1)
    return SobolIndices(tuple(fit.encoding.kinds), groups, first, total, pairwise, firsts, totals, pairs, level)
