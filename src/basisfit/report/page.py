"""The report: one HTML page that needs nothing else."""

import base64
import io
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.figure import Figure

from basisfit.answers.components import cycle_blocks
from basisfit.atomic import replacing
from basisfit.report import diagnostics, plots
from basisfit.report.facts import Facts, facts_of
from basisfit.report.html import render
from basisfit.report.summary import Summary
from basisfit.report.view import View
from basisfit.report.wording import listed

# Text stays text, so the browser finds a font for any script.
_STYLE = {"svg.fonttype": "none", "svg.hashsalt": "basisfit", "font.size": 9.5, "axes.edgecolor": "#8893a0"}

Plot = Callable[[View, Figure], object]


class Picture(NamedTuple):
    title: str
    svg: str
    caption: str


def _interacting(view: View, output: Facts) -> list[int]:
    """The strongest numeric input on each side of the largest interaction that has one on both."""
    for pair in output["interactions"]:
        sides = [[j for j in view.numeric if view.inputs[j].name in side] for side in pair["inputs"]]
        if all(sides) and pair["share"] > max(0.02, pair["share_error"]):
            return [side[0] for side in sides]
    return []


def _contents(view: View, output: Facts) -> Iterator[tuple[str, Plot, str]]:
    """The plots that make sense for this output, each with its title and caption."""
    model, count, cycles = view.model, len(view.inputs), cycle_blocks(view.model)
    odds = model.likelihood.link.name == "logit"
    held = " The other inputs are at their medians or commonest labels." * (count > 1)
    blank = "Blank regions are too far from the data, or too uncertain, to be trusted."
    if count == 1:
        yield "The fit", plots.curve, "Bands are pointwise 95% intervals."
    elif count == len(view.numeric) == 2:
        yield "The fitted surface", plots.surface, blank
    if count > 1:
        caption = (
            f"How the {'odds' if odds else 'mean'} of {model.name} {'move' if odds else 'moves'} with one input, "
            "averaged over the others, with pointwise 95% intervals. The strongest come first."
        )
        caption += (
            " A ratio of 1 is typical of the rows." if view.linked else " Dots add each row's residual." * view.observed
        )
        if idle := [view.inputs[j].name for j in range(count) if j not in view.ranking[: plots.MOST_EFFECTS]]:
            caption += (
                f" Not drawn, as the data show {'less' if view.ranking[plots.MOST_EFFECTS :] else 'no clear'} effect: "
            )
            caption += f"{listed(idle)}."
        yield "The effect of each input", plots.effects, caption
    if count > 2 and (pair := _interacting(view, output)):
        yield "The largest interaction", partial(plots.surface, features=pair), blank + held
    if cycles:
        caption = "The fit without its cycles, and then one turn of each."
        yield (
            "Trend and cycles",
            plots.components,
            caption + " Dots add the residuals." * (view.observed and not view.coarse) + held,
        )
    elif count == 1 and view.numeric:
        caption = f"The derivative of {model.name}. Where the 95% band excludes zero, the rise or fall is clear."
        yield "The slope", plots.derivative, caption
    if diagnostics.noise_inputs(view):
        yield (
            "The noise level",
            diagnostics.noise,
            "How far a single row scatters about the fit"
            + (", averaged over tenths of the data." if count > 1 else "."),
        )
    if model.quality.calibration:
        rows = "rows of the data" if view.observed and len(view.y) >= 50 else "rows that were held out"
        shown = view if view.observed and len(view.y) >= 50 else replace(view, y=view.y * np.nan)
        caption = f"Groups of {rows}, by their prediction. On the line, predictions are right on average."
        yield "Calibration", lambda _, figure: diagnostics.calibration(shown, figure), caption
    if view.observed and not odds:
        caption = "A pattern on the left is structure that the fit missed. The curve on the right is a Gaussian."
        yield "Residuals", diagnostics.checks, caption
    if model.selection is not None:
        caption = "The penalised error of each model in the winning family. The lowest stable one is selected."
        yield "Model selection", diagnostics.selection, caption


def _svg(plot: Plot, view: View) -> str:
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, drawn = Figure(), io.BytesIO()
        plot(view, figure)
        figure.savefig(drawn, format="svg", dpi=170, metadata={"Date": None, "Creator": None})
    return base64.b64encode(drawn.getvalue()).decode()


def write(path: str | os.PathLike[str], views: Sequence[View]) -> None:
    """One view for each output."""
    summary = Summary(facts_of(views[0].fit, with_errors=True))
    outputs = [
        (output, [Picture(title, _svg(plot, view), text) for title, plot, text in _contents(view, output)])
        for view, output in zip(views, summary.facts["outputs"], strict=True)
    ]
    with replacing(path) as scratch:
        scratch.write_text(render("page.html", summary=summary, outputs=outputs), encoding="utf-8")
