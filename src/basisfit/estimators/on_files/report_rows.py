"""The rows of some files that a report draws."""

from typing import Any

import numpy as np

from basisfit.estimators.result import Result
from basisfit.passes.runner import Threads
from basisfit.passes.sample import sample_table
from basisfit.tables.columns import take
from basisfit.tables.encoding import as_numbers, is_missing
from basisfit.tables.files import FileTable
from basisfit.tables.files.progress import Progress
from basisfit.tables.memory import MemoryTable
from basisfit.tables.names import match
from basisfit.tables.table import Labels


def report_data(model: Result, table: FileTable, progress: Progress | None = None) -> tuple[Any, Any, Any]:
    """X, y and any exposure for a report, from a sample of the rows. y is None unless the table has all it needs."""
    classes, exposure = model._fit.classes, model._fit.layout.exposure
    outputs = [classes.name] if classes else model.output_names
    wanted = [*outputs, exposure] if exposure else outputs
    wanted = wanted if all(match(name, table.kinds) for name in wanted) else []
    columns = sample_table(table, [*model.input_names, *wanted], Threads(progress)).batch().columns
    if wanted and (classes or exposure):
        known = np.flatnonzero(~is_missing(columns[wanted[-1]]))
        columns = {name: take(column, known) for name, column in columns.items()}
    X = MemoryTable({name: columns[name] for name in model.input_names})
    if not wanted:
        return X, None, None
    if classes and isinstance(labels := columns[classes.name], Labels):
        return X, np.array(labels.names, object)[labels.codes], None
    return X, {name: as_numbers(columns[name], name) for name in outputs}, exposure and columns[exposure]
