"""From the live classes to the schema's records, and back. The schema says which fields are copied."""

import dataclasses
from typing import Any

import msgspec
import numpy as np

from basisfit.bases.base import REGISTERED, Basis
from basisfit.errors import BasisfitError
from basisfit.likelihoods import LIKELIHOODS, Likelihood, additive, links, scatter
from basisfit.model import classes, fit, member, model, noise, pool, support
from basisfit.passes import jobs, levels, serial, sums
from basisfit.saving import format2
from basisfit.saving.arrays import array_of, array_record
from basisfit.spaces import axis, block, clock, coordinate, joined, radial, tensor
from basisfit.tables import encoding, spelling
from basisfit.terms import constraints

_CLASSES: dict[type[format2.Record], type] = {
    format2.Axis: axis.Axis,
    format2.Bend: coordinate.Bend,
    format2.Block: block.Block,
    format2.Classes: classes.Classes,
    format2.Clock: clock.Clock,
    format2.Phases: support.Phases,
    format2.Constraint: constraints.Constraint,
    format2.Coordinate: coordinate.Coordinate,
    format2.Encoding: encoding.Encoding,
    format2.Factor: levels.Factor,
    format2.Fit: fit.Fit,
    format2.Identity: links.Identity,
    format2.Input: encoding.Input,
    format2.JoinedSpace: joined.JoinedSpace,
    format2.Layout: jobs.Layout,
    format2.Log: links.Log,
    format2.Logit: links.Logit,
    format2.Member: member.Member,
    format2.Model: model.Model,
    format2.Noise: noise.Noise,
    format2.Pair: support.Pair,
    format2.Pool: pool.Pool,
    format2.Quality: model.Quality,
    format2.RadialSpace: radial.RadialSpace,
    format2.Scatter: scatter.Scatter,
    format2.Selection: model.Selection,
    format2.Serial: serial.Serial,
    format2.Shape: additive.Shape,
    format2.SpaceSums: pool.SpaceSums,
    format2.Spelling: spelling.Spelling,
    format2.Spread: support.Spread,
    format2.Stated: model.Stated,
    format2.Sums: sums.Sums,
    format2.Support: support.Support,
    format2.TensorSpace: tensor.TensorSpace,
    format2.Totals: pool.Totals,
}
_RECORDS = {live: record for record, live in _CLASSES.items()}


def record_of(value: Any) -> Any:
    if (record := _RECORDS.get(type(value))) is not None:
        return record(**{name: record_of(getattr(value, name)) for name in record.__struct_fields__})
    if isinstance(value, Basis):
        if REGISTERED.get(getattr(value, "name", "")) is not type(value):
            raise BasisfitError(
                f"{type(value).__name__} cannot be saved: give it a `name` and @basisfit.register_basis"
            )
        return format2.Basis(value.name, {name: record_of(getattr(value, name)) for name in _fields(type(value))})
    if isinstance(value, Likelihood):
        return format2.Likelihood(value.name, record_of(value.link), value.parameters)
    if isinstance(value, np.ndarray):
        return array_record(value)
    if isinstance(value, tuple | list):
        return tuple(map(record_of, value))
    return value.item() if isinstance(value, np.generic) else value


def value_of(record: Any) -> Any:
    """The live classes check themselves as they are made."""
    if (live := _CLASSES.get(type(record))) is not None:
        return live(**{name: value_of(getattr(record, name)) for name in record.__struct_fields__})
    if isinstance(record, format2.Basis):
        if record.name not in REGISTERED:
            raise ValueError(f"the basis {record.name!r} is not known: import the module that registers it first")
        if unknown := record.fields.keys() - set(_fields(REGISTERED[record.name])):
            raise ValueError(f"the basis {record.name!r} has no field {min(unknown)!r}")
        return msgspec.convert(record.fields, REGISTERED[record.name], dec_hook=_array)
    if isinstance(record, format2.Likelihood):
        if record.name not in LIKELIHOODS:
            raise ValueError(f"the likelihood {record.name!r} is not known: upgrade basisfit")
        return LIKELIHOODS[record.name](value_of(record.link), **record.parameters)
    if isinstance(record, format2.Numbers | format2.Indices):
        return array_of(record)
    return tuple(map(value_of, record)) if isinstance(record, tuple) else record


def _fields(family: type) -> list[str]:
    return [field.name for field in dataclasses.fields(family)] if dataclasses.is_dataclass(family) else []


def _array(kind: Any, value: Any) -> np.ndarray:
    if "integer" in str(kind):
        return array_of(msgspec.convert(value, format2.Indices))
    return array_of(msgspec.convert(value, format2.Numbers))
