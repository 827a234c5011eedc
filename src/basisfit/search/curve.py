"""The default fit for one input: the average of all candidates, as one cubic spline."""

from dataclasses import dataclass, replace

import numpy as np

from basisfit.bases import Spline
from basisfit.bases.cells import Cells
from basisfit.model.solution import Limit, Solution
from basisfit.passes.jobs import Job
from basisfit.passes.moments import Grid
from basisfit.passes.reader import Reader
from basisfit.passes.statistics import Statistics
from basisfit.search.curve_evidence import (
    TEMPERATURE,
    Candidate,
    Dictionary,
    Mixture,
    PseudoRows,
    Scan,
    Spectrum,
    log_sum,
    with_features,
)
from basisfit.search.curve_priors import Effort, Ruler, features, fine_priors, priors
from basisfit.spaces.block import Block, triangular_root
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.smooth_axes import collocation
from basisfit.spaces.space import Space


@dataclass(frozen=True)
class Curve:
    """A carrier with its statistics."""

    space: Space
    statistics: Statistics
    marginal: Marginal

    def solution(self, effort: Effort = "full") -> Solution:
        return average_curves(self.space, self.statistics, self.marginal, effort)

    def cautious(self, reader: Reader) -> Solution:
        """With no prior that could single out a row, and no claim of far less noise than neighbours show."""
        rough = reader.sample.roughness(self.space.axes[0].coordinate.columns[0])
        least = 0.7 * float(np.mean(rough**2))
        return average_curves(self.space, self.statistics, self.marginal, "cautious", least)

    def reweighed(self, reader: Reader) -> Job["Curve"]:
        """The same carrier, for other weights on the same rows."""
        axis = self.space.axes[0]
        cells = Cells(np.unique(self.marginal.unscaled(axis.basis.breaks(axis.size))))
        reader = yield from reader.gridded(Grid(axis.coordinate.columns, (cells,)))
        return replace(self, statistics=(yield from reader.statistics([self.space]))[0])


def average_curves(
    space: Space, statistics: Statistics, marginal: Marginal, effort: Effort = "full", least_noise: float = 0.0
) -> Solution:
    """`space` is the carrier."""
    spline = space.axes[0].basis
    assert isinstance(spline, Spline)
    points, interpolate = collocation(spline)
    rows = PseudoRows(statistics, interpolate, least_noise)
    old, new = space.axes[0].coordinate, marginal.linear  # later rows may be scaled otherwise
    points = (points / old.weights[0] + (old.centres[0] - new.centres[0])) * new.weights[0]
    candidates = _candidates(rows, Ruler(marginal, points), effort)
    evidences = np.array([candidate.evidence for candidate in candidates])
    weights = np.exp((evidences - evidences.max()) / TEMPERATURE)
    likely = [(weight, c.views) for weight, c in zip(weights / weights.sum(), candidates, strict=True) if weight > 1e-4]
    shares = np.array([weight for weight, _ in likely]) / sum(weight for weight, _ in likely)
    means = np.column_stack([np.mean([view.mean() for view in views], axis=0) for _, views in likely])
    mean = means @ shares
    noise = float(shares @ [views[-1].noise_variance for _, views in likely])

    known, doubts = [], [(means - mean[:, None]) * np.sqrt(shares)]
    for share, (_, views) in zip(shares, likely, strict=True):
        if share > 0.02 * shares.max():
            roots = [view.roots() for view in views]
            known.append(share**0.5 * roots[-1][0])
            doubts += [share**0.5 * doubt for _, doubt in roots]
    within = np.column_stack(known) / shares[shares > 0.02 * shares.max()].sum() ** 0.5
    root = np.column_stack([within, *doubts])
    dimension = min(1 + float(np.sum((rows.matrix @ root) ** 2)) / noise, 1 + len(rows.target))  # by Stein's lemma
    root = np.column_stack([root - rows.averaging @ root, np.full(len(points), (noise / rows.weight) ** 0.5)])
    coefficients = interpolate @ (mean - rows.averaging @ mean) + rows.level
    block = Block(space, coefficients, triangular_root(interpolate @ root))
    limit: Limit = "terms" if dimension > 0.7 * len(space) else "noise"
    return Solution((block,), noise, dimension, limit, log_sum(evidences) - np.log(rows.weight) / 2)


def _candidates(rows: PseudoRows, ruler: Ruler, effort: Effort) -> list[Candidate]:
    tried = list(priors(ruler, effort))
    rough = Spectrum(rows, tried[0], 1e-10)
    if effort == "full" and rough.too_coarse(rows):
        tried = [*fine_priors(ruler), *tried]
        rough = Spectrum(rows, tried[0], 1e-10)
    # Few rows can also be passed through exactly, so very high ratios of signal to noise start at a disadvantage.
    logs = rough.log_odds - rows.freedom / 2 * np.log(rough.residual) - 0.3 * np.log(rough.scales)
    noise = float(np.clip(rough.residual[logs.argmax()] / rows.freedom, 1e-11, 1e3))
    signal = noise**-0.5  # y's spread of 1, in units of the noise
    sizes = np.sqrt(np.sum((rows.matrix @ ruler.lines) ** 2, axis=0) / rows.weight)
    optional = np.column_stack([np.zeros(len(ruler.points)), ruler.lines * signal / np.maximum(sizes, 1e-300)])
    lines = Dictionary(rows, optional, np.zeros(optional.shape[1]))
    candidates, backgrounds = [], []
    for prior in tried:
        spectrum = Spectrum(rows, prior, noise)
        smooth = Mixture(Scan(rows, spectrum, lines, np.arange(len(spectrum.scales))), [])
        # A line or a parabola is already in its own prior, so the optional line only counts it again.
        candidates.append(Candidate(smooth.evidence - np.log(2) * (prior.root.shape[1] < 3), [smooth]))
        backgrounds += [smooth] * prior.features
    if backgrounds:
        values, log_odds = features(ruler)
        shapes = Dictionary(rows, values * (1.5 * signal), log_odds)
    for smooth in backgrounds[::-1]:
        # Features take over some of the prior's work, so its scale can only fall.
        spectrum, rival = smooth.scan.prior, max(candidate.evidence for candidate in candidates)
        top = min(int(smooth.weights.sum(axis=1).argmax()) + 2, len(spectrum.scales) - 1)
        penalties = np.unique(np.linspace(0, top, 6 if len(spectrum.spectrum) > 1 else 3).round().astype(int))
        skipped = np.log((top + 1) / len(penalties))
        found = with_features(Scan(rows, spectrum, shapes, penalties), smooth.evidence - skipped, rival - skipped)
        candidates += [Candidate(candidate.evidence + skipped, candidate.views) for candidate in found]
    return candidates
