"""One output of a fit, with any rows to show beside it, and the grids on which to draw it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from basisfit.answers import intervals
from basisfit.answers.components import cycle_blocks
from basisfit.answers.draws import Draws
from basisfit.answers.population import Population, typical_rows
from basisfit.answers.sensitivity import shares
from basisfit.answers.targets import Target, noise_std
from basisfit.arrays import Floats
from basisfit.errors import BasisfitError
from basisfit.model.fit import Fit
from basisfit.model.model import Model
from basisfit.tables.columns import take
from basisfit.tables.encoding import Input, as_numbers, without_codes
from basisfit.tables.memory import MemoryTable, has_names, responses_of
from basisfit.tables.table import Batch, Column

_MOST_ROWS = 100_000
_MOST_LEVELS = 15
_MOST_CURVES, _NOTABLE_SHARE = 8, 0.01  # as in the summary


@dataclass(frozen=True, eq=False)
class View:
    """`x` is (columns, rows), encoded, and may have no rows. `y` is for one unit of exposure, or NaN if not given."""

    fit: Fit
    model: Model
    x: Floats
    y: Floats
    exposure: Floats

    @classmethod
    def of(cls, fit: Fit, model: Model, table: MemoryTable | None, y: Any, exposure: Floats | None) -> "View":
        """Many rows are thinned at random before any work is done on them."""
        if table is None or exposure is None:
            if y is not None:
                raise BasisfitError("y needs the X that goes with it: pass both")
            return cls(fit, model, np.empty((len(fit.encoding.sources), 0)), np.empty(0), np.empty(0))
        y = None if y is None else _response(fit, model, y)
        if y is not None and len(y) != len(table):
            raise BasisfitError(f"X has {len(table):,} rows and y has {len(y):,}: give one value for each row")
        most = min(_MOST_ROWS, 50 * _MOST_ROWS // len(table.columns))
        rows = np.sort(np.random.default_rng(0).choice(len(table), min(len(table), most), replace=False))
        batch = Batch({name: take(column, rows) for name, column in table.columns.items()})
        x = fit.encoding.encode(batch, keep_missing=True)
        values = (
            np.full(len(rows), np.nan)
            if y is None
            else without_codes(as_numbers(take(y, rows), model.name), model.missing_codes)
        )
        kept = np.isfinite(x).all(axis=0) & (np.isfinite(values) | (y is None)) & (exposure[rows] > 0)
        return cls(fit, model, x[:, kept], values[kept] / exposure[rows][kept], exposure[rows][kept])

    @property
    def inputs(self) -> tuple[Input, ...]:
        return self.fit.encoding.inputs

    @property
    def observed(self) -> bool:
        return bool(np.isfinite(self.y).any())

    @cached_property
    def residuals(self) -> Floats:
        return self.y - self.values(self.x)

    @property
    def linked(self) -> bool:
        """Whether effects are ratios, to which residuals cannot be added."""
        return bool(self.model.likelihood.link.ratio)

    @property
    def coarse(self) -> bool:
        """Whether single rows would show little: they are yes or no, or rates over uneven exposures."""
        return self.linked and (len(np.unique(self.y)) <= 2 or self.fit.layout.exposure is not None)

    def target(self, column: int = 0, order: int = 0) -> Target:
        return Target(self.fit if self.fit.normalised else self.fit.of_one(self.model), column, order)

    def values(self, x: Floats, column: int = 0, order: int = 0) -> Floats:
        """The mean, or its derivative."""
        return np.asarray(self.target(column, order).values(x)[self._place])

    def noise_std(self, x: Floats) -> Floats:
        return np.asarray(noise_std(self.fit.of_one(self.model), x)[0])

    @property
    def _place(self) -> int:
        return [model is self.model for model in self.fit.models].index(True) if self.fit.normalised else 0

    @cached_property
    def background(self) -> Floats:
        """Rows like those of the training data."""
        return Population(self.fit).sample()

    @cached_property
    def typical_predictor(self) -> float:
        return float(self.model(self.background).mean())

    @cached_property
    def draws(self) -> Draws:
        return Draws(self.model, len(self.x), 200)

    @cached_property
    def ranking(self) -> list[int]:
        """The inputs by how much shuffling each one moves the fit, which also orders dependent ones."""
        sizes = Population(self.fit).influence(self.model)
        return [int(j) for j in np.argsort(-sizes, kind="stable") if sizes[j] > 1e-18] or [0]

    @cached_property
    def interacting_labels(self) -> dict[int, int]:
        """For each number or date, the small category with which it interacts most, if that is notable."""
        population, found = Population(self.fit), {}
        small = {j for j, column in enumerate(self.inputs) if 1 < column.level_count <= _MOST_CURVES}
        if small:
            pairs, groups = (
                np.nan_to_num(shares(self.model, population, quick=True, errors=False)[0].pairs),
                population.groups,
            )
            for i, j in sorted(np.argwhere(pairs >= _NOTABLE_SHARE).tolist(), key=lambda pair: pairs[pair[0], pair[1]]):
                column, label = groups[i][0], groups[j][0]
                if (
                    label in small
                    and column in self.numeric
                    and Draws(self.model, len(self.x)).joins([column], [label])
                ):
                    found[column] = label
        return found

    @property
    def numeric(self) -> list[int]:
        """The numbers and dates that vary, the most important first."""
        ordered = dict.fromkeys([*self.ranking, *range(len(self.inputs))])
        return [j for j in ordered if self.inputs[j].kind != "label" and self.inputs[j].low < self.inputs[j].high]

    def map_order(self, pair: list[int]) -> list[int] | None:
        """Two inputs in the order in which they were given as `coordinates`, if the fit takes them for a map.

        Its axes then mix the two at right angles in their own units.
        """
        mixes = {
            (axis.coordinate.columns, axis.coordinate.weights)
            for block in self.model.blocks
            for axis in block.space.axes
            if sorted(axis.coordinate.columns) == sorted(pair)
        }
        for (columns, first), (_, second) in combinations(mixes, 2):
            if abs(np.dot(first, second)) < 1e-9 * np.linalg.norm(first) * np.linalg.norm(second):
                return list(columns)
        return None

    def columns(self, column: int) -> list[int]:
        """An input's encoded column, and its gap flag if it has one."""
        return [c for c, source in enumerate(self.fit.encoding.sources) if source == column]

    def present(self, column: int) -> Floats:
        """The rows' values of one input, with NaN in its gaps."""
        return np.where(self.x[self.columns(column)[1:]].any(axis=0), np.nan, self.x[column])

    def grid(self, column: int, count: int = 400) -> Floats:
        """Codes of the commonest labels, or values across the data that resolve any cycle."""
        spread = self.fit.support.spreads[column]
        if spread.quantiles is None:
            assert spread.shares is not None
            return np.sort(np.argsort(-spread.shares, kind="stable")[:_MOST_LEVELS]).astype(float)
        low, high = spread.quantiles[[0, -1]]
        inner = spread.at(np.array([0.02, 0.98]))
        if (reach := 5 * (inner[1] - inner[0])) > 0:  # a far outlier must not squeeze the rest into a corner
            low = low if low > inner[0] - reach else inner[0] - reach / 10
            high = high if high < inner[1] + reach else inner[1] + reach / 10
        periods = [period for along, period in cycle_blocks(self.model) if along == column]
        count = max([count, *(min(int(24 * (high - low) / period), 10 * count) for period in periods)])
        return np.linspace(low, high, count)

    def through(self, values: dict[int, Floats]) -> Floats:
        return typical_rows(self.fit, values)

    def band(self, x: Floats, kind: intervals.Kind, column: int = 0, order: int = 0) -> tuple[Floats, Floats]:
        """A 95% interval."""
        lower, upper = self.target(column, order).interval(0.95, kind, x)(x)[self._place]
        return lower, upper


def _response(fit: Fit, model: Model, y: Any) -> Column:
    """This output's column of y: by name, by position, or the only one."""
    columns = responses_of(y, fit.spelling)
    if len(columns) == 1:
        return next(iter(columns.values()))
    if model.name in columns:
        return columns[model.name]
    return columns[fit.match_outputs(list(columns), has_names(y))[fit.outputs.index(model.name)]]
