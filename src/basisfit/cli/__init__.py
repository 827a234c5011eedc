"""The command line. Commands import NumPy and the rest only once they run, and never scikit-learn."""

import gc
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, NoReturn

import typer

from basisfit import __version__
from basisfit.cli import design, example, fit, predict, show, study
from basisfit.cli.shared import say
from basisfit.errors import BasisfitError

app = typer.Typer(add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})
for command in (fit.fit, predict.predict, show.show, design.design, design.suggest, example.example):
    app.command()(command)
app.add_typer(study.app, name="study")


def _version(wanted: bool) -> None:
    if wanted:
        print(f"basisfit {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    """Nonparametric regression with nothing to tune. To see it work, run: basisfit example"""


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status. Whatever goes wrong is one line on standard error."""
    command = typer.main.get_command(app)
    bare = list(arguments) in ([], ["study"])
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}")
            # Typer's own loop would print usage and hide interruptions.
            with command.make_context("basisfit", [*arguments, *["--help"] * bare]) as context:
                command.invoke(context)
        sys.stdout.flush()
    except typer.Exit as stop:
        return stop.exit_code
    except (Exception, KeyboardInterrupt) as error:
        if os.environ.get("BASISFIT_TRACEBACK"):
            raise
        status, message = _explained(error)
        say(message)
        return status
    return 0


def _explained(error: BaseException) -> tuple[int, str]:
    match error:
        case KeyboardInterrupt():
            return 130, "interrupted"
        case BrokenPipeError():
            return 141, "stopped, since the reader of the output closed it"
        case BasisfitError():
            return 1, f"error: {error}"
        case MemoryError():
            return 1, "error: out of memory; use fewer inputs or outputs, or lower --max-terms"
        case OSError(strerror=str(reason)):
            return 1, f"error: {error.filename or 'input or output failed'}: {reason}"
    if hasattr(error, "format_message"):  # a usage error, whose class differs between versions of Typer
        return 2, f"error: {error.format_message().rstrip('.')} (see --help)"
    return 1, f"error: unexpected {type(error).__name__}: {error} (BASISFIT_TRACEBACK=1 shows where)"


def main() -> NoReturn:
    # Most objects come from imports and live to the end, so collecting them often, or at exit, is wasted.
    gc.set_threshold(100_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that scratch files are removed
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # threads run over batches instead
    os.environ["MPLBACKEND"] = "agg"  # commands draw only into files, and a notebook's backend may not be installed
    if sys.argv[1:2] in (["fit"], ["predict"], ["show"], ["suggest"], ["example"]):
        from basisfit.kernels import interpret_small_jobs

        interpret_small_jobs()
    status = run(sys.argv[1:])
    if status:  # output that could not be written would fail again, loudly, at exit
        with suppress(OSError):
            sys.stdout.close()
    gc.freeze()
    sys.exit(status)
