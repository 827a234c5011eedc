"""`basisfit show`."""

from contextlib import nullcontext
from typing import Annotated, Any

from typer import Option

from basisfit.cli.shared import Json, Model, Report, flag, given, print_summary, reads_tables, write_report
from basisfit.errors import BasisfitError


@reads_tables
def show(
    model: Model,
    as_json: Json = False,
    coefficients: Annotated[bool, Option("--coefficients", help="Print the coefficients as CSV.")] = False,
    python: Annotated[bool, Option("--python", help="Print the model as a NumPy function.")] = False,
    sobol: Annotated[bool, Option("--sobol", help="Print Sobol indices as CSV.")] = False,
    importances: Annotated[bool, Option("--importances", help="Print each input's share as CSV.")] = False,
    terms: Annotated[bool, Option("--terms", help="Print the terms and their tests as CSV.")] = False,
    distribution: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]NAME:A,B", help="For --sobol: uniform:LOW,HIGH or normal:MEAN,SD."),
    ] = None,
    integrate: Annotated[
        list[str] | None,
        Option(metavar="[COLUMN=]A,B", help="Print the integral. Once per input; COLUMN=LABEL for a category."),
    ] = None,
    contrast: Annotated[
        str | None, Option(metavar="[COLUMN=]A,B", help="Print the mean at A less that at B, with its interval.")
    ] = None,
    ratio: Annotated[bool, Option("--ratio", help="For --contrast: divide instead.")] = False,
    invert: Annotated[
        str | None, Option(metavar="[COLUMN=]Y[,Y...]", help="Print the value of this input that gives each mean.")
    ] = None,
    at: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="For --contrast and --invert: hold an input. Repeatable.")
    ] = None,
    effect: Annotated[str | None, Option(metavar="COLUMN", help="Print this input's effect as CSV.")] = None,
    by: Annotated[str | None, Option(metavar="COLUMN", help="For --effect: at several values of this input.")] = None,
    level: Annotated[
        float | None, Option(help="For --sobol, --contrast and --invert: the intervals' level.  [default: 0.95]")
    ] = None,
    report: Report = None,
    data: Annotated[list[str] | None, Option(metavar="FILE", help="For --report: rows to draw.")] = None,
    **reading: Any,
) -> None:
    """Print a saved model's summary, or another of its answers."""
    if sum(map(bool, (coefficients, python, sobol, importances, terms, integrate, contrast, invert, effect))) > 1 or (
        python and as_json
    ):
        raise BasisfitError(
            "choose one of --coefficients, --python, --sobol, --importances, --terms, --integrate, --contrast, "
            "--invert and --effect; --python has no --json"
        )
    for options, needed, present in (
        (given(distribution=distribution), "sobol", sobol),
        (given(level=level), "sobol, --contrast or --invert", sobol or contrast or invert),
        (given(ratio=ratio or None), "contrast", contrast),
        (given(at=at), "contrast or --invert", contrast or invert),
        (given(by=by), "effect", effect),
        (given(data=data), "report", report),
        (given(**reading), "data", data),
    ):
        if options and not present:
            raise BasisfitError(f"{flag(next(iter(options)))} needs --{needed}")

    from basisfit.cli import records
    from basisfit.estimators.on_files import named
    from basisfit.estimators.result import load
    from basisfit.tables.files import ReadOptions, open_table
    from basisfit.tables.files.write import check_destination

    result = load(model)
    if report is not None:
        check_destination(report, [model])
        options, kinds = given(**reading, trained=result._fit.spelling), result._fit.encoding.kinds
        if (classes := result._fit.classes) is not None:
            kinds = kinds | {classes.name: "label"}
        with open_table(data, ReadOptions(**options), kinds, result.output_names) if data else nullcontext() as table:
            if table is not None:
                table.check_not_an_input(report)
            write_report(result, report, table)
    if python:
        print(result.to_python().rstrip())
    elif coefficients:
        records.print_records(result.coefficients(), as_json)
    elif sobol:
        records.print_records(list(records.sobol(result, distribution or [], **given(level=level))), as_json)
    elif importances:
        records.print_records(result.importances(), as_json)
    elif terms:
        records.print_records(result.terms(), as_json)
    elif integrate:
        records.print_records(records.integrals(result, integrate), as_json)
    elif contrast:
        records.print_records(records.contrasts(result, contrast, at or [], ratio, **given(level=level)), as_json)
    elif invert:
        records.print_records(records.inversions(result, invert, at or [], **given(level=level)), as_json)
    elif effect:
        records.print_records(
            result.effect(named(effect, result.input_names), by and named(by, result.input_names)), as_json
        )
    else:
        print_summary(result, as_json)
