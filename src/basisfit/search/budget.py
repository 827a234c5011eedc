"""How much work a search may do. No figure falls as the rows grow."""

from dataclasses import dataclass

import numpy as np

from basisfit.limits import MAX_TERMS
from basisfit.passes.data import Data
from basisfit.terms.structure import Structure

PILOT_ROWS = 4000  # on which every start is explored
_SEARCH_ROWS = (50_000, 500_000)  # between these, a tenth of the rows chooses the terms that all are then fitted in
_FUNCTIONS = (450, 1400)  # a factorisation costs their cube
_LEVEL_SUMS = 2e7  # numbers, since each level of a large category has a sum for every function
MOST_MEMBERS = 4
_KNOTS = 700
_CENTRES, _CENTRES_PER_ROOT = (1200, 2000), 16  # with the root of the rows, between these
_MEMBER_COST = 0.15  # once passes over the rows take most of the time


@dataclass(frozen=True)
class Budget:
    search_rows: int
    pilot_functions: int  # products in a candidate, while starts are explored
    functions: int  # and later
    resolution: int  # the most functions along one margin
    knots: int  # the most intervals of a curve's spline
    centres: int  # of radial functions
    members: int  # in the stack
    coarse_knots: bool  # whether each function is so costly that a curve starts with few
    member_cost: float  # the share of its estimation error that a stack must save, to carry one more member

    @classmethod
    def of(cls, data: Data, structure: Structure) -> "Budget":
        variables, count = data.variables, data.effective_count
        main_effects = sum(variables.categories.values()) + 3 * len(variables.used)
        affordable = min(MAX_TERMS, _LEVEL_SUMS / (1 + sum(factor.levels for factor in data.factors)))

        def functions(wanted: float) -> int:
            return int(min(structure.max_terms or np.clip(max(wanted, main_effects), *_FUNCTIONS), affordable))

        # The more inputs share the rows, the less detail each can show.
        resolutions = np.clip([count / 4, 1.2 * count**0.5, 0.7 * count**0.5], [6, 8, 8], [150, 80, 48])
        # One input is summed in cells, so its search can afford every row.
        return cls(
            data.count if len(variables.used) == 1 else int(np.clip(data.count / 10, *_SEARCH_ROWS)),
            functions(0),
            functions(count / 2),
            int(resolutions[min(max(len(variables.smooth), 1), 3) - 1]),
            min(_KNOTS, (structure.max_terms or MAX_TERMS) - 3),
            int(min(np.clip(_CENTRES_PER_ROOT * count**0.5, *_CENTRES), affordable)),
            1 if structure.max_terms else MOST_MEMBERS,
            affordable < _FUNCTIONS[1],
            _MEMBER_COST * data.count / (data.count + _SEARCH_ROWS[0]),
        )
