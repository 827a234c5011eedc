"""`basisfit design` and `basisfit suggest`: tables of rows to measure, with an empty column for each response."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from basisfit.cli.shared import Model, assignment, numbers, say
from basisfit.errors import BasisfitError

Rows = Annotated[int, Option("--rows", "-n", min=1, help="The number of rows.")]
Seed = Annotated[int | None, Option(min=0, help="Make the rows repeatable.")]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="A new .csv, .tsv, .parquet or .xlsx file.")
]


def design(
    basis: Annotated[
        list[str], Option(metavar="COLUMN=NAME:A,B", help="An input and its basis, such as x=legendre:0,1. Repeatable.")
    ],
    dimensions: Annotated[str, Option(metavar="M[,M...]", help="The number of functions along each input.")],
    rows: Rows,
    index_set: Annotated[str, Option(metavar="NAME", help="box, total-degree or hyperbolic-cross.")] = "box",
    y: Annotated[list[str] | None, Option("--y", metavar="COLUMN", help="A response.  [default: y]")] = None,
    seed: Seed = None,
    output: Output = None,
) -> None:
    """Write the points and weights on which a space of functions is stable with fewest rows."""
    from basisfit.cli.settings import basis_of
    from basisfit.spaces.optimal import optimal_design

    _check_new(output)
    inputs = [text.rpartition("=") for text in basis]
    names = [name or ("x" if len(inputs) == 1 else f"x{place}") for place, (name, _, _) in enumerate(inputs)]
    responses, sizes = y or ["y"], numbers(dimensions, "--dimensions", int)
    if len({*names, "weight", *responses}) <= len(names) + len(responses):
        raise BasisfitError("the inputs, the responses and the column 'weight' need different names: rename one")
    bases: list[Any] = [basis_of(text) for _, _, text in inputs]
    X, weights = optimal_design(
        bases, sizes if sizes[1:] else sizes[0], rows, seed, index_set.lower().replace("-", " ")
    )
    _write(dict(zip(names, X.T, strict=True)) | {"weight": weights}, responses, output)
    say(f"fill in {' and '.join(responses)}, and fit with --weight weight --method projection and the same --basis")


def suggest(
    model: Model,
    rows: Rows,
    bounds: Annotated[
        list[str] | None,
        Option(
            metavar="[COLUMN=]A,B", help="A range, a value to hold, or some labels. Repeatable; by default, the data's."
        ),
    ] = None,
    seed: Seed = None,
    output: Output = None,
) -> None:
    """Write the rows that would most lower a saved model's error."""
    from basisfit.estimators.result import load
    from basisfit.estimators.suggesting import suggested_columns

    _check_new(output)
    fit = load(model)._fit
    kinds = fit.encoding.kinds
    texts = dict(assignment(text, list(kinds)) for text in bounds or ())
    default = {name: texts[None] for name in kinds if None in texts and kinds[name] == "number"}
    region = {name: text.split(",") for name, text in (default | texts).items() if name is not None}
    _write(suggested_columns(fit, rows, region, seed), [fit.classes.name] if fit.classes else [*fit.outputs], output)


def _check_new(output: Path | None) -> None:
    """An earlier table may have been filled in by now, at the cost of as many runs."""
    from basisfit.tables.files.write import check_destination

    if output is not None:
        check_destination(output)
        if output.is_file():
            raise BasisfitError(f"{output} exists, and may hold measurements. Choose another name, or remove it.")


def _write(columns: dict[str, Any], responses: list[str], output: Path | None) -> None:
    import numpy as np

    from basisfit.tables.files.write import write_columns

    empty = np.full(len(next(iter(columns.values()))), np.nan)
    write_columns(columns | dict.fromkeys(responses, empty), output)
