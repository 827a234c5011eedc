"""Where the search begins: products on margins of a few styles, or a curve if there is one input."""

from basisfit.passes.data import Data
from basisfit.passes.jobs import finish
from basisfit.search.budget import Budget
from basisfit.search.candidate import Candidate
from basisfit.search.proposers.curves import FEWEST_KNOTS, curve
from basisfit.search.proposers.margins import Style, aligned_basis, turned_basis
from basisfit.search.proposers.products import first_terms, grown
from basisfit.terms.products import ProductBasis
from basisfit.terms.structure import Structure

_PILOT_ROUNDS = 8
_PILOT_KNOTS = 45
_EVEN_DESIGN_ROWS = 300  # with fewer, a design that looks even may not be


def explore(pilot: Data, data: Data, structure: Structure) -> list[Candidate]:
    """A candidate from each start, on a pilot that is in memory. The starts suit all the `data`."""
    budget = Budget.of(data, structure)
    if (column := lone_column(data, structure, budget)) is not None:
        whole = pilot.count == data.count
        term = finish(
            curve(pilot, column, *((budget.knots,) if whole else (min(budget.knots, _PILOT_KNOTS), "pilot")))
        )[0]
        return [finish(Candidate.fitted([term], pilot))]

    def start(basis: ProductBasis) -> Candidate:
        most = budget.pilot_functions
        return finish(grown(first_terms(basis, most, data, structure), pilot, most, _PILOT_ROUNDS))

    def aligned(style: Style) -> Candidate:
        return start(aligned_basis(data, structure, style, budget.resolution))

    curved = (c for c in data.variables.smooth if c not in structure.coordinates and structure.may_curve(c))
    marginals = [data.variables.marginals[column] for column in curved]
    candidates, even = [aligned("even")], all(marginal.even for marginal in marginals)
    if marginals and not structure.cycles:
        if not even or pilot.count < _EVEN_DESIGN_ROWS:
            candidates.append(aligned("ranked"))
        if even and not candidates[0].saturated:  # polynomials need a smooth function, and no empty corner
            candidates.append(aligned("polynomial"))
    leader = max(candidates, key=lambda candidate: candidate.evidence)
    if (basis := turned_basis(data, structure, leader, budget.resolution)) is not None:
        candidates.append(start(basis))
    return candidates


def lone_column(data: Data, structure: Structure, budget: Budget) -> int | None:
    """The only input, if nothing could be multiplied with it. Its main effect is then the whole model."""
    used = data.variables.used
    alone = len(used) == 1 and structure.free(data.variables.smooth) and not (structure.cycles or structure.plain)
    return used[0] if alone and budget.knots >= FEWEST_KNOTS else None
