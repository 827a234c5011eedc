"""`basisfit example`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from basisfit.atomic import replacing
from basisfit.cli.fit import fit
from basisfit.cli.shared import Json, Report, say
from basisfit.errors import BasisfitError

TABLE = Path(__file__).with_name("simulated_crops.csv")


def example(
    path: Annotated[Path | None, Argument(metavar="[FILE]", help="Copy the table here instead.")] = None,
    report: Report = None,
    as_json: Json = False,
) -> None:
    """Fit a small simulated table, or copy it to a file."""
    if path is None:
        say("these data are simulated. The command is: basisfit fit simulated_crops.csv --y harvest")
        fit([str(TABLE)], ["harvest"], report=report, as_json=as_json)
        return
    if report or as_json:
        raise BasisfitError("--report and --json apply to the fit: leave out the file name")
    if path.exists() and path.read_bytes() != TABLE.read_bytes():
        raise BasisfitError(f"{path} exists. Choose another name.")
    with replacing(path) as scratch:
        scratch.write_bytes(TABLE.read_bytes())
    say(f"wrote simulated data to {path}. Next: basisfit fit {path} --y harvest -o model.json")
