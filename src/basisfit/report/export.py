"""The fitted function as Python source that needs only NumPy. Names and labels enter it as literals alone."""

import builtins
import keyword
import pprint
import textwrap
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment

from basisfit import bases
from basisfit.errors import BasisfitError
from basisfit.model.fit import Fit
from basisfit.spaces.axis import Axis
from basisfit.spaces.block import Block
from basisfit.spaces.radial import RadialSpace
from basisfit.spaces.tensor import TensorSpace
from basisfit.tables.encoding import as_numbers
from basisfit.tables.spelling import MISSING_LABELS, Spelling, missing_codes
from basisfit.tables.zones import SEVERAL_ZONES

_BUILT_IN = [family for family in vars(bases).values() if isinstance(family, type)]


def to_python(fit: Fit, name: str) -> str:
    if not name.isidentifier() or keyword.iskeyword(name) or hasattr(builtins, name):
        raise BasisfitError(f"name must be an identifier that Python does not use itself, not {name!r}")
    outputs = [
        (
            float(model.centre),
            float(model.scale),
            [_block(part) for b in model.blocks for part in b.parts if part.coefficients.any()],
        )
        for model in fit.models
    ]
    inputs = [
        (
            column.name,
            column.kind,
            list(column.levels),
            bool(column.gaps),
            float(column.fill),
            [*column.missing_codes],
            [] if column.gaps else stand_ins.tolist(),
        )
        for column, stand_ins in zip(fit.encoding.inputs, fit.support.stand_ins, strict=False)
    ]
    template = files("basisfit.report").joinpath("templates/function.py.jinja").read_text(encoding="utf-8")
    environment = Environment(trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
    return environment.from_string(template).render(
        name=name,
        links=[model.likelihood.link.source for model in fit.models],
        normalised=fit.normalised,
        named=fit.named,
        flat=fit.flat and len(outputs) == 1,
        kinds=set(fit.encoding.kinds.values()),
        families={axis[4] for *_, blocks in outputs for axes, *_ in blocks for axis in axes},
        clocks=any(len(axis) > 7 for *_, blocks in outputs for axes, *_ in blocks for axis in axes),
        radial=any(len(block) > 2 for *_, blocks in outputs for block in blocks),
        missing_labels=repr((*MISSING_LABELS, *fit.spelling.missing)),
        missing_values=repr(_missing_values(fit.spelling)) if fit.spelling.missing else None,
        zones=repr(fit.spelling.zones) if fit.spelling.zones else None,
        several_zones=repr(SEVERAL_ZONES),
        origins=repr(fit.spelling.origins) if fit.spelling.origins else None,
        inputs=_literal(inputs),
        outputs=_literal(outputs),
    )


def _missing_values(spelling: Spelling) -> dict[str, list[float]]:
    """For each kind, the encoded values that stand for a gap."""
    styles = {"number": spelling.decimal, "date": spelling.dates}
    found = {k: as_numbers(missing_codes(spelling.missing, k == "date", style), k) for k, style in styles.items()}
    return {kind: values[np.isfinite(values)].tolist() for kind, values in found.items()}


def _literal(value: Any) -> str:
    return textwrap.indent(pprint.pformat(value, width=140, compact=True), " " * 8)


def _block(block: Block) -> tuple[Any, ...]:
    """Axes, and for each term its coefficient and the (axis, function) of each factor.

    Radial functions have the axes of their features, their coefficients, their centres and their profile.
    """
    if isinstance(radial := block.space, RadialSpace):
        return (
            [_axis(axis) for axis in radial.axes],
            block.coefficients.tolist(),
            radial.centres.tolist(),
            radial.profile,
        )
    sums, space, coefficients = block.space.folded(block.coefficients)
    assert isinstance(space, TensorSpace)
    terms = [
        (float(value), [(a, index - 1) for a, index in enumerate(term) if index])
        for value, term in zip(coefficients, space.terms.tolist(), strict=True)
    ]
    terms += [(1.0, [(len(space.axes) + a, 0)]) for a in range(len(sums))]
    return [_axis(axis) for axis in (*space.axes, *sums)], terms


def _axis(axis: Axis) -> tuple[Any, ...]:
    basis, coordinate = axis.basis, axis.coordinate
    if type(basis) not in _BUILT_IN:
        raise BasisfitError(
            f"{type(basis).__name__} is not built in, so its code cannot be exported: save the model instead"
        )
    family, shape = basis.name, [axis.size]
    if isinstance(basis, bases.Spline | bases.BSpline):
        knots = basis.breaks(axis.size)
        family, shape = "spline", [knots.tolist(), axis.size - len(knots) + 1]
    mixing = np.eye(axis.size) if axis.mixing is None else axis.mixing
    return (
        [
            (int(c), float(m), float(w))
            for c, m, w in zip(coordinate.columns, coordinate.centres, coordinate.weights, strict=True)
        ],
        [(*map(float, (b.low, b.high, b.below, b.above)), bool(b.bounded)) for b in coordinate.bends],
        coordinate.excess,
        tuple(map(float, basis.placement)),
        family,
        shape,
        mixing.tolist() if axis.mixing is not None or family == "indicators" else None,
        *([] if (clock := coordinate.clock) is None else [(clock.part, [*clock.changes], [*clock.offsets])]),
    )
