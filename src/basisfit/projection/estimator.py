"""The projection estimator: the selected least-squares fit, with its errors and the record of the search."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from basisfit.arrays import Floats
from basisfit.errors import StabilityWarning
from basisfit.likelihoods.noise_function import fit_shape, relative_noise, reweighed
from basisfit.model.member import Member
from basisfit.model.model import Selection
from basisfit.model.solution import Estimate, Solution, standard_residuals
from basisfit.passes.data import Data
from basisfit.passes.jobs import Job
from basisfit.passes.sums import Sums, orthonormalised
from basisfit.projection.choice import Choice, PathEntry, choose
from basisfit.projection.greedy import GREEDY, chosen_parameters
from basisfit.projection.margins import with_stable_margins
from basisfit.projection.nested import NestedFits
from basisfit.projection.options import Projection
from basisfit.projection.search import select
from basisfit.spaces.block import Block


@dataclass(frozen=True)
class Search:
    """The whole search in the user's units. It holds Gram matrices, so it stays out of the model file."""

    choice: Choice
    inputs: int
    centre: float
    scale: float

    def dimensions(self, fits: NestedFits, model: int) -> tuple[int, ...]:
        """The number of basis functions along each input."""
        levels = fits.collection.levels[fits.chain.members[: fits.chain.ends[model]]]
        sizes = np.zeros(self.inputs, int)
        columns = list(fits.collection.family.columns)
        sizes[columns] = levels.max(axis=0, initial=-1)[: len(columns)] + 1
        return tuple(sizes.tolist())

    def renewed(self, statistics: Sums, options: Projection) -> "Search":
        """A search of one fixed model, from the statistics of more rows."""
        best = self.choice.best
        fits = NestedFits(best.collection, best.chain, statistics, None)
        return replace(self, choice=choose([fits], options, 1.0, self.scale, 1e-300))

    def _criteria(self, chain: int) -> Floats:
        best = self.choice.best
        shift = self.centre * (self.centre + 2 * self.scale * best.cross[0] / best.count) if self.centre else 0.0
        return (self.choice.criteria[chain] - best.squares) * self.scale**2 / best.count - shift

    @cached_property
    def candidates(self) -> list[PathEntry]:
        choice = self.choice
        return [
            PathEntry(
                fits.collection.family.name,
                fits.chain.shape,
                self.dimensions(fits, model),
                int(fits.ranks[model]),
                float(fits.sup_norms[model]),
                fits.inverse_norm(model),
                float(fits.christoffel[model] * fits.count) or np.nan,
                bool(choice.admitted[chain][model]),
                float(criterion),
                (chain, model) == (choice.chain, choice.model),
            )
            for chain, fits in enumerate(choice.fits)
            for model, criterion in enumerate(self._criteria(chain))
        ]

    def selection(self) -> Selection:
        """The winning chain, or for a family that is not nested, its ladder of sizes."""
        choice, best = self.choice, self.choice.best
        family = best.collection.family
        chains = (
            [choice.chain] if family.nested else [c for c, f in enumerate(choice.fits) if f.collection.family is family]
        )
        ranks = np.concatenate([choice.fits[chain].ranks for chain in chains])
        criteria = np.concatenate([self._criteria(chain) for chain in chains])
        order = np.lexsort((criteria, ranks))
        order = order[np.diff(ranks[order], prepend=-1) > 0]
        admitted = np.concatenate([choice.admitted[chain] for chain in chains])
        return Selection(
            family.name,
            best.chain.shape,
            self.dimensions(best, choice.model),
            choice.noise_variance * self.scale**2,
            tuple(ranks[order].tolist()),
            tuple(criteria[order].tolist()),
            tuple(admitted[order].tolist()),
        )

    def coefficients(self) -> tuple[Floats, Floats]:
        """Those of the basis part in lexicographic order, and of the trend columns that it does not span."""
        best, length = self.choice.best, self.choice.length
        collection, trend = best.collection, best.collection.trend_size
        fitted = best.coefficients(length) * self.scale
        if collection.constant:
            fitted[0] += self.centre
        levels = collection.levels[best.chain.members[: length - trend]]
        order = np.append(trend + np.lexsort(levels.T[::-1]) if len(levels) else [], np.arange(trend)).astype(int)
        gram = best.gram[:length, :length]
        inverse = orthonormalised(gram[order][:, order])
        if not inverse.diagonal()[length - trend :].all():
            fitted[order] = inverse.T @ (inverse @ (gram @ fitted)[order])
        return fitted[order[: length - trend]], fitted[:trend]


def project(data: Data, options: Projection) -> Job[tuple[Estimate, Search]]:
    choice = yield from select(data, options)
    best = choice.best
    if not choice.admitted[choice.chain][choice.model]:
        warnings.warn(
            f"the model of dimensions {options.dimensions} fails the {options.stability} stability test "
            f"(it needs beta >= {best.needed_beta(choice.model, options):.3g}), so it may swing between and "
            "beyond the data: lower the dimensions, or let them be selected",
            StabilityWarning,
            stacklevel=2,
        )
    noise = choice.noise_variance
    solution = yield from _solution(choice, data, options, noise, None)
    residuals = standard_residuals(data, solution)
    shape = fit_shape(residuals, data.variables)
    noisy = None if shape is None else reweighed(data, shape, 2.0)
    if shape is not None:
        noise = float(np.mean((residuals.y / relative_noise(shape, residuals.x)) ** 2)) + shape.slack
        solution = yield from _solution(choice, data, options, noise, noisy)
        data = reweighed(data, shape)
    if options.dimensions is None and len(data.variables.smooth) > 1:
        solution = replace(solution, errors=solution.errors + _rival_errors(choice))
    response = data.response
    search = Search(choice, max(data.variables.sources) + 1, response.centre, response.scale)
    return Estimate(solution, data, shape), search


def error_root(inverse: Floats, meat: Floats | None) -> Floats:
    """A root of the covariance of the orthonormal terms' coefficients. `meat` weighs rows by their noise variance."""
    if meat is None:
        return np.eye(len(inverse))
    spectrum, directions = np.linalg.eigh(inverse @ meat @ inverse.T)
    return np.asarray(directions * np.sqrt(np.maximum(spectrum, 0)))


def _rival_errors(choice: Choice) -> tuple[Block, ...]:
    """The errors of the model that a light penalty would pick, among those not grown from the data.

    With several inputs the next terms of one chain point in few directions, and the bias lies in many. Its size follows
    the mean noise variance, which made the choice, even where the noise is small.
    """
    rivals = [
        (fits.residuals[model] + 1.5 * choice.noise_variance * fits.ranks[model], chain, model)
        for chain, fits in enumerate(choice.fits)
        for model in np.flatnonzero(choice.admitted[chain] & (fits.chain.shape != GREEDY)).tolist()
    ]
    if not rivals:
        return ()
    _, chain, model = min(rivals)
    fits, length = choice.fits[chain], choice.fits[chain].lengths[model]
    space, inverse = fits.collection.space.subspace(fits.terms[:length]), fits.inverse[:length, :length]
    return (Block.with_errors(space, np.zeros(length), inverse.T * choice.noise_variance**0.5),)


def _solution(choice: Choice, data: Data, options: Projection, noise: float, noisy: Data | None) -> Job[Solution]:
    """`noisy` weighs the rows by their noise variance, for the sandwich covariance of an unweighted fit.

    A selected model also carries the error of the next few terms: their variance, and their bias as estimated.
    """
    best, length = choice.best, choice.length
    stable = best.lengths[choice.admitted[choice.chain]].max(initial=0)
    wider = int(np.clip(1.1 * length + 5, length, max(stable, length))) if options.dimensions is None else length
    space, inverse = best.collection.space.subspace(best.terms[:wider]), best.inverse[:wider, :wider]
    free = [column for column in data.variables.smooth if column not in options.bases]
    space = with_stable_margins(space, inverse[:length, :length], data, free)
    meat = None if noisy is None else (yield from noisy.sums([space]))[0].gram
    errors = error_root(inverse, meat)
    root = inverse.T[:length, :length] @ errors[:length] * noise**0.5
    block = Block.with_errors(space.subspace(np.arange(length)), best.coefficients(length), root)
    further_errors: tuple[Block, ...] = ()
    if wider > length:
        further = np.column_stack(
            [np.eye(wider - length) * choice.noise_variance**0.5, best.scores[length:wider] / 2**0.5]
        )
        further_errors = (Block.with_errors(space, np.zeros(wider), inverse.T[:, length:] @ further),)
    limit = "fixed" if options.dimensions else "precision" if noise < 1e-20 else choice.limit
    if limit == "noise" and best.chain.ends[choice.model] >= 0.9 * max(f.chain.ends[-1] for f in choice.fits) > 20:
        limit = "terms"
    member = Member(block, determined=(inverse.diagonal()[:length] != 0).astype(np.float32))
    inverse_precision = replace(block, root=root / max(noise, 1e-300) ** 0.5)
    rank, chosen = int(best.ranks[choice.model]), chosen_parameters(best, length, choice.noise_variance)
    return Solution((member,), (inverse_precision,), noise, rank, limit, further_errors, chosen)
