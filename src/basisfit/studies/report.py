"""What a study hands over: tables and a plot."""

import csv
import io
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Estimate(NamedTuple):
    """A Monte Carlo figure with its standard error."""

    value: float
    error: float


def _text(cell: Any) -> str:
    if isinstance(cell, Estimate):
        return f"{_text(cell.value)} ± {_text(float(f'{cell.error:.2g}'))}" if cell.error >= 0 else _text(cell.value)
    if isinstance(cell, float):
        return "" if math.isnan(cell) else f"{float(f'{cell:.3g}'):g}"
    return str(cell).replace("|", r"\|")


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Mapping[str, Any]]

    def markdown(self) -> str:
        lines = [list(self.rows[0]), *([_text(cell) for cell in row.values()] for row in self.rows)]
        widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
        lines.insert(1, ["-" * width for width in widths])
        return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)

    def records(self) -> list[dict[str, Any]]:
        """Plain rows, as for a data frame. Each standard error has a column of its own."""
        records: list[dict[str, Any]] = [{} for _ in self.rows]
        for record, row in zip(records, self.rows, strict=True):
            for name, cell in row.items():
                record |= {name: cell.value, f"{name} se": cell.error} if isinstance(cell, Estimate) else {name: cell}
        return records

    def csv(self) -> str:
        records, text = self.records(), io.StringIO()
        writer = csv.DictWriter(text, list(records[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(records)
        return text.getvalue()


@dataclass(frozen=True)
class Report:
    name: str
    tables: Mapping[str, Table]
    draw: Callable[["Figure"], None]

    def markdown(self) -> str:
        return "\n\n".join(f"## {table.title}\n\n{table.markdown()}" for table in self.tables.values())

    def plot(self) -> "Figure":
        from matplotlib.figure import Figure

        figure = Figure(layout="constrained")
        self.draw(figure)
        return figure

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write the Markdown, a CSV file for each table and the plot, and return their paths."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        texts = {Path(folder, f"{self.name}.md"): self.markdown() + "\n"}
        texts |= {Path(folder, f"{self.name}-{key}.csv"): table.csv() for key, table in self.tables.items()}
        for path, text in texts.items():
            path.write_text(text, encoding="utf-8")
        self.plot().savefig(picture := Path(folder, f"{self.name}.png"), dpi=110)
        return [*texts, picture]
