"""Keys that depend on a row's values and not on its place, so that any order of the rows gives one sample.

Numbers count by their distance from the low end of their range, in steps of a share of that range. So neither
units nor the order of the columns change a key.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np

from basisfit import kernels
from basisfit.arrays import Floats, packed
from basisfit.passes.sums import Rows
from basisfit.tables.encoding import as_numbers
from basisfit.tables.table import Batch, Labels

Ends = tuple[float, float]

# Steps across a range. Coarse ones come first, as rounding seldom crosses them. No regular grid falls on these.
_STEPS = (2e4 * np.pi, 2e7 * np.pi)
_TIED = 0.7  # the most rows, on average, that may share a row's key
_BLOCK = 30  # the most rows that may share any key, since they are sampled all together or not at all


@dataclass(frozen=True)
class Keys:
    inputs: Mapping[str, Ends | None]  # in the order of the encoded matrix, with None for labels
    outputs: Mapping[str, Ends | None]  # empty if the inputs alone tell the rows apart
    steps: float

    @classmethod
    def telling(
        cls, inputs: Mapping[str, Ends | None], outputs: Mapping[str, Ends | None], sample: Batch, count: int
    ) -> "Keys | None":
        """Keys that tell `count` rows apart, to judge by a random `sample`. They must do so for each output alone."""

        def apart(keys: Keys) -> bool:
            ties, share = np.unique(keys.of_batch(sample), return_counts=True)[1], len(sample) / count
            return bool(ties @ (ties - 1) < _TIED * share * len(sample) and ties.max() <= max(3, _BLOCK * share))

        for steps in _STEPS:
            if apart(keys := cls(inputs, {}, steps)):
                return keys
            if all(apart(replace(keys, outputs={name: ends})) for name, ends in outputs.items()):
                return replace(keys, outputs=outputs)
        return None

    def of_batch(self, batch: Batch) -> Floats:
        columns: list[tuple[Floats, Ends | None]] = []
        for name, ends in (*self.inputs.items(), *self.outputs.items()):
            column = batch.columns[name]
            if ends is None and isinstance(column, Labels):  # each batch has its own codes
                numbers = [crc32(label.encode(errors="replace")) >> 3 for label in column.names]
                columns.append((np.array([*numbers, np.nan])[column.codes], None))
            else:
                columns.append((as_numbers(column, name), ends))
        return self._hashed(columns, len(batch))

    def of_rows(self, rows: Rows) -> Floats:
        """Other keys, as good as those of a batch, for the encoded rows of one output."""
        columns = list(zip(rows.x, self.inputs.values(), strict=False))
        if self.outputs:
            columns.append((rows.y, (-1.0, 1.0)))
        return self._hashed(columns, len(rows))

    def _hashed(self, columns: Iterable[tuple[Floats, Ends | None]], count: int) -> Floats:
        sums = np.zeros(count, np.uint64)
        for values, ends in columns:
            if ends is None:
                kernels.add_hashes(packed(values), -1.0, 1.0, sums)
            elif ends[0] < ends[1]:
                kernels.add_hashes(packed(values), ends[0], self.steps / (ends[1] - ends[0]), sums)
        return sums.view(np.int64) * 2.0**-64 + 0.5
