"""Proposers offer terms. `products` starts the search; each of PROPOSERS then sees what those before it have made.

The other files serve one of them: `margins`, `score_tests` and `pruning` the products, `knots` the curves, and
`features` and `metric` the radial functions.
"""

from basisfit.search.proposers import between_groups, curves, lines, radial
from basisfit.search.proposers.base import Context, Proposal, Proposer

PROPOSERS: list[Proposer] = [curves.curves, lines.lines, radial.radial, between_groups.between_groups]

__all__ = ["PROPOSERS", "Context", "Proposal"]
