"""The scikit-learn adapter. It holds no mathematics."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_array, check_is_fitted

from basisfit.arrays import Floats
from basisfit.errors import BasisfitError
from basisfit.estimators.fitting import Settings, fit_models
from basisfit.estimators.on_files import Columns, Names, Paths, fit_table
from basisfit.estimators.options import BasisOption, Inputs, PeriodOption, projection_options, shrinkage_options
from basisfit.estimators.result import Answers, Result
from basisfit.estimators.updates import Statistics
from basisfit.estimators.updates.partial import all_placed, renewed
from basisfit.model.fit import Fit
from basisfit.passes import cluster
from basisfit.projection.choice import PathEntry
from basisfit.projection.estimator import Search
from basisfit.projection.options import Projection, Stability, Trend
from basisfit.tables.cells import as_array
from basisfit.tables.encoding import as_numbers, without_codes
from basisfit.tables.files import ReadOptions
from basisfit.tables.files.progress import Progress
from basisfit.tables.lazy import by_partition, is_lazy, lazy_table_of, likeness
from basisfit.tables.memory import MemoryTable, has_names, is_named, is_series, responses_of, split_columns, table_of
from basisfit.terms.structure import Structure


class _Regressor(Answers, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    robust: bool
    _options: tuple[str, ...]

    def _method(self, inputs: Inputs, **parameters: Any) -> Structure | Projection:
        raise NotImplementedError

    def _keep(self, fit: Fit, searches: Sequence[Search | None]) -> None:
        self.result_ = Result(fit)
        self.n_features_in_ = len(fit.encoding.inputs)
        self.noise_variance_ = self._shaped(np.array([(model.scale * model.noise.level) ** 2 for model in fit.models]))
        self.effective_dimension_ = self._shaped(np.array([model.dimension for model in fit.models]))
        self.limited_by_ = self._shaped(np.array([model.limit for model in fit.models], dtype=object))
        if fit.named:
            self.feature_names_in_ = np.array(list(fit.encoding.kinds), dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit one output, or several in the same passes.

        Weights are relative precisions. Rows with the same entry in `groups` share part of their noise.
        """
        if y is None:
            raise BasisfitError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        lazy = _in_dask(X, y, sample_weight, groups)
        X = X if lazy or has_names(X) or is_series(X) else _checked(X)
        table, roles = (lazy_table_of if lazy else table_of)(X, y, sample_weight, groups)
        settings = Settings(self._settled({name: table.kinds[name] for name in roles.inputs}), self._is_robust())
        fit, searches = fit_models(table, roles, settings, cluster.Cluster() if lazy else None)
        y, notes = likeness(y) if is_lazy(y) else y, (*table.spelling.notes, *fit.notes)
        flat = not has_names(y) and len(getattr(y, "shape", None) or as_array(y).shape) == 1
        self._keep(replace(fit, named=is_named(X), flat=flat, spelling=table.spelling, notes=notes), searches)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over the outputs. Named columns of y are matched to the outputs by name."""
        given = [data for data in (X, y, sample_weight) if data is not None]
        compare = partial(_compared, Result(self._fit))
        pieces = by_partition(compare, *given) if _in_dask(*given) else [compare(*given)]
        observed, predicted, weights = map(np.concatenate, zip(*pieces, strict=True))
        return float(r2_score(observed, predicted, sample_weight=weights))

    def _is_robust(self) -> bool:
        if self.robust not in (True, False):
            raise BasisfitError(f"robust must be True or False, not {self.robust!r}")
        return bool(self.robust)

    def fit_files(
        self,
        paths: Paths,
        y: Names,
        x: Names | None = None,
        weight: str | None = None,
        group: str | None = None,
        exclude: Names = (),
        *,
        category: Names = (),
        progress: bool | Progress = True,
        scheduler: str | None = None,
        **read_options: Any,
    ) -> Self:
        """Fit from files or patterns in batches, as `basisfit fit` does. Rows with no response are left out.

        `progress` may be a function of (done, total), and `scheduler` is the address of a Dask scheduler.
        `read_options` are the fields of `basisfit.tables.files.ReadOptions`.
        """
        columns = Columns(y, x, weight, group, exclude, category)
        with columns.open(paths, ReadOptions(**read_options)) as table:
            self._keep(*fit_table(table, columns, self._settled, self._is_robust(), progress, scheduler))
        return self

    def _settled(self, inputs: Inputs) -> Structure | Projection:
        return self._method(inputs, **{name: getattr(self, name) for name in self._options})

    @property
    def _fit(self) -> Fit:
        if "result_" not in vars(self):
            check_is_fitted(self, "result_")
        return self.result_._fit

    def _table(self, X: Any) -> MemoryTable:
        return super()._table(_checked(X) if hasattr(X, "tocsr") else X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.multi_output = True
        return tags


def _in_dask(X: Any, *others: Any) -> bool:
    if not is_lazy(X) and any(map(is_lazy, others)):
        raise BasisfitError("X is in memory, but another argument is in Dask: take both from one frame")
    return is_lazy(X)


def _compared(model: Result, X: Any, y: Any, weights: Any = None) -> tuple[Floats, Floats, Floats]:
    """The observed and predicted outputs, in the model's order, and the weights."""
    series = split_columns(y, "y")
    names = model._fit.match_outputs(list(series), has_names(y) and len(series) > 1)
    columns = responses_of({name: series[name] for name in names}, model._fit.spelling)
    observed = np.column_stack([as_numbers(columns[name], name) for name in names])
    weights = (
        np.ones(len(observed)) if weights is None else next(iter(split_columns(weights, "sample_weight").values()))
    )
    pairs = zip(observed.T, model._fit.models, strict=True)
    coded = np.any(
        [np.isnan(without_codes(own, fitted.missing_codes)) & ~np.isnan(own) for own, fitted in pairs], axis=0
    )
    return observed[~coded], model.predict(X)[~coded], np.asarray(weights, float)[~coded]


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


class BasisRegressor(_Regressor):
    """Shrunken projections averaged by their evidence: the default, with nothing to tune.

    Parameters
    ----------
    basis : "auto", a basis, or one for each input, in a list or by name.
    period : the length of a cycle on top of the trend (days for dates), several, or a mapping by input.
    coordinates : two inputs that are places on a map, to be treated alike in all directions.
    max_interaction : the most inputs in one term; 1 gives an additive model.
    max_terms : a budget on the number of terms.
    robust : leave out the rows that lie far from the fit of the others.
    """

    _options = ("basis", "period", "coordinates", "max_interaction", "max_terms")

    def __init__(
        self,
        basis: BasisOption = "auto",
        *,
        period: PeriodOption = None,
        coordinates: Sequence[str | int] | None = None,
        max_interaction: int | None = None,
        max_terms: int | None = None,
        robust: bool = False,
    ) -> None:
        self.basis = basis
        self.period = period
        self.coordinates = coordinates
        self.max_interaction = max_interaction
        self.max_terms = max_terms
        self.robust = robust

    def _method(self, inputs: Inputs, **parameters: Any) -> Structure:
        return shrinkage_options(inputs, **parameters)


class ProjectionRegressor(_Regressor):
    """Dussap's estimator: one least-squares projection, selected by penalty among the stable ones.

    Parameters
    ----------
    basis : "auto", a basis, or one for each input, in a list or by name.
    trend : "linear", "constant", or None for the plain tensor space.
    stability : "christoffel", "gram" or "gram_squared".
    beta : the stability threshold; None is a default for the chosen test.
    theta : the penalty is (1 + theta) σ² D / n; 1 is Mallows' and None is 2.
    noise_variance : σ², None to estimate it, or "slope" for the slope heuristic.
    dimensions : fixes m, and skips the selection.
    max_dimensions : bounds the search, which is then over every m in that box.
    robust : leave out the rows that lie far from the fit of the others.

    Attributes
    ----------
    dimensions_ : the number of basis functions along each input.
    coef_, trend_coef_ : the coefficients of the basis part, in lexicographic order, and of the trend.
    noise_variance_ : the σ² in the penalty.
    path_ : every candidate that was considered.
    limited_by_ : "noise", "stability", "terms", "precision" or "fixed".

    With several outputs, each holds one entry for each.
    """

    _options = (
        "basis",
        "trend",
        "stability",
        "beta",
        "theta",
        "noise_variance",
        "dimensions",
        "max_dimensions",
    )

    def __init__(
        self,
        basis: BasisOption = "auto",
        trend: Trend = "linear",
        stability: Stability = "christoffel",
        beta: float | None = None,
        theta: float | None = None,
        noise_variance: float | Literal["slope"] | None = None,
        dimensions: Sequence[int] | int | None = None,
        max_dimensions: Sequence[int] | int | None = None,
        robust: bool = False,
    ) -> None:
        self.basis = basis
        self.trend = trend
        self.stability = stability
        self.beta = beta
        self.theta = theta
        self.noise_variance = noise_variance
        self.dimensions = dimensions
        self.max_dimensions = max_dimensions
        self.robust = robust

    def _method(self, inputs: Inputs, **parameters: Any) -> Projection:
        return projection_options(inputs, **parameters)

    def _keep(self, fit: Fit, searches: Sequence[Search | None]) -> None:
        super()._keep(fit, searches)
        self._searches = [search for search in searches if search is not None]
        self._statistics: Statistics | None = None
        self.dimensions_ = self._each([s.dimensions(s.choice.best, s.choice.model) for s in self._searches])
        self.noise_variance_ = self._shaped(np.array([s.choice.noise_variance * s.scale**2 for s in self._searches]))

    def _has_fixed_space(self) -> bool:
        if self.dimensions is None or not all_placed(self.basis) or self.robust:
            raise AttributeError("partial_fit needs `dimensions`, bases with their positions given, and robust=False")
        return True

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        super().fit(X, y, sample_weight, groups)
        if hasattr(self, "partial_fit") and groups is None and not is_lazy(X):
            self._statistics = Statistics(self).add(X, y, sample_weight)
        return self

    @available_if(_has_fixed_space)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to a model whose space is fixed. An error leaves the model as it was."""
        if not hasattr(self, "result_"):
            return self.fit(X, y, sample_weight)
        if self._statistics is None:
            raise BasisfitError(
                "this fit kept no statistics: give partial_fit all the rows, or use basisfit.Statistics"
            )
        statistics = self._statistics.add(X, y, sample_weight)
        options = self._settled(self._fit.encoding.kinds)
        assert isinstance(options, Projection)
        self._keep(*renewed(statistics, self._searches, options))
        self._statistics = statistics
        return self

    def _each(self, values: list[Any]) -> Any:
        return values[0] if self._fit.flat else values

    @property
    def coef_(self) -> Floats | list[Floats]:
        return self._each([search.coefficients()[0] for search in self._fitted_searches()])  # type: ignore[no-any-return]

    @property
    def trend_coef_(self) -> Floats | list[Floats]:
        return self._each([search.coefficients()[1] for search in self._fitted_searches()])  # type: ignore[no-any-return]

    @property
    def path_(self) -> list[PathEntry] | list[list[PathEntry]]:
        return self._each([search.candidates for search in self._fitted_searches()])  # type: ignore[no-any-return]

    def _fitted_searches(self) -> list[Search]:
        check_is_fitted(self, "result_")
        return self._searches
