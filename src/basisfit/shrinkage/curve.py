"""The default fit for one input: the average of all candidates, as one cubic spline."""

import numpy as np

from basisfit.accumulate.statistics import Statistics
from basisfit.bases import Spline
from basisfit.model.solution import Limit, Solution
from basisfit.shrinkage.curve_evidence import (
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
from basisfit.shrinkage.curve_priors import Prior, Ruler, features, priors
from basisfit.spaces.block import Block, triangular_root
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.smooth_axes import collocation
from basisfit.spaces.space import Space


def average_curves(space: Space, statistics: Statistics, marginal: Marginal, quick: bool = False) -> Solution:
    """`space` is the carrier. With `quick`, only a few candidates are tried."""
    spline = space.axes[0].basis
    assert isinstance(spline, Spline)
    points, interpolate = collocation(spline)
    rows = PseudoRows(statistics, interpolate)
    linear = space.axes[0].coordinate  # the marginal may come from later rows, and so be scaled otherwise
    points = (points / linear.weights[0] + (linear.centres[0] - marginal.linear.centres[0])) * marginal.linear.weights[
        0
    ]
    ruler = Ruler(marginal, points)
    candidates = _candidates(rows, ruler, list(priors(ruler, quick)))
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


def _candidates(rows: PseudoRows, ruler: Ruler, tried: list[Prior]) -> list[Candidate]:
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
