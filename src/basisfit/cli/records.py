"""The answers of `show` that are tables."""

import sys
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from basisfit.cli.shared import assignment, numbers, print_json
from basisfit.errors import BasisfitError
from basisfit.estimators.result import Result

Record = dict[str, Any]


def print_records(records: Sequence[Record], as_json: bool) -> None:
    if as_json:
        print_json(records)
        return
    import pyarrow as pa

    from basisfit.tables.buffers import from_numpy, from_strings
    from basisfit.tables.files.sinks import write_text

    columns = [[record[name] for record in records] for name in records[0]]
    arrays = [from_strings(c) if isinstance(c[0], str) else from_numpy(np.array(c)) for c in columns]
    write_text([pa.RecordBatch.from_arrays(arrays, names=list(records[0]))], sys.stdout.buffer, ",")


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
