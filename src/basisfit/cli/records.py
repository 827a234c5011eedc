"""The answers of `show` that are tables."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import combinations
from typing import Any

import numpy as np

from basisfit.answers.contrasts import Inference
from basisfit.cli.shared import assignment, numbers, print_json
from basisfit.errors import BasisfitError
from basisfit.estimators.result import Result

Record = dict[str, Any]


def print_records(records: Sequence[Record], as_json: bool) -> None:
    if as_json:
        print_json(records)
    elif records:
        from basisfit.tables.files.write import write_columns

        write_columns({name: _array([record[name] for record in records]) for name in records[0]}, None)


def _array(cells: list[Any]) -> np.ndarray:
    """None is a gap among dates or among numbers."""
    dated = any(isinstance(cell, datetime) for cell in cells)
    if isinstance(cells[0], str):
        return np.array(cells, object)
    return np.array(cells, "datetime64[us]" if dated else float if None in cells else None)


def _by_input(result: Result, texts: Sequence[str]) -> dict[str, str]:
    """A value with no column goes to every number or date that has none of its own."""
    values = dict(assignment(text, result.input_names) for text in texts)
    kinds = result._fit.encoding.kinds
    default = {name: values[None] for name in kinds if None in values and kinds[name] != "label"}
    return default | {name: value for name, value in values.items() if name is not None}


def _distribution(text: str) -> Any:
    from scipy import stats

    name, _, parameters = text.lower().partition(":")
    match name, *(numbers(parameters, "--distribution") if parameters else ()):
        case "uniform", float(low), float(high) if low < high:
            return stats.uniform(low, high - low)
        case "normal", float(mean), float(deviation) if deviation > 0:
            return stats.norm(mean, deviation)
    raise BasisfitError(f"--distribution takes uniform:LOW,HIGH or normal:MEAN,SD, not {text!r}")


def sobol(result: Result, distributions: Sequence[str], level: float = 0.95) -> Iterator[Record]:
    """Dependent inputs, which share their indices, are listed once and together."""
    chosen = {name: _distribution(text) for name, text in _by_input(result, distributions).items()}
    for output in result.output_names:
        found = result.output(output).sobol_indices(chosen or None, level)
        together = {name: " & ".join(group) for group in found.groups for name in group}
        places = {together.get(name, name): j for j, name in enumerate(found.names)}
        for index, size in (("first_order", 1), ("total", 1), ("pairwise", 2)):
            values = getattr(found, index), *getattr(found, f"{index}_interval")
            for names in combinations(places, size):
                at = tuple(places[name] for name in names)
                yield {"output": output, "index": index, "inputs": " * ".join(names)} | {
                    key: float(array[at]) for key, array in zip(("estimate", "lower", "upper"), values, strict=True)
                }


def _about_one(result: Result, text: str, option: str) -> tuple[str, str]:
    """The input and the value in [COLUMN=]VALUE, where only a model of one input needs no column."""
    name, value = assignment(text, result.input_names)
    if name is None and len(result.input_names) > 1:
        raise BasisfitError(f"{option} needs the name of an input, as in {option} {result.input_names[0]}={value}")
    return name or result.input_names[0], value


def _held(result: Result, texts: Sequence[str]) -> dict[str, list[str]]:
    return {name: [value] for name, value in (_about_one(result, text, "--at") for text in texts)}


def contrasts(result: Result, text: str, at: Sequence[str], ratio: bool, level: float = 0.95) -> list[Record]:
    name, pair = _about_one(result, text, "--contrast")
    if len(sides := pair.split(",")) != 2:
        raise BasisfitError(f"--contrast takes two values, as in {name}=A,B, not {pair!r}")
    first, second = (_held(result, at) | {name: [side]} for side in sides)
    return list(_inferences(result, result.contrast(first, second, level, ratio), [{}]))


def _inferences(result: Result, found: Inference, rows: Sequence[Record]) -> Iterator[Record]:
    columns = {name: np.reshape(own, (len(rows), -1)) for name, own in vars(found).items()}
    for place, output in enumerate(result.output_names):
        for row, given in enumerate(rows):
            yield {"output": output} | given | {name: own[row, place].item() for name, own in columns.items()}


def inversions(result: Result, text: str, at: Sequence[str], level: float = 0.95) -> list[Record]:
    name, listed = _about_one(result, text, "--invert")
    values = numbers(listed, "--invert")
    found = result.invert(values, name, _held(result, at) or None, level)
    return list(_inferences(result, found, [{"value": value} for value in values]))


def integrals(result: Result, ranges: Sequence[str]) -> list[Record]:
    texts, lower, upper = _by_input(result, ranges), {}, {}
    for name, kind in result._fit.encoding.kinds.items():
        ends = [texts.get(name, "")] * 2 if kind == "label" else texts.get(name, "").split(",")
        if len(ends) != 2 or not all(ends):
            raise BasisfitError(f"the integral needs --integrate {name}={'LABEL' if kind == 'label' else 'A,B'}")
        lower[name], upper[name] = numbers(texts[name], "--integrate") if kind == "number" else ends
    values, errors = map(np.atleast_1d, result.integrate(lower, upper, return_std=True))
    return [
        {"output": name, "integral": float(value), "standard_error": float(error)}
        for name, value, error in zip(result.output_names, values, errors, strict=True)
    ]
