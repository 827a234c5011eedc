"""Names and numbers as a reader should see them."""

from collections.abc import Sequence

import numpy as np

from basisfit.tables.encoding import Input

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def printable(text: str) -> str:
    """Control characters spelled out, so that a name cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def shortened(text: str, width: int) -> str:
    """Cut in the middle, since names that begin alike often differ at the end."""
    text, tail = printable(text), width // 3
    return text if len(text) <= width else f"{text[: width - tail - 3]}...{text[-tail:]}"


def listed(items: Sequence[str], most: int = 12) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def number(value: float, digits: int = 3) -> str:
    return f"{value:,.0f}" if 10**digits - 1 <= abs(value) < 1e12 else f"{value + 0.0:.{digits}g}"


def length(value: float, kind: str) -> str:
    """A stretch along an input, which has a known unit only if the input is a date."""
    unit, size = ("hour", 24 * value) if value < 0.999 and kind == "date" else ("day", value)
    figure = number(size, 5)
    return f"{figure} {unit}{'s' * (figure != '1')}" if kind == "date" else figure


def value_of(column: Input, value: float, digits: int = 4) -> str:
    """A number or a date, with digits enough to tell the ends of its column apart."""
    span = column.high - column.low
    if column.kind == "date":
        unit = "D" if span > 5 else "s"
        return str(column.shown(np.array([value]))[0].astype(f"datetime64[{unit}]"))
    return number(value, digits + int(np.log10(np.clip(abs(value) / (span or 1), 1, 1e12))))


def near_one(value: float) -> str:
    """An R², with digits enough to show how far it falls short of 1."""
    return f"{value:.{int(np.clip(1 - np.log10(max(1 - value, 1e-9)), 3, 6))}f}"


def percent(share: float | None) -> str:
    return "undefined" if share is None else "<1%" if 0 < share < 0.005 else f"{share:.0%}"
