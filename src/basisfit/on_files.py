"""Fitting from files and predicting file to file, in batches, for Python and the command line alike."""

import os
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from basisfit import cluster
from basisfit.accumulate.runner import Runner, Threads, threaded_map
from basisfit.accumulate.sample import sample_table
from basisfit.arrays import Floats
from basisfit.data.encoding import UNSEEN, Roles, as_numbers
from basisfit.data.table import Batch, Kind, Labels
from basisfit.errors import BasisfitError
from basisfit.files import FileTable, ReadOptions, choose_inputs, open_table, write_with_columns
from basisfit.files.names import match, shown, suggestion
from basisfit.files.progress import Progress, progress_bar
from basisfit.files.write import check_destination
from basisfit.fitting import Settings, fit_models
from basisfit.model import intervals
from basisfit.model.fit import Fit
from basisfit.options import Inputs
from basisfit.result import Answers, Result, load
from basisfit.selection.options import Projection
from basisfit.selection.projection import Search
from basisfit.shrinkage.frames import Structure

FilePath = str | os.PathLike[str]
Paths = FilePath | Sequence[FilePath]
Names = str | Sequence[str]

_THREAD_ROWS = 1 << 15


def _listed(items: Any) -> list[Any]:
    return [items] if isinstance(items, str | os.PathLike) else list(items or ())


def named(name: str, names: Sequence[str], what: str = "input") -> str:
    """The one of a model's names that was typed, in any letter case."""
    if (found := match(name, names)) is None:
        raise BasisfitError(f"The model has no {what} {name!r}. {suggestion(name, names)}")
    return found


@dataclass(frozen=True)
class Columns:
    """What the user said about the columns of a table, in their own spelling."""

    y: Names
    x: Names | None = None
    weight: str | None = None
    group: str | None = None
    exclude: Names = ()
    category: Names = ()

    def open(self, paths: Paths, options: ReadOptions) -> FileTable:
        labels: dict[str, Kind] = dict.fromkeys([*_listed(self.category), *_listed(self.group)], "label")
        return open_table(_listed(paths), options, labels)

    def roles(self, table: FileTable) -> tuple[Roles, dict[str, str]]:
        """The roles under the table's own names, and why each other column was left out."""
        y, x, weight, group, exclude, _ = (
            list(dict.fromkeys(map(table.resolve, _listed(names)))) for names in vars(self).values()
        )
        taken = [*y, *weight, *group]
        if x:
            inputs = [name for name in x if name not in exclude]
            left_out = {name: "not chosen" for name in table.kinds if name not in (*inputs, *taken)}
        else:
            inputs, left_out = choose_inputs(table, taken, exclude)
        if not inputs:
            reasons = "".join(f"; {name!r} is {why}" for name, why in list(left_out.items())[:8])
            raise BasisfitError(f"No column is left to be an input{reasons}. Name one with --x.")
        return Roles(tuple(inputs), tuple(y), next(iter(weight), None), next(iter(group), None)), left_out


def fit_table(
    table: FileTable,
    columns: Columns,
    method: Callable[[Inputs], Structure | Projection],
    robust: bool = False,
    progress: bool | Progress = True,
    scheduler: str | None = None,
) -> tuple[Fit, tuple[Search | None, ...]]:
    """`method` makes the settings once the inputs are known. Rows with no response are left out."""
    roles, left_out = columns.roles(table)
    settings = Settings(method({name: table.kinds[name] for name in roles.inputs}), robust, drop_missing=True)
    with progress_bar(progress) as listener, ExitStack() as stack:
        runner: Runner = Threads(listener)
        if scheduler is not None:
            runner = stack.enter_context(cluster.connected(scheduler, listener))
        fit, searches = fit_models(table, roles, settings, runner)
    return replace(fit, left_out=left_out, notes=(*table.notes, *_lookalikes(fit), *fit.notes)), searches


def _lookalikes(fit: Fit) -> Iterator[str]:
    """Labels that may be one label typed twice. They stay apart, since Aa and aa can differ."""
    for column in fit.encoding.inputs:
        seen: dict[str, str] = {}
        for label in column.levels:
            first = seen.setdefault(unicodedata.normalize("NFKC", label).casefold().rstrip("."), label)
            if first != label:
                yield f"{column.name} has both {shown(first)} and {shown(label)}, which count as two labels"
                break


def report_data(model: Result, table: FileTable, progress: Progress | None = None) -> tuple[Any, Any]:
    """X and y for a report, from a sample of the rows. y is None unless the table has every output."""
    outputs = model.output_names if all(match(name, table.kinds) for name in model.output_names) else []
    sample = sample_table(table, [*model.input_names, *outputs], Threads(progress))
    y = {name: as_numbers(sample.batch().columns[name], name) for name in outputs}
    return {name: sample.columns[name] for name in model.input_names}, y or None


class _OnEncoded(Result):
    """Answers for rows that are already encoded. A simultaneous band holds over `band`, if that is given."""

    def __init__(self, fit: Fit, band: Floats | None = None) -> None:
        super().__init__(replace(fit, flat=False))
        self._band = band

    def _encoded(self, X: Floats) -> Floats:
        return X if self._band is None else self._band

    def _by_rows(self, X: Floats, answer: Callable[[Floats], np.ndarray]) -> np.ndarray:
        pieces = np.array_split(X, X.shape[1] // _THREAD_ROWS + 1, axis=1)
        return np.concatenate(list(threaded_map(answer, pieces)), axis=-1)


@dataclass(frozen=True)
class Written:
    """Counts of the rows that `predict_files` wrote, and the reader's notes."""

    rows: int
    unsupported: int  # predicted, but away from the training data
    missing: int  # not predicted, for lack of an input
    notes: tuple[str, ...]
    unseen: dict[str, str]  # for each column with labels that training did not have, the first of them


def predict_files(
    model: Answers | FilePath,
    paths: Paths,
    destination: FilePath | None,
    *,
    interval: intervals.Kind | None = None,
    level: float = 0.95,
    standard_error: bool = False,
    derivative: Names = (),
    order: int = 1,
    noise: bool = False,
    components: bool = False,
    progress: bool | Progress = True,
    **read_options: Any,
) -> Written:
    """Write the rows of some files with their predictions, whole or not at all. None is standard output.

    `model` is a fitted estimator, a loaded model or a model file. `interval` and `standard_error` apply to
    each `derivative` too. `read_options` are the fields of `basisfit.files.ReadOptions`.
    """
    if destination is not None:
        check_destination(destination, [] if isinstance(model, Answers) else [model])
    fit = (model if isinstance(model, Answers) else load(model))._fit
    inputs, answers = list(fit.encoding.kinds), _OnEncoded(fit)
    slopes = [named(name, inputs) for name in _listed(derivative)]
    counts, unseen = np.zeros(3, int), dict[str, str]()

    def measures(x: Floats) -> dict[str, Floats]:
        """Each has a column for each output."""
        found: dict[str, Floats] = {}

        def add(name: str, prefix: str, values: Callable[..., Any], ends: Callable[..., Any], kind: Any) -> None:
            if standard_error:
                found[name], found[f"{prefix}standard_error"] = values(x, return_std=True)
            else:
                found[name] = values(x)
            if kind:
                found[f"{prefix}lower"], found[f"{prefix}upper"] = ends(x, level=level, kind=kind)

        add("prediction", "", answers.predict, banded.predict_interval, interval)
        for feature in slopes:
            name = f"derivative{order if order != 1 else ''}_{feature}"
            values, ends = (
                partial(answer, feature=feature, order=order)
                for answer in (answers.derivative, banded.derivative_interval)
            )
            add(name, f"{name}_", values, ends, "confidence" if interval == "prediction" else interval)
        if noise:
            found["noise_std"] = answers.noise_std(x)
        return found | (answers.components(x) if components else {})

    def compute(batch: Batch) -> dict[str, np.ndarray]:
        x = fit.encoding.encode(batch, keep_missing=True)
        for name, codes in zip(inputs, x, strict=False):
            if isinstance(labels := batch.columns[name], Labels) and (new := codes == UNSEEN).any():
                unseen.setdefault(name, labels.names[labels.codes[new.argmax()]])
        whole = np.asarray(~np.isnan(x).any(axis=0))
        x = x if whole.all() else x[:, whole]
        columns: dict[str, np.ndarray] = {}
        for name, values in measures(x).items():
            for output, column in zip(answers.output_names, values.T, strict=True):
                heading = f"{name}_{output}" if len(fit.models) > 1 else name
                columns[heading] = np.full(len(batch), np.nan)
                columns[heading][whole] = column
        supported = whole.copy()
        supported[whole] = answers.is_supported(x)
        counts[:] += len(batch), np.count_nonzero(whole & ~supported), np.count_nonzero(~whole)
        if listener:
            listener(int(counts[0]), table.rows)
        return columns | {"supported": supported}

    with (
        open_table(_listed(paths), ReadOptions(**read_options), fit.encoding.kinds) as table,
        progress_bar(progress) as listener,
    ):
        banded = answers
        if interval == "simultaneous":  # one band for the whole table, not one for each batch
            band = fit.encoding.encode(sample_table(table, inputs, Threads(listener)).batch(), keep_missing=True)
            banded = _OnEncoded(fit, band[:, ~np.isnan(band).any(axis=0)])
        write_with_columns(table, destination, inputs, compute)
    rows, unsupported, missing = counts.tolist()
    return Written(rows, unsupported, missing, tuple(table.notes), unseen)
