"""Pictures of the fitted function. Each takes a view, and axes, a figure or None."""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.ndimage import binary_fill_holes

from basisfit.answers.components import cycle_blocks
from basisfit.answers.draws import Draws
from basisfit.arrays import Floats
from basisfit.errors import BasisfitError
from basisfit.model.continuation import without_cycles
from basisfit.report import effects as effect_numbers
from basisfit.report.canvas import BLUE, GREY, dots, legend, literal, name_axis, panels, placed, ratio_axis, shade
from basisfit.report.view import View
from basisfit.report.wording import WEEKDAYS, length
from basisfit.spaces.block import Block, total
from basisfit.spaces.clock import MONTH, Clock

MOST_EFFECTS = 12


def overview(view: View, ax: Any) -> Any:
    if len(view.inputs) == 1:
        return curve(view, ax)
    if len(view.inputs) == len(view.numeric) == 2:
        return surface(view, ax)
    return effects(view, ax)


def _scatter(ax: Axes, view: View, column: int, grid: Floats, y: Floats, label: str | None = None) -> None:
    """The rows along one input. Far outliers stay off the plot, and labels are jittered about their place."""
    x = view.present(column)
    if view.inputs[column].kind == "label":
        places = np.searchsorted(grid, x) + np.random.default_rng(0).uniform(-0.25, 0.25, len(x))
        dots(ax, np.where(np.isin(x, grid), places, np.nan), y, label)
    else:
        margin = 0.2 * np.ptp(grid)
        near = (x >= grid[0] - margin) & (x <= grid[-1] + margin)
        dots(ax, placed(view.inputs[column], x[near]), y[near], label)


def _estimate(
    ax: Axes,
    view: View,
    column: int,
    grid: Floats,
    values: Floats,
    ends: tuple[Floats, Floats],
    ticks: int = 8,
) -> None:
    """A line in its band, dashed across gaps in the data, or a point and a bar for each label."""
    described = view.inputs[column]
    if described.kind == "label" or not np.ptp(grid):
        places = np.arange(len(grid)) if described.kind == "label" else placed(described, grid)
        ax.vlines(places, *ends, color=BLUE, linewidth=2, label="95% for the mean")
        ax.plot(places, values, "o", color=BLUE, label="fit")
    else:
        places, inside = placed(described, grid), view.fit.support.spreads[column].distance(grid) == 0
        shade(ax, places, ends, 0.25, "95% for the mean")
        width = 1.8 if len(grid) <= 400 else 1.1
        ax.plot(places, np.where(inside, values, np.nan), color=BLUE, linewidth=width, label="fit")
        if not inside.all():
            ax.plot(places, values, "--", color=BLUE, linewidth=1, label="no data")
    if described.kind != "label":
        return name_axis(ax.xaxis, described, ticks)
    labels, room = described.shown(grid).tolist(), 8 * ticks // len(grid)
    crowded = room < 10 and max(map(len, labels)) > room
    labels = [literal(label, 16) if crowded else textwrap.fill(literal(label, 4 * room), room) for label in labels]
    slant: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    ax.set_xticks(places, labels, fontsize="small", **slant)
    some = f" ({len(grid)} commonest of {described.level_count:,})" * (len(grid) < described.level_count)
    ax.set(xlim=(-0.6, len(grid) - 0.4), xlabel=literal(described.name, 34) + some)


def _averages(ax: Axes, view: View, grid: Floats) -> None:
    """The mean of y for each label, or in slices of equally many rows along the only input."""
    known = np.isfinite(view.present(0))
    x, y, weights = view.x[0, known], view.y[known], view.exposure[known]
    cuts = np.quantile(x, np.linspace(0, 1, int(np.clip(len(x) ** 0.5 / 2, 3, 30)) + 1)[1:-1])
    slices = np.unique(x if view.inputs[0].kind == "label" else np.searchsorted(cuts, x), return_inverse=True)[1]
    places, means = (np.bincount(slices, weights * values) / np.bincount(slices, weights) for values in (x, y))
    if view.inputs[0].kind == "label":
        places = np.where(np.isin(places.round(), grid), np.searchsorted(grid, places.round()) + 0.12, np.nan)
    ax.plot(placed(view.inputs[0], places), means, "o", color=GREY, markersize=4, label="means of the data")


def curve(view: View, ax: Any) -> Axes:
    [axes], grid = panels(ax), view.grid(0)
    x = view.through({0: grid})
    if not view.coarse:
        _scatter(axes, view, 0, grid, view.y, "data")
    elif view.observed:
        _averages(axes, view, grid)
    if view.inputs[0].kind != "label" and view.model.likelihood.link.name != "logit" and not view.fit.layout.exposure:
        shade(axes, placed(view.inputs[0], grid), view.band(x, "prediction"), 0.1, "95% for a new row")
    _estimate(axes, view, 0, grid, view.values(x), view.band(x, "confidence"))
    axes.set_ylabel(literal(view.model.name))
    legend(axes)
    return axes


def derivative(view: View, ax: Any) -> Axes:
    [axes], grid, column = panels(ax, height=2.8), view.grid(0), view.inputs[0]
    x = view.through({0: grid})
    axes.axhline(0, color=GREY, linewidth=0.8)
    _estimate(axes, view, 0, grid, view.values(x, 0, 1), view.band(x, "confidence", 0, 1))
    axes.set_ylabel(f"change per {'day' if column.kind == 'date' else 'unit'}")
    return axes


def effects(view: View, ax: Any, features: Sequence[int | str] | None = None) -> list[Axes]:
    """Partial dependence on each input, about the mean, as a ratio or with the residuals around it."""
    room = MOST_EFFECTS if ax is None or hasattr(ax, "subplots") else np.size(ax)
    chosen = view.ranking[:room] if features is None else [view.fit.encoding.index(f) for f in features]
    all_axes = panels(ax, len(chosen), height=2.7 if len(chosen) > 1 else 4.2, sharey=True)
    ratio, reach, shown = view.model.likelihood.link.ratio, [0.0], partial(effect_numbers.shown, view)

    def dependence(held: dict[int, Floats]) -> Floats:
        """An interval sets the plot's scale only where it is not unusually wide."""
        values, lower, upper = found = effect_numbers.dependence(view, held)
        usual = np.median(upper - lower)
        reach.extend([np.maximum(lower, values - usual).min(), np.minimum(upper, values + usual).max()])
        return found

    for axes, column in zip(all_axes, chosen, strict=True):
        grid, ticks = view.grid(column, effect_numbers.POINTS), 5 if chosen[1:] else 8
        axes.axhline(float(shown(0.0)), color=GREY, linewidth=0.6)
        if (label := view.interacting_labels.get(column)) is None:
            values, lower, upper = dependence({column: grid})
            if not ratio:
                _scatter(axes, view, column, grid, np.interp(view.x[column], grid, values) + view.residuals)
            _estimate(axes, view, column, grid, shown(values), (shown(lower), shown(upper)), ticks)
        else:
            places, codes = placed(view.inputs[column], grid), view.grid(label)
            for code, name in zip(codes, view.inputs[label].shown(codes), strict=True):
                values, lower, upper = dependence({column: grid, label: np.full(len(grid), code)})
                [line] = axes.plot(places, shown(values), linewidth=1.6, label=" " + literal(name, 14))
                axes.fill_between(places, shown(lower), shown(upper), color=line.get_color(), alpha=0.12, lw=0)
            axes.legend(
                title=literal(view.inputs[label].name, 20), frameon=False, fontsize="x-small", title_fontsize="x-small"
            )
            name_axis(axes.xaxis, view.inputs[column], ticks)
        if (place := axes.get_subplotspec()) is None or place.is_first_col():
            axes.set_ylabel(ratio or f"effect on {literal(view.model.name, 22)}")
    low, high = min(reach), max(reach)
    for axes in all_axes if high > low else ():
        if ratio:
            ratio_axis(axes)
        axes.set_ylim(*shown(np.array([low, high]) + (high - low) * np.array([-0.25, 0.25]) / (4 if ratio else 1)))
    return all_axes


def surface(view: View, ax: Any, features: Sequence[int | str] | None = None) -> Axes:
    """The fit over two inputs with the others held, blank where the data do not support that pair."""
    pair = sorted(view.numeric[:2]) if features is None else [view.fit.encoding.index(f) for f in features]
    if len(pair) != 2 or len(set(pair) & set(view.numeric)) != 2:
        raise BasisfitError("a surface needs two inputs that are numbers or dates, and vary: use plot_effects")
    [axes], support = panels(ax, height=5.6), view.fit.support
    if places_on_map := view.map_order(pair):
        pair = places_on_map if features is None else pair
        axes.set_aspect("equal")
    grids = np.meshgrid(*(view.grid(column, 160) for column in pair))
    x = view.through({column: grid.ravel() for column, grid in zip(pair, grids, strict=True)})
    own = replace(support, pairs=tuple(p for p in support.pairs if {p.first, p.second} == set(pair)))
    distance = own.distance(x)  # a held median may itself lie in a gap, which says nothing of this pair
    blank = distance > distance.min()
    if len(view.inputs) == 2:  # the support is coarse on few rows, but the error shows where the fit is a guess
        errors = Draws(view.model, len(x), 40).part()(x).std(axis=0)
        sure = errors <= max(0.65, 1.5 * np.median(errors[~blank]))
        blank |= ~binary_fill_holes(sure.reshape(grids[0].shape)).ravel()
    values = np.ma.masked_array(view.values(x), blank).reshape(grids[0].shape)
    across, up = (view.inputs[column] for column in pair)
    places = placed(across, grids[0]), placed(up, grids[1])
    filled = axes.contourf(*places, values, levels=14, cmap="viridis")
    bar = axes.inset_axes((1.03, 0, 0.03, 1)) if places_on_map else None  # as tall as the map, not as its slot
    axes.figure.colorbar(filled, cax=bar, ax=axes, label=literal(view.model.name))
    axes.autoscale(False)
    rows = slice(None, None, len(view.y) // 1500 + 1)
    points = placed(across, view.present(pair[0])[rows]), placed(up, view.present(pair[1])[rows])
    size = 14 if len(view.y) < 500 else 5
    axes.scatter(*points, s=size, color="white", edgecolors="#1d2733", linewidths=size / 28)
    name_axis(axes.xaxis, across)
    name_axis(axes.yaxis, up)
    return axes


def _turn(axes: Axes, view: View, column: int, period: float, blocks: list[Block]) -> tuple[Floats, Floats, Floats]:
    """The input over one turn of a cycle, the places of those values, and of the rows. A cycle may drift, so the turn
    is a middle one. Days, weeks and months are on the local clock, and this names their axes.
    """
    described, rows = view.inputs[column], view.present(column)
    middle, clocks = (
        (described.low + described.high) / 2,
        (axis.coordinate.clock for b in blocks for axis in b.space.axes),
    )
    if described.kind != "date" or period not in (1, 7, MONTH):
        turn = middle // period * period + np.linspace(0, period, 300)
        return turn, placed(described, turn), placed(described, turn[0] + rows % period)
    clock = next(filter(None, clocks), Clock())
    clock = replace(clock, part="time" if period == 1 else "weekday" if period == 7 else "monthday")
    if period == 1:
        turn = np.floor(middle) + np.arange(288) / 288
        places, folded = clock(turn) % 1 * 24, clock(rows) % 1 * 24
        axes.set(
            xlabel="local time of day", xticks=range(0, 25, 3), xticklabels=[f"{h:02}:00" for h in range(0, 25, 3)]
        )
    else:
        days = np.arange(7.0 if period == 7 else 62.0) + middle
        places, first = np.unique(clock(days), return_index=True)
        turn, folded = days[first], clock(rows) + np.random.default_rng(0).uniform(-0.25, 0.25, len(rows)) + 0 * rows
        ticks = dict(enumerate(WEEKDAYS)) if period == 7 else {0: "1", 9: "10", 19: "20", 30: "last"}
        axes.set(
            xlabel=f"day of the {'week' if period == 7 else 'month'}", xticks=[*ticks], xticklabels=[*ticks.values()]
        )
    order = np.argsort(places)
    return turn[order], places[order], folded


def components(view: View, ax: Any) -> list[Axes]:
    """The trend along the input that has cycles, and then one turn of each cycle."""
    model, cycles = view.model, cycle_blocks(view.model)
    if not cycles:
        raise BasisfitError("this fit has no cycle: use plot, or fit with a period")
    all_axes = panels(ax, 1 + len(cycles), across=1, height=2.8)
    column, repeating = next(iter(cycles))[0], [block for blocks in cycles.values() for block in blocks]
    grid, described = view.grid(column), view.inputs[column]

    def trend(x: Floats) -> Floats:
        return model.likelihood.link.mean(model(x) - model.scale * total(repeating, x))

    if not view.coarse:
        _scatter(all_axes[0], view, column, grid, trend(view.through({column: view.x[column]})) + view.residuals)
    all_axes[0].plot(placed(described, grid), trend(view.through({column: grid})), color=BLUE, linewidth=1.8)
    all_axes[0].set_ylabel(f"trend of {literal(model.name, 22)}")
    name_axis(all_axes[0].xaxis, described)
    for axes, ((column, period), blocks) in zip(all_axes[1:], cycles.items(), strict=True):
        described = view.inputs[column]
        turn, places, folded = _turn(axes, view, column, period, blocks)
        values = model.scale * total([without_cycles(block, period) for block in blocks], view.through({column: turn}))
        if view.linked:
            ratio_axis(axes)
        else:
            dots(axes, folded, np.interp(folded, places, values) + view.residuals)
        axes.plot(places, np.exp(values) if view.linked else values, color=BLUE, linewidth=1.8)
        if axes.get_xlabel() == "":
            name_axis(axes.xaxis, described, 12)
        axes.set_ylabel(
            f"cycle of {length(period, described.kind)}" + f" ({model.likelihood.link.ratio})" * view.linked
        )
    return all_axes
