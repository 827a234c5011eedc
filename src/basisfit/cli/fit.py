"""`basisfit fit`."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import BadParameter, Option

from basisfit.cli.shared import Data, Json, Report, flag, given, print_summary, reads_tables, write_report
from basisfit.errors import BasisfitError


class Method(StrEnum):
    shrinkage = "shrinkage"
    projection = "projection"


def _columns(name: str, text: str) -> Any:
    return Option(name, metavar="COLUMN", help=text)


@reads_tables
def fit(
    data: Data,
    y: Annotated[list[str] | None, _columns("--y", "The response: numbers or labels. Repeat it for several.")] = None,
    x: Annotated[list[str] | None, _columns("--x", "An input. Repeatable; by default, all that suit.")] = None,
    exclude: Annotated[list[str] | None, _columns("--exclude", "Not an input. Repeatable.")] = None,
    category: Annotated[list[str] | None, _columns("--category", "Read as labels. Repeatable.")] = None,
    weight: Annotated[str | None, _columns("--weight", "The rows' relative precisions, or survey weights.")] = None,
    group: Annotated[str | None, _columns("--group", "Marks rows that share a subject or site.")] = None,
    exposure: Annotated[str | None, _columns("--exposure", "The time, size or trials that y grows with.")] = None,
    time: Annotated[str | None, _columns("--time", "Orders the rows in time, without being an input.")] = None,
    family: Annotated[
        str | None,
        Option(metavar="NAME", help="auto, gaussian, student, binomial, poisson, negative-binomial, gamma or tweedie."),
    ] = None,
    formula: Annotated[
        str | None, Option(metavar="TEXT", help="The terms, such as 'y ~ dose + s(age) + auto()'.")
    ] = None,
    shape: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]WORD[,WORD]", help="increasing, decreasing, convex or concave. Repeatable."),
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Save the model.")] = None,
    report: Report = None,
    as_json: Json = False,
    method: Annotated[Method, Option(help="Shrink and average, or select one.")] = Method.shrinkage,
    robust: Annotated[bool, Option("--robust", help="Leave out rows that lie far from the fit.")] = False,
    basis: Annotated[
        list[str] | None, Option(metavar="[COLUMN=]NAME[:A,B]", help="Such as hermite or x=legendre:0,1.")
    ] = None,
    period: Annotated[
        list[str] | None, Option(metavar="[COLUMN=]P", help="Shrinkage: a cycle, in days for dates.")
    ] = None,
    coordinates: Annotated[
        tuple[str, str] | None, Option(metavar="A B", help="Shrinkage: two inputs that are places on a map.")
    ] = None,
    max_interaction: Annotated[int | None, Option(help="Shrinkage: the most inputs in one term.")] = None,
    max_terms: Annotated[int | None, Option(help="Shrinkage: a budget on the number of terms.")] = None,
    trend: Annotated[str | None, Option(help="Projection: linear, constant or none.")] = None,
    stability: Annotated[str | None, Option(help="Projection: christoffel, gram or gram-squared.")] = None,
    beta: Annotated[float | None, Option(help="Projection: the stability threshold.")] = None,
    theta: Annotated[float | None, Option(help="Projection: the penalty's factor is 1 + theta.")] = None,
    noise_variance: Annotated[str | None, Option(help="Projection: a number, or slope.")] = None,
    dimensions: Annotated[str | None, Option(metavar="M[,M...]", help="Projection: fix the sizes.")] = None,
    max_dimensions: Annotated[str | None, Option(metavar="M[,M...]", help="Projection: bound them.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    **reading: Any,
) -> None:
    """Fit a model to a table, and print its summary."""
    if not y and formula is None:
        raise BadParameter("name the response, here or left of a ~ in --formula", param_hint="--y")
    options = {
        Method.shrinkage: given(
            family=family,
            formula=formula,
            shape=shape,
            period=period,
            coordinates=coordinates,
            max_interaction=max_interaction,
            max_terms=max_terms,
        ),
        Method.projection: given(
            trend=trend,
            stability=stability,
            beta=beta,
            theta=theta,
            noise_variance=noise_variance,
            dimensions=dimensions,
            max_dimensions=max_dimensions,
        ),
    }
    for other, names in options.items():
        if other != method and names:
            raise BasisfitError(f"{flag(next(iter(names)))} applies only to --method {other}")

    from basisfit.cli.settings import fit_settings
    from basisfit.estimators.on_files import Columns, fit_table
    from basisfit.estimators.options import formula_of
    from basisfit.estimators.result import Result
    from basisfit.tables.files import ReadOptions
    from basisfit.tables.files.write import check_destination

    destinations = [path for path in (output, report) if path is not None]
    for place, path in enumerate(destinations):
        check_destination(path, destinations[:place])
    classify = None if (family or "auto").lower() == "auto" else False
    columns = Columns(y or (), x, weight, group, exclude or (), category or (), exposure, classify, time)
    columns = columns.with_formula(formula_of(formula))
    settings = partial(fit_settings, method == Method.projection, robust, options[method] | given(basis=basis))
    with columns.open(data, ReadOptions(**given(**reading))) as table:
        for path in destinations:
            table.check_not_an_input(path)
        result = Result(fit_table(table, columns, settings, scheduler=scheduler)[0])
        if output is not None:
            result.save(output)
        if report is not None:
            write_report(result, report, table)
    print_summary(result, as_json)
