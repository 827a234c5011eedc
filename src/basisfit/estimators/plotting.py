"""The plots and the report of a fitted model. Matplotlib loads only when one is drawn."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from basisfit.errors import BasisfitError
from basisfit.estimators.holder import Holder
from basisfit.estimators.labels import class_codes
from basisfit.tables.encoding import position

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from basisfit.report.view import View


class Plots(Holder):
    def _view(self, X: Any, y: Any, exposure: Any, output: int | str) -> "View":
        from basisfit.report.view import View

        fit, table = self._fit, None if X is None else self._table(X)
        model = fit.models[position(output, fit.outputs, "output")]
        if y is not None and fit.classes is not None:
            y = class_codes(fit, y) == fit.classes.labels.index(fit.classes.modelled[position(output, fit.outputs)])
        if y is not None and fit.layout.exposure and exposure is None:
            raise BasisfitError("this model has an exposure, so y cannot be drawn without it: pass exposure too")
        return View.of(fit, model, table, y, None if table is None else self._exposure(table, exposure))

    def plot(self, X: Any = None, y: Any = None, ax: Any = None, *, exposure: Any = None, output: int | str = 0) -> Any:
        """The curve for one input, the surface for two, and otherwise the effects. X and y add the data."""
        from basisfit.report import plots

        return plots.overview(self._view(X, y, exposure, output), ax)

    def plot_effects(
        self,
        X: Any = None,
        y: Any = None,
        ax: Any = None,
        *,
        features: Sequence[int | str] | None = None,
        exposure: Any = None,
        output: int | str = 0,
    ) -> "list[Axes]":
        """The partial dependence on each of the `features`, by default the strongest, on one axes each."""
        from basisfit.report import plots

        return plots.effects(self._view(X, y, exposure, output), ax, features)

    def plot_surface(
        self,
        X: Any = None,
        y: Any = None,
        ax: Any = None,
        *,
        features: Sequence[int | str] | None = None,
        output: int | str = 0,
    ) -> "Axes":
        """The fit over two `features`, by default the strongest, left blank away from the data."""
        from basisfit.report import plots

        return plots.surface(self._view(X, y, 1.0, output), ax, features)

    def plot_components(
        self, X: Any = None, y: Any = None, ax: Any = None, *, exposure: Any = None, output: int | str = 0
    ) -> "list[Axes]":
        """The trend, and one turn of each cycle, on one axes each."""
        from basisfit.report import plots

        return plots.components(self._view(X, y, exposure, output), ax)

    def plot_residuals(self, X: Any, y: Any, ax: Any = None, *, exposure: Any = None, output: int | str = 0) -> "Axes":
        """Residuals against fitted values. Under a link they are normal scores, whose spread should be even."""
        from basisfit.report import diagnostics

        return diagnostics.residuals(self._view(X, y, exposure, output), ax)

    def plot_calibration(
        self, X: Any = None, y: Any = None, ax: Any = None, *, exposure: Any = None, output: int | str = 0
    ) -> "Axes":
        """Observed against predicted means, in groups of these rows, or of those held out in the fit."""
        from basisfit.report import diagnostics

        return diagnostics.calibration(self._view(X, y, exposure, output), ax)

    def plot_selection(self, ax: Any = None, *, output: int | str = 0) -> "Axes":
        """A projection's criterion along its chain of models, with the stability boundary."""
        from basisfit.report import diagnostics

        return diagnostics.selection(self._view(None, None, None, output), ax)

    def report(self, path: str | os.PathLike[str], X: Any = None, y: Any = None, exposure: Any = None) -> None:
        """Write one self-contained HTML page. X and y add the data and the residuals to it."""
        from basisfit.report import page

        page.write(path, [self._view(X, y, exposure, output) for output in range(len(self._fit.models))])
