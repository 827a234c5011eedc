"""The prior of a main effect: a mixture of smooth priors and single features, all within one cubic spline."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from basisfit.arrays import Floats
from basisfit.bases import Spline
from basisfit.passes.sums import Sums
from basisfit.posterior.curve_family import Effort, Positions, features, fine_priors, smooth_priors
from basisfit.posterior.evidence import Dispersion, log_sum
from basisfit.posterior.posterior import Posterior
from basisfit.posterior.prior import Normal, Prior
from basisfit.posterior.spectral import Component, Dictionary, Mixture, PseudoRows, Scan, Spectrum, with_features
from basisfit.spaces.axis import Axis
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.smooth_axes import collocation
from basisfit.tuning import TUNING

_IN_MEAN, _IN_COVARIANCE = 1e-4, 0.02  # the weights, beside the largest, from which a component counts in each
_MOST_KEPT = 0.99  # a normal prior cannot keep more than all of a least-squares coefficient, though a mixture can
_FAINT = 1e-7  # of the largest posterior variance: a direction below it is dropped
_QUIETEST, _LOUDEST = 1e-11, 1e3  # noise variances, where y has variance 1
_USUAL_RANGE = 3.0  # of y, in its standard deviations
_SCALES_TRIED = 6  # at which features are tried


@dataclass(frozen=True, eq=False)
class CurvePosterior(Posterior):
    """The mixture's own moments. By Stein's lemma its whole covariance gives the leverages."""

    mean: Floats
    root: Floats  # its last column is the constant's
    determined: Floats
    noise_variance: float
    evidence: float
    featured: float  # the probability that there is a feature

    @property
    def prior_root(self) -> Floats:  # type: ignore[override]
        return self.root[:, :0]


@dataclass(frozen=True)
class Site:
    """A normal prior that stands in for the mixture, and what it needs to give the same residual and evidence."""

    normal: Normal
    excess: Floats  # a root of the posterior variance that no normal prior can give
    squares: float
    log_scale: float
    featured: float


@dataclass(frozen=True, eq=False)
class CurvePrior(Prior):
    """For the B-splines of `axis`. A `site` is `current` if it was matched to the rows that are being fitted."""

    name = "curve"

    axis: Axis
    marginal: Marginal
    effort: Effort = "full"
    least_noise: float = 0.0
    site: Site | None = None
    current: bool = False

    @cached_property
    def _collocation(self) -> tuple[Positions, Floats]:
        """Priors give functions by their values at some points. The matrix turns those into coefficients."""
        assert isinstance(self.axis.basis, Spline)
        points, interpolate = collocation(self.axis.basis)
        old, new = self.axis.coordinate, self.marginal.linear  # later rows may be scaled otherwise
        points = (points / old.weights[0] + (old.centres[0] - new.centres[0])) * new.weights[0]
        return Positions(self.marginal, points), interpolate

    def normal(self, freedom: float) -> Normal:
        """Until there is a site, the roughest of the smooth priors at a wide scale."""
        if self.site is not None:
            return self.site.normal
        positions, interpolate = self._collocation
        root = interpolate @ np.column_stack([next(smooth_priors(positions, "pilot")).root, positions.reach])
        return replace(Normal.fixed(np.full(root.shape[1], np.log(freedom))), root=root)

    def posterior(self, sums: Sums) -> CurvePosterior:
        positions, interpolate = self._collocation
        rows = PseudoRows(sums, interpolate, self.least_noise)
        components = _components(rows, positions, self.effort)
        evidences = np.array([component.evidence for component in components])
        weights = np.exp((evidences - evidences.max()) / TUNING.temperature)
        likely = [components[k] for k in np.flatnonzero(weights > _IN_MEAN)]
        shares = weights[weights > _IN_MEAN] / weights[weights > _IN_MEAN].sum()
        mean, root, noise = _moments(likely, shares)
        dimension = min(1 + float(np.sum((rows.matrix @ root) ** 2)) / noise, 1 + len(rows.target))
        if root.shape[1] > len(root):
            root = np.asarray(np.linalg.qr(root.T, mode="r")).T
        root = np.column_stack([(root - rows.averaging @ root) / noise**0.5, np.full(len(mean), rows.weight**-0.5)])
        return CurvePosterior(
            interpolate @ (mean - rows.averaging @ mean) + rows.level,
            interpolate @ root,
            np.full(len(mean), dimension / len(mean)),
            noise,
            log_sum(evidences) - np.log(rows.weight) / 2,
            float(shares @ [component.featured for component in likely]),
        )

    def matched(self, cavity: Sums) -> Self:
        """With the site under which these sums give the mixture's posterior mean and covariance.

        Along directions where the posterior's precision is 1 and the cavity's is `kept`, the site's is 1 − kept. Its
        mean lies where it balances the pull of the residuals. `squares` and `log_scale` then restore the mixture's
        noise variance and evidence.
        """
        posterior = self.posterior(cavity)
        variances, directions = np.linalg.eigh(posterior.root[:, :-1] @ posterior.root[:, :-1].T)
        root = (directions * np.sqrt(np.maximum(variances, 0)))[:, variances > _FAINT * variances[-1]]
        kept, turn = np.linalg.eigh(root.T @ cavity.gram @ root)
        root, beyond = root @ turn, kept > _MOST_KEPT
        narrowing = np.where(beyond, _MOST_KEPT / np.maximum(kept, _MOST_KEPT), 1)
        excess = (root * np.sqrt((1 - narrowing) * posterior.noise_variance))[:, beyond]
        root, precision = root * np.sqrt(narrowing), 1 - kept * narrowing
        residuals = cavity.minus(posterior.mean)
        shift = root.T @ residuals.cross / precision
        normal = replace(Normal.fixed(-np.log(precision)), root=root, mean=posterior.mean - root @ shift)
        residual = posterior.noise_variance * cavity.freedom
        evidence = Dispersion.of(cavity).log_evidence(np.log(cavity.gram.sum()) - np.log(precision).sum(), residual)
        squares = residual - residuals.squares - float(shift**2 @ precision)
        site = Site(normal, excess, squares, posterior.evidence - float(evidence), posterior.featured)
        return replace(self, site=site, current=True)


def _moments(components: list[Component], shares: Floats) -> tuple[Floats, Floats, float]:
    """The mixture's mean, a root of its covariance, and its noise variance."""
    means = np.column_stack([np.mean([view.mean() for view in one.views], axis=0) for one in components])
    mean, counted = means @ shares, np.flatnonzero(shares > _IN_COVARIANCE * shares.max())
    columns = [(means - mean[:, None]) * np.sqrt(shares)]
    for k in counted:
        roots = [view.roots() for view in components[k].views]
        columns.append((shares[k] / shares[counted].sum()) ** 0.5 * roots[-1][0])
        columns += [shares[k] ** 0.5 * between for _, between in roots]
    return mean, np.column_stack(columns), float(shares @ [one.views[-1].noise_variance for one in components])


def _components(rows: PseudoRows, positions: Positions, effort: Effort) -> list[Component]:
    """Each smooth prior beside an optional line, and some of them with features."""
    tried = list(smooth_priors(positions, effort))
    roughest = Spectrum(rows, tried[0], 10 * _QUIETEST)
    if effort == "full" and roughest.too_coarse(rows):
        tried = [*fine_priors(positions), *tried]
        roughest = Spectrum(rows, tried[0], 10 * _QUIETEST)
    noise = float(np.clip(roughest.noise_variance(rows), _QUIETEST, _LOUDEST))
    signal = noise**-0.5  # y's spread of 1, in units of the noise
    sizes = np.sqrt(np.sum((rows.matrix @ positions.lines) ** 2, axis=0) / rows.weight)
    optional = np.column_stack([np.zeros(len(positions.points)), positions.lines * signal / np.maximum(sizes, 1e-300)])
    lines = Dictionary(rows, optional, np.zeros(optional.shape[1]))
    inside, spread = (positions.position >= 0) & (positions.position <= 1), (rows.squares / rows.weight) ** 0.5
    limit = TUNING.tame_error * max(roughest.fitted_range(rows, inside), _USUAL_RANGE * spread)
    components, backgrounds = [], []
    for prior in tried:
        spectrum = Spectrum(rows, prior, noise)
        if prior.root.shape[1] > 2:  # a line or a parabola may carry on
            spectrum.keep_tame(rows, limit)
        smooth = Mixture(Scan(rows, spectrum, lines, np.arange(len(spectrum.scales))), [])
        # A line or a parabola is already in its own prior, so the optional line only counts it again.
        components.append(Component(smooth.evidence - np.log(2) * (prior.root.shape[1] < 3), [smooth]))
        backgrounds += [smooth] * prior.features
    if backgrounds:
        values, log_odds = features(positions)
        shapes = Dictionary(rows, values * (TUNING.feature_size * signal), log_odds)
    for smooth in backgrounds[::-1]:
        # Features take over some of the prior's work, so its scale can only fall.
        spectrum, rival = smooth.scan.prior, max(component.evidence for component in components)
        top = min(int(smooth.weights.sum(axis=1).argmax()) + 2, len(spectrum.scales) - 1)
        count = _SCALES_TRIED if len(spectrum.spectrum) > 1 else _SCALES_TRIED // 2
        scale_indices = np.unique(np.linspace(0, top, count).round().astype(int))
        skipped = np.log((top + 1) / len(scale_indices))
        found = with_features(Scan(rows, spectrum, shapes, scale_indices), smooth.evidence - skipped, rival - skipped)
        components += [replace(component, evidence=component.evidence + skipped) for component in found]
    return components
