"""The posterior of one prior at every penalty at once, alone and with a few single features added.

The rows are first reduced to as many pseudo-rows as the carrier has functions, so nothing here depends
on their number. Functions are given by their values at the collocation points.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.passes.statistics import Statistics
from basisfit.search.curve_priors import Prior

TEMPERATURE = 1.15  # flattens the weights a little, since no prior is exactly right
_MOST_FEATURES = 6
_PICKS = 24  # evenly spaced draws that stand for a mixture in its covariance


def log_sum(logs: Floats) -> float:
    top = logs.max()
    return float(top + np.log(np.exp(np.maximum(logs - top, -60)).sum()))


class PseudoRows:
    """`target` ≈ `matrix` · values with unit weights, after the constant is taken out."""

    def __init__(self, statistics: Statistics, interpolate: Floats, least_noise: float = 0.0) -> None:
        sums = statistics.gram.sum(axis=0)  # B-splines add up to 1
        self.weight = float(sums.sum())
        self.level = float(statistics.cross.sum()) / self.weight
        self.averaging = sums @ interpolate / self.weight
        spectrum, directions = np.linalg.eigh(statistics.gram - np.outer(sums, sums) / self.weight)
        kept = spectrum > 1e-12 * statistics.gram.diagonal().max()
        roots, directions = np.sqrt(spectrum[kept]), directions[:, kept].T
        self.matrix = roots[:, None] * directions @ interpolate
        self.target = directions @ (statistics.cross - self.level * sums) / roots
        self.freedom = max(statistics.count - 1, 1)
        explained = float(self.target @ self.target)
        self.squares = max(statistics.squares - self.weight * self.level**2, explained * (1 + 1e-12), 1e-200)
        self.floor = max(1e-13 * self.squares, least_noise * self.freedom)


class Dictionary:
    """Single functions that can join a prior, each with a Gaussian amplitude in units of the noise."""

    def __init__(self, rows: PseudoRows, values: Floats, log_odds: Floats) -> None:
        self.values, self.log_odds = values, log_odds
        self.columns = rows.matrix @ values
        self.squares = np.einsum("ij,ij->j", self.columns, self.columns)
        self.cross = rows.target @ self.columns


class Spectrum:
    """One prior in the basis where the data and the prior are both diagonal. `kept` is (penalties, rank)."""

    def __init__(self, rows: PseudoRows, prior: Prior, noise: float) -> None:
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
        logs = np.arange(0, np.log(rows.weight / noise) + 9)
        self.scales = np.exp(logs)
        ratios = self.scales[:, None] * self.spectrum[seen]
        self.kept = ratios / (1 + ratios)
        # About eight scales are plausible beforehand; the rest of the grid is there for rare data.
        self.log_odds = prior.log_odds - np.log1p(ratios).sum(axis=1) / 2 - np.log(8)
        self.residual = np.maximum(rows.squares - self.kept @ self.target**2, rows.floor)

    def too_coarse(self, rows: PseudoRows) -> bool:
        """Whether the carrier explains more than this prior can at any scale, by an F test."""
        explained, spare = float(rows.target @ rows.target), rows.freedom - len(rows.target)
        missed, further = explained - float(self.target @ self.target), len(rows.target) - len(self.target)
        noise = (rows.squares - explained) / max(spare, 1)
        return spare > 10 and missed > max(noise * (2 * further + 20), 1e-7 * rows.squares)


class Scan:
    """A prior at some of its penalties, against every entry of a dictionary."""

    def __init__(self, rows: PseudoRows, prior: Spectrum, dictionary: Dictionary, penalties: Integers) -> None:
        self.rows, self.prior, self.dictionary, self.penalties = rows, prior, dictionary, penalties
        self.kept = prior.kept[penalties]
        self.overlap = prior.columns.T @ dictionary.columns
        self.precision = 1 + np.maximum(dictionary.squares - self.kept @ self.overlap**2, 0)
        self.score = dictionary.cross - self.kept * prior.target @ self.overlap


class Mixture:
    """The posterior over a scan's penalties and one more entry, given that the entries `fixed` are in."""

    def __init__(self, scan: Scan, fixed: list[int]) -> None:
        self.scan, self.fixed = scan, fixed
        rows, prior, dictionary = scan.rows, scan.prior, scan.dictionary
        precision, score = scan.precision, scan.score
        log_odds, residual = prior.log_odds[scan.penalties], prior.residual[scan.penalties]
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
            log_odds = log_odds - np.linalg.slogdet(inner)[1] / 2 + dictionary.log_odds[fixed].sum()
        self.precision, self.amplitude = precision, score / precision
        self.residual = np.maximum(residual[:, None] - score * self.amplitude, rows.floor)
        logs = log_odds[:, None] + dictionary.log_odds - (np.log(precision) + rows.freedom * np.log(self.residual)) / 2
        logs[:, fixed] = -np.inf
        top = logs.max()
        weights = np.exp(np.maximum(logs - top, -60) / TEMPERATURE)
        self.weights = weights / weights.sum()
        self.evidence = float(top + TEMPERATURE * np.log(weights.sum()))
        self.by_entry = self.weights.sum(axis=0)
        self.best = int(self.by_entry.argmax())

    @cached_property
    def noise_variance(self) -> float:
        return float(np.sum(self.weights * self.residual)) / self.scan.rows.freedom

    def mean(self) -> Floats:
        scan, values = self.scan, self.scan.dictionary.values
        amplitudes, by_penalty = self.weights * self.amplitude, self.weights.sum(axis=1)[:, None]
        if self.fixed:
            amplitudes[:, self.fixed] += by_penalty * self.alone - (self.traded @ amplitudes[..., None])[..., 0]
        smooth = np.sum(scan.kept * (by_penalty * scan.prior.target - amplitudes @ scan.overlap.T), axis=0)
        return np.asarray(values @ amplitudes.sum(axis=0) + scan.prior.functions @ smooth)

    def _net(self, penalties: Integers, entries: Integers) -> Floats:
        """Each entry less what the prior, at the matching penalty, would absorb of it."""
        scan = self.scan
        absorbed = scan.prior.functions @ (scan.kept[penalties].T * scan.overlap[:, entries])
        return np.asarray(scan.dictionary.values[:, entries] - absorbed)

    def roots(self) -> tuple[Floats, Floats]:
        """Two roots of the covariance: as if the penalty and the entry were known, and from doubt about them."""
        scan, by_penalty = self.scan, self.weights.sum(axis=1)
        picks = np.searchsorted(np.cumsum(self.weights), (np.arange(_PICKS) + 0.5) / _PICKS)
        penalties, entries = np.unravel_index(picks, self.weights.shape)
        scales, spectrum = scan.prior.scales[scan.penalties, None], scan.prior.spectrum
        known = [scan.prior.spread * np.sqrt(by_penalty @ (scales / (1 + scales * spectrum)))]
        net, means = (
            self._net(penalties, entries),
            scan.prior.functions @ (scan.kept[penalties] * scan.prior.target).T,
        )
        if self.fixed:
            count = len(self.fixed)
            fixed = self._net(np.repeat(penalties, count), np.tile(self.fixed, _PICKS)).reshape(-1, _PICKS, count)
            net -= np.einsum("kpf,pf->kp", fixed, self.traded[penalties, :, entries])
            means += np.einsum("kpf,pf->kp", fixed, self.alone[penalties])
            variances, directions = np.linalg.eigh(self.inverse[penalties[_PICKS // 2]])
            known.append(fixed[:, _PICKS // 2] @ directions * np.sqrt(np.maximum(variances, 0)))
        means += net * self.amplitude[penalties, entries]
        known.append(net / np.sqrt(_PICKS * self.precision[penalties, entries]))
        doubt = (means - means.mean(axis=1, keepdims=True)) / _PICKS**0.5
        return np.column_stack(known) * self.noise_variance**0.5, doubt


@dataclass(frozen=True)
class Candidate:
    """One posterior, seen through one mixture for each of its features."""

    evidence: float
    views: list[Mixture]


def with_features(scan: Scan, before: float, rival: float) -> list[Candidate]:
    """Add features to a prior whose evidence was `before`, while that rises fast enough to reach a `rival`.

    Each feature in turn is freed again, so that it can move and its place is averaged over.
    """
    candidates: list[Candidate] = []
    chosen: list[int] = []
    spread = 0.0  # a fixed feature stands for all its likely places, which its own view has summed over
    for left in range(_MOST_FEATURES - 1, -1, -1):
        views = [Mixture(scan, chosen)]
        chosen, evidence = [*chosen, views[0].best], views[0].evidence + spread
        hopeful = evidence > before - 2 and evidence + left * max(evidence - before, 0) / 2 > rival - 8
        if hopeful:
            for _ in range(len(chosen) - 1):
                views.append(Mixture(scan, chosen[1:]))
                chosen = [*chosen[1:], views[-1].best]
            spreads = [-float(np.log(view.by_entry.max())) for view in views]
            evidence, spread = views[-1].evidence + sum(spreads[:-1]), sum(spreads)
        candidates.append(Candidate(evidence, views))
        if not hopeful or (evidence < before and len(chosen) > 1):
            break
        before = evidence
    return candidates
