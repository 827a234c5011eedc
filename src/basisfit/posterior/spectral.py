"""The spectral solver: one prior at every scale at once, alone and with a few single features added.

The rows are first reduced to as many pseudo-rows as the spline has functions, so nothing here depends
on their number. Functions are given by their values at the collocation points.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from basisfit.arrays import Flags, Floats, Integers
from basisfit.passes.sums import ROUNDING, Sums
from basisfit.posterior.curve_family import SmoothPrior
from basisfit.posterior.evidence import NEGLIGIBLE_LOG, Dispersion, ScalePath
from basisfit.tuning import TUNING

_MOST_FEATURES = 6
_PICKS = 24  # evenly spaced draws that stand for a mixture in its covariance
_PLAUSIBLE_SCALES = 8  # beforehand; the rest of the grid of scales is there for rare data
_HEADROOM = 9  # the grid of log scales ends this far beyond what the noise calls for
_RULED_OUT = 1e9
_EXACT_FIT_COST = 0.3  # for each unit of log scale, since few rows can also be passed through exactly
_SETBACK, _HOPELESS = 2.0, 8.0  # in log evidence: behind the step before, and behind a rival


class PseudoRows:
    """`target` ≈ `matrix` · values with unit weights, after the constant is taken out."""

    def __init__(self, sums: Sums, interpolate: Floats, least_noise: float = 0.0) -> None:
        totals = sums.gram.sum(axis=0)  # B-splines add up to 1
        self.weight = float(totals.sum())
        self.level = float(sums.cross.sum()) / self.weight
        self.averaging = totals @ interpolate / self.weight
        spectrum, directions = np.linalg.eigh(sums.gram - np.outer(totals, totals) / self.weight)
        kept = spectrum > 10 * ROUNDING * sums.gram.diagonal().max()
        roots, directions = np.sqrt(spectrum[kept]), directions[:, kept].T
        self.matrix = roots[:, None] * directions @ interpolate
        self.target = directions @ (sums.cross - self.level * totals) / roots
        self.dispersion = Dispersion.of(sums)
        explained = float(self.target @ self.target)
        self.squares = max(sums.squares - self.weight * self.level**2, explained * (1 + 1e-12), 1e-200)
        self.floor = max(ROUNDING * self.squares, least_noise * sums.freedom)


class Dictionary:
    """Single functions that can join a prior, each with a Gaussian amplitude in units of the noise."""

    def __init__(self, rows: PseudoRows, values: Floats, log_odds: Floats) -> None:
        self.values, self.log_odds = values, log_odds
        self.columns = rows.matrix @ values
        self.squares = np.einsum("ij,ij->j", self.columns, self.columns)
        self.cross = rows.target @ self.columns


class Spectrum:
    """One prior in the basis where the data and the prior are both diagonal. `kept` is (scales, rank)."""

    def __init__(self, rows: PseudoRows, prior: SmoothPrior, noise: float) -> None:
        """The prior's scales run up to well beyond what this noise variance calls for."""
        columns = rows.matrix @ prior.root
        spectrum, directions = np.linalg.eigh(columns.T @ columns)
        total = max(spectrum.sum(), 1e-300)
        seen = spectrum > 1e-14 * total
        self.spread = prior.root @ directions / total**0.5  # includes what the data cannot see
        self.spectrum = np.maximum(spectrum, 0) / total
        directions = directions[:, seen] / np.sqrt(spectrum[seen])
        self.functions, self.columns = prior.root @ directions, columns @ directions
        self.target = rows.target @ self.columns
        self.scales = np.exp(np.arange(0, np.log(rows.weight / noise) + _HEADROOM))
        self.kept, self.log_determinant, explained = ScalePath.of(self.spectrum[seen], self.target, self.scales)
        self.log_odds = prior.log_odds - np.log(_PLAUSIBLE_SCALES)
        self.residual = np.maximum(rows.squares - explained, rows.floor)

    def noise_variance(self, rows: PseudoRows) -> float:
        """At the scale of highest evidence."""
        return float(rows.dispersion.variance(self.residual[self._best(rows)]))

    def keep_tame(self, rows: PseudoRows, limit: float) -> None:
        """Rule out the scales at which the standard error passes a limit anywhere, as in a sparse tail."""
        spread = self.spread - rows.averaging @ self.spread  # the constant is fitted apart
        variances = spread**2 @ (self.scales / (1 + self.scales * self.spectrum[:, None]))
        wild = variances.max(axis=0) * rows.dispersion.variance(self.residual) > limit**2
        wild[0] = False
        self.log_determinant = self.log_determinant + _RULED_OUT * wild

    def fitted_range(self, rows: PseudoRows, inside: Flags) -> float:
        """That of the fit at the scale of highest evidence, over the points `inside` the data."""
        values = self.functions @ (self.kept[self._best(rows)] * self.target)
        return float(np.ptp(values[inside])) if inside.any() else 0.0

    def _best(self, rows: PseudoRows) -> int:
        logs = rows.dispersion.log_evidence(self.log_determinant, self.residual) - _EXACT_FIT_COST * np.log(self.scales)
        return int(logs.argmax())

    def too_coarse(self, rows: PseudoRows) -> bool:
        """Whether the spline explains more than this prior can at any scale, by an F test."""
        explained, spare = float(rows.target @ rows.target), rows.dispersion.freedom - len(rows.target)
        missed, further = explained - float(self.target @ self.target), len(rows.target) - len(self.target)
        noise = (rows.squares - explained) / max(spare, 1)
        return spare > 10 and missed > max(noise * (2 * further + 20), 1e-7 * rows.squares)


class Scan:
    """A prior at some of its scales, against every entry of a dictionary."""

    def __init__(self, rows: PseudoRows, prior: Spectrum, dictionary: Dictionary, scale_indices: Integers) -> None:
        self.rows, self.prior, self.dictionary, self.scale_indices = rows, prior, dictionary, scale_indices
        self.kept = prior.kept[scale_indices]
        self.overlap = prior.columns.T @ dictionary.columns
        self.precision = 1 + np.maximum(dictionary.squares - self.kept @ self.overlap**2, 0)
        self.score = dictionary.cross - self.kept * prior.target @ self.overlap


class Mixture:
    """The posterior over a scan's scales and one more entry, given that the entries `fixed` are in."""

    def __init__(self, scan: Scan, fixed: list[int]) -> None:
        self.scan, self.fixed = scan, fixed
        rows, prior, dictionary = scan.rows, scan.prior, scan.dictionary
        precision, score = scan.precision, scan.score
        log_determinant, residual = prior.log_determinant[scan.scale_indices], prior.residual[scan.scale_indices]
        if fixed:
            shared = dictionary.columns[:, fixed].T @ dictionary.columns
            shared = shared - (scan.kept[:, None, :] * scan.overlap[:, fixed].T) @ scan.overlap
            inner = shared[:, :, fixed] + (1 + 1e-9 * dictionary.squares[fixed]) * np.eye(len(fixed))
            self.inverse = np.linalg.inv(inner)
            self.alone = (self.inverse @ score[:, fixed, None])[..., 0]
            self.traded = self.inverse @ shared  # what each entry takes from the fixed ones' amplitudes
            residual = residual - np.sum(self.alone * score[:, fixed], axis=1)
            precision = np.maximum(precision - np.einsum("lfa,lfa->la", shared, self.traded), 1)
            score = score - (self.alone[:, None, :] @ shared)[:, 0]
            log_determinant = log_determinant + np.linalg.slogdet(inner)[1]
        self.precision, self.amplitude = precision, score / precision
        self.residual = np.maximum(residual[:, None] - score * self.amplitude, rows.floor)
        logs = rows.dispersion.log_evidence(log_determinant[:, None] + np.log(precision), self.residual)
        logs += dictionary.log_odds + (prior.log_odds + dictionary.log_odds[fixed].sum())
        logs[:, fixed] = -np.inf
        top = logs.max()
        weights = np.exp(np.maximum(logs - top, NEGLIGIBLE_LOG) / TUNING.temperature)
        self.weights = weights / weights.sum()
        self.evidence = float(top + TUNING.temperature * np.log(weights.sum()))
        self.by_entry = self.weights.sum(axis=0)
        self.best = int(self.by_entry.argmax())

    @cached_property
    def noise_variance(self) -> float:
        return float(self.scan.rows.dispersion.variance(np.sum(self.weights * self.residual)))

    def mean(self) -> Floats:
        scan, values = self.scan, self.scan.dictionary.values
        amplitudes, by_scale = self.weights * self.amplitude, self.weights.sum(axis=1)[:, None]
        if self.fixed:
            amplitudes[:, self.fixed] += by_scale * self.alone - (self.traded @ amplitudes[..., None])[..., 0]
        smooth = np.sum(scan.kept * (by_scale * scan.prior.target - amplitudes @ scan.overlap.T), axis=0)
        return np.asarray(values @ amplitudes.sum(axis=0) + scan.prior.functions @ smooth)

    def _net(self, scale_indices: Integers, entries: Integers) -> Floats:
        """Each entry less what the prior, at the matching scale, would absorb of it."""
        scan = self.scan
        absorbed = scan.prior.functions @ (scan.kept[scale_indices].T * scan.overlap[:, entries])
        return np.asarray(scan.dictionary.values[:, entries] - absorbed)

    def roots(self) -> tuple[Floats, Floats]:
        """Two roots of the covariance: as if the scale and the entry were known, and from not knowing them."""
        scan, by_scale = self.scan, self.weights.sum(axis=1)
        picks = np.searchsorted(np.cumsum(self.weights), (np.arange(_PICKS) + 0.5) / _PICKS)
        scale_indices, entries = np.unravel_index(picks, self.weights.shape)
        scales, spectrum = scan.prior.scales[scan.scale_indices, None], scan.prior.spectrum
        known = [scan.prior.spread * np.sqrt(by_scale @ (scales / (1 + scales * spectrum)))]
        net, means = (
            self._net(scale_indices, entries),
            scan.prior.functions @ (scan.kept[scale_indices] * scan.prior.target).T,
        )
        if self.fixed:
            count = len(self.fixed)
            fixed = self._net(np.repeat(scale_indices, count), np.tile(self.fixed, _PICKS)).reshape(-1, _PICKS, count)
            net -= np.einsum("kpf,pf->kp", fixed, self.traded[scale_indices, :, entries])
            means += np.einsum("kpf,pf->kp", fixed, self.alone[scale_indices])
            variances, directions = np.linalg.eigh(self.inverse[scale_indices[_PICKS // 2]])
            known.append(fixed[:, _PICKS // 2] @ directions * np.sqrt(np.maximum(variances, 0)))
        means += net * self.amplitude[scale_indices, entries]
        known.append(net / np.sqrt(_PICKS * self.precision[scale_indices, entries]))
        between = (means - means.mean(axis=1, keepdims=True)) / _PICKS**0.5
        return np.column_stack(known) * self.noise_variance**0.5, between


@dataclass(frozen=True)
class Component:
    """One posterior, seen through one mixture for each of its features."""

    evidence: float
    views: list[Mixture]
    featured: bool = False


def with_features(scan: Scan, before: float, rival: float) -> list[Component]:
    """Add features to a prior whose evidence was `before`, while that rises fast enough to reach a `rival`.

    Each feature in turn is freed again, so that it can move and its place is averaged over.
    """
    components: list[Component] = []
    chosen: list[int] = []
    summed = 0.0  # a fixed feature stands for all its likely places, which its own view has summed over
    for left in range(_MOST_FEATURES - 1, -1, -1):
        views = [Mixture(scan, chosen)]
        chosen, evidence = [*chosen, views[0].best], views[0].evidence + summed
        hopeful = evidence > before - _SETBACK and evidence + left * max(evidence - before, 0) / 2 > rival - _HOPELESS
        if hopeful:
            for _ in range(len(chosen) - 1):
                views.append(Mixture(scan, chosen[1:]))
                chosen = [*chosen[1:], views[-1].best]
            sums = [-float(np.log(view.by_entry.max())) for view in views]
            evidence, summed = views[-1].evidence + sum(sums[:-1]), sum(sums)
        components.append(Component(evidence, views, featured=True))
        if not hopeful or (evidence < before and len(chosen) > 1):
            break
        before = evidence
    return components
