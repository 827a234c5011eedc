"""Moving values between Arrow and NumPy through their buffers.

pyarrow's own `array`, `scalar` and `to_numpy` import pandas wherever it is installed, which takes longer
than a small fit. So does passing a Python value to a compute function in place of an Arrow scalar.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from basisfit.arrays import Flags


def _bits(buffer: pa.Buffer, array: pa.Array) -> Flags:
    bits = np.unpackbits(np.frombuffer(buffer, np.uint8), count=array.offset + len(array), bitorder="little")
    return bits[array.offset :].view(np.bool_)


def _bitmap(flags: Flags) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def present(array: pa.Array) -> Flags:
    """Which values are not null."""
    return _bits(array.buffers()[0], array) if array.null_count else np.ones(len(array), np.bool_)


def to_flags(array: pa.Array) -> Flags:
    """Booleans, with False for null."""
    return _bits(array.buffers()[1], array) & present(array) if len(array) else np.zeros(0, np.bool_)


def to_numpy(array: pa.Array, dtype: Any, fill: Any) -> NDArray[Any]:
    """Values of fixed width as `dtype`, with `fill` for null. Nothing is copied if none is null."""
    if not len(array):
        return np.zeros(0, dtype)
    values = np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))[array.offset :]
    return np.where(present(array), values, fill) if array.null_count else values


def from_numpy(values: NDArray[Any]) -> pa.Array:
    """Numbers, dates or booleans, with null for NaN and NaT."""
    values = np.ascontiguousarray(values)
    data = _bitmap(values) if values.dtype == np.bool_ else pa.py_buffer(values.view(np.uint8))
    valid = _bitmap(~np.isnan(values)) if values.dtype.kind in "fM" else None
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [valid, data])


def from_strings(strings: Iterable[str]) -> pa.Array:
    encoded = [string.encode(errors="replace") for string in strings]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def literal(string: str) -> pa.Scalar:
    return from_strings([string])[0]


def joined_bytes(strings: pa.Array) -> bytes:
    """The UTF-8 of all the strings, end to end."""
    _, offsets, data = strings.buffers()
    if not len(strings) or data is None:
        return b""
    bounds = np.frombuffer(offsets, np.int32, strings.offset + len(strings) + 1)
    return bytes(memoryview(data)[bounds[strings.offset] : bounds[-1]])
