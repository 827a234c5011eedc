"""The two regressors, for scikit-learn."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from basisfit.arrays import Floats
from basisfit.errors import BasisfitError
from basisfit.estimators.adapter import Estimator, in_dask
from basisfit.estimators.options import (
    BasisOption,
    Inputs,
    Options,
    PeriodOption,
    ShapeOption,
    likelihood_of,
    projection_options,
    shrinkage_options,
)
from basisfit.estimators.output import Settings
from basisfit.estimators.result import Result
from basisfit.estimators.updates import Statistics
from basisfit.estimators.updates.partial import all_placed, renewed
from basisfit.model.fit import Fit
from basisfit.projection.choice import PathEntry
from basisfit.projection.estimator import Search
from basisfit.projection.options import Projection, Stability, Trend
from basisfit.tables.cells import as_array
from basisfit.tables.encoding import as_numbers, without_codes
from basisfit.tables.lazy import by_partition, is_lazy, lazy_table_of, likeness
from basisfit.tables.memory import has_names, responses_of, split_columns, table_of


class _Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    robust: bool

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, exposure: Any = None, time: Any = None
    ) -> Self:
        """Fit one output, or several in the same passes.

        Weights are relative precisions. Rows with the same entry in `groups` share part of their noise. The mean of y
        is in proportion to its `exposure`, such as years at risk or a number of trials. `time` orders the rows, so
        that their noise may be serially correlated.
        """
        X, options = self._narrowed(self._checked_inputs(X, y, sample_weight, groups, exposure, time))
        read = lazy_table_of if is_lazy(X) else table_of
        table, roles = read(X, y, sample_weight, groups, exposure, time, labels=self._formula().factors)
        y = likeness(y) if is_lazy(y) else y
        flat = not has_names(y) and len(getattr(y, "shape", None) or as_array(y).shape) == 1
        self._fit_table(X, options, table, roles, flat)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> float:
        """R², averaged over the outputs. Named columns of y are matched to the outputs by name."""
        given = {name: v for name, v in (("weights", sample_weight), ("exposure", exposure)) if v is not None}
        compare, arguments = partial(_compared, Result(self._fit), list(given)), [X, y, *given.values()]
        pieces = by_partition(compare, *arguments) if in_dask(*arguments) else [compare(*arguments)]
        observed, predicted, weights = map(np.concatenate, zip(*pieces, strict=True))
        return float(r2_score(observed, predicted, sample_weight=weights))

    def _is_robust(self) -> bool:
        if self.robust not in (True, False):
            raise BasisfitError(f"robust must be True or False, not {self.robust!r}")
        return bool(self.robust)


def _without(options: Options, *names: str) -> Options:
    return {name: value for name, value in options.items() if name not in names}


def _compared(model: Result, roles: list[str], X: Any, y: Any, *extras: Any) -> tuple[Floats, Floats, Floats]:
    """The observed and predicted outputs, in the model's order, and the weights. `roles` name the `extras`."""
    weights, exposure = map(dict(zip(roles, extras, strict=True)).get, ("weights", "exposure"))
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
    return observed[~coded], model.predict(X, exposure=exposure)[~coded], np.asarray(weights, float)[~coded]


class BasisRegressor(_Regressor):
    """Shrunken projections averaged by their evidence: the default, with nothing to tune.

    Parameters
    ----------
    basis
        "auto", a basis, or one for each input, in a list or by name.
    family
        "gaussian", "student", "binomial", "poisson", "negative_binomial", "gamma" or "tweedie". "auto" chooses
        among those that the values allow, and `family_` says which.
    formula
        The terms, such as "dose + s(age) + s(day, by=diet) + te(hour, heat) + re(subject, day)". With "+ auto()",
        the search adds whatever else it finds.
    shape
        "increasing", "decreasing", "convex" or "concave", or two of them, in a mapping by input.
    period
        The length of a cycle on top of the trend (days for dates), several, or a mapping by input.
    coordinates
        Two inputs that are places on a map, to be treated alike in all directions.
    max_interaction
        The most inputs in one term; 1 gives an additive model.
    max_terms
        A budget on the number of terms.
    robust
        Leave out the rows that lie far from the fit of the others.

    Attributes
    ----------
    family_
        The family that was fitted.
    noise_variance_
        The variance of y about its mean, at a typical row.
    effective_dimension_
        The degrees of freedom used.
    limited_by_
        What kept it from more detail: "noise", "terms", "rows", "precision" or "fixed".
    result_
        The model, free of scikit-learn.
    """

    def __init__(
        self,
        basis: BasisOption = "auto",
        *,
        family: str = "auto",
        formula: str | None = None,
        shape: ShapeOption = None,
        period: PeriodOption = None,
        coordinates: Sequence[str | int] | None = None,
        max_interaction: int | None = None,
        max_terms: int | None = None,
        robust: bool = False,
    ) -> None:
        self.basis = basis
        self.family = family
        self.formula = formula
        self.shape = shape
        self.period = period
        self.coordinates = coordinates
        self.max_interaction = max_interaction
        self.max_terms = max_terms
        self.robust = robust

    def _settings(self, options: Options, inputs: Inputs) -> Settings:
        structure = shrinkage_options(inputs, **_without(options, "family", "robust"))
        return Settings(structure, self._is_robust(), likelihood=likelihood_of(self.family))

    def _keep(self, fit: Fit, searches: Sequence[Search | None]) -> None:
        super()._keep(fit, searches)
        self.noise_variance_ = self._shaped(np.array([model.typical_noise_variance for model in fit.models]))


class ProjectionRegressor(_Regressor):
    """Dussap's estimator: one least-squares projection, selected by penalty among the stable ones.

    Parameters
    ----------
    basis
        "auto", a basis, or one for each input, in a list or by name.
    trend
        "linear", "constant", or None for the plain tensor space.
    stability
        "christoffel", "gram" or "gram_squared".
    beta
        The stability threshold; None is a default for the chosen test.
    theta
        The penalty is (1 + theta) σ² D / n; 1 is Mallows' and None is 2.
    noise_variance
        σ², None to estimate it, or "slope" for the slope heuristic.
    dimensions
        Fixes m, and skips the selection.
    max_dimensions
        Bounds the search, which is then over every m in that box.
    robust
        Leave out the rows that lie far from the fit of the others.

    Attributes
    ----------
    dimensions_
        The number of basis functions along each input.
    coef_, trend_coef_
        The coefficients of the basis part, in lexicographic order; and of the constant, then of
        lines in the standardised inputs.
    noise_variance_
        The σ² in the penalty.
    path_
        A named tuple for each candidate, with `family`, `shape`, `dimensions`, `dimension`, `sup_norm`,
        `inverse_gram_norm`, `christoffel`, `admitted`, `criterion` and `selected`. `sup_norm` is L(m): exact for boxes,
        an upper bound for sparse sets, and NaN where the space is not orthonormal.
    limited_by_
        "noise", "stability", "terms", "precision" or "fixed".

    With several outputs, each holds one entry for each.
    """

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

    def _settings(self, options: Options, inputs: Inputs) -> Settings:
        return Settings(projection_options(inputs, **_without(options, "robust")), self._is_robust())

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

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, exposure: Any = None, time: Any = None
    ) -> Self:
        super().fit(X, y, sample_weight, groups, exposure, time)
        if hasattr(self, "partial_fit") and groups is None and not is_lazy(X):
            self._statistics = Statistics(self).add(X, y, sample_weight, exposure)
        return self

    @available_if(_has_fixed_space)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> Self:
        """Add rows to a model whose space is fixed. An error leaves the model as it was."""
        if not hasattr(self, "result_"):
            return self.fit(X, y, sample_weight, exposure=exposure)
        if self._statistics is None:
            raise BasisfitError(
                "this fit kept no statistics: give partial_fit all the rows, or use basisfit.Statistics"
            )
        statistics = self._statistics.add(X, y, sample_weight, exposure)
        options = self._settings(self._parameters(), self._fit.encoding.kinds).method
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
