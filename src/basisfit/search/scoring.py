"""Fisher scoring, for a likelihood that is not linear: reweighted least squares on the same passes."""

from collections.abc import Callable
from functools import partial

import numpy as np

from basisfit.likelihoods import Likelihood
from basisfit.model.solution import Estimate
from basisfit.passes.data import Data
from basisfit.passes.jobs import Job
from basisfit.search.candidate import Candidate
from basisfit.search.stacking import Stack
from basisfit.spaces.block import total

_SEARCHES = 2  # the first is at a rough start, and the second at the fit that it leads to
_ITERATIONS = 20
_SETTLED = 0.05  # the squared change in the predictor over all rows, in noise variances


def scored(data: Data, likelihood: Likelihood, search: Callable[[Data], Job[Stack]]) -> Job[Estimate]:
    working = data.then(partial(likelihood.working, float(np.average(data.sample.y, weights=data.sample.weights))))
    for _ in range(_SEARCHES):
        stack = yield from search(working)
        for _ in range(_ITERATIONS):
            before, refitted = stack.means, []
            working = data.then(partial(likelihood.working, before))
            for candidate in stack.candidates:
                refitted.append((yield from Candidate.fitted(candidate.terms, working)))
            stack, rows = Stack(refitted, stack.shares), working.sample
            change = np.mean(rows.weights * (total(stack.means, rows.x) - total(before, rows.x)) ** 2)
            if change * data.effective_count < _SETTLED * refitted[0].posterior.noise_variance:
                break
    return Estimate(stack.solution(), working)
