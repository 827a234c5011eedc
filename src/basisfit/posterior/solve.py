"""The posterior of several terms together, from their priors and their sums."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from basisfit.arrays import Floats
from basisfit.passes.sums import Sums, orthonormalised
from basisfit.posterior.curve_prior import CurvePrior
from basisfit.posterior.dense import Centred, Dense, lapack, maximise_evidence
from basisfit.posterior.evidence import Dispersion
from basisfit.posterior.posterior import Posterior
from basisfit.posterior.prior import Normal, Prior, Unpenalised


def solve(priors: Sequence[Prior], sums: Sums, steps: int) -> tuple[Posterior, tuple[Prior, ...]]:
    """The posterior, and the priors as the evidence has tuned them in at most `steps` Newton steps.

    The sums are those of the constant and then each prior's functions, or of a lone curve's B-splines, which span
    the constant themselves. A curve's prior is a mixture. Beside other terms it is replaced by the normal prior
    that gives the same posterior moments, as in expectation propagation.
    """
    if len(priors) == 1 and isinstance(priors[0], CurvePrior):
        return priors[0].posterior(sums), (priors[0],)
    priors, sums = list(priors), replace(sums, count=sums.count - _unpenalised_rank(priors, sums))
    for place, prior in enumerate(priors):
        if isinstance(prior, CurvePrior) and not prior.current:
            priors[place] = prior.matched(cavity(priors, place, sums))
    normals = [prior.normal(sums.freedom) for prior in priors]
    sites = [prior.site for prior in priors if isinstance(prior, CurvePrior) and prior.site]
    reduced = _reduced(sums, normals)
    reduced = replace(reduced, squares=reduced.squares + sum(site.squares for site in sites))
    dense, values, evidence = maximise_evidence(Centred.of(reduced), _joined(normals), steps)
    pieces = _pieces(values, [len(normal.parameters) for normal in normals])
    tuned = tuple(prior.tuned(own) for prior, own in zip(priors, pieces, strict=True))
    return Joint(dense, tuned, normals, evidence + sum(site.log_scale for site in sites)), tuned


@dataclass(frozen=True, eq=False)
class Joint(Posterior):
    """A dense posterior, seen in the terms' own coefficients."""

    dense: Dense
    priors: Sequence[Prior]
    normals: Sequence[Normal]
    evidence: float

    @property
    def noise_variance(self) -> float:  # type: ignore[override]
        return self.dense.noise_variance

    def places(self, term: int) -> slice:
        """Where a term's coefficients are in `dense`."""
        ends = np.cumsum([0, *(len(normal.offsets) for normal in self.normals)])
        return slice(*ends[term : term + 2].tolist())

    @cached_property
    def mean(self) -> Floats:  # type: ignore[override]
        return _expanded(self.dense.mean(), self.normals) + _prior_mean(self.normals)

    @cached_property
    def root(self) -> Floats:  # type: ignore[override]
        return _expanded(self.dense.root(), self.normals)

    @cached_property
    def determined(self) -> Floats:  # type: ignore[override]
        shares = (self.dense.determined[self.places(term)] for term in range(len(self.normals)))
        pairs = zip(shares, self.normals, strict=True)
        return np.concatenate([[1.0], *(s if n.root is None else np.full(n.size, s.sum() / n.size) for s, n in pairs)])

    @cached_property
    def prior_root(self) -> Floats:  # type: ignore[override]
        roots, start = [_expanded(self.dense.parameter_root(), self.normals)], 1
        for prior, normal in zip(self.priors, self.normals, strict=True):
            if isinstance(prior, CurvePrior) and prior.site:
                roots.append(np.pad(prior.site.excess, ((start, len(roots[0]) - start - normal.size), (0, 0))))
            start += normal.size
        return np.hstack(roots)


def evidence_alone(sums: Sums, log_variances: Floats) -> float:
    """For independent coefficients of the functions after the constant."""
    if not len(log_variances):
        centred = Centred.of(sums)
        return float(centred.dispersion.log_evidence(np.log(centred.weight), centred.squares))
    return maximise_evidence(Centred.of(sums), Normal.fixed(log_variances), 0)[2]


def _unpenalised_rank(priors: Sequence[Prior], sums: Sums) -> int:
    """The degrees of freedom that unpenalised terms take from the noise, as in restricted maximum likelihood."""
    if not any(isinstance(prior, Unpenalised) for prior in priors):
        return 0
    free = [np.full(prior.normal(sums.freedom).size, isinstance(prior, Unpenalised)) for prior in priors]
    gram = sums.of_functions(np.flatnonzero(np.concatenate([[True], *free]))).gram
    return int(np.count_nonzero(orthonormalised(gram).diagonal())) - 1


def cavity(priors: Sequence[Prior], place: int, sums: Sums) -> Sums:
    """The sums of one term's functions, with every other term integrated out."""
    normals = [prior.normal(sums.freedom) for prior in priors]
    normals[place] = Normal.fixed(np.zeros(normals[place].size))
    reduced, ends = _reduced(sums, normals), np.cumsum([1, *(len(normal.offsets) for normal in normals)])
    own = np.arange(ends[place], ends[place + 1])
    if not len(others := np.setdiff1d(np.arange(1, ends[-1]), own)):
        return reduced.of_functions(own)
    rest = reduced.of_functions(others)
    weight = float(sums.gram[0, 0])
    uncentred = Centred(rest.gram, rest.cross, rest.squares, Dispersion.of(sums), weight, np.empty(0), 0.0)
    dense = Dense(uncentred, _joined(normals).log_variances[others - 1], np.empty((len(others), 0)))
    shared = np.column_stack([reduced.gram[np.ix_(others, own)], rest.cross]) * dense.scales[:, None]
    shared = lapack().dtrtrs(dense.factor, shared, lower=1)[0]
    taken, alone = shared.T @ shared, reduced.of_functions(own)
    sites = (p.site for at, p in enumerate(priors) if at != place and isinstance(p, CurvePrior) and p.site)
    squares = alone.squares - taken[-1, -1] + sum(site.squares for site in sites)
    return replace(sums, gram=alone.gram - taken[:-1, :-1], cross=alone.cross - taken[-1, :-1], squares=squares)


def _joined(normals: Sequence[Normal]) -> Normal:
    """The prior of all the terms' z."""
    from scipy.linalg import block_diag

    if len(normals) == 1:
        return normals[0]
    return Normal(
        np.concatenate([normal.offsets for normal in normals]),
        block_diag(*(normal.features for normal in normals)),
        np.concatenate([normal.parameters for normal in normals]),
        np.hstack([normal.hyperprior for normal in normals]),
        np.concatenate([np.broadcast_to(normal.integrated, len(normal.offsets)) for normal in normals]),
        np.concatenate([np.broadcast_to(normal.bounded, len(normal.offsets)) for normal in normals]),
        scarcity=sum(normal.scarcity for normal in normals),
    )


def _pieces(values: Floats, sizes: Sequence[int]) -> list[Floats]:
    return [values[start:stop] for start, stop in pairwise(np.cumsum([0, *sizes]))]


def _prior_mean(normals: Sequence[Normal]) -> Floats:
    return np.concatenate([[0.0], *(np.zeros(n.size) if n.mean is None else n.mean for n in normals)])


def _reduced(sums: Sums, normals: Sequence[Normal]) -> Sums:
    """The sums of the functions that the z multiply, and of y less the prior mean."""
    if all(normal.root is None for normal in normals):
        return sums

    def reduce(values: Floats) -> Floats:
        pairs = zip(_pieces(values[1:], [normal.size for normal in normals]), normals, strict=True)
        return np.concatenate([values[:1], *(own if n.root is None else n.root.T @ own for own, n in pairs)])

    sums = sums.minus(_prior_mean(normals))
    return replace(sums, gram=reduce(reduce(sums.gram).T), cross=reduce(sums.cross))


def _expanded(values: Floats, normals: Sequence[Normal]) -> Floats:
    """From the constant and the z to the constant and the terms' coefficients."""
    pairs = zip(_pieces(values[1:], [len(normal.offsets) for normal in normals]), normals, strict=True)
    return np.concatenate([values[:1], *(own if n.root is None else n.root @ own for own, n in pairs)])
