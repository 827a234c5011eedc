"""The search over families and sizes."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases.cells import Cells
from basisfit.bases.quadrature import graded
from basisfit.passes.data import Data
from basisfit.passes.jobs import Job, finish
from basisfit.passes.moments import Grid
from basisfit.passes.sums import ROUNDING, Sums
from basisfit.projection.choice import Choice, choose
from basisfit.projection.collection import Collection, collections
from basisfit.projection.families import Family, families, trend_axes
from basisfit.projection.greedy import GREEDY, greedy_collection, regrown
from basisfit.projection.nested import NestedFits
from basisfit.projection.options import Projection
from basisfit.spaces.block import Block
from basisfit.spaces.radial import squared_distances

_PILOT_ROWS = 6000
_CLOSE_CALL_ROWS = (40_000, 500_000)  # between these, a tenth of the rows settles what the pilot cannot
_CLOSE = 25.0  # in noise variances: a chain that is further behind in the pilot is dropped
_GRAM_FLOOR = 1e-14  # the share of Σy² that a Gram matrix cannot tell from zero
_ROUNDING_FLOOR = 1e-30


def select(data: Data, options: Projection) -> Job[Choice]:
    """The minimiser of the criterion over all the models searched."""
    tried = list(families(data.variables, options))
    columns = tried[0].columns
    gridded = 0 < len(columns) <= 2 and not (data.complete or data.factors or data.variables.flags)
    if gridded and (choice := (yield from _on_grid(data, options, columns))):
        return choice
    if data.complete or options.box is not None or options.gram_power:
        choice = yield from _grow(data, options, tried)
    else:
        # A pass costs the square of its terms, so fewer rows pick the family and the shape.
        choice = finish(select(data.sampled(_PILOT_ROWS), options))
        some = data.thinned(int(np.clip(data.count / 10, *_CLOSE_CALL_ROWS)))
        choice = yield from _continued(choice, some, options, rivals=True)
        if some is not data:
            choice = yield from _continued(choice, data, options, rivals=False)
    return (yield from _refined(_towards_polynomials(choice, data, options), data, options))


def _continued(pilot: Choice, data: Data, options: Projection, rivals: bool) -> Job[Choice]:
    """The pilot's best model on more rows. With `rivals`, two greedy chains that are close to it compete.

    Polynomials go first among those, since other series converge slowly at the ends, and so lose as rows are added.
    """
    reach = pilot.lowest(pilot.chain)[0] + _CLOSE * pilot.noise_variance
    close = [pilot.fits[c] for c in sorted(range(len(pilot.fits)), key=pilot.lowest) if pilot.lowest(c)[0] < reach]
    chains = [fits for fits in close if fits.chain.shape == GREEDY]
    chains.sort(key=lambda fits: fits.collection.family.name != "legendre")
    greedy = []
    for fits in chains[: 2 if rivals else int(pilot.best.chain.shape == GREEDY)]:
        greedy.append((yield from regrown(fits, data)))
    return (yield from _grow(data, options, [pilot.best.collection.family], pilot, greedy))


def _on_grid(data: Data, options: Projection, columns: tuple[int, ...]) -> Job[Choice | None]:
    """The search from one pass of local moments, or None if the data ask for more than its cells resolve."""
    most = 36 if len(columns) == 2 else 160 if data.count < 3e5 else 320  # functions along one axis
    grid = _grid(data, columns, int(1.6 * most))
    data = yield from data.gridded(grid)
    moments, marginals = data.moments, dict(data.variables.marginals)
    assert moments is not None
    for side, column in enumerate(columns):
        marginals[column] = marginals[column].counted(grid.cells[side].edges, moments.masses(side))
    tried = list(families(replace(data.variables, marginals=marginals), options))
    if options.literal:  # a space that the cells do not resolve then gets a pass of its own
        return (yield from _refined((yield from _grow(data, options, tried)), data, options))
    tried = [replace(family, sizes=tuple(min(size, most) for size in family.sizes)) for family in tried]
    choice = yield from _grow(data, options, tried)
    chain = choice.best.chain
    outgrown = choice.best.collection.levels[chain.members[: chain.ends[choice.model]]].max(initial=0) > 0.85 * most
    if outgrown or choice.noise_variance < _floor(data, 1e-7):
        return None
    return (yield from _refined(choice, data, options, grid))


def _towards_polynomials(choice: Choice, data: Data, options: Projection) -> Choice:
    """Among fits that a Gram matrix cannot tell from exact, polynomials are the ones that go on converging."""
    floor = _floor(data, _GRAM_FLOOR)
    chains = [c for c, fits in enumerate(choice.fits) if fits.collection.family.name == "legendre"]
    if choice.noise_variance > 10 * floor or options.literal or not chains:
        return choice
    chain = min(chains, key=choice.lowest)
    model = choice.lowest(chain)[1]
    exact = choice.fits[chain].residuals[model] < 10 * floor * choice.best.count
    return replace(choice, chain=chain, model=model) if exact else choice


def _grid(data: Data, columns: tuple[int, ...], count: int) -> Grid:
    cells = []
    for column in columns:
        marginal = data.variables.marginals[column]
        low, high = marginal.position(marginal.distinct[[0, -1]], 0.2)
        edges = marginal.at((graded(low, high, count) + np.linspace(low, high, count + 1)) / 2, 0.2)
        edges = np.unique(marginal.unscaled(edges))
        cells.append(Cells(edges if len(edges) > 1 else np.append(edges, edges + 1 + abs(edges))))
    return Grid(columns, tuple(cells))


def _variance(data: Data) -> float:
    """What the noise is set against before stability relaxes. Passing through a mostly constant y proves nothing."""
    return 0.0 if data.sample.mostly_constant else float(data.sample.y.var())


def _floor(data: Data, share: float) -> float:
    return share * max(float(np.mean(data.sample.y**2)), 1e-200)


def _grow(
    data: Data,
    options: Projection,
    tried: list[Family],
    pilot: Choice | None = None,
    chains: Sequence[tuple[Collection, Sums]] = (),
) -> Job[Choice]:
    """Double the size of the promising families until their best model is well inside. Greedy `chains` compete."""
    columns = tried[0].columns
    lines, inputs = trend_axes(data.variables, options, data.count), len(columns)
    only = None if pilot is None else pilot.best.chain.shape
    count = data.effective_count
    most = int(min(count if options.gram_power else max(count / 2, 1), 1000 if inputs == 1 else 800))
    budget = min(most, int(np.clip(4 * count**0.3, 24, 64)) if inputs == 1 else max(100, 4 * inputs))
    budget = budget if pilot is None else min(most, 2 * pilot.length + 10)
    tolerance = 1e-11 if options.literal or options.gram_power else 1e-2
    # Moments in a plane lose two more digits. A term kept on the strength of those makes refinement diverge.
    rounding = ROUNDING * (100 if data.moments is not None and inputs == 2 else 1)
    weighted = data.variables.weighted
    probes = None if options.gram_power and not weighted else _probe_points(data, columns)
    roots = np.sqrt(_weights_at(probes, data, columns)) if weighted and probes is not None else 1.0

    def fitted(collection: Collection, statistics: Sums) -> list[NestedFits]:
        design = None if probes is None else collection.space.design(probes) * roots
        return [NestedFits(collection, chain, statistics, design, rounding, weighted) for chain in collection.chains]

    greedy = [fits for chain in chains for fits in fitted(*chain)]
    interacting = inputs + len(data.variables.categories) > 1 and inputs > 0 and data.complete
    if interacting and options.trend and options.box is None and not options.gram_power:
        greedy += [fits for f in tried if f.nested for fits in fitted(*greedy_collection(f, lines, data))]
    found: dict[int, list[NestedFits]] = {}
    variance = _variance(data)
    growing = [] if only == GREEDY else list(range(len(tried)))
    while True:
        made = [(i, c) for i in growing for c in collections(tried[i], lines, options, budget, only)]
        statistics = yield from data.sums([collection.space for _, collection in made], tolerance)
        found.update({i: [] for i in growing})
        for (i, collection), sums in zip(made, statistics, strict=True):
            found[i] += fitted(collection, sums)
        owners = [i for i, chains in found.items() for _ in chains]
        fits = [*(chain for chains in found.values() for chain in chains), *greedy]
        choice = choose(fits, options, variance, data.response.scale, _floor(data, _GRAM_FLOOR))
        growing = _promising(choice, owners, budget, data, options) if budget < most and options.box is None else []
        if not growing:
            return choice
        budget = min(2 * budget, most)


def _promising(choice: Choice, owners: list[int], budget: int, data: Data, options: Projection) -> list[int]:
    """The families in which larger models may still win."""
    bests: dict[int, tuple[float, int]] = {}
    for chain, owner in enumerate(owners):
        value, model = choice.lowest(chain)
        bests[owner] = min(bests.get(owner, (np.inf, 0)), (value, int(choice.fits[chain].chain.ends[model])))
    ranked = sorted(bests, key=lambda owner: bests[owner])
    if not ranked:
        return []
    if options.gram_power and options.literal:  # the talk's collection ends only where stability does
        reach = {
            o for c, o in enumerate(owners) if choice.admitted[c][-1] and choice.fits[c].chain.ends[-1] >= budget / 8
        }
        hopeful = options.penalty * choice.noise_variance * budget / 2 < bests[ranked[0]][0]
        return [owner for owner in ranked if owner in reach and hopeful]
    if choice.noise_variance > 1.25 * _local_noise(data) and not options.literal:
        return ranked
    inside = 0.35 if choice.noise_variance < 1e-10 else 0.6
    # Once the leader has settled, a family that is behind with more terms cannot catch up.
    # Among boxes alone, the largest may have only half the functions of the set that holds it.
    room = max(int(fits.chain.ends[-1]) for fits in choice.fits) if options.trend is None else budget
    unsettled = [owner for owner in ranked[:3] if bests[owner][1] > inside * min(room, budget)]
    return unsettled if ranked[0] in unsettled or choice.noise_variance < 1e-10 else []


def _local_noise(data: Data) -> float:
    """For one input, a bound on the noise from neighbouring rows: it reveals waves that no small model sees."""
    rows = data.sample
    if len(rows.x) > 1:
        return np.inf
    order = np.argsort(rows.x[0])
    order = order[np.diff(rows.x[0, order], prepend=np.inf) != 0]  # rows at one x may be copies
    if len(order) < 100:
        return np.inf
    y, weights = rows.y[order], rows.weights[order]
    return float(np.mean(np.diff(y) ** 2 / (1 / weights[1:] + 1 / weights[:-1]))) * (1 + 4 / math.sqrt(len(y)))


def _probe_points(data: Data, columns: tuple[int, ...]) -> Floats:
    """Points across the data's range, or with several inputs across their convex hull."""
    x = data.sample.x
    if len(x) == 1 and columns:
        marginal = data.variables.marginals[columns[0]]
        low, high = marginal.position(marginal.distinct[[0, -1]], 0.2)
        return np.append(marginal.unscaled(marginal.at(graded(low, high, 180), 0.2)), np.linspace(*marginal.ends, 20))[
            None
        ]
    some, smooth = data.sample.thinned(200).x, list(columns)
    outer = x[:, np.concatenate([x.argmin(axis=1), x.argmax(axis=1)])]
    between = some.copy()
    between[smooth] = (some + some[:, ::-1])[smooth] / 2
    # On a grid, a polynomial swings most between the outermost levels, where few of those points fall.
    inner = outer.copy()
    for column in columns:
        marginal = data.variables.marginals[column]
        near = marginal.distinct[np.array([[0, 1], [-1, -2]]) % len(marginal.distinct)] @ [0.7, 0.3]
        inner[column, [column, len(x) + column]] = marginal.unscaled(near)
    return np.concatenate([some, outer, between, inner], axis=1)


def _weights_at(probes: Floats, data: Data, columns: tuple[int, ...]) -> Floats:
    """The lesser of the two nearest rows', since a weight can rise steeply between them."""
    rows, lines = data.sample, [data.variables.marginals[column].linear for column in columns]
    points, others = (np.reshape([line.project(x) for line in lines], (-1, x.shape[1])) for x in (probes, rows.x))
    nearest = np.argpartition(squared_distances(points.T, others), min(1, len(rows) - 1), axis=1)[:, :2]
    return np.asarray(rows.weights[nearest].min(axis=1))


def _refined(choice: Choice, data: Data, options: Projection, grid: Grid | None = None) -> Job[Choice]:
    """The Gram matrix squares the condition number. Where that costs digits, the residuals win them back."""
    # A noisy curve loses far less than its standard error until much later.
    harmless = 1e10 if len(data.variables.used) == 1 and not options.literal else 1e8
    for _ in range(3):
        best, length = choice.best, choice.length
        condition = np.max(best.inverse[:length] ** 2 @ best.gram.diagonal(), initial=1)
        before = best.residuals[choice.model]
        fixed = options.dimensions is not None and data.complete
        if not fixed and before > 1e-7 * best.count * _floor(data, 1.0) and condition < harmless:
            break
        space = best.collection.space.subspace(best.terms)
        residuals = data.minus([Block(space.subspace(np.arange(length)), best.coefficients(length))])
        residuals = residuals if grid is None else (yield from residuals.gridded(grid))
        scores = best.scores[:length].copy()
        best.correct((yield from residuals.extended(space, (space, best.gram), 1e-2)), length)
        if before < 1e-7 * best.count * _floor(data, 1.0) or fixed:
            choice = choose([best], options, _variance(data), data.response.scale, _floor(data, _ROUNDING_FLOOR)).among(
                choice
            )
        if (
            choice.length == length
            and np.sum((best.scores[:length] - scores) ** 2) < 1e-8 * best.residuals[choice.model]
        ):
            break
    return choice
