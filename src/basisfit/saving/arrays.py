"""Arrays as records, and back."""

import base64
import math

import numpy as np

from basisfit.limits import MAX_LEVELS
from basisfit.saving.format2 import Indices, Numbers


def array_record(array: np.ndarray) -> Numbers | Indices:
    if array.dtype.kind in "iu":
        return Indices(array.shape, array.ravel().tolist())
    if array.dtype != np.float32:
        return Numbers(array.shape, array.ravel().tolist())
    upper = array.ndim == 2 and 1 < len(array) <= array.shape[1] and not np.tril(array, -1).any()
    kept = array[_upper(array.shape)] if upper else array
    return Numbers(array.shape, None, base64.b64encode(kept.astype("<f4").tobytes()).decode(), upper)


def array_of(record: Numbers | Indices) -> np.ndarray:
    shape = record.shape
    if not all(0 <= size <= 100 * MAX_LEVELS for size in shape) or (not math.prod(shape) and max(shape) > MAX_LEVELS):
        raise ValueError(f"an array has the impossible shape {shape}")
    if isinstance(record, Indices):
        return np.array(record.values, np.int64).reshape(shape)
    if record.float32 is None:
        numbers = np.array(record.values, float)
    else:
        numbers = np.frombuffer(base64.b64decode(record.float32, validate=True), "<f4")
    if not np.isfinite(numbers).all():
        raise ValueError("an array holds a number that is not finite")
    if not record.upper:
        return numbers.reshape(shape).copy()
    if len(shape) != 2 or shape[0] > shape[1] or numbers.size != math.prod(shape) - math.comb(shape[0], 2):
        raise ValueError("a triangle does not match its shape")
    whole = np.zeros(shape, np.float32)
    whole[_upper(shape)] = numbers
    return whole


def _upper(shape: tuple[int, ...]) -> np.ndarray:
    return ~np.tri(shape[0], shape[1], -1, bool)
