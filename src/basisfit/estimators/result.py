"""What users hold: a fitted model that takes their own columns, free of scikit-learn."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from basisfit.answers import intervals, samples, sensitivity
from basisfit.answers.contrasts import Inference, contrast
from basisfit.answers.integral import integrate
from basisfit.answers.inversion import Inversion
from basisfit.answers.population import Population
from basisfit.answers.predictive import scores_of
from basisfit.answers.shapley import importances
from basisfit.answers.targets import Target, cdf, noise_std, quantiles, supported, trend_and_cycles
from basisfit.answers.terms import term_records
from basisfit.arrays import Flags, Floats
from basisfit.errors import BasisfitError
from basisfit.estimators.held import partial_pair, rows_to_invert
from basisfit.estimators.lazy_prediction import answer_lazily, times_lazily
from basisfit.estimators.plotting import Plots
from basisfit.estimators.suggesting import in_form, suggested_columns
from basisfit.model.fit import Fit
from basisfit.saving import file
from basisfit.tables.encoding import position
from basisfit.tables.lazy import is_lazy
from basisfit.tables.memory import has_names, inputs_of, numbers_for, split_columns

if TYPE_CHECKING:
    from basisfit.report.summary import Summary

_FEW_ROWS = 16


class Answers(Plots):
    """The questions that a fitted model answers, for estimators and loaded models alike.

    X is an array, a frame or a mapping of columns. With several outputs, answers have one column for each.
    """

    def _looked_up(self, X: Any) -> Floats | None:
        """The predictions for a few rows of a plain array, where the model's tables reach them."""
        fit = self._fit
        plain = type(X) is np.ndarray and X.dtype == np.float64 and X.shape[1:] == (len(fit.encoding.inputs),)
        return fit.lookup(X) if plain and 0 < len(X) <= _FEW_ROWS and fit.spelling.is_plain and fit.lookup else None

    def _values(self, X: Any, target: Target, return_std: bool, exposure: Any = None) -> Any:
        table = self._table(X)
        found = [self._by_rows(table, answer) for answer in (target.values, target.errors)[: 1 + bool(return_std)]]
        found = [self._shaped(own if exposure is None else own * self._exposure(table, exposure)) for own in found]
        return tuple(found) if return_std else found[0]

    def _interval(
        self, X: Any, target: Target, level: float, kind: intervals.Kind, exposure: Any = None
    ) -> tuple[Floats, Floats]:
        band = self._encoded(X) if kind == "simultaneous" else np.empty((0, 0))
        lower, upper = self._by_outputs(X, target.interval(level, kind, band), exposure)
        return lower, upper

    def _lazily(self, X: Any, names: str | Sequence[Any], method: str, *arguments: Any, part: int | None = None) -> Any:
        return answer_lazily(partial(_called, self._labels, method, arguments, part), self._fit, X, names)

    def _means(self, X: Any, return_std: bool = False, exposure: Any = None) -> Any:
        if not return_std and exposure is None and (values := self._looked_up(X)) is not None:
            return self._shaped(values)
        if not is_lazy(X):
            return self._values(X, Target(self._fit), return_std, exposure)
        found = []
        for part, name in enumerate(("prediction", "standard_error")[: 1 + bool(return_std)]):
            names = name if self._fit.flat and len(self._fit.models) == 1 else self._fit.outputs
            found.append(times_lazily(self._lazily(X, names, "_means", bool(part), part=part or None), exposure))
        return tuple(found) if return_std else found[0]

    @property
    def family_(self) -> Any:
        """The name of the family that was fitted, or one for each output."""
        names = [model.likelihood.name for model in self._fit.models]
        return names[0] if self._fit.classes or (self._fit.flat and len(names) == 1) else names

    @overload
    def predict(self, X: Any, return_std: Literal[False] = False, exposure: Any = None) -> Floats: ...

    @overload
    def predict(self, X: Any, return_std: Literal[True], exposure: Any = None) -> tuple[Floats, Floats]: ...

    def predict(self, X: Any, return_std: bool = False, exposure: Any = None) -> Any:
        """The fitted mean at X and, with `return_std`, its standard error. A classifier gives the likeliest class.

        With no `exposure`, the mean is for one unit of it. Dask input gives a lazy answer.
        """
        if self._fit.classes is None:
            return self._means(X, return_std, exposure)
        if return_std or exposure is not None:
            raise BasisfitError("a class has no standard error or exposure: see predict_proba and predict_interval")
        if is_lazy(X):
            return self._lazily(X, "prediction", "predict")
        return self.classes_[self._fit.classes.probabilities(np.atleast_2d(self._means(X).T)).argmax(axis=0)]

    @property
    def classes_(self) -> np.ndarray:
        """A classifier's labels, in the order of its probabilities."""
        if (classes := self._fit.classes) is None:
            raise AttributeError("only a classifier has classes, and this is a regression")
        return classes.values if self._labels is None else self._labels

    def predict_interval(
        self, X: Any, level: float = 0.95, kind: intervals.Kind = "confidence", exposure: Any = None
    ) -> tuple[Floats, Floats]:
        """(lower, upper) for the mean at each row, for it at all rows at once, or for a new observation."""
        return self._interval(X, Target(self._fit), level, kind, exposure)

    def predict_quantiles(self, X: Any, levels: Any, exposure: Any = None) -> Floats:
        """(rows, levels): the quantiles of a new observation, which never cross."""
        fit, scores = self._fit, scores_of(levels)
        if is_lazy(X) and exposure is None and fit.flat and len(fit.models) == 1:
            return self._lazily(X, np.atleast_1d(levels).tolist(), "predict_quantiles", levels)  # type: ignore[no-any-return]
        return self._by_outputs(X, partial(quantiles, fit, scores), exposure).swapaxes(0, 1)

    def cdf(self, X: Any, y: Any, exposure: Any = None) -> Floats:
        """The probability that a new observation at each row is at most y: one number, or one for each row."""
        fit, table = self._fit, self._table(X)
        columns = [y] * len(fit.models)
        if len(fit.models) > 1 and (has_names(y) or np.ndim(y)):
            given = split_columns(y, "y")
            columns = [given[name] for name in fit.match_outputs(list(given), has_names(y))]
        values = [numbers_for(column, "y", len(table), fit.spelling) for column in columns]
        return self._shaped(self._by_rows(table, partial(cdf, fit), self._exposure(table, exposure), *values))

    def sample(
        self, X: Any, size: int, kind: samples.Kind = "mean", seed: Any = None, exposure: Any = None
    ) -> np.ndarray:
        """(size, rows): draws of the mean, or of new observations, each for all the rows together."""
        fit, table = self._fit, self._table(X)
        draws = samples.Sampler(fit, size, kind, seed)(self._encoded(table), self._exposure(table, exposure))
        if fit.classes is None or kind == "mean":
            return self._shaped(draws)
        return np.asarray(self.classes_[fit.classes.probabilities(draws).argmax(axis=0)])

    def derivative(self, X: Any, feature: int | str = 0, order: int = 1, return_std: bool = False) -> Any:
        """The exact partial derivative in one input, per unit of that input (per day for dates)."""
        return self._values(X, Target.derivative(self._fit, feature, order), return_std)

    def derivative_interval(
        self,
        X: Any,
        feature: int | str = 0,
        order: int = 1,
        level: float = 0.95,
        kind: intervals.Kind = "confidence",
    ) -> tuple[Floats, Floats]:
        """(lower, upper) for the derivative, pointwise or simultaneous."""
        return self._interval(X, Target.derivative(self._fit, feature, order), level, kind)

    def integrate(self, lower: Any, upper: Any, return_std: bool = False) -> Any:
        """The integral over the box between two corners, each a number, a sequence or a mapping by name.

        A category takes the same label in both corners, and is held at it.
        """
        inputs = self._fit.encoding.inputs
        corners = [self._corner(corner) for corner in (lower, upper)]
        box = {j: (corners[0][j], corners[1][j]) for j, column in enumerate(inputs) if column.kind != "label"}
        if np.isnan(corners).any() or any(corners[0][j] != corners[1][j] for j in range(len(inputs)) if j not in box):
            raise BasisfitError("the corners need a value for every input, and the same label for each category")
        held = np.pad(corners[0], (0, len(self._fit.encoding.sources) - len(inputs)))
        values, errors = self._shaped(integrate(self._fit, box, held))
        return (values, errors) if return_std else values

    def _corner(self, corner: Any) -> Floats:
        fit, inputs = self._fit, self._fit.encoding.inputs
        if not isinstance(corner, Mapping):
            values = (
                list(corner)
                if isinstance(corner, Sequence | np.ndarray) and not isinstance(corner, str)
                else [corner] * len(inputs)
            )
            if len(values) != len(inputs):
                raise BasisfitError(f"a corner needs {len(inputs)} values, one for each input, not {len(values)}")
            corner = {column.name: value for column, value in zip(inputs, values, strict=True)}
        row = {name: [value] for name, value in corner.items()}
        columns = inputs_of(row, fit.encoding.kinds, True, replace(fit.spelling, missing=())).columns
        return np.array([column.numbers(columns[column.name])[0] for column in inputs])

    def contrast(self, A: Any, B: Any, level: float = 0.95, ratio: bool = False) -> Inference:
        """The mean at each row of A less that at the same row of B, or their `ratio`. Either may have just one row.

        Inputs that both leave out are held at their median or commonest label.
        """
        fit = self._fit
        first, second = partial_pair(fit, A, B) or (self._encoded(A), self._encoded(B))
        return Inference(*self._shaped(contrast(fit, first, second, level, ratio)))

    def invert(self, value: Any, feature: int | str = 0, at: Any = None, level: float = 0.95) -> Inference:
        """The input at which the mean equals each value, or NaN if it never does within the data.

        `at` holds other inputs by name; the rest are at their median or commonest label. An interval that reaches
        the end of the data is infinite on that side.
        """
        fit, column = self._fit, self._fit.encoding.index(feature)
        values = numbers_for(value, "value", np.size(value), fit.spelling)
        values, rows = rows_to_invert(fit, column, at, values)
        found = [Inversion(fit, output, column, level)(values, rows) for output in range(len(fit.models))]
        estimate, error, lower, upper = self._shaped(np.array(found))
        shown = fit.encoding.inputs[column].shown
        return Inference(shown(estimate), error, shown(lower), shown(upper))

    def effect(self, feature: int | str, by: int | str | None = None) -> list[dict[str, Any]]:
        """What `plot_effects` draws, as records of output, value, effect, lower and upper: `by` another input too."""
        from basisfit.report.effects import records

        index, outputs = self._fit.encoding.index, range(len(self._fit.models))
        columns = index(feature), None if by is None else index(by)
        return [record for output in outputs for record in records(self._view(None, None, None, output), *columns)]

    def is_supported(self, X: Any) -> Flags:
        """False outside the data, in a gap, in an empty corner between inputs, or for an unseen label or gap."""
        return self._by_rows(X, partial(supported, self._fit))

    def noise_std(self, X: Any, exposure: Any = None) -> Floats:
        """The fitted standard deviation of an observation of mean weight at X."""
        return self._by_outputs(X, partial(noise_std, self._fit), exposure)

    def components(self, X: Any) -> dict[str, Floats]:
        """The prediction split into "trend" and one entry for each cycle, such as "Date: period 365.243"."""
        parts = trend_and_cycles(self._fit, self._encoded(X))
        return {name: self._shaped(values) for name, values in parts.items()}

    def sobol_indices(self, distributions: Any = None, level: float = 0.95) -> sensitivity.SobolIndices:
        """First-order, total and pairwise shares of the fitted variance, with intervals.

        Inputs follow the training data, or the scipy.stats `distributions`, given in order or by name.
        """
        return sensitivity.sobol_indices(self._fit, distributions, level, self._shaped)

    def importances(self) -> list[dict[str, Any]]:
        """Records of output, input and share: Shapley effects, which add up to 1 even where inputs move together."""
        population = Population(self._fit)
        return [
            {"output": model.name, "input": name, "share": share}
            for model in self._fit.models
            for name, share in importances(model, population)
        ]

    def terms(self) -> list[dict[str, Any]]:
        """Records of output, term, estimate, std_error, effective_dimension and p_value, with None where there is none.

        A plain term of the formula has an estimate, on the scale of the link. Only terms of the formula have tests.
        """
        encoding = self._fit.encoding
        return [{"output": model.name} | own for model in self._fit.models for own in term_records(model, encoding)]

    def suggest(self, n: int, bounds: Any = None, seed: Any = None) -> Any:
        """The next n rows to measure, which most lower the error over the range of the data, in the form that X had.

        `bounds` replace that range: (low, high) for each input in turn, or a mapping that gives some inputs such a
        pair, one value to hold, or a list of labels. A loaded model with named inputs gives a mapping of columns.
        """
        return in_form(suggested_columns(self._fit, n, bounds, seed), self._fit, self._library)

    def summary(self) -> "Summary":
        """What was fitted, how well, and what matters: for printing, a notebook or `.to_dict()`."""
        from basisfit.report import facts, summary

        return summary.Summary(facts.facts_of(self._fit))

    def coefficients(self) -> list[dict[str, Any]]:
        """One record for each term, with its output, part, name, coefficient and standard error."""
        from basisfit.report.coefficients import coefficients

        return list(coefficients(self._fit))

    def to_python(self, name: str = "predict") -> str:
        """The source of a function that reproduces `predict` and needs only NumPy."""
        from basisfit.report.export import to_python

        return to_python(self._fit, name)

    def output(self, which: int | str) -> "Result":
        """The model of one output, by position or name."""
        return Result(self._fit.of_one(self._fit.models[position(which, self._fit.outputs, "output")]))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON, atomically. The file holds no row of the data."""
        file.write(path, file.MODEL, self._fit)


class Probabilities(Answers):
    """The further questions that a classifier answers."""

    def predict_proba(self, X: Any) -> Any:
        """(rows, classes), in the order of `classes_`. Dask input gives a lazy answer."""
        if (classes := self._fit.classes) is None:
            raise BasisfitError("only a classifier has classes: for a regression, predict gives the mean")
        if is_lazy(X):
            return self._lazily(X, self.classes_.tolist(), "predict_proba")
        return classes.probabilities(np.atleast_2d(self._means(X).T)).T

    def decision_function(self, X: Any) -> Any:
        """The log odds of the second class or, with more than two, the log of each probability."""
        if is_lazy(X):
            return self._lazily(X, self.classes_.tolist() if self._fit.normalised else "log_odds", "decision_function")
        logs = np.log(self.predict_proba(X))
        return logs if self._fit.normalised else logs[:, 1] - logs[:, 0]


class Result(Probabilities):
    """A fitted model, as `basisfit.load` returns it."""

    def __init__(self, fit: Fit, labels: np.ndarray | None = None) -> None:
        self._held, self._labels = fit, labels

    @property
    def _fit(self) -> Fit:
        return self._held

    @property
    def input_names(self) -> list[str]:
        return list(self._fit.encoding.kinds)

    @property
    def output_names(self) -> list[str]:
        return list(self._fit.outputs)

    def __repr__(self) -> str:
        return f"<basisfit model of {', '.join(self.output_names)} on {', '.join(self.input_names)}>"


def _called(
    labels: np.ndarray | None, method: str, arguments: tuple[Any, ...], part: int | None, fit: Fit, X: Any
) -> Any:
    answer = getattr(Result(fit, labels), method)(X, *arguments)
    return answer if part is None else answer[part]


def load(path: str | os.PathLike[str]) -> Result:
    """Read a saved model. The file is checked, and no code in it is run."""
    return Result(file.read(path, file.MODEL))
