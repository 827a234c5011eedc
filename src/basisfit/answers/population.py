"""Quasi-random inputs that follow the training data, rebuilt from what a model remembers of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from basisfit.answers.draws import Draws
from basisfit.arrays import Flags, Floats
from basisfit.model.fit import Fit
from basisfit.model.model import Model

POINTS, _ROOT = 2161, 23  # a prime, and a generator of its multiplicative group
_WORK, _FEWEST_POINTS = 1e8, 512  # values of functions, which take a second or two
_CORRELATED, _COPIED = 0.5, 0.95
_IDLE = 0.01  # the share of all inputs' influence that those which count as unused may have between them
_EMPTY = 0.35  # the share of a pair's rank grid that must be bare to show a dependence of any shape


@lru_cache(maxsize=8)
def _generators(dimensions: int) -> Floats:
    """A rank-1 lattice, built component by component with the FFT. scipy.stats.qmc is too slow to import."""
    powers = np.array([pow(_ROOT, k, POINTS) for k in range(POINTS - 1)]) / POINTS
    kernel = 2 * np.pi**2 * (powers**2 - powers + 1 / 6)
    spectrum, product, chosen = np.fft.rfft(kernel), np.ones(POINTS - 1), []
    uses = np.zeros(POINTS // 2)
    for _ in range(dimensions):
        errors = np.fft.irfft(spectrum * np.fft.rfft(product).conj())[: len(uses)]
        best = int(np.where(uses == uses.min(), errors.round(8), np.inf).argmin())
        product *= 1 + min(0.1, 1 / dimensions) * np.roll(kernel, -best)
        uses[best] += 1
        chosen.append(powers[best])
    return np.array(chosen)


def lattice(dimensions: int) -> Floats:
    """(dimensions, POINTS) uniform points. They serve quick answers, and `net` precise ones."""
    generator = np.random.default_rng(0)
    order = generator.permutation(POINTS)  # so that any first few points are a fair sample
    points = np.outer(_generators(dimensions), order)
    return np.asarray(np.clip((points + generator.random((dimensions, 1))) % 1, 1e-12, 1 - 1e-12))


def net(dimensions: int, seed: int, count: int) -> Floats:
    """(dimensions, count) points of a scrambled Sobol sequence."""
    from scipy.stats import qmc

    return np.ascontiguousarray(np.clip(qmc.Sobol(dimensions, rng=seed).random(count).T, 1e-12, 1 - 1e-12))


def affordable_points(model: Model, inputs: int) -> int:
    """How many points a quick answer may take, if it evaluates the model at them once for each input."""
    return max(_FEWEST_POINTS, int(_WORK / inputs / sum(len(block.space) + 1 for block in model.blocks)))


def typical_rows(fit: Fit, values: Mapping[int, Floats]) -> Floats:
    """Encoded rows with these values, and every other input at its median or commonest label."""
    typical = [
        np.argmax(spread.shares) if spread.shares is not None else spread.at(np.array([0.5]))[0]
        for spread in fit.support.spreads
    ]
    x = np.tile(np.array(typical, float)[:, None], np.broadcast(*values.values()).size)
    x[len(fit.encoding.inputs) :] = 0
    for column, row in values.items():
        x[column] = row
    return x


@dataclass(frozen=True)
class Population:
    """The inputs' distribution. `given` holds quantile functions that replace those of the data."""

    fit: Fit
    given: Mapping[int, Callable[[Floats], Floats]] = field(default_factory=dict)

    @cached_property
    def groups(self) -> list[list[int]]:
        """The encoded columns, in sets that are taken as independent of each other."""
        support, sources = self.fit.support, np.array(self.fit.encoding.sources)
        chance = np.tanh(4.5 / max(self.fit.models[0].rows - 3, 0.01) ** 0.5)
        linked = np.abs(support.correlations) > min(max(_CORRELATED, chance), 0.9999)
        for pair in support.pairs:
            linked[pair.first, pair.second] |= np.mean(pair.distances > 0) > _EMPTY
        free = ~np.isin(sources, list(self.given))
        linked &= free & free[:, None] & (sources != sources[:, None])
        if linked.any():
            # An unused input has no effect to trade, unless the fit might as well have used it for its twin.
            used = self._used()[sources]
            linked &= (used & used[:, None]) | ((used | used[:, None]) & (np.abs(support.correlations) > _COPIED))
        labels = sources.copy()
        for first, second in np.argwhere(linked):
            labels[labels == max(labels[first], labels[second])] = min(labels[first], labels[second])
        return [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]

    def influence(self, model: Model) -> Floats:
        """How far shuffling each input moves the fit, as a variance in units of its scale."""
        if id(model) not in self._influences:
            self._influences[id(model)] = self._shuffled(model)
        return self._influences[id(model)]

    @cached_property
    def _influences(self) -> dict[int, Floats]:
        return {}

    def _shuffled(self, model: Model) -> Floats:
        sources = np.array(self.fit.encoding.sources)
        x = np.ascontiguousarray(self.sample()[:, : affordable_points(model, len(sources))])
        function, order = Draws(model, len(x)), np.random.default_rng(0).permutation(x.shape[1])
        sizes = np.zeros(len(self.fit.encoding.inputs))
        for source in range(len(sizes)):
            own = np.flatnonzero(sources == source).tolist()
            part, kept = function.part(own), x[own]
            before, x[own] = part(x), kept[:, order]  # in place: there may be many columns
            sizes[source], x[own] = np.var(part(x) - before), kept
        return sizes

    def _used(self) -> Flags:
        """The inputs that some output depends on. Shrinkage leaves the others small effects, seldom none."""
        used = np.zeros(len(self.fit.encoding.inputs), bool)
        for model in self.fit.models:
            sizes = self.influence(model)
            # Effects that cancel between near copies would inflate the sum, so the fit's own variance caps it.
            whole = min(sizes.sum(), 2 * np.var(model(self.sample()) / model.scale))
            order = np.argsort(sizes)
            used[order] |= np.cumsum(sizes[order]) > _IDLE * whole
        return used

    def at(self, uniform: Floats, groups: Sequence[list[int]] | None = None) -> Floats:
        """Encoded inputs from uniform ones of the same shape, with a Gaussian copula within each group."""
        ranks, encoding = uniform.copy(), self.fit.encoding
        for group in groups or self.groups:
            if len({encoding.sources[column] for column in group}) > 1:
                ranks[group] = self._coupled(uniform[group], group)
        x = np.array([self._values(column, row) for column, row in enumerate(ranks)])
        for flag, source in list(enumerate(encoding.sources))[len(encoding.inputs) :]:
            x[flag] *= source not in self.given
            x[source, x[flag] > 0] = encoding.inputs[source].fill
        return x

    def sample(self) -> Floats:
        """POINTS rows that keep the weak correlations too."""
        columns = len(self.fit.encoding.sources)
        return self.at(lattice(columns), [list(range(columns))])

    def _coupled(self, uniform: Floats, group: list[int]) -> Floats:
        from scipy.special import ndtr, ndtri

        support = self.fit.support
        spectrum, directions = np.linalg.eigh(support.correlations[np.ix_(group, group)])
        root = directions * np.sqrt(np.maximum(spectrum, 0)) @ directions.T
        ranks: Floats = np.clip(ndtr(root @ ndtri(uniform)), 0, 1 - 1e-12)
        bare = np.zeros(ranks.shape[1], bool)  # a copula knows nothing of rings and arches
        for pair in support.pairs:
            if pair.first in group and pair.second in group and np.mean(pair.distances > 0) > _EMPTY:
                cells = ranks[[group.index(pair.first), group.index(pair.second)]] * len(pair.distances)
                bare |= pair.distances[tuple(cells.astype(int))] > 0
        if not bare.all():
            ranks[:, bare] = ranks[:, np.random.default_rng(0).choice(np.flatnonzero(~bare), bare.sum())]
        return ranks

    def _values(self, column: int, ranks: Floats) -> Floats:
        if column in self.given:
            return self.given[column](ranks)
        spreads, encoding = self.fit.support.spreads, self.fit.encoding
        spread = spreads[column]
        if spread.quantiles is None:
            return spread.at(ranks)
        if encoding.inputs[column].gaps:  # step over the ranks of the value that stood in for the gaps
            shares = spreads[encoding.sources.index(column, len(encoding.inputs))].shares
            assert shares is not None
            start = spread.ranks(np.array([encoding.inputs[column].fill])) - shares[-1] / 2
            ranks = ranks * shares[0] + shares[-1] * (ranks * shares[0] > start)
        # An end cell stretches to the most extreme row. Spreading its mass evenly would inflate a long tail.
        steps = np.diff(spread.quantiles)
        for end, last, before in ((0, steps[0], steps[:2][-1]), (1, steps[-1], steps[-2:][0])):
            power = min(np.log(2) * last / max(before, 1e-9 * last, 1e-300) - 1, self.fit.models[0].rows / 128)
            depth = np.maximum(1 - np.abs(ranks - end) * len(steps), 0)
            ranks = ranks + (2 * end - 1) * (depth ** max(power, 1) - depth) / len(steps)
        return spread.at(ranks)
