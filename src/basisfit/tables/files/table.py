"""One table made of any number of files."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Self

from basisfit.errors import BasisfitError
from basisfit.tables.columns import ColumnReader
from basisfit.tables.names import check_width, match, shown, suggestion
from basisfit.tables.options import ReadOptions
from basisfit.tables.table import SHARED_CELLS, Kind, Part

if TYPE_CHECKING:
    from basisfit.tables.files.source import FilePart, Source


class FileTable:
    """The rows of some files, one file after another. Made by `open_table`.

    `paths` are the real files, `rows` their number of rows, and `notes` sentences on what was skipped or
    assumed. `unusable` says why a column, such as one of lists, can never be an input.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        paths: Sequence[Path],
        options: ReadOptions,
        kinds: Mapping[str, Kind],
        responses: Sequence[str],
        cleanup: ExitStack,
    ) -> None:
        self.paths = list(paths)
        self.notes = [note for source in sources for note in source.notes]
        self.rows = sum(source.rows for source in sources)
        self.sources = [source for source in sources if source.rows]
        self._origin = sources[0].origin + (f" (and {len(sources) - 1} more)" if sources[1:] else "")
        self._cleanup = cleanup
        if not self.rows:
            raise BasisfitError(f"{self._origin} has no rows below its header.")
        names: dict[str, None] = {}
        for source in self.sources:  # the first file to have a column gives its spelling
            absent = [name for name in names if name not in source.columns]
            for name in absent:
                own = match(name, [other for other in source.columns if other not in names])
                source.columns = {name if other == own else other: f for other, f in source.columns.items()}
            names.update(dict.fromkeys(source.columns))
            check_width(len(names), self._origin)
        self.unusable = {name: reason for name in names if (reason := self._obstacle(name))}
        surveys = [{name: column.survey for name, column in source.columns.items()} for source in self.sources]
        self.reader = ColumnReader(surveys, options, kinds, responses, in_files=True)
        self.kinds: Mapping[str, Kind] = self.reader.kinds

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def resolve(self, name: str) -> str:
        """The real name of a column that was typed in any letter case, or with stray spaces."""
        found = match(name, self.kinds)
        if found is None:
            doubt = "".join(f" {note}" for note in self.sources[0].notes if "in doubt" in note)
            raise BasisfitError(f"{self._origin} has no column {shown(name)}. {suggestion(name, self.kinds)}{doubt}")
        return found

    def check_not_an_input(self, destination: str | os.PathLike[str]) -> None:
        """Refuse a path to be written if it is one of the table's files, under any name."""
        for path in [*self.paths, Path("/dev/stdin")]:  # standard input may be redirected from a file
            with suppress(OSError):
                if path.is_file() and path.samefile(destination):
                    raise BasisfitError(f"{destination} is an input, and would be overwritten. Choose another name.")

    def parts(self, names: Sequence[str]) -> Sequence[Part]:
        """The named columns, under the names as given. A column that cannot be read raises here."""
        parts = [part for _, part in self.file_parts(names)]
        if len(parts) > 1 or not self.sources[0].typed or self.rows * len(names) <= SHARED_CELLS:
            return parts
        # One Parquet row group cannot be entered midway, but decoding its start twice costs less than an idle core.
        return [replace(parts[0], rows=half) for half in (range(self.rows // 2), range(self.rows // 2, self.rows))]

    def file_parts(self, names: Sequence[str]) -> list[tuple[Source, FilePart]]:
        from basisfit.tables.files.source import FilePart

        real = {name: self.resolve(name) for name in names}
        for name in real.values():
            if name in self.unusable:
                raise BasisfitError(f"Column {shown(name)} cannot be used: it is {self.unusable[name]}.")
        readings = {name: self.reader.readings(own) for name, own in real.items()}
        parts = []
        for index, source in enumerate(self.sources):
            ways = {name: readings[name][index] for name in real}
            positions = [source.columns[name].position for name in real.values()]
            parts += [(source, FilePart(source.origin, share, positions, ways)) for share in source.shares]
        return parts

    def _obstacle(self, name: str) -> str | None:
        from basisfit.tables.arrow_cells import is_readable

        for source in self.sources:
            if name not in source.columns:
                return f"not in {source.origin}"
            if not is_readable(stored := source.columns[name].stored):
                return f"of type {shown(str(stored))} in {source.origin}"
        return None


def open_table(
    sources: Sequence[str | os.PathLike[str]],
    options: ReadOptions = ReadOptions(),  # noqa: B008  (it is frozen)
    kinds: Mapping[str, Kind] = MappingProxyType({}),
    responses: Sequence[str] = (),
) -> FileTable:
    """Open files, folders, patterns or "-" as one table, for use in a `with` block.

    `kinds` forces the kinds of some columns. A name in it that the table lacks is passed over. `responses` are
    read as they stand, as for `ColumnReader`.
    """
    from basisfit.tables.files.formats import expand, open_source
    from basisfit.tables.files.partitions import with_folder_columns

    names = expand(sources)
    with ExitStack() as cleanup:

        def scratch() -> Path:
            return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="basisfit-")), "table")

        opened = [with_folder_columns(open_source(n, options, kinds, scratch), n, options, kinds) for n in names]
        paths = [Path(name) for name in names if name != "-"]
        table = FileTable(opened, paths, options, kinds, responses, keeper := ExitStack())
        keeper.push(cleanup.pop_all())
        return table
