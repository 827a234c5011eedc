"""Predicting from files to a file."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from basisfit.answers import intervals
from basisfit.answers.targets import Target, noise_std, supported, trend_and_cycles
from basisfit.arrays import Floats
from basisfit.estimators.on_files.arguments import FilePath, Names, Paths, listed, named
from basisfit.estimators.result import Answers, load
from basisfit.model.fit import Fit
from basisfit.passes.runner import Threads, threaded_map
from basisfit.passes.sample import sample_table
from basisfit.tables.encoding import UNSEEN
from basisfit.tables.files import ReadOptions, open_table, write_with_columns
from basisfit.tables.files.progress import Progress, progress_bar
from basisfit.tables.files.write import check_destination
from basisfit.tables.table import Batch, Labels

_THREAD_ROWS = 1 << 15

Measure = Callable[[Floats], dict[str, Floats]]  # from encoded rows to new columns, each (outputs, rows)


@dataclass(frozen=True)
class Written:
    """Counts of the rows that `predict_files` wrote, and the reader's notes."""

    rows: int
    unsupported: int  # predicted, but away from the training data
    missing: int  # predicted as an average over an input that they lack, and training never did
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
    each `derivative` too. `read_options` are the fields of `basisfit.tables.files.ReadOptions`, and go on top of
    those that the model remembers.
    """
    if destination is not None:
        check_destination(destination, [] if isinstance(model, Answers) else [model])
    fit = (model if isinstance(model, Answers) else load(model))._fit
    inputs = list(fit.encoding.kinds)
    slopes = [Target.derivative(fit, named(name, inputs), order) for name in listed(derivative)]
    with (
        open_table(listed(paths), ReadOptions(**read_options, trained=fit.spelling), fit.encoding.kinds) as table,
        progress_bar(progress) as listener,
    ):
        band: Floats = np.empty((0, 0))
        if interval == "simultaneous":  # one band for the whole table, not one for each batch
            band = fit.encoding.encode(sample_table(table, inputs, Threads(listener)).batch(), keep_missing=True)
        measures = [_estimates(Target(fit), "", standard_error, interval, level, band)]
        for slope in slopes:
            name = f"derivative{slope.order if slope.order != 1 else ''}_{inputs[slope.column]}"
            kind = "confidence" if interval == "prediction" else interval
            measures.append(_estimates(slope, name, standard_error, kind, level, band))
        if noise:
            measures.append(lambda x: {"noise_std": noise_std(fit, x)})
        if components:
            measures.append(partial(trend_and_cycles, fit))
        new = _NewColumns(fit, measures, listener, table.rows)
        write_with_columns(table, destination, inputs, new.compute)
    return Written(new.rows, new.unsupported, new.missing, tuple(table.notes), new.unseen)


def _estimates(
    target: Target, name: str, standard_error: bool, kind: intervals.Kind | None, level: float, band: Floats
) -> Measure:
    """The target's values, with their errors and interval if those are wanted. The prediction has no `name`."""
    prefix, ends = name and f"{name}_", target.interval(level, kind, band) if kind else None

    def measure(x: Floats) -> dict[str, Floats]:
        found = {name or "prediction": target.values(x)}
        if standard_error:
            found[f"{prefix}standard_error"] = target.errors(x)
        if ends:
            found[f"{prefix}lower"], found[f"{prefix}upper"] = ends(x).swapaxes(0, 1)
        return found

    return measure


class _NewColumns:
    """Computes the columns that are added to each batch, and keeps the counts for `Written`."""

    def __init__(self, fit: Fit, measures: Sequence[Measure], listener: Progress | None, total: int) -> None:
        self._fit, self._measures, self._listener, self._total = fit, measures, listener, total
        self.rows = self.unsupported = self.missing = 0
        self.unseen: dict[str, str] = {}

    def compute(self, batch: Batch) -> dict[str, np.ndarray]:
        encoding = self._fit.encoding
        x = encoding.encode(batch, keep_missing=True)
        for name, codes in zip(encoding.kinds, x, strict=False):
            if isinstance(labels := batch.columns[name], Labels) and (new := codes == UNSEEN).any():
                self.unseen.setdefault(name, labels.names[labels.codes[new.argmax()]])
        pieces = list(threaded_map(self._answer, np.array_split(x, x.shape[1] // _THREAD_ROWS + 1, axis=1)))
        columns = {heading: np.concatenate([piece[heading] for piece in pieces]) for heading in pieces[0]}
        gapped = np.isnan(x).any(axis=0)
        self.rows += len(batch)
        self.unsupported += int(np.count_nonzero(~gapped & ~columns["supported"]))
        self.missing += int(np.count_nonzero(gapped))
        if self._listener:
            self._listener(self.rows, self._total)
        return columns

    def _answer(self, x: Floats) -> dict[str, np.ndarray]:
        outputs = self._fit.outputs
        found: dict[str, np.ndarray] = {
            f"{name}_{output}" if len(outputs) > 1 else name: row
            for measure in self._measures
            for name, values in measure(x).items()
            for output, row in zip(outputs, values, strict=True)
        }
        return found | {"supported": supported(self._fit, x)}
