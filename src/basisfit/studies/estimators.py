"""The package's two estimators with `fit` and `predict` alone, which spares workers scikit-learn."""

from typing import Any, Protocol, Self

from basisfit.arrays import Floats
from basisfit.estimators.fitting import fit_models
from basisfit.estimators.options import Inputs, projection_options, shrinkage_options
from basisfit.estimators.output import Settings
from basisfit.estimators.result import Result
from basisfit.projection.options import Projection
from basisfit.tables.memory import table_of
from basisfit.terms.structure import Structure


class Estimator(Protocol):
    """A study also records `effective_dimension_` and `at_limit_`, where they exist."""

    def fit(self, x: Floats, y: Floats, /) -> Any: ...
    def predict(self, x: Floats, /) -> Any: ...


class Shrunk:
    """`BasisRegressor`, with the same parameters."""

    def __init__(self, robust: bool = False, **options: Any) -> None:
        self.robust, self.options = robust, options

    def _method(self, inputs: Inputs) -> Structure | Projection:
        return shrinkage_options(inputs, **self.options)

    def fit(self, x: Floats, y: Floats) -> Self:
        table, roles = table_of(x, y)
        method = self._method({name: table.kinds[name] for name in roles.inputs})
        fit = fit_models(table, roles, Settings(method, self.robust))[0]
        self.result_, model = Result(fit), fit.models[0]
        self.effective_dimension_ = model.dimension
        if isinstance(method, Projection) and method.max_dimensions and model.selection:
            pairs = zip(model.selection.dimensions, method.max_dimensions, strict=True)
            self.at_limit_ = any(size == limit for size, limit in pairs)
        return self

    def predict(self, x: Floats) -> Floats:
        return self.result_.predict(x)


class Projected(Shrunk):
    """`ProjectionRegressor`, with the same parameters. `at_limit_` says if it reached `max_dimensions`."""

    def _method(self, inputs: Inputs) -> Projection:
        return projection_options(inputs, **self.options)
