"""What a user can say to overrule the reader."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from basisfit.errors import BasisfitError
from basisfit.tables.spelling import Spelling

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " ", "comma": ",", "semicolon": ";"}


@dataclass(frozen=True)
class ReadOptions:
    """Each field but the last is the command-line option of its name. None leaves the choice to the reader."""

    encoding: str | None = None
    separator: str | None = None  # one character, or "tab"; "space" stands for any run of spaces and tabs
    decimal: str | None = None  # "." or ","
    skip: int | None = None  # lines above the header
    sheet: str | None = None  # a name, or a position counted from 1
    date_order: Literal["day-first", "month-first"] | None = None
    date_format: str | None = None  # as for strptime
    missing: Sequence[str] = ()  # further spellings of a missing value, in columns of any kind
    trained: Spelling = field(default_factory=Spelling)  # that of the model which the rows are for

    def __post_init__(self) -> None:
        words = [self.missing] if isinstance(self.missing, str) else self.missing
        missing = dict.fromkeys([*(str(word).strip() for word in words), *self.trained.missing])
        object.__setattr__(self, "missing", tuple(missing))
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
                raise BasisfitError(f"--separator takes one character, tab or space, not {self.separator!r}.")
            object.__setattr__(self, "separator", separator)
        if self.decimal not in (None, ".", ","):
            raise BasisfitError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, "day-first", "month-first"):
            raise BasisfitError(f"--date-order takes day-first or month-first, not {self.date_order!r}.")
        if self.date_format is not None and "%" not in self.date_format:
            raise BasisfitError(f"--date-format takes a pattern such as %d/%m/%Y, not {self.date_format!r}.")
        if self.skip is not None and self.skip < 0:
            raise BasisfitError(f"--skip takes a number of lines, not {self.skip}.")
        try:
            "a".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, UnicodeError):
            raise BasisfitError(f"--encoding takes a name such as cp1252, not {self.encoding!r}.") from None
