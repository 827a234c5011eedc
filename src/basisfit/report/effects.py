"""An input's effect as numbers, which the plots draw and `effect` lists."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from basisfit.answers.effects import partial_dependence
from basisfit.answers.intervals import multiplier
from basisfit.answers.shapes import envelope
from basisfit.arrays import Floats
from basisfit.errors import BasisfitError
from basisfit.report.view import View

POINTS = 100  # along a number
_HELD_RANKS = np.array([0.1, 0.5, 0.9])


def dependence(view: View, held: dict[int, Floats]) -> Floats:
    """The mean change in the predictor where these inputs are held, and the ends of its 95% interval.

    Only the first of the inputs varies.
    """
    own = [c for column in held for c in view.columns(column)]
    draws = view.model.scale * partial_dependence(view.draws, view.background, own, view.through(held)[own])
    half = multiplier(view.model, view.x, 0.95, "confidence") * np.sqrt(np.mean((draws[1:] - draws[0]) ** 2, axis=0))
    ends = np.array([draws[0] - half, draws[0] + half])
    for way in (one.slope for one in view.model.constraints if one.slope and one.column == next(iter(held))):
        ends = envelope(*ends[:, ::way])[:, ::way]
    return np.vstack([draws[0], ends])


def shown(view: View, changes: Floats | float) -> Floats:
    """Under a link, a change in the predictor is shown as a ratio."""
    link = view.model.likelihood.link
    return np.asarray(link.ratios(view.typical_predictor, np.asarray(changes)) if link.ratio else changes)


def records(view: View, column: int, by: int | None) -> Iterator[dict[str, Any]]:
    if by == column:
        raise BasisfitError(f"an effect of {view.inputs[column].name!r} cannot be by itself: name another input")
    grid = view.grid(column, POINTS)
    for held, named in [({}, {})] if by is None else _settings(view, by, len(grid)):
        each = shown(view, dependence(view, {column: grid} | held)).tolist()
        for value, effect, lower, upper in zip(view.inputs[column].shown(grid).tolist(), *each, strict=True):
            yield {"output": view.model.name, **named, "value": value, "effect": effect, "lower": lower, "upper": upper}


def _settings(view: View, by: int, count: int) -> list[tuple[dict[int, Floats], dict[str, Any]]]:
    """Each label, or a low, a middle and a high number: encoded, and as the user knows it."""
    described = view.inputs[by]
    values = view.grid(by) if described.kind == "label" else np.unique(view.fit.support.spreads[by].at(_HELD_RANKS))
    pairs = zip(values, described.shown(values).tolist(), strict=True)
    return [({by: np.full(count, value)}, {"by": name}) for value, name in pairs]
