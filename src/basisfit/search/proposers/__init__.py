"""Proposers offer terms. `products` starts the search, and each registered one may then add candidates."""

from basisfit.search.proposers import curves, lines, radial
from basisfit.search.proposers.base import PROPOSERS, Context, Proposal, register_proposer

__all__ = ["PROPOSERS", "Context", "Proposal", "curves", "lines", "radial", "register_proposer"]
