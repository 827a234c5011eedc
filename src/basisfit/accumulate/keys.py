"""Keys that depend on a row's values and not on its place, so that any order of the rows gives one sample.

Values count by their distance from the middle of their range, in steps of a share of that range. So neither
units nor the order of the columns change a key.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from basisfit import kernels
from basisfit.accumulate.statistics import Rows
from basisfit.arrays import Floats, packed
from basisfit.data.encoding import as_numbers
from basisfit.data.table import Batch

# Steps across a range. Coarse ones come first, as rounding seldom crosses them. No regular grid falls on these.
_STEPS = (2e4 * np.pi, 2e7 * np.pi)
_TIED = 0.2  # the most rows, on average, that may share a row's key


@dataclass(frozen=True)
class Keys:
    ranges: Mapping[str, tuple[float, float]]  # of the columns that count
    inputs: Sequence[str]  # all of them, in the order of the encoded matrix
    steps: float

    @classmethod
    def telling(
        cls, ranges: Mapping[str, tuple[float, float]], inputs: Sequence[str], sample: Batch, count: int
    ) -> "Keys | None":
        """Keys that tell the `count` rows apart, to judge by a random `sample`: from the inputs alone if they can."""
        of_inputs = {name: ranges[name] for name in inputs if name in ranges}
        for steps, used in product(_STEPS, (of_inputs, ranges)):
            keys = cls(used, inputs, steps)
            ties = np.unique(keys.of_batch(sample), return_counts=True)[1]
            if ties @ (ties - 1) * (count / len(sample) ** 2) < _TIED:
                return keys
        return None

    def of_batch(self, batch: Batch) -> Floats:
        columns = ((as_numbers(batch.columns[name], name), ends) for name, ends in self.ranges.items())
        return self._hashed(columns, len(batch))

    def of_rows(self, rows: Rows) -> Floats:
        columns = [(x, self.ranges[name]) for name, x in zip(self.inputs, rows.x, strict=False) if name in self.ranges]
        return self._hashed(columns + [(rows.y, (-1.0, 1.0))] * (len(columns) < len(self.ranges)), len(rows))

    def _hashed(self, columns: Iterable[tuple[Floats, tuple[float, float]]], count: int) -> Floats:
        sums = np.zeros(count, np.uint64)
        for values, (low, high) in columns:
            kernels.add_hashes(packed(values), low / 2 + high / 2, self.steps / (high - low), sums)
        return sums.view(np.int64) * 2.0**-64 + 0.5
