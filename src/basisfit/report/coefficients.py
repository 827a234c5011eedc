"""The coefficients as a table, under names that a reader can follow."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from basisfit.bases import Indicators, Spline, Trigonometric
from basisfit.model.fit import Fit
from basisfit.report.wording import WEEKDAYS, value_of
from basisfit.spaces.axis import Axis
from basisfit.spaces.space import Space
from basisfit.spaces.tensor import TensorSpace

_MONTH_DAYS = (*(f"day {day}" for day in range(1, 31)), "the last day")
# A function's name, and how many of the named function make one of it.
Function = tuple[str, float]


def coefficients(fit: Fit) -> Iterator[dict[str, Any]]:
    for model in fit.models:
        yield {
            "output": model.name,
            "part": 0,
            "term": "centre",
            "coefficient": model.centre,
            "std_error": 0.0,
        }
        for part, block in enumerate((block for block in model.blocks if block.coefficients.any()), 1):
            errors = np.full(len(block.space), np.nan) if block.deviations is None else block.deviations
            errors = errors if block.root is None else np.linalg.norm(block.root, axis=1)
            for own, space in block.space.parts:
                for place, (name, size) in _named(space, fit):
                    yield {
                        "output": model.name,
                        "part": part,
                        "term": name,
                        "coefficient": float(block.coefficients[own][place] * model.scale * size),
                        "std_error": float(errors[own][place]) * abs(model.scale * size),
                    }


def _named(space: Space, fit: Fit) -> Iterator[tuple[int, Function]]:
    """The place and the name of each function, the simplest first."""
    if not isinstance(space, TensorSpace):
        yield from ((place, (f"radial{place + 1}", 1.0)) for place in range(len(space)))
        return
    functions, terms = [[("", 1.0), *_functions(axis, fit)] for axis in space.axes], space.terms
    for place in np.lexsort((*terms.T[::-1], *(terms.T[::-1] == 0), np.count_nonzero(terms, axis=1))).tolist():
        factors = [along[index] for along, index in zip(functions, terms[place], strict=True)]
        yield (
            place,
            (" * ".join(name for name, _ in factors if name) or "constant", math.prod(size for _, size in factors)),
        )


def _name(fit: Fit, column: int) -> str:
    name = fit.encoding.inputs[fit.encoding.sources[column]].name
    return name if column < len(fit.encoding.inputs) else f"missing({name})"


def _shifted(fit: Fit, column: int, origin: float) -> str:
    name, inputs = _name(fit, column), fit.encoding.inputs
    if column < len(inputs) and inputs[column].kind == "date":
        return f"({name} - {np.datetime_as_string(inputs[column].shown(np.array(origin)), 's')})"
    text = value_of(inputs[column], abs(origin), 7) if column < len(inputs) else f"{abs(origin):.7g}"
    return f"({name} {'-' if origin > 0 else '+'} {text})" if origin else name


def _functions(axis: Axis, fit: Fit) -> list[Function]:
    coordinate, count = axis.coordinate, len(axis)
    column, basis = coordinate.columns[0], axis.basis
    if isinstance(basis, Indicators):
        return _levels(axis, fit)
    argument = _name(fit, column)
    if len(coordinate.columns) > 1:
        weighted = zip(coordinate.weights, coordinate.columns, strict=True)
        argument = " ".join(f"{weight:+.3g} {_name(fit, c)}" for weight, c in weighted)
    if coordinate.excess:
        return [(f"beyond({argument})", coordinate.weights[0] if len(coordinate.columns) == 1 else 1.0)]
    mixing = np.eye(count) if axis.mixing is None else axis.mixing
    pure = bool((np.count_nonzero(mixing, axis=1) == 1).all())
    indices = np.abs(mixing).argmax(axis=1) if pure else np.arange(count) + 1
    sizes = mixing.sum(axis=1) if pure else np.ones(count)
    stem = basis.name if pure else "smooth"
    functions = [(f"{stem}{k}({argument})", float(size)) for k, size in zip(indices, sizes, strict=True)]
    if len(coordinate.columns) > 1 or (isinstance(basis, Spline) and pure):
        return functions
    if isinstance(basis, Trigonometric) and pure and not coordinate.bends:
        angle = _shifted(fit, column, coordinate.centres[0] + basis.placement[0] / coordinate.weights[0])
        return [
            (
                f"{'cos' if k % 2 else 'sin'}({(k + 1) // 2 * 2} pi {angle} / {axis.period:.7g})",
                size / math.pi**0.5,
            )
            if k
            else ("", size / (2 * math.pi) ** 0.5)
            for k, size in zip(indices, sizes.tolist(), strict=True)
        ]
    return [plain or function for plain, function in zip(_straight(axis, fit), functions, strict=True)]


def _straight(axis: Axis, fit: Fit) -> Iterator[Function | None]:
    """Functions that are constants or lines over the data, put per unit of their input."""
    column = axis.coordinate.columns[0]
    quantiles = fit.support.spreads[column].quantiles
    x = np.array([0.0, 1.0]) if quantiles is None else np.linspace(quantiles[0], quantiles[-1], 23)
    for values in axis.along((x - axis.coordinate.centres[0]) * axis.coordinate.weights[0]):
        rise, tolerance = float(values[-1] - values[0]), 1e-7 * np.abs(values).max()
        if not x[0] < x[-1] or np.abs(values - np.linspace(values[0], values[-1], len(x))).max() >= tolerance:
            yield None
        elif abs(rise) < tolerance:
            yield "", float(values[0])
        else:
            slope = rise / float(x[-1] - x[0])
            yield _shifted(fit, column, float(x[0] - values[0] / slope)), slope


def _levels(axis: Axis, fit: Fit) -> list[Function]:
    column, clock = fit.encoding.inputs[axis.coordinate.columns[0]], axis.coordinate.clock
    if clock is None:
        names = [f"[{column.name} = {label}]" for label in column.shown(np.arange(axis.size, dtype=float))]
    else:
        names = [f"[{column.name} is {day}]" for day in (WEEKDAYS if clock.part == "weekday" else _MONTH_DAYS)]
    if axis.mixing is None:
        return [(name, 1.0) for name in names]
    functions = []
    for k, row in enumerate(axis.mixing):
        level = int(row.argmax())
        others, step = np.delete(row, level), float(np.ptp(row))
        centred = step > 0 and np.ptp(others) < 1e-9 * step
        functions.append(
            (f"({names[level]} - {-others[0] / step:.7g})", step)
            if centred
            else (f"contrast{k + 1}({column.name})", 1.0)
        )
    return functions
