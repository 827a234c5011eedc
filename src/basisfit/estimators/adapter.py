"""What the scikit-learn estimators share. It holds no mathematics."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted

from basisfit.errors import BasisfitError
from basisfit.estimators.fitting import fit_models
from basisfit.estimators.on_files import Columns, Names, Paths, fit_table
from basisfit.estimators.options import Inputs, Options, by_name, formula_of, inputs_in
from basisfit.estimators.output import Settings
from basisfit.estimators.result import Answers, Result
from basisfit.model.classes import Classes
from basisfit.model.fit import Fit
from basisfit.passes import cluster
from basisfit.passes.runner import Threads
from basisfit.projection.estimator import Search
from basisfit.tables.cells import as_array
from basisfit.tables.encoding import Roles
from basisfit.tables.files import ReadOptions
from basisfit.tables.files.progress import Progress, progress_bar
from basisfit.tables.lazy import is_lazy, likeness
from basisfit.tables.memory import MemoryTable, has_names, is_named, is_series, split_columns
from basisfit.terms.formula import Formula


class Estimator(Answers, BaseEstimator):  # type: ignore[misc]
    _classifies: ClassVar[bool] = False

    def _settings(self, options: Options, inputs: Inputs) -> Settings:
        raise NotImplementedError

    def _parameters(self) -> Options:
        return {name: getattr(self, name) for name in self._get_param_names()}

    def _formula(self) -> Formula:
        return formula_of(getattr(self, "formula", None))

    def _keep(self, fit: Fit, searches: Sequence[Search | None]) -> None:
        self.result_ = Result(fit)
        self.n_features_in_ = len(fit.encoding.inputs)
        self.effective_dimension_ = self._shaped(np.array([model.dimension for model in fit.models]))
        self.limited_by_ = self._shaped(np.array([model.limit for model in fit.models], dtype=object))
        if fit.named:
            self.feature_names_in_ = np.array(list(fit.encoding.kinds), dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def _checked_inputs(self, X: Any, y: Any, *others: Any) -> Any:
        if y is None:
            raise BasisfitError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        return X if in_dask(X, y, *others) or has_names(X) or is_series(X) else _checked(X)

    def _narrowed(self, X: Any) -> tuple[Any, Options]:
        """A frame without the columns that a formula leaves out, and the parameters as they then stand."""
        options, like = self._parameters(), likeness(X) if is_lazy(X) else X
        self._library = type(like).__module__.partition(".")[0]
        if options.get("formula") is None or not has_names(X):
            return X, options
        series = split_columns(like)
        kept = inputs_in(self._formula(), list(series))
        options = by_name(options, list(series), kept)
        if is_lazy(X):
            return X[[column for column in X.columns if str(column) in kept]], options
        return {name: series[name] for name in kept}, options

    def _fit_table(
        self, X: Any, options: Options, table: Any, roles: Roles, flat: bool, classes: Classes | None = None
    ) -> None:
        settings = self._settings(options, {name: table.kinds[name] for name in roles.inputs})
        settings = replace(settings, classes=classes, zones=table.spelling.zones)
        with progress_bar(True) as listener:
            fit, searches = fit_models(table, roles, settings, cluster.Cluster() if is_lazy(X) else Threads(listener))
        notes = (*table.spelling.notes, *fit.notes)
        self._keep(replace(fit, named=is_named(X), flat=flat, spelling=table.spelling, notes=notes), searches)

    def fit_files(
        self,
        paths: Paths,
        y: Names | None = None,
        x: Names | None = None,
        weight: str | None = None,
        group: str | None = None,
        exclude: Names = (),
        *,
        category: Names = (),
        exposure: str | None = None,
        time: str | None = None,
        progress: bool | Progress = True,
        scheduler: str | None = None,
        **read_options: Any,
    ) -> Self:
        """Fit from files or patterns in batches, as `basisfit fit` does. Rows with no response are left out.

        The left side of a formula may name the response in place of `y`.
        `progress` may be a function of (done, total), and `scheduler` is the address of a Dask scheduler.
        `read_options` are the fields of `basisfit.tables.files.ReadOptions`.
        """
        columns = Columns(y or (), x, weight, group, exclude, category, exposure, self._classifies, time)
        columns = columns.with_formula(self._formula())
        with columns.open(paths, ReadOptions(**read_options)) as table:
            self._keep(*fit_table(table, columns, partial(self._settings, self._parameters()), progress, scheduler))
        return self

    @property
    def _fit(self) -> Fit:
        if "result_" not in vars(self):
            check_is_fitted(self, "result_")
        return self.result_._fit

    def _table(self, X: Any) -> MemoryTable:
        return super()._table(_checked(X) if hasattr(X, "tocsr") else X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.target_tags.multi_output = not self._classifies
        return tags


def in_dask(X: Any, *others: Any) -> bool:
    if not is_lazy(X) and any(map(is_lazy, others)):
        raise BasisfitError("X is in memory, but another argument is in Dask: take both from one frame")
    return is_lazy(X)


def _checked(X: Any) -> Any:
    """scikit-learn's own verdict, and wording, on whatever is not plainly a matrix."""
    X = as_array(X) if isinstance(X, list | tuple) else X
    if not (isinstance(X, np.ndarray) and X.ndim == 2 and X.size):
        if isinstance(X, np.ndarray | range) and np.ndim(X) == 1:
            raise BasisfitError(
                "X has one dimension, and needs a column for each input. "
                "Reshape your data with np.reshape(X, (-1, 1)), or name it, as in {'x': X}"
            )
        check_array(X, dtype=None, ensure_all_finite=False)
    return X
