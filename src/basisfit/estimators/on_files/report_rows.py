"""The rows of some files that a report draws."""

from typing import Any

from basisfit.estimators.result import Result
from basisfit.passes.runner import Threads
from basisfit.passes.sample import sample_table
from basisfit.tables.encoding import as_numbers
from basisfit.tables.files import FileTable
from basisfit.tables.files.progress import Progress
from basisfit.tables.memory import MemoryTable
from basisfit.tables.names import match


def report_data(model: Result, table: FileTable, progress: Progress | None = None) -> tuple[Any, Any]:
    """X and y for a report, from a sample of the rows. y is None unless the table has every output."""
    outputs = model.output_names if all(match(name, table.kinds) for name in model.output_names) else []
    columns = sample_table(table, [*model.input_names, *outputs], Threads(progress)).batch().columns
    y = {name: as_numbers(columns[name], name) for name in outputs}
    return MemoryTable({name: columns[name] for name in model.input_names}), y or None
