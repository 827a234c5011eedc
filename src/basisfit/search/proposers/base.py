"""What a proposer is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from basisfit.passes.data import Data
from basisfit.passes.jobs import Job
from basisfit.search.budget import Budget
from basisfit.search.candidate import Candidate
from basisfit.terms.structure import Structure
from basisfit.terms.term import Term


@dataclass(frozen=True)
class Context:
    data: Data  # the rows on which terms are chosen
    all_rows: Data  # those that they will be fitted to
    structure: Structure
    budget: Budget


Proposal = Sequence[Term]  # those of one candidate

# Given the candidates so far, by falling share, it gives any number of proposals. It may ask for passes on the way.
Proposer = Callable[[Sequence[Candidate], Context], Job[list[Proposal]]]
