"""Predicting from files to a file."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from basisfit.answers import intervals, samples
from basisfit.answers.targets import Target, supported
from basisfit.arrays import Floats
from basisfit.errors import BasisfitError
from basisfit.estimators.on_files import columns
from basisfit.estimators.on_files.arguments import FilePath, Names, Paths, listed, named
from basisfit.estimators.result import Answers, load
from basisfit.model.fit import Fit
from basisfit.passes.runner import Threads, threaded_map
from basisfit.passes.sample import sample_table
from basisfit.tables.encoding import UNSEEN, as_numbers, exposure_of
from basisfit.tables.files import ReadOptions, open_table, write_with_columns
from basisfit.tables.files.progress import Progress, progress_bar
from basisfit.tables.files.write import check_destination
from basisfit.tables.table import Batch, Labels

_THREAD_ROWS = 1 << 15
_MOST_DRAWS = 1000  # each is a column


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
    exposure: str | None = None,
    quantiles: Sequence[float] = (),
    cdf: Names = (),
    sample: int = 0,
    sample_kind: samples.Kind = "mean",
    seed: int | None = None,
    progress: bool | Progress = True,
    **read_options: Any,
) -> Written:
    """Write the rows of some files with their predictions, whole or not at all. None is standard output.

    `model` is a fitted estimator, a loaded model or a model file. `interval` and `standard_error` apply to
    each `derivative` too. `exposure` names a column, and so does `cdf`, for each output. `sample` is a number of
    joint draws. `read_options` are the fields of `basisfit.tables.files.ReadOptions`, and go on top of
    those that the model remembers.
    """
    if destination is not None:
        check_destination(destination, [] if isinstance(model, Answers) else [model])
    fit = (model if isinstance(model, Answers) else load(model))._fit
    inputs = list(fit.encoding.kinds)
    slopes = [Target.derivative(fit, named(name, inputs), order) for name in listed(derivative)]
    compared = listed(cdf)
    if compared and len(compared) != len(fit.models):
        raise BasisfitError(f"cdf needs one column for each of the model's outputs, {list(fit.outputs)}")
    if sample > _MOST_DRAWS:
        raise BasisfitError(f"a file takes at most {_MOST_DRAWS:,} draws, one in each column: draw fewer")
    if fit.classes and (exposure or quantiles or compared):
        raise BasisfitError("classes have no exposure, quantiles or cdf: their probabilities are written anyway")
    numbers, options = [*listed(exposure), *compared], ReadOptions(**read_options, trained=fit.spelling)
    with (
        open_table(listed(paths), options, fit.encoding.kinds, numbers) as table,
        progress_bar(progress) as listener,
    ):
        band: Floats = np.empty((0, 0))
        if interval == "simultaneous":  # one band for the whole table, not one for each batch
            band = fit.encoding.encode(sample_table(table, inputs, Threads(listener)).batch(), keep_missing=True)
        measures = [columns.estimates(Target(fit), "", standard_error, interval, level, band)]
        for slope in slopes:
            name = f"derivative{slope.order if slope.order != 1 else ''}_{inputs[slope.column]}"
            kind = "confidence" if interval == "prediction" else interval
            measures.append(columns.estimates(slope, name, standard_error, kind, level, band))
        measures += [partial(columns.noise, fit)] * noise + [partial(columns.components, fit)] * components
        measures += [columns.quantiles(fit, quantiles)] if len(quantiles) else []
        measures += [partial(columns.cdf, fit)] if compared else []
        measures += [columns.draws(fit, sample, sample_kind, seed)] if sample else []
        new = _NewColumns(fit, measures, exposure, compared, listener, table.rows, _THREAD_ROWS // (1 + sample // 30))
        write_with_columns(table, destination, list(dict.fromkeys([*inputs, *numbers])), new.compute)
    return Written(new.rows, new.unsupported, new.missing, tuple(table.notes), new.unseen)


@dataclass
class _NewColumns:
    """Computes the columns that are added to each batch, and keeps the counts for `Written`."""

    fit: Fit
    measures: Sequence[columns.Measure]
    exposure: str | None
    compared: Sequence[str]
    listener: Progress | None
    total: int
    step: int  # rows for one thread
    rows: int = 0
    unsupported: int = 0
    missing: int = 0
    unseen: dict[str, str] = field(default_factory=dict)

    def compute(self, batch: Batch) -> dict[str, np.ndarray]:
        encoding = self.fit.encoding
        x = encoding.encode(batch, keep_missing=True)
        for name, codes in zip(encoding.kinds, x, strict=False):
            if isinstance(labels := batch.columns[name], Labels) and (new := codes == UNSEEN).any():
                self.unseen.setdefault(name, labels.names[labels.codes[new.argmax()]])
        exposure = np.broadcast_to(exposure_of(batch, self.exposure), len(batch))
        y = [as_numbers(batch.columns[name], name) for name in self.compared]
        cuts = np.linspace(0, len(batch), len(batch) // self.step + 2).astype(int).tolist()
        queries = [
            columns.Query(x[:, a:b], exposure[a:b], [v[a:b] for v in y], self.rows + a) for a, b in pairwise(cuts)
        ]
        pieces = list(threaded_map(self._answer, queries))
        found = {heading: np.concatenate([piece[heading] for piece in pieces]) for heading in pieces[0]}
        gapped = np.isnan(x).any(axis=0)
        self.rows += len(batch)
        self.unsupported += int(np.count_nonzero(~gapped & ~found["supported"]))
        self.missing += int(np.count_nonzero(gapped))
        if self.listener:
            self.listener(self.rows, self.total)
        return found

    def _answer(self, query: columns.Query) -> dict[str, np.ndarray]:
        found = {heading: values for measure in self.measures for heading, values in measure(query).items()}
        return found | {"supported": supported(self.fit, query.x)}
