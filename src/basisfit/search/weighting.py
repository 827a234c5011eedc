"""From a fit that takes the noise to be even and Gaussian, to one that allows for what the residuals show.

Weights are efficient if the model is right, but they smooth away detail where the noise is large, and that
is where squared errors are made. Heavy tails make a flexible curve chase single rows. So plain, weighted
and cautious fits are blended by their estimated error.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from basisfit.model.noise import Estimate, Shape, fit_shape, kurtosis, reweighed, standard_residuals
from basisfit.model.solution import Solution
from basisfit.passes.jobs import Job
from basisfit.passes.reader import Reader
from basisfit.passes.statistics import Rows
from basisfit.search.curve import Curve
from basisfit.search.draft import Draft
from basisfit.search.frames import map_marginals
from basisfit.search.stacking import convex_shares, error_products
from basisfit.search.surface import Stack

# The parameters that leverages do not show. A full curve has searched for features, and weights were fitted too.
_CURVE_FEES = (12, 2, 8, 4)  # full and cautious, then the same with weights
_SURFACE_FEES = (6, 6)  # without and with weights


def allow_for_noise(draft: Draft) -> Job[Estimate]:
    """`draft` is the plain fit on all the rows."""
    reader, plain, form = draft.reader, draft.solution, draft.form
    if not draft.noisy:
        return Estimate(plain, reader)
    residuals = standard_residuals(reader, plain)
    shape = _noise_shape(residuals, draft)
    if shape is None and not _heavy_tailed(residuals):
        return Estimate(plain, reader)
    independent = reader.serial is None and not reader.factors and reader.copies < 1.2  # or neighbours show no noise
    along = reader.variables.smooth[0] if isinstance(form, Curve) and independent else None

    def cautious(form: Curve | Stack, reader: Reader) -> list[Solution]:
        return [form.cautious(reader)] if isinstance(form, Curve) and along is not None else []

    if along is not None:  # the plain fit's residuals lack whatever noise it has chased
        shape = _noise_shape(replace(reader.sample, y=reader.sample.roughness(along)), draft)
    fits, weighted, sound = [(fit, reader) for fit in (plain, *cautious(form, reader))], reweighed(reader, shape), 0
    if shape is not None:
        form, sound = (yield from form.reweighed(weighted)), len(fits)
        fits += [(fit, weighted) for fit in (form.solution(), *cautious(form, weighted))]
    fees = (_SURFACE_FEES if along is None else _CURVE_FEES)[: len(fits)]
    return Estimate(_blended(fits, fees, sound, along) if len(fits) > 1 else plain, weighted, shape)


def _heavy_tailed(residuals: Rows) -> bool:
    return kurtosis(residuals.y) > 3.5 + 3 * math.sqrt(24 / len(residuals))


def _noise_shape(residuals: Rows, draft: Draft) -> Shape | None:
    variables, pair = draft.reader.variables, draft.structure.coordinates
    if pair:  # the noise function must turn with the map too
        turned = dict(zip(pair, map_marginals(draft.reader.sample.x, pair), strict=True))
        variables = replace(variables, marginals=variables.marginals | turned)
    return fit_shape(residuals, variables)


def _blended(fits: Sequence[tuple[Solution, Reader]], fees: Sequence[float], sound: int, along: int | None) -> Solution:
    """Errors are those of the leading fit from number `sound` on, and the blend's distance from it is a doubt."""
    shares = convex_shares(error_products(fits, fees, along), len(fits))
    solutions = [solution for solution, _ in fits]
    leader = solutions[sound + int(shares[sound:].argmax())]
    blocks, doubts = [], list(leader.doubt)
    for place, block in enumerate(leader.blocks):
        coefficients = shares @ [solution.blocks[place].coefficients for solution in solutions]
        blocks.append(replace(block, coefficients=coefficients))
        if (shift := coefficients - block.coefficients).any():
            doubts.append(block.doubt(shift[:, None]))
    return replace(leader, blocks=tuple(blocks), doubt=tuple(doubts), limit=solutions[0].limit)
