"""Versioned JSON that holds data only. The dataclasses are its schema, and their checks run on load."""

import base64
import dataclasses
import math
import os
from pathlib import Path
from typing import Any, TypeVar, get_args

import msgspec
import numpy as np

from basisfit.atomic import replacing
from basisfit.bases.base import REGISTERED, Basis
from basisfit.errors import BasisfitError
from basisfit.limits import MAX_LEVELS, MAX_MODEL_BYTES

VERSION = 1
MODEL, STATISTICS = "basisfit model", "basisfit statistics"

Content = TypeVar("Content")


class _Envelope(msgspec.Struct):
    format: str
    version: int
    content: msgspec.Raw = msgspec.Raw(b"null")


class _Array(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """`values` in row order, or little-endian `float32`: of the `lower` triangle alone if that is set."""

    shape: tuple[int, ...]
    values: list[int | float] | None = None
    float32: str | None = None
    lower: bool = False


def write(path: str | os.PathLike[str], form: str, content: Any) -> None:
    text = msgspec.json.encode({"format": form, "version": VERSION, "content": plain(content)})
    if len(text) > MAX_MODEL_BYTES:
        raise BasisfitError(f"{path} would be over the limit of {MAX_MODEL_BYTES:,} bytes: fit fewer outputs at once")
    with replacing(path) as scratch:
        scratch.write_bytes(text + b"\n")


def read(path: str | os.PathLike[str], form: str, kind: type[Content]) -> Content:
    with Path(path).open("rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_MODEL_BYTES:
            raise BasisfitError(f"{path} is over {MAX_MODEL_BYTES:,} bytes, the limit for a {form} file")
        text = file.read()
    try:
        envelope = msgspec.json.decode(text, type=_Envelope)
        if envelope.format != form:
            raise BasisfitError(f"{path} is not a {form} file: it says that it is {envelope.format[:40]!r}")
        if envelope.version != VERSION:
            raise BasisfitError(
                f"{path} has format version {envelope.version}, and this basisfit reads {VERSION}: upgrade basisfit"
            )
        return msgspec.json.decode(envelope.content, type=kind, dec_hook=_decode)
    except (msgspec.MsgspecError, RecursionError, UnicodeError, OverflowError) as error:
        raise BasisfitError(f"{path} cannot be loaded as a {form} file; restore it or fit again ({error})") from None


def plain(value: Any) -> Any:
    """The value in terms that msgspec can write."""
    if dataclasses.is_dataclass(value):
        fields = {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
        if not isinstance(value, Basis):
            return fields
        if REGISTERED.get(getattr(value, "name", "")) is not type(value):
            raise BasisfitError(
                f"{type(value).__name__} cannot be saved: give it a `name` and @basisfit.register_basis"
            )
        return {"basis": value.name, **fields}
    if isinstance(value, np.ndarray):
        if value.dtype != np.float32:
            return _Array(value.shape, value.ravel().tolist())
        lower = value.ndim == 2 and len(value) == value.shape[1] and not np.triu(value, 1).any()
        numbers = value[np.tri(len(value), dtype=bool)] if lower else value
        return _Array(value.shape, None, base64.b64encode(numbers.astype("<f4").tobytes()).decode(), lower)
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _decode(kind: Any, value: Any) -> Any:
    if kind is Basis:
        name = value.get("basis") if isinstance(value, dict) else None
        if name not in REGISTERED:
            raise ValueError(f"the basis {name!r} is not known: import the module that registers it first")
        return msgspec.convert(value, REGISTERED[name], dec_hook=_decode)
    stored = msgspec.convert(value, _Array)
    if not all(0 <= size <= 100 * MAX_LEVELS for size in stored.shape) or (
        not math.prod(stored.shape) and max(stored.shape) > MAX_LEVELS
    ):
        raise ValueError(f"an array has the impossible shape {stored.shape}")
    if "integer" in str(get_args(kind)):
        if stored.values is None or not all(isinstance(number, int) for number in stored.values):
            raise ValueError("an array of indices must hold whole numbers")
        return np.array(stored.values, np.int64).reshape(stored.shape)
    numbers = (
        np.frombuffer(base64.b64decode(stored.float32, validate=True), "<f4")
        if stored.float32 is not None
        else np.array(stored.values, float)
    )
    if not np.isfinite(numbers).all():
        raise ValueError("an array holds a number that is not finite")
    if not stored.lower:
        return numbers.reshape(stored.shape).copy()
    size = (math.isqrt(8 * numbers.size + 1) - 1) // 2
    if stored.shape != (size, size):
        raise ValueError("a triangle does not match its shape")
    square = np.zeros(stored.shape, np.float32)
    square[np.tri(size, dtype=bool)] = numbers
    return square
