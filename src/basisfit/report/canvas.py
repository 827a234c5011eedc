"""What every plot shares: colours, labels in the user's terms, and marks that suit any number of rows."""

import math
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.figure import Figure

from basisfit.arrays import Floats
from basisfit.errors import BasisfitError
from basisfit.report.wording import shortened
from basisfit.tables.encoding import Input

BLUE, GREY, ORANGE = "#1f5fa8", "#5a6675", "#c8551b"
_DENSITY = LinearSegmentedColormap.from_list("density", ["#dfe3e8", "#6b7684"])
_MOST_DOTS = 5000
_FIRST_AND_LAST_DAY = np.array(["0001-01-01", "9999-12-31"], "M8[D]")


def literal(text: str, width: int = 50) -> str:
    """A name that matplotlib will not read as mathematics."""
    return shortened(text, width).replace("$", r"\$")


def panels(ax: Any, count: int = 1, across: int = 3, height: float = 4.2, **shared: Any) -> list[Axes]:
    """The caller's axes, or new ones in the caller's figure or in one of pyplot's."""
    if ax is not None and not isinstance(ax, Figure):
        given = list(np.ravel(ax))
        if len(given) < count:
            raise BasisfitError(f"this plot needs {count} axes, not {len(given)}: pass more, or none")
        return given[:count]
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.figure()
    across = 2 if count == 4 and across == 3 else min(across, count)
    down = math.ceil(count / across)
    ax.set_size_inches(9, height * down)
    ax.set_layout_engine("constrained")
    made = list(ax.subplots(down, across, squeeze=False, **shared).flat)
    for spare in made[count:]:
        spare.remove()
    for axes in made[:count]:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(color="#e9edf2", linewidth=0.7)
        axes.set_axisbelow(True)
    return made[:count]


def placed(column: Input, values: Floats) -> Floats:
    """Numbers as they are, and dates as days from matplotlib's epoch."""
    return values + float(dates.date2num(np.datetime64("1970-01-01"))) if column.kind == "date" else values  # type: ignore[no-untyped-call]


def name_axis(axis: Axis, column: Input, ticks: int = 8) -> None:
    axis.set_label_text(literal(column.name, 6 * ticks + 10))
    if column.kind == "date":
        axis.axis_date()
        # Margins may not reach beyond the years that matplotlib can name.
        low, high = np.clip(np.array(axis.get_view_interval()), *dates.date2num(_FIRST_AND_LAST_DAY))  # type: ignore[no-untyped-call]
        if (low, high) != tuple(axis.get_view_interval()):
            axis.axes.set(**{f"{axis.axis_name}lim": (low, high)})  # type: ignore[attr-defined]
        locator = dates.AutoDateLocator(minticks=2, maxticks=ticks + 1)  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    else:
        axis.set_major_locator(ticker.MaxNLocator(ticks, steps=[1, 2, 2.5, 5, 10]))


def ratio_axis(ax: Axes) -> None:
    """A logarithmic scale, with plain numbers on it."""
    ax.set_yscale("log")
    ax.yaxis.set_major_locator(_RatioLocator())
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_locator(ticker.NullLocator())


class _RatioLocator(ticker.Locator):
    def __call__(self) -> Any:
        low, high = self.axis.get_view_interval()  # type: ignore[union-attr]
        if high < 3 * low:
            return ticker.MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
        return ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,), numticks=7).tick_values(low, high)


def dots(ax: Axes, x: Floats, y: Floats, label: str | None = None) -> None:
    """A dot for each row, or their density where dots would pile up."""
    known = np.isfinite(x) & np.isfinite(y)
    x, y = x[known], y[known]
    if len(x) > _MOST_DOTS and np.ptp(x) and np.ptp(y):
        ax.hexbin(x, y, gridsize=90, mincnt=1, cmap=_DENSITY, norm=LogNorm(), linewidths=0, rasterized=True)
    elif len(x):
        size, opacity = np.clip(200 / len(x) ** 0.5, 4, 16), np.clip(9 / len(x) ** 0.5, 0.3, 0.6)
        x, y = x[:_MOST_DOTS], y[:_MOST_DOTS]
        ax.scatter(x, y, s=size, color=GREY, alpha=opacity, linewidths=0, rasterized=len(x) > 400, label=label)


def shade(ax: Axes, x: Floats, ends: tuple[Floats, Floats], opacity: float, label: str | None = None) -> None:
    ax.fill_between(x, *ends, color=BLUE, alpha=opacity, linewidth=0, label=label)


def legend(ax: Axes) -> None:
    """Above the plot, where it hides no data."""
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=5, frameon=False, fontsize="small", borderaxespad=0.2)
