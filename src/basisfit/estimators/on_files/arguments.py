"""Paths and names as users give them: one or several, in any letter case."""

import os
from collections.abc import Sequence
from typing import Any

from basisfit.errors import BasisfitError
from basisfit.tables.names import match, suggestion

FilePath = str | os.PathLike[str]
Paths = FilePath | Sequence[FilePath]
Names = str | Sequence[str]


def listed(items: Any) -> list[Any]:
    return [items] if isinstance(items, str | os.PathLike) else list(items or ())


def named(name: str, names: Sequence[str], what: str = "input") -> str:
    """The one of a model's names that was typed, in any letter case."""
    if (found := match(name, names)) is None:
        raise BasisfitError(f"The model has no {what} {name!r}. {suggestion(name, names)}")
    return found
