"""Between a fit and the user's own rows: reading them, and shaping the answers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from basisfit.arrays import Floats
from basisfit.model.fit import Fit
from basisfit.passes.runner import threaded_map
from basisfit.tables.encoding import exposure_of
from basisfit.tables.memory import MemoryTable, inputs_of, numbers_for
from basisfit.tables.table import Batch, Part


class Holder:
    _labels: np.ndarray | None = None  # a classifier's, where it holds them in a type that a file cannot
    _library = ""  # that of the frame which was fitted

    @property
    def _fit(self) -> Fit:
        raise NotImplementedError

    def _table(self, X: Any) -> MemoryTable:
        fit = self._fit
        return inputs_of(X, fit.encoding.kinds, fit.named, fit.spelling)

    def _encoded(self, X: Any) -> Floats:
        return self._fit.encoding.encode(Batch(self._table(X).columns), keep_missing=True)

    def _by_rows(self, X: Any, answer: Callable[..., np.ndarray], *beside: Floats) -> np.ndarray:
        """An answer whose last axis runs over the rows, worked out a batch at a time. `beside` are cut alike."""
        table, encoding = self._table(X), self._fit.encoding

        def answers(part: Part) -> list[np.ndarray]:
            return [
                answer(encoding.encode(b, keep_missing=True), *(v[b.first_row : b.first_row + len(b)] for v in beside))
                for b in part()
            ]

        pieces = [piece for some in threaded_map(answers, table.parts(list(table.columns))) for piece in some]
        return np.concatenate(pieces or [answer(np.empty((len(encoding.sources), 0)), *beside)], axis=-1)

    def _by_outputs(self, X: Any, answer: Callable[..., Floats], exposure: Any = None) -> Floats:
        """`answer` is given the exposure too, if there is one."""
        table = self._table(X)
        return self._shaped(
            self._by_rows(table, answer, *([] if exposure is None else [self._exposure(table, exposure)]))
        )

    def _exposure(self, table: MemoryTable, exposure: Any) -> Floats:
        values = numbers_for(1.0 if exposure is None else exposure, "exposure", len(table), self._fit.spelling)
        return np.asarray(exposure_of(Batch({"exposure": values}), "exposure"))

    def _shaped(self, values: Floats) -> Floats:
        """From outputs on the first axis to outputs on the last, or on none."""
        return values[0] if self._fit.flat and len(values) == 1 else np.moveaxis(values, 0, -1)
