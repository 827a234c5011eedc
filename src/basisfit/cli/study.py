"""`basisfit study`: Monte Carlo studies. The numerical libraries load only when one runs."""

import runpy
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from basisfit.errors import BasisfitError

if TYPE_CHECKING:
    from basisfit.studies import Report

app = typer.Typer(help="Run seeded Monte Carlo studies of the estimators.", no_args_is_help=True)

Samples = Annotated[int, typer.Option(min=2, help="Samples drawn for each case.")]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same figures, with any --jobs.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Worker processes.", show_default="one per core")]
Only = Annotated[str, typer.Option(help="Keep the cases whose names hold all these words, as in 'normal b1'.")]
Output = Annotated[
    Path | None,
    typer.Option("--output", "-o", file_okay=False, help="A folder for CSV, Markdown and a plot."),
]


def _prepare(output: Path | None) -> None:
    """A folder that cannot be made should stop a long run before it starts."""
    if output is not None:
        output.mkdir(parents=True, exist_ok=True)


def _deliver(report: "Report", output: Path | None) -> None:
    typer.echo(report.markdown())
    if output is not None:
        typer.echo(f"wrote {', '.join(map(str, report.save(output)))}", err=True)


@app.command()
def published(
    samples: Samples = 100, seed: Seed = 0, jobs: Jobs = None, only: Only = "", output: Output = None
) -> None:
    """Rerun the 64 cells of Dussap's simulation, beside the published values."""
    from basisfit.studies import published_study

    _prepare(output)
    _deliver(published_study(samples, seed, jobs, only, progress=True), output)


@app.command()
def rates(samples: Samples = 50, seed: Seed = 0, jobs: Jobs = None, only: Only = "", output: Output = None) -> None:
    """Measure the selected model's risk over the oracle's, and its rate of convergence."""
    from basisfit.studies import rates_study

    _prepare(output)
    _deliver(rates_study(samples, seed, jobs, only, progress=True), output)


@app.command()
def designs(samples: Samples = 20, seed: Seed = 0, jobs: Jobs = None, output: Output = None) -> None:
    """Count the stable models under optimal and random designs, and check the guarantee."""
    from basisfit.studies import designs_study

    _prepare(output)
    _deliver(designs_study(samples, seed, jobs), output)


@app.command()
def run(
    script: Annotated[
        Path,
        typer.Argument(exists=True, dir_okay=False, help="Python code that defines CASES, and ESTIMATORS."),
    ],
    samples: Samples = 100,
    seed: Seed = 0,
    jobs: Jobs = None,
    only: Only = "",
    output: Output = None,
) -> None:
    """Run your own functions, designs, noise laws and estimators. The script is executed."""
    from basisfit.studies import matching, simulate

    names = runpy.run_path(str(script))
    if "CASES" not in names:
        raise BasisfitError(f"{script} defines no CASES: set it to a list of basisfit.studies.Case")
    _prepare(output)
    cases = matching(names["CASES"], only)
    _deliver(simulate(cases, names.get("ESTIMATORS"), samples, seed, jobs, progress=True).report(), output)
