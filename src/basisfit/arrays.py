"""Names for the array types used throughout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Dates = NDArray[np.datetime64]


def packed(values: Any) -> Floats:
    """The values as writable, contiguous float64: any other layout would compile the kernels again."""
    array = np.ascontiguousarray(values, dtype=np.float64)
    return array if array.flags.writeable and array.flags.aligned else array.copy()
