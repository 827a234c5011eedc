"""Every compiled loop. Each is serial, releases the GIL and writes into arrays that its caller owns."""

import math
import os
import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, TypeVar, cast

import numpy as np

from basisfit.arrays import Floats, Integers

Kernel = TypeVar("Kernel", bound=Callable[..., None])

MOMENTS = 8  # powers 0 to 7: exact for products of cubic splines, and the three bits that `line_moments` reads

_COMPILER_OFF = os.environ.get("NUMBA_DISABLE_JIT", "0") != "0"

_interpreted_steps = 0.0
_cache_works = True


def interpret_small_jobs() -> None:
    """Run the loops as plain Python for as long as that is quicker than loading the compiler.

    It suits a process that does one job and ends. The last digit of a result may differ.
    """
    global _interpreted_steps
    _interpreted_steps = 0.0 if "numba" in sys.modules else 4e5


def _compiled(steps: Callable[[Floats], float]) -> Callable[[Kernel], Kernel]:
    """`steps` counts the work from a kernel's last argument."""

    def decorate(function: Kernel) -> Kernel:
        @cache
        def native(cached: bool) -> Any:
            import numba

            return numba.njit(function, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"}, cache=cached)

        @wraps(function)
        def run(*arguments: Any) -> None:
            global _interpreted_steps, _cache_works
            if _interpreted_steps > 0:
                _interpreted_steps -= steps(arguments[-1])
            if _interpreted_steps > 0 or _COMPILER_OFF:
                with np.errstate(all="ignore"):
                    function(*arguments)
                return
            if _cache_works:
                try:
                    native(True)(*arguments)
                    return
                except Exception:  # a cache that is read-only, full or damaged fails before the loop has begun
                    _cache_works = False
            native(False)(*arguments)

        return cast(Kernel, run)

    return decorate


@_compiled(lambda out: 2 * out.size)
def recurrence(t: Floats, log_first: Floats, steps: Floats, out: Floats) -> None:
    """out[k+1] = (a t + b) out[k] − c out[k−1] for (a, b, c) = steps[k], from out[0] = exp(log_first).

    `log_first` has one value for each t, or one for all.
    """
    if len(log_first) == 1:
        out[0] = math.exp(log_first[0])
    else:
        for i in range(len(t)):
            out[0, i] = math.exp(log_first[i])
    for k in range(len(out) - 1):
        a, b, c = steps[k, 0], steps[k, 1], steps[k, 2] if k else 0.0
        before, current, after = out[max(k - 1, 0)], out[k], out[k + 1]
        for i in range(len(t)):
            after[i] = (a * t[i] + b) * current[i] - c * before[i]
    for i in range(len(log_first)):
        if log_first[i] < -200.0:  # the scale is held apart, so that a first value that underflows loses nothing
            previous, value, log_scale = 0.0, 1.0, log_first[i]
            for k in range(len(out)):
                out[k, i] = value * math.exp(log_scale)
                previous, value = value, (steps[k, 0] * t[i] + steps[k, 1]) * value - steps[k, 2] * previous
                if abs(value) > 1e30:
                    previous, value, log_scale = previous / 1e30, value / 1e30, log_scale + math.log(1e30)


@_compiled(lambda out: 8 * out.size)
def locate(
    x: Floats, bounds: Floats, guesses: Integers, centre: float, spread: float, cell: Integers, local: Floats
) -> None:
    """The cell of each x, and its position there from −1 to 1. The end cells extend outward.

    A row of `bounds` is a cell's start, 2 over its width, and its end, which is NaN for the last.
    `guesses` holds the first cell of equal bins in z/(spread + |z|), z = x − centre.
    """
    half = 0.5 * (len(guesses) - 1)
    for i in range(len(x)):
        z = x[i] - centre
        position = half + half * z / (spread + abs(z))
        cell[i] = np.int32(position if position > 0.0 else 0.0)
    for i in range(len(x)):
        value = x[i]
        j = np.uint64(guesses[np.uint32(cell[i])])
        j += np.uint64(value >= bounds[j, 2])
        while value >= bounds[j, 2]:
            j += np.uint64(1)
        cell[i] = j
        local[i] = (value - bounds[j, 0]) * bounds[j, 1] - 1.0


@_compiled(lambda out: 3 * out.size)
def piecewise(cell: Integers, local: Floats, pieces: Floats, out: Floats) -> None:
    """out[f, i] = Σₖ pieces[f, cell[i], k] local[i]ᵏ."""
    top = pieces.shape[2] - 1
    for f in range(len(pieces)):
        table, row = pieces[f], out[f]
        if top == 3:  # unrolled, cubics run three times as fast
            for i in range(len(cell)):
                j, t = np.uint32(cell[i]), local[i]
                row[i] = table[j, 0] + t * (table[j, 1] + t * (table[j, 2] + t * table[j, 3]))
            continue
        row[:] = 0.0
        for k in range(top, -1, -1):  # rows run innermost, so that no step waits for the one before
            for i in range(len(cell)):
                row[i] = row[i] * local[i] + table[np.uint32(cell[i]), k]


@_compiled(lambda out: out.size)
def products(table: Floats, start: int, factors: Integers, scale: Floats, out: Floats) -> None:
    """out[d] = scale · Π table[factors[d]] from column `start` on. Row 0 is all ones, and pads the factors."""
    weights = scale[start:]
    for d in range(len(factors)):
        row, first, second = out[d], table[factors[d, 0], start:], table[factors[d, 1], start:]
        for i in range(len(row)):
            row[i] = weights[i] * first[i] * second[i]
        for f in range(2, factors.shape[1]):
            if factors[d, f] > 0:
                further = table[factors[d, f], start:]
                for i in range(len(row)):
                    row[i] *= further[i]


@_compiled(lambda out: math.inf)
def look_up(
    X: Floats,
    starts: Integers,
    directions: Floats,
    edges: Floats,
    pieces: Floats,
    terms: Integers,
    coefficients: Floats,
    out: Floats,
) -> None:
    """Add each row's terms to out[output, row], from the tables of `model.lookup`.

    At a value that is not finite or lies beyond the edges, it stops with NaN in out[0, 0].
    """
    table = np.ones(starts[-1, 3])
    for i in range(len(X)):
        inside = math.isfinite(X[i].sum())
        for a in range(len(starts) - 1):
            z = 0.0
            for column, centre, weight in directions[starts[a, 0] : starts[a + 1, 0]]:
                z += (X[i, int(column)] - centre) * weight
            cell, stop = starts[a, 1], starts[a + 1, 1] - 1
            inside &= edges[cell] <= z <= edges[stop]
            while stop - cell > 1:
                middle = (cell + stop) // 2
                cell, stop = (middle, stop) if edges[middle] <= z else (cell, middle)
            t = 2.0 * (z - edges[cell]) / (edges[stop] - edges[cell]) - 1.0
            values = table[starts[a, 3] : starts[a + 1, 3]]
            first = starts[a, 2] + (cell - starts[a, 1]) * MOMENTS * len(values)
            for f in range(len(values)):
                values[f] = 0.0
                for k in range(MOMENTS):
                    values[f] = values[f] * t + pieces[first + k * len(values) + f]
        if not inside:
            out[0, 0] = math.nan
            return
        for d in range(len(terms)):
            product = coefficients[d]
            for f in range(1, terms.shape[1]):
                product *= table[terms[d, f]]
            out[terms[d, 0], i] += product


@_compiled(lambda out: math.inf)
def line_moments(cell: Integers, local: Floats, y: Floats, weights: Floats, squares: Floats, out: Floats) -> None:
    """Add w y² to squares[cell], w tᵏ to out[cell, k] and w y tᵏ to out[cell, MOMENTS + k]."""
    for i in range(len(cell)):
        j, t, w, weighted = np.uint32(cell[i]), local[i], weights[i], weights[i] * y[i]
        squares[j] += weighted * y[i]
        for k in range(2 * MOMENTS):  # from the bits of k, no power waits for the one before, and the loop vectorises
            power = (t if k & 1 else 1.0) * (t * t if k & 2 else 1.0) * ((t * t) ** 2 if k & 4 else 1.0)
            out[j, k] += power * (weighted if k & MOMENTS else w)


@_compiled(lambda out: math.inf)
def plane_moments(cell: Integers, u: Floats, v: Floats, y: Floats, weights: Floats, out: Floats) -> None:
    """As `line_moments` for uʲvᵏ; `out` is (cells, 2, MOMENTS²)."""
    powers = np.empty(MOMENTS * MOMENTS)
    for i in range(len(cell)):
        power = weights[i]
        for k in range(MOMENTS):
            powers[k] = power
            power *= v[i]
        t = power = u[i]
        for j in range(1, MOMENTS):
            for k in range(MOMENTS):
                powers[j * MOMENTS + k] = power * powers[k]
            power *= t
        plain, weighted, value = out[cell[i], 0], out[cell[i], 1], y[i]
        for k in range(len(powers)):
            plain[k] += powers[k]
        for k in range(len(powers)):
            weighted[k] += value * powers[k]


@_compiled(lambda out: math.inf)
def add_by_level(levels: Integers, first: Integers, values: Floats, scale: Floats, out: Floats) -> None:
    """Add values[d, i] · scale[i] to out[level, first[i] + d], for each of the levels in levels[i]."""
    for f in range(levels.shape[1]):
        for i in range(len(levels)):
            level, start, factor = np.uint64(levels[i, f]), np.uint64(first[i]), scale[i]
            for d in range(len(values)):
                out[level, start + np.uint64(d)] += values[d, i] * factor


@_compiled(lambda out: math.inf)
def add_hashes(values: Floats, origin: float, scale: float, out: Integers) -> None:
    """Add a 64-bit hash of the whole part of |value − origin| · scale. What is not finite counts as the origin."""
    for i in range(len(values)):
        distance = abs(values[i] - origin) * scale
        bits = np.uint64(np.int32(distance if distance < 1e9 else 0.0)) + np.uint64(1)
        for _ in range(3):
            bits *= np.uint64(0x9E3779B97F4A7C15)
            bits ^= bits >> np.uint64(32)
        out[i] += bits


@_compiled(lambda out: len(out) ** 3 / 2)
def orthonormalise(gram: Floats, tolerance: float, out: Floats) -> None:
    """The inverse of the lower Cholesky factor: row j combines terms up to j into an orthonormal one.

    A term that earlier ones span, up to the rounding that their combination incurs, keeps a row of zeros.
    `out` must start as zeros.
    """
    for j in range(len(gram)):
        row, column = out[j], gram[j]
        remainder = column[j]
        for k in range(j):
            earlier, inner = out[k], 0.0
            for i in range(k + 1):
                inner += earlier[i] * column[i]
            for i in range(k + 1):
                row[i] -= inner * earlier[i]
            remainder -= inner * inner
        row[j], size = 1.0, 0.0
        for i in range(j + 1):
            size += row[i] * row[i] * gram[i, i]
        scale = 1.0 / math.sqrt(remainder) if remainder > tolerance * size + 1e-200 else 0.0
        for i in range(j + 1):
            row[i] *= scale


@_compiled(lambda out: math.inf)
def radial(first: Floats, second: Floats, matern: bool, out: Floats) -> None:
    """From inner products out[i, j], and the squared lengths of both sides, to the profile of the distance.

    The exponential is a series for a 256th of its argument, squared eight times: unlike a call, that vectorises.
    """
    for i in range(len(first)):
        row, own = out[i], first[i]
        for j in range(len(row)):
            square = max(own + second[j] - 2.0 * row[j], 0.0)
            exponent = min(math.sqrt(square) if matern else square, 45.0)
            t = exponent * (-1 / 256)
            value = 1 + t * (
                1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720 + t * (1 / 5040))))))
            )
            for _ in range(8):
                value *= value
            row[j] = value * (1.0 + exponent) if matern else value
