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
from basisfit.tables.files.names import check_width, match, shown, suggestion
from basisfit.tables.files.options import ReadOptions
from basisfit.tables.spelling import Spelling
from basisfit.tables.table import SHARED_CELLS, Kind, Part

if TYPE_CHECKING:
    from basisfit.tables.files.cells import Reading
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
        cleanup: ExitStack,
    ) -> None:
        self.paths = list(paths)
        self.notes = [note for source in sources for note in source.notes]
        self.rows = sum(source.rows for source in sources)
        self.sources = [source for source in sources if source.rows]
        self._origin = sources[0].origin + (f" (and {len(sources) - 1} more)" if sources[1:] else "")
        self._options = options
        self._cleanup = cleanup
        if not self.rows:
            raise BasisfitError(f"{self._origin} has no rows below its header.")
        names: dict[str, None] = {}
        for source in self.sources:  # the first file to have a column gives its spelling
            absent = [name for name in names if name not in source.fields]
            for name in absent:
                own = match(name, [other for other in source.fields if other not in names])
                source.fields = {name if other == own else other: f for other, f in source.fields.items()}
            names.update(dict.fromkeys(source.fields))
            check_width(len(names), self._origin)
        self.unusable = {name: reason for name in names if (reason := self._obstacle(name))}
        forced = {match(name, names): kind for name, kind in kinds.items()}
        self.kinds: Mapping[str, Kind] = {name: forced.get(name) or self._kind(name) for name in names}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._cleanup.close()

    def resolve(self, name: str) -> str:
        """The real name of a column that was typed in any letter case, or with stray spaces."""
        found = match(name, self.kinds)
        if found is None:
            raise BasisfitError(f"{self._origin} has no column {shown(name)}. {suggestion(name, self.kinds)}")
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
        if len(parts) > 1 or not self.sources[0].quick or self.rows * len(names) <= SHARED_CELLS:
            return parts
        # One Parquet row group cannot be entered midway, but decoding its start twice costs less than an idle core.
        return [replace(parts[0], rows=half) for half in (range(self.rows // 2), range(self.rows // 2, self.rows))]

    def file_parts(self, names: Sequence[str]) -> list[tuple[Source, FilePart]]:
        from basisfit.tables.files.source import FilePart
        from basisfit.tables.files.survey import proved_readings

        real = {name: self.resolve(name) for name in names}
        for name in real.values():
            if name in self.unusable:
                raise BasisfitError(f"Column {shown(name)} cannot be used: it is {self.unusable[name]}.")
        proved = [proved_readings(f.survey for f in s.fields.values() if f.survey) for s in self.sources]
        anywhere: set[Reading] = set().union(*proved)
        parts = []
        for source, here in zip(self.sources, proved, strict=True):
            readings = {name: self._reading(source, own, [here, anywhere]) for name, own in real.items()}
            positions = [source.fields[name].position for name in real.values()]
            parts += [(source, FilePart(source.origin, share, positions, readings)) for share in source.shares]
        self._options.trained.check_units(self._units(names))
        return parts

    def spelling(self, inputs: Sequence[str]) -> Spelling:
        """What a model of these inputs keeps, to read new rows as these were read."""
        options = self._options
        surveys = (field.survey for source in self.sources for field in source.fields.values() if field.survey)
        return Spelling(
            tuple(options.missing),
            options.decimal or "",
            options.date_format or options.date_order or "",
            any(survey.separator == "," and not survey.point_is_certain for survey in surveys),
            self._units(inputs),
        )

    def _units(self, names: Sequence[str]) -> dict[str, str]:
        """The unit of each of these columns that has one. A mix of units is an error."""
        from basisfit.tables.numerals import one_unit

        real = {name: own for name in names if self.kinds[own := self.resolve(name)] == "number"}
        return {name: unit for name, own in real.items() if (unit := one_unit(own, self.units(own)))}

    def units(self, name: str) -> set[str]:
        """What a column's numbers are written in, where they are text. "" stands for plain numbers."""
        surveys = (source.fields[name].survey for source in self.sources)
        return {unit for survey in surveys if survey for unit in survey.units}

    def _obstacle(self, name: str) -> str | None:
        for source in self.sources:
            if name not in source.fields:
                return f"not in {source.origin}"
            field = source.fields[name]
            if not field.kind and not field.survey and str(field.stored) != "null":
                return f"of type {shown(str(field.stored))} in {source.origin}"
        return None

    def _kind(self, name: str) -> Kind:
        from basisfit.tables.files.survey import common_kind

        fields = [source.fields[name] for source in self.sources if name in source.fields]
        stored = [field.kind for field in fields if field.kind]
        return stored[0] if stored else common_kind([field.survey for field in fields if field.survey])

    def _reading(self, source: Source, name: str, evidence: Sequence[set[Reading]]) -> Reading:
        from basisfit.tables.files.cells import Reading

        field, kind = source.fields[name], self.kinds[name]
        if kind != "label" and field.survey:
            return field.survey.reading(name, kind, evidence)
        if kind != "label" and field.kind not in (kind, None):
            raise BasisfitError(f"Column {shown(name)} should hold {kind}s, but {source.origin} has {field.kind}s.")
        return Reading(kind, missing=tuple(self._options.missing))


def open_table(
    sources: Sequence[str | os.PathLike[str]],
    options: ReadOptions = ReadOptions(),  # noqa: B008  (it is frozen)
    kinds: Mapping[str, Kind] = MappingProxyType({}),
) -> FileTable:
    """Open files, patterns or "-" as one table, for use in a `with` block.

    `kinds` forces the kinds of some columns. A name in it that the table lacks is passed over.
    """
    from basisfit.tables.files.formats import expand, open_source

    names = expand(sources)
    with ExitStack() as cleanup:

        def scratch() -> Path:
            return Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="basisfit-")), "table")

        opened = [open_source(name, options, kinds, scratch) for name in names]
        paths = [Path(name) for name in names if name != "-"]
        table = FileTable(opened, paths, options, kinds, keeper := ExitStack())
        keeper.push(cleanup.pop_all())
        return table
