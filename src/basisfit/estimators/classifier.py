"""The classifier, for scikit-learn."""

import warnings
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.metrics import accuracy_score
from sklearn.utils import assert_all_finite
from sklearn.utils.multiclass import check_classification_targets

from basisfit.errors import BasisfitError
from basisfit.estimators.adapter import Estimator, in_dask
from basisfit.estimators.labels import classes_of, labelled, one_column
from basisfit.estimators.options import BasisOption, Inputs, Options, PeriodOption, ShapeOption, shrinkage_options
from basisfit.estimators.output import Settings
from basisfit.estimators.result import Probabilities, Result
from basisfit.model.fit import Fit
from basisfit.projection.estimator import Search
from basisfit.tables.lazy import by_partition, is_lazy, lazy_table_of
from basisfit.tables.memory import has_names, table_of


class BasisClassifier(ClassifierMixin, Estimator, Probabilities):  # type: ignore[misc]
    """Smooth, calibrated probabilities of two or more classes, with nothing to tune.

    The parameters are those of `BasisRegressor`. Intervals, derivatives and the other answers are about the
    probability of the second class or, with more than two, of each.
    """

    _classifies = True

    def __init__(
        self,
        basis: BasisOption = "auto",
        *,
        formula: str | None = None,
        shape: ShapeOption = None,
        period: PeriodOption = None,
        coordinates: Sequence[str | int] | None = None,
        max_interaction: int | None = None,
        max_terms: int | None = None,
    ) -> None:
        self.basis = basis
        self.formula = formula
        self.shape = shape
        self.period = period
        self.coordinates = coordinates
        self.max_interaction = max_interaction
        self.max_terms = max_terms

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None) -> Self:
        """Fit labels of any type. Rows with the same entry in `groups` share an effect."""
        X, options = self._narrowed(self._checked_inputs(X, y, sample_weight, groups, time))
        others = {"time": time, "labels": self._formula().factors}
        if is_lazy(X):
            self._fit_table(X, options, *lazy_table_of(X, y, sample_weight, groups, classify=True, **others), flat=True)
            return self
        name, values = one_column(y)
        if not has_names(y) and np.ndim(y if hasattr(y, "ndim") else np.asarray(y)) == 2:
            warnings.warn("A column-vector y was passed when a 1d array was expected", DataConversionWarning, 2)
        if values.dtype.kind in "fc":
            assert_all_finite(values, input_name="y")
            check_classification_targets(values)
        try:
            distinct, codes = np.unique(values, return_inverse=True)
        except TypeError:
            raise BasisfitError(f"column {name!r} mixes text with other labels: convert them all to text") from None
        if len(distinct) < 2:
            raise BasisfitError(f"column {name!r} has {len(distinct)} class: a classifier needs rows of two or more")
        classes = classes_of(name, distinct)
        self._fit_table(
            X, options, *labelled(*table_of(X, {name: codes}, sample_weight, groups, **others), classes), True, classes
        )
        self._labels = distinct
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of the rows whose class is predicted."""
        given = [data for data in (X, y, sample_weight) if data is not None]
        compare = partial(_compared, Result(self._fit, self.classes_))
        pieces = by_partition(compare, *given) if in_dask(*given) else [compare(*given)]
        observed, predicted, weights = map(np.concatenate, zip(*pieces, strict=True))
        return float(accuracy_score(observed, predicted, sample_weight=weights))

    def _settings(self, options: Options, inputs: Inputs) -> Settings:
        return Settings(shrinkage_options(inputs, **options))

    def _keep(self, fit: Fit, searches: Sequence[Search | None]) -> None:
        super()._keep(fit, searches)
        self._labels = None


def _compared(model: Result, X: Any, y: Any, weights: Any = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    observed = one_column(y)[1]
    return observed, model.predict(X), np.ones(len(observed)) if weights is None else np.asarray(weights, float)
