"""Versioned JSON that holds data only. It is checked against its schema as it is written, and as it is read."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from basisfit.atomic import replacing
from basisfit.errors import BasisfitError
from basisfit.limits import MAX_MODEL_BYTES
from basisfit.saving import format1, format2
from basisfit.saving.records import record_of, value_of

VERSION = 2


class Form(NamedTuple):
    name: str
    schema: type[format2.Record]
    upgrade: Callable[[format1.Json], format1.Json]


MODEL = Form("basisfit model", format2.Fit, format1.upgraded_fit)
STATISTICS = Form("basisfit statistics", format2.Pool, format1.upgraded_pool)


class _Envelope(msgspec.Struct):
    format: str
    version: int
    content: msgspec.Raw = msgspec.Raw(b"null")


def encoded(content: Any) -> bytes:
    return msgspec.json.encode(record_of(content))


def write(path: str | os.PathLike[str], form: Form, content: Any) -> None:
    text = encoded(content)
    if len(text) > MAX_MODEL_BYTES - 100:
        raise BasisfitError(f"{path} would be over the limit of {MAX_MODEL_BYTES:,} bytes: fit fewer outputs at once")
    try:
        msgspec.json.decode(text, type=form.schema)
    except msgspec.MsgspecError as error:
        raise BasisfitError(
            f"{path} was not written, since it could not be loaded again: fit again ({error})"
        ) from None
    with replacing(path) as scratch:
        scratch.write_bytes(msgspec.json.encode(_Envelope(form.name, VERSION, msgspec.Raw(text))) + b"\n")


def read(path: str | os.PathLike[str], form: Form) -> Any:
    with Path(path).open("rb") as file:
        if os.fstat(file.fileno()).st_size > MAX_MODEL_BYTES:
            raise BasisfitError(f"{path} is over {MAX_MODEL_BYTES:,} bytes, the limit for a {form.name} file")
        text = file.read()
    try:
        envelope = msgspec.json.decode(text, type=_Envelope)
        if envelope.format == form.name and envelope.version == VERSION:
            return value_of(msgspec.json.decode(envelope.content, type=form.schema))
        if envelope.format == form.name and envelope.version == 1:
            return value_of(msgspec.convert(form.upgrade(msgspec.json.decode(envelope.content)), form.schema))
    except (
        msgspec.MsgspecError,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        RecursionError,
        OverflowError,
    ) as error:
        raise BasisfitError(
            f"{path} cannot be loaded as a {form.name} file; restore it or fit again ({error})"
        ) from None
    if envelope.format != form.name:
        raise BasisfitError(f"{path} is not a {form.name} file: it says that it is {envelope.format[:40]!r}")
    raise BasisfitError(
        f"{path} has format version {envelope.version}, and this basisfit reads up to {VERSION}: upgrade basisfit"
    )
