"""Which columns are inputs when the user names none."""

import re
from collections.abc import Sequence

import numpy as np

from basisfit.errors import BasisfitError
from basisfit.limits import MAX_LEVELS
from basisfit.tables.files.table import FileTable
from basisfit.tables.table import Column, Labels

# These match a name in lower-case words: "SampleNo." is "sample no".
_COUNTED = "row|line|record|case|obs|observation|sample|serial|subject|patient|customer|order|ticket|account"
_IDENTIFIER = re.compile(rf"(.* )?(id|uuid|guid|identifier)|id .*|({_COUNTED}) ?(id|number|num|no|nr)")
_ROW_NAME = re.compile(r"|unnamed \d+|row ?names?|row|index|idx|index level \d+|no|nr|obs")
_COUNTER = re.compile(  # these name a row number only where they count the rows
    rf"[in]|column\d+|(.* )?({_COUNTED}|number|num|no|nr|index|rank|seq|sequence|count|counter|entry|item|key|run)"
)
_REMARK = re.compile(r"(.* )?(comments?|notes?|remarks?|description)")
_ROW_NUMBER = "a row number"
_CONVINCING_ROWS = 1_000_000


class _Evidence:
    """What the rows read so far show about one column."""

    def __init__(self, heading: str) -> None:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading)
        self.words = " ".join(re.findall(r"[^\W_]+", spaced.lower()))
        self.is_identifier = bool(_IDENTIFIER.fullmatch(self.words))
        self.is_row_name = bool(_ROW_NAME.fullmatch(self.words))
        self.rows = self.filled = 0
        self.labels: set[str] = set()
        self.label_words = 0
        self.extremes: set[object] = set()
        self.whole = self.rising = self.counts_rows = True

    def add(self, column: Column, first_row: int) -> None:
        self.rows += len(column)
        if isinstance(column, Labels):
            self.filled += int((column.codes >= 0).sum())
            self.label_words += sum(len(name.split()) for name in column.names if name not in self.labels)
            self.labels.update(column.names)
            self.whole = False
            return
        column = column if column.dtype.kind == "M" else column.astype(np.float64)
        values = column[~np.isnan(column)]
        self.filled += len(values)
        if len(values) and len(self.extremes) < 2:
            self.extremes |= {values.min(), values.max()}
        self.whole = self.whole and values.dtype.kind == "f" and bool((values == np.floor(values)).all())
        if self.whole:
            self.rising &= bool((np.diff(values) > 0).all())
            offsets = column - np.arange(first_row, first_row + len(column))
            self.counts_rows &= bool(offsets[0] in (0, 1) and (offsets == offsets[0]).all())

    @property
    def varies(self) -> bool:
        # A flag may be written as one value beside empty cells.
        return len(self.labels) + len(self.extremes) + (0 < self.filled < self.rows) > 1

    @property
    def settled(self) -> bool:
        """Whether further rows could hardly change the verdict. Sorted files make early rows misleading."""
        if not self.varies:
            return False
        if self.labels:
            return len(self.labels) > MAX_LEVELS or (self.filled > 20 * len(self.labels) and not self.verdict())
        return not self.verdict() or self.rows >= _CONVINCING_ROWS

    def verdict(self) -> str | None:
        """Why the column is not an input."""
        if not self.filled:
            return "empty"
        if not self.varies:
            return "constant" if self.rows > 1 else None
        if self.labels:
            return self._verdict_on_labels()
        if not self.whole:
            return None
        if self.counts_rows and (self.is_identifier or self.is_row_name or _COUNTER.fullmatch(self.words)):
            return _ROW_NUMBER
        if self.is_identifier:
            return "an identifier" if self.rising else "an identifier (--category would use it as labels)"
        # Row names keep no order in a shuffled table, but an "index" or "NO" may be a measurement.
        is_named_so = self.rising or self.words not in ("index", "no", "row", "obs")
        return _ROW_NUMBER if self.is_row_name and is_named_so else None

    def _verdict_on_labels(self) -> str | None:
        levels = len(self.labels)
        rarely_repeats = 5 * levels > self.filled
        is_wordy = self.label_words >= 4 * levels
        if is_wordy and levels > 5 and (2 * levels > self.filled or 2 * self.filled < self.rows):
            return "free text"
        if _REMARK.fullmatch(self.words) and (rarely_repeats or 2 * self.filled < self.rows):
            return "free text"
        if (levels > 0.9 * self.filled and levels > 2) or (self.is_identifier and 3 * levels > self.filled):
            return "an identifier"
        return f"more than {MAX_LEVELS:,} different labels" if levels > MAX_LEVELS else None


def choose_inputs(table: FileTable, taken: Sequence[str], exclude: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The default inputs, and why each other column was left out. `taken` are the outputs and the weight."""
    spoken_for = {table.resolve(name) for name in taken}
    reasons = {**table.unusable, **{table.resolve(name): "excluded" for name in exclude}}
    names = [name for name in table.kinds if name not in spoken_for]
    headings = {name: column.heading for name, column in table.sources[0].columns.items()}
    has_header = table.sources[0].has_header
    evidence = {name: _Evidence(headings[name] if has_header else name) for name in names if name not in reasons}
    for name, seen in list(evidence.items()):
        if seen.is_identifier or _REMARK.fullmatch(seen.words):
            try:
                table.parts([name])
            except BasisfitError:  # a mix of numbers and words is no fault in such a column
                reasons[name] = "an identifier" if seen.is_identifier else "free text"
                del evidence[name]
    _gather(table, evidence)
    reasons |= {name: verdict for name, seen in evidence.items() if (verdict := seen.verdict())}
    if all(name in reasons for name in names):
        # With nothing else to go on, a count of the rows is the axis of a series.
        for name in [name for name in evidence if reasons[name] == _ROW_NUMBER][:1]:
            del reasons[name]
    return [name for name in names if name not in reasons], {n: reasons[n] for n in names if n in reasons}


def _gather(table: FileTable, evidence: dict[str, _Evidence]) -> None:
    """Read each column only until it is settled, which for most is the first batch."""
    names, position = list(evidence), 0
    parts = table.parts(names) if names else []
    while position < len(parts):
        for batch in parts[position]():
            for name in names:
                if not evidence[name].settled:
                    evidence[name].add(batch.columns[name], batch.first_row)
            if all(evidence[name].settled for name in names):
                return
        if len(unsettled := [name for name in names if not evidence[name].settled]) < len(names):
            names, parts = unsettled, table.parts(unsettled)
        position += 1
