"""`basisfit predict`."""

from enum import StrEnum
from typing import Annotated, Any

from typer import Option

from basisfit.cli.shared import Data, Model, given, numbers, reads_tables, say
from basisfit.errors import BasisfitError


class Interval(StrEnum):
    confidence = "confidence"
    simultaneous = "simultaneous"
    prediction = "prediction"


class Drawn(StrEnum):
    mean = "mean"
    observation = "observation"


@reads_tables
def predict(
    model: Model,
    data: Data,
    output: Annotated[
        str,
        Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .parquet or .xlsx file; - is stdout."),
    ] = "-",
    interval: Annotated[Interval | None, Option(help="Add the columns lower and upper.")] = None,
    level: Annotated[float | None, Option(help="The interval's level.  [default: 0.95]")] = None,
    standard_error: Annotated[bool, Option("--standard-error", help="Add standard errors.")] = False,
    derivative: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Add the derivative in this input. Repeatable.")
    ] = None,
    order: Annotated[int | None, Option(help="The order of the derivatives.  [default: 1]")] = None,
    noise: Annotated[bool, Option("--noise", help="Add the noise's standard deviation.")] = False,
    components: Annotated[bool, Option("--components", help="Add the trend and each cycle.")] = False,
    exposure: Annotated[
        str | None, Option(metavar="COLUMN", help="Predict for this exposure, not for one unit.")
    ] = None,
    quantiles: Annotated[
        str | None, Option(metavar="P[,P...]", help="Add these quantiles of a new observation.")
    ] = None,
    cdf: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Add the probability of at most this value. Once per output.")
    ] = None,
    sample: Annotated[int | None, Option(metavar="N", help="Add so many joint draws.")] = None,
    sample_kind: Annotated[Drawn | None, Option(help="What to draw.  [default: mean]")] = None,
    seed: Annotated[int | None, Option(min=0, help="Make the draws repeatable.")] = None,
    **reading: Any,
) -> None:
    """Write a table's rows with a model's predictions."""
    if level is not None and interval is None:
        raise BasisfitError("--level needs --interval")
    if order is not None and not derivative:
        raise BasisfitError("--order needs --derivative")
    if (seed is not None or sample_kind) and not sample:
        raise BasisfitError("--seed and --sample-kind need --sample")

    from basisfit.estimators.on_files import predict_files
    from basisfit.tables.names import shown

    options = given(interval=interval and interval.value, level=level, derivative=derivative, order=order)
    options |= given(exposure=exposure, quantiles=quantiles and numbers(quantiles, "--quantiles"), cdf=cdf)
    options |= given(sample=sample, sample_kind=sample_kind and sample_kind.value, seed=seed)
    written = predict_files(
        model,
        data,
        None if output == "-" else output,
        standard_error=standard_error,
        noise=noise,
        components=components,
        progress=output != "-",  # a bar would run through rows that go to the same terminal
        **options,
        **given(**reading),
    )
    for note in written.notes:
        say(note)
    for name, label in written.unseen.items():
        say(f"column {shown(name)} has labels unseen in training, such as {shown(label)}: they get the overall effect")
    for count, what in (
        (written.unsupported, "away from the training data (supported is false)"),
        (written.missing, "averaged over a missing input (supported is false)"),
    ):
        if count:
            say(f"{count:,} of {written.rows:,} rows {'is' if count == 1 else 'are'} {what}")
