"""Proposers offer terms. `products` starts the search, and each registered one may then add a candidate."""

from basisfit.search.proposers import curves
from basisfit.search.proposers.base import PROPOSERS, Context, register_proposer

__all__ = ["PROPOSERS", "Context", "curves", "register_proposer"]
