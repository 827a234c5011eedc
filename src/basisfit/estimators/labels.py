"""The labels of classes, as users hold them in memory."""

from dataclasses import replace
from typing import Any

import numpy as np

from basisfit.arrays import Floats
from basisfit.errors import BasisfitError
from basisfit.model.classes import Classes, LabelType
from basisfit.model.fit import Fit
from basisfit.tables.encoding import Input, Roles, as_numbers
from basisfit.tables.memory import MemoryTable, has_names, split_columns
from basisfit.tables.table import Labels

_TYPES: dict[str, LabelType] = {"b": "boolean", "i": "integer", "u": "integer", "f": "number"}


def one_column(y: Any) -> tuple[str, np.ndarray]:
    """Its name and its values. A missing one is an error."""
    (name, column), *others = split_columns(y, "y").items()
    if others:
        raise BasisfitError(f"a classifier takes one column of labels, not {1 + len(others)}: fit one for each")
    values = np.asarray(column if has_names(y) else y).ravel()
    if values.dtype == object:
        absent = np.array([v is None or type(v).__name__ == "NAType" or v != v for v in values.tolist()], bool)
    else:
        absent = values != values
    if absent.any():
        raise BasisfitError(f"column {name!r}, row {absent.argmax()}: the label is missing (NaN); remove the row")
    return name, values


def classes_of(name: str, distinct: np.ndarray) -> Classes:
    kind = np.array(distinct.tolist()).dtype.kind if distinct.dtype == object else distinct.dtype.kind
    return Classes(name, tuple(map(str, distinct.tolist())), _TYPES.get(kind, "text"))


def class_codes(fit: Fit, y: Any) -> Floats:
    """The place of each label among a fit's classes. A new one is an error."""
    assert fit.classes is not None
    name, values = one_column(y)
    distinct, places = np.unique(values.astype(str), return_inverse=True)
    known = Input(name, "label", fit.classes.labels)
    codes = np.array([known.code(label) for label in distinct.tolist()], float)[places]
    if (new := codes < 0).any():
        raise BasisfitError(
            f"column {name!r}, row {new.argmax()}: the class {str(values[new][0])!r} was not seen in training; "
            "correct it, or fit again on all the rows"
        )
    return codes


def labelled(table: MemoryTable, roles: Roles, classes: Classes) -> tuple[MemoryTable, Roles]:
    """With the output, which holds each row's place among the classes, as their labels."""
    [name] = roles.outputs
    labels = Labels(as_numbers(table.columns[name], name).astype(np.intp), classes.labels)
    return replace(table, columns={**table.columns, name: labels}), replace(roles, classify=True)
