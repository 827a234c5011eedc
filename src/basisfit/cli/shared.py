"""What the commands have in common: the reader's options, small parsers, and output."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

from typer import Argument, Option

from basisfit.errors import BasisfitError

if TYPE_CHECKING:
    from basisfit.estimators.result import Result
    from basisfit.tables.files import FileTable

Command = TypeVar("Command", bound=Callable[..., None])

Data = Annotated[list[str], Argument(metavar="DATA", help="CSV, TSV, Parquet or xlsx files, folders, patterns, or -.")]
Model = Annotated[Path, Argument(metavar="MODEL", help="A model file, from fit -o.")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of text.")]
Report = Annotated[Path | None, Option(metavar="FILE", help="Write a self-contained HTML report.")]

_READING = {
    "encoding": (str, "NAME", "The encoding of text, such as cp1251."),
    "separator": (str, "CHAR", "One character, tab or space."),
    "decimal": (str, "MARK", "The decimal mark: . or ,"),
    "skip": (int, "LINES", "The number of lines above the header."),
    "sheet": (str, "NAME", "A sheet's name, or its position from 1."),
    "date_order": (str, "ORDER", "day-first or month-first."),
    "date_format": (str, "PATTERN", "A strptime pattern, such as %Y%m%d."),
    "missing": (list[str], "TEXT", "One more spelling of a missing value. Repeatable."),
}


def reads_tables(command: Command) -> Command:
    """Give a command the reader's options, which arrive in its `**reading`."""
    signature = inspect.signature(command)
    *own, _ = signature.parameters.values()
    for name, (kind, metavar, text) in _READING.items():
        annotation = Annotated[kind | None, Option(metavar=metavar, help=text)]  # type: ignore[valid-type]
        own.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    command.__signature__ = signature.replace(parameters=own)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
    return command


def given(**options: Any) -> dict[str, Any]:
    """The options that the user gave."""
    return {name: value for name, value in options.items() if value is not None and value != []}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def numbers(text: str, option: str, kind: Callable[[str], Any] = float) -> list[Any]:
    """The numbers in a list such as 3,4."""
    try:
        return [kind(word) for word in text.split(",")]
    except ValueError:
        raise BasisfitError(f"{option} takes {'whole ' * (kind is int)}numbers, not {text!r}") from None


def assignment(text: str, inputs: Sequence[str]) -> tuple[str | None, str]:
    """The input and the value in [COLUMN=]VALUE."""
    from basisfit.estimators.on_files import named

    column, sign, value = text.rpartition("=")
    return named(column, inputs) if sign else None, value


def say(message: str) -> None:
    """One printable line on standard error."""
    printable = "".join(letter if letter.isprintable() else " " for letter in message)
    print(f"basisfit: {printable}", file=sys.stderr)


def print_json(content: Any) -> None:
    import msgspec

    encoded = msgspec.json.encode(content, enc_hook=lambda value: value.tolist())
    print(msgspec.json.format(encoded).decode())


def print_summary(result: Result, as_json: bool) -> None:
    if as_json:
        print_json(result.summary().to_dict())
    else:
        print(result.summary())


def write_report(result: Result, path: Path, table: FileTable | None) -> None:
    """The report, with a bounded sample of the table's rows if there is one."""
    from basisfit.estimators.on_files import report_data
    from basisfit.tables.files.progress import progress_bar

    with progress_bar(True) as progress:
        data = () if table is None else report_data(result, table, progress)
    result.report(path, *data)
