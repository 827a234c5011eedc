"""Column names: making them unique, and finding the one that a user means."""

import unicodedata
from collections.abc import Collection, Iterable
from difflib import get_close_matches

from basisfit.errors import BasisfitError

MAX_COLUMNS = 5_000


def check_width(count: int, origin: str) -> None:
    if count > MAX_COLUMNS:
        raise BasisfitError(f"{origin} has {count:,} columns; the limit is {MAX_COLUMNS:,}.")


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split()))


def unused(name: str, taken: Collection[str]) -> str:
    """`name`, or the first of name_2, name_3, ... that is free."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def unique_names(header: Iterable[str]) -> list[str]:
    """A distinct name for each cell of a header. An empty cell is named after its position."""
    written = [unicodedata.normalize("NFC", cell.strip()) for cell in header]
    taken = set(written)
    names: dict[str, None] = {}
    for position, name in enumerate(written, 1):
        if not name or name in names:
            name = unused(name or f"column{position}", taken)
            taken.add(name)
        names[name] = None
    return list(names)


def match(name: str, names: Collection[str]) -> str | None:
    """The name itself, or else the only one that differs from it just in letter case and spacing."""
    if name in names:
        return name
    key = tidy(name).casefold()
    alike = [other for other in names if tidy(other).casefold() == key]
    return alike[0] if len(alike) == 1 else None


def suggestion(name: str, names: Collection[str]) -> str:
    """A sentence with the names nearest to a mistyped one, or else with the first few."""
    key = tidy(name).casefold()
    close = get_close_matches(key, [other.casefold() for other in names])
    near = [other for other in names if other.casefold() in close or (key[2:] and key in other.casefold())]
    if near:
        return f"Did you mean {' or '.join(map(shown, near[:4]))}?"
    return f"It has {', '.join(map(shown, list(names)[:12]))}{', ...' if len(names) > 12 else '.'}"


def shown(text: str, length: int = 60) -> str:
    """Text from a file, made short and printable for a message."""
    return repr(text if len(text) <= length else text[:length] + "...")
