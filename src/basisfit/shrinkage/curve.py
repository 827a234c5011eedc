"""The default fit for one input: the average of all candidates, as one cubic spline."""

import numpy as np

from basisfit.accumulate.statistics import Statistics
from basisfit.bases import Spline
from basisfit.model.solution import Solution
from basisfit.shrinkage.curve_evidence import (
    Candidate,
    Dictionary,
    Mixture,
    PseudoRows,
    Scan,
    Spectrum,
    log_sum,
    with_features,
)
from basisfit.shrinkage.curve_priors import Ruler, features, priors
from basisfit.spaces.block import Block, triangular_root
from basisfit.spaces.marginal import Marginal
from basisfit.spaces.smooth_axes import collocation
from basisfit.spaces.space import Space
from basisfit.tuning import T

_MOST_FEATURES = 6


def average_curves(space: Space, statistics: Statistics, marginal: Marginal, quick: bool = False) -> Solution:
    """`space` is the carrier. With `quick`, only a few candidates are tried."""
    spline = space.axes[0].basis
    assert isinstance(spline, Spline)
    points, interpolate = collocation(spline)
    rows = PseudoRows(statistics, interpolate)
    linear = space.axes[0].coordinate  # the marginal may come from later rows, and so be scaled otherwise
    points = (points / linear.weights[0] + (linear.centres[0] - marginal.linear.centres[0])) * marginal.linear.weights[0]
    candidates = _candidates(rows, Ruler(marginal, points), quick)
    evidences = np.array([candidate.evidence for candidate in candidates])
    weights = np.exp((evidences - evidences.max()) / T("temper", 1.15))
    if T('dbg',0): print([(len(c.views[0].scan.prior.spectrum),len(c.views[0].fixed)+(c.views[0].weights.shape[1]>5),round(w/weights.sum(),2)) for c,w in zip(candidates,weights) if w>.02])
    likely = [
        (weight, c.views)
        for weight, c in zip(weights / weights.sum(), candidates, strict=True)
        if weight > 1e-4
    ]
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
    limit = "terms" if dimension > 0.7 * len(space) else "noise"
    return Solution((block,), noise, dimension, limit, log_sum(evidences) - np.log(rows.weight) / 2)


def _candidates(rows: PseudoRows, ruler: Ruler, quick: bool) -> list[Candidate]:
    tried = list(priors(ruler, quick))
    rough = Spectrum(rows, tried[0], 1e-10)
    # Few rows can also be passed through exactly, so very high ratios of signal to noise start at a disadvantage.
    logs = rough.log_odds - rows.freedom / 2 * np.log(rough.residual) - 0.3 * np.log(rough.scales)
    noise = float(np.clip(rough.residual[logs.argmax()] / rows.freedom, 1e-11, 1e3))
    signal = noise**-0.5  # y's spread of 1, in units of the noise
    sizes = np.sqrt(np.sum((rows.matrix @ ruler.lines) ** 2, axis=0) / rows.weight)
    optional = np.column_stack(
        [np.zeros(len(ruler.points)), ruler.lines * signal / np.maximum(sizes, 1e-300)]
    )
    lines = Dictionary(rows, optional, np.zeros(optional.shape[1]))
    shapes = None
    candidates = []
    for prior in tried:
        spectrum = Spectrum(rows, prior, noise)
        smooth = Mixture(Scan(rows, spectrum, lines, np.arange(len(spectrum.scales))), [])
        # A line or a parabola is already in its own prior, so the optional line only counts it again.
        candidates.append(Candidate(smooth.evidence - np.log(2) * (prior.root.shape[1] < 3), [smooth]))
        if prior.features and T("atoms", 1):
            if shapes is None:
                values, log_odds = features(ruler)
                shapes = Dictionary(rows, values * (T("ag", 1.5) * signal), log_odds)
            # Features take over some of the prior's work, so its scale can only fall.
            top = min(int(smooth.weights.sum(axis=1).argmax()) + 2, len(spectrum.scales) - 1)
            penalties = np.unique(np.linspace(0, top, 7).round().astype(int))
            skipped = np.log((top + 1) / len(penalties))
            found = with_features(Scan(rows, spectrum, shapes, penalties), _MOST_FEATURES)
            candidates += [Candidate(c.evidence + skipped, c.views) for c in found]
    return candidates
