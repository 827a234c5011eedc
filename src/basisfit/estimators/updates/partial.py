"""What `partial_fit` needs: a space that no row has a say in, and a projection renewed from sums."""

from collections.abc import Mapping, Sequence

import numpy as np

from basisfit.bases import Basis
from basisfit.estimators.options import BasisOption
from basisfit.estimators.updates.refit import scaled_sums
from basisfit.estimators.updates.statistics import Statistics
from basisfit.model.fit import Fit
from basisfit.projection.estimator import Search
from basisfit.projection.options import Projection


def all_placed(basis: BasisOption) -> bool:
    """Whether every basis is given, with its position."""
    given = basis.values() if isinstance(basis, Mapping) else np.atleast_1d(np.array(basis, object))
    return all(isinstance(one, Basis) and None not in vars(one).values() for one in given)


def renewed(statistics: Statistics, searches: Sequence[Search], options: Projection) -> tuple[Fit, list[Search]]:
    """The fit of all the rows so far, and each output's search with the statistics of its first space."""
    fit, pool = statistics.refit()._fit, statistics._pool
    assert pool.totals is not None
    outputs = zip(searches, pool.frozen.models, scaled_sums(pool.totals), strict=True)
    return fit, [search.renewed(sums[0][0].absorbed(model.factors), options) for search, model, sums in outputs]
