"""Pictures of how the fit went: residuals, noise and the selection path."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from basisfit.arrays import Floats
from basisfit.errors import BasisfitError
from basisfit.model import validation
from basisfit.passes.sums import Rows
from basisfit.report.canvas import BLUE, GREY, ORANGE, dots, legend, literal, name_axis, panels, placed
from basisfit.report.view import View


def residuals(view: View, ax: Any) -> Axes:
    if not view.observed:
        raise BasisfitError("a model holds no rows, so residuals need the data: pass X and y")
    [axes] = panels(ax)
    dots(axes, view.y - view.residuals, _scores(view) if view.linked else view.residuals)
    axes.axhline(0, color=BLUE, linewidth=1.2)
    axes.set(xlabel=f"fitted {literal(view.model.name, 36)}", ylabel="normal score" if view.linked else "residual")
    return axes


def _scores(view: View) -> Floats:
    """Under the family alone, so that the plot shows how well it suits."""
    model, mean = view.model, view.values(view.x)
    moments = mean * view.exposure, model.noise_variance(mean, view.exposure)
    return model.likelihood.randomised_scores(view.y * view.exposure, *moments, view.exposure)


def calibration(view: View, ax: Any) -> Axes:
    groups = view.model.quality.calibration
    if view.observed:
        rows = Rows(view.x, view.y, np.ones(len(view.y)), view.exposure)
        groups = validation.calibration(rows, view.values(view.x), int(np.clip(len(rows) ** 0.5 / 4, 5, 20)))
    if not groups:
        raise BasisfitError("this model holds no calibration: pass X and y, with 50 rows or more")
    [axes], (predicted, observed) = panels(ax, height=3.6), np.transpose(groups)
    axes.axline((predicted[0], predicted[0]), slope=1, color=GREY, linewidth=0.8)
    axes.plot(predicted, observed, "o-", color=BLUE, markersize=5)
    axes.set(xlabel=f"predicted mean of {literal(view.model.name, 36)}", ylabel="observed mean")
    return axes


def checks(view: View, ax: Any) -> None:
    """The residuals, beside their distribution in units of the noise."""
    left, right = panels(ax, 2, height=3.3)
    residuals(view, left)
    standard = np.clip(
        _scores(view) if view.linked else view.residuals / view.noise_std(view.x) * view.exposure**0.5, -5, 5
    )
    edges, z = np.linspace(-5, 5, 21 if len(standard) < 500 else 51).tolist(), np.linspace(-5, 5, 200)
    right.hist(standard, edges, density=True, color="#b9c2cd")
    right.plot(z, np.exp(-(z**2) / 2) / (2 * np.pi) ** 0.5, color=BLUE)
    right.set(xlabel="normal score" if view.linked else "residual / noise level", ylabel="density")


def noise_inputs(view: View) -> list[int]:
    """The numbers and dates along which the noise level changes."""
    shape = view.model.noise.shape
    return [j for j in view.numeric if shape is not None and shape.block.space.involves(len(view.x))[:, j].any()]


def _noise_along(view: View, column: int) -> tuple[Floats, Floats]:
    """With other inputs, the mean over slices of the data: holding them fixed would leave it."""
    if len(view.inputs) == 1:
        return view.grid(column), view.noise_std(view.through({column: view.grid(column)}))
    x = view.x if len(view.y) >= 100 else view.background
    slices = np.unique(np.searchsorted(np.quantile(x[column], np.arange(1, 10) / 10), x[column]), return_inverse=True)[
        1
    ]
    counts = np.bincount(slices)
    return np.bincount(slices, x[column]) / counts, np.bincount(slices, view.noise_std(x)) / counts


def noise(view: View, ax: Any) -> None:
    chosen = noise_inputs(view)[:3]
    for place, axes in enumerate(panels(ax, len(chosen), height=2.6, sharey=True)):
        column = chosen[place]
        grid, levels = _noise_along(view, column)
        style = "-" if len(view.inputs) == 1 else "o-"
        axes.plot(placed(view.inputs[column], grid), levels, style, color=BLUE, markersize=4)
        axes.update_datalim([(0, 0)], updatex=False)
        name_axis(axes.xaxis, view.inputs[column], 5 if chosen[1:] else 8)
        axes.set_ylabel("" if place else "standard deviation")


def selection(view: View, ax: Any) -> Axes:
    """The penalised criterion above its best admitted value, on a scale that is linear near the minimum."""
    path = view.model.selection
    if path is None:
        raise BasisfitError("only ProjectionRegressor selects one model, so this fit has no path to plot")
    [axes] = panels(ax, height=3.6)
    ranks, criteria, admitted = np.array(path.ranks), np.array(path.criteria), np.array(path.admitted)
    fixed = view.model.limit == "fixed" or not admitted.any()
    best = len(ranks) - 1 if fixed else int(np.where(admitted, criteria, np.inf).argmin())
    excess = criteria - criteria[best]
    axes.plot(ranks, excess, color="#b9c2cd", linewidth=1)
    axes.plot(ranks[admitted], excess[admitted], "o", color=BLUE, markersize=4, label="stable")
    if not admitted.all():
        axes.plot(ranks[~admitted], excess[~admitted], "x", color=GREY, markersize=4, label="refused")
        last = ranks[admitted].max(initial=ranks[0] - 1)
        if last < ranks[-1]:
            boundary = (last + ranks[ranks > last][0]) / 2
            axes.axvline(boundary, color=GREY, linestyle="--", linewidth=1, label="stability boundary")
    axes.plot(ranks[best], 0, "o", color=ORANGE, markersize=9, label="selected")
    unit = max(10 * path.noise_variance / view.model.rows, 1e-6 * np.ptp(excess)) or 1.0
    axes.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(unit)))
    axes.set_ylim(min(2 * excess.min(), -0.2 * unit), max(2 * excess.max(), unit))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="dimension of the model", ylabel="criterion, less the selected one")
    legend(axes)
    return axes
