"""Noise that is correlated along time: AR(1), and its Ornstein–Uhlenbeck form where steps are uneven."""

from dataclasses import dataclass

import numpy as np

from basisfit.arrays import Floats, Integers
from basisfit.passes.levels import Factor, LevelSums
from basisfit.passes.sums import Rows, Sums
from basisfit.spaces.space import Space

_MOST = 0.9999


@dataclass(frozen=True)
class Serial:
    """Rows that are `step` apart in `column` have this `correlation`, if they share any group in `within`."""

    column: int
    step: float
    correlation: float
    within: int | None = None

    @property
    def run_length(self) -> float:
        """How many rows carry the information of one, about a function that is smooth over many steps."""
        return (1 + self.correlation) / (1 - self.correlation)

    def order(self, x: Floats) -> Integers:
        """The rows in time order, group by group."""
        return np.lexsort(x[[self.column] if self.within is None else [self.column, self.within]])

    def _chain(self, x: Floats) -> tuple[Integers, Floats, Floats]:
        """The rows in time order, each one's correlation with the one before, and its innovation's scale."""
        order = self.order(x)
        lags = np.diff(x[self.column, order], prepend=-np.inf) / self.step
        if self.within is not None:
            lags[1:][np.diff(x[self.within, order]) != 0] = np.inf
        # Rows at one instant count as a step apart, rather than as copies of each other.
        carried = np.minimum(self.correlation ** np.where(lags > 0, np.minimum(lags, 1e9), 1), _MOST)
        return order, carried, np.sqrt(1 - carried**2)

    def whiten(self, values: Floats, rows: Rows) -> Floats:
        """(r, rows) values as independent innovations of equal variance, in time order."""
        order, carried, scale = self._chain(rows.x)
        white = np.take(values * np.sqrt(rows.weights), order, axis=1)
        white[:, 1:] -= carried[1:] * white[:, :-1]
        return white / scale

    def coloured(self, white: Floats, x: Floats) -> Floats:
        """(r, rows) independent values of unit variance, given this correlation between the rows of x."""
        order, carried, scale = self._chain(x)
        values, latest = np.empty(white.shape), np.zeros(len(white))
        for row, kept, fresh in zip(order.tolist(), carried.tolist(), scale.tolist(), strict=True):
            values[:, row] = latest = kept * latest + fresh * white[:, row]
        return values

    def log_jacobian(self, rows: Rows) -> float:
        """What whitening adds to a log likelihood."""
        return -float(np.log(self._chain(rows.x)[2]).sum())

    def sums(self, space: Space, rows: Rows, factors: tuple[Factor, ...] = ()) -> Sums | LevelSums:
        """The factors must be those of the groups, whose effects stay apart under whitening."""
        design, y = self.whiten(space.design(rows.x), rows), self.whiten(rows.y[None], rows)[0]
        plain = Sums(len(rows), design @ design.T, design @ y, float(y @ y))
        if not factors:
            return plain
        multipliers = self.whiten(np.array([factor.multipliers(rows.x) for factor in factors]), rows)
        values = np.vstack([design, y, self.whiten(np.ones((1, len(rows))), rows)])
        return LevelSums.whitened(plain, values, rows.x[factors[0].column, self.order(rows.x)], factors, multipliers)

    def scores(self, residuals: Rows) -> Floats:
        order, carried, scale = self._chain(residuals.x)
        white = self.whiten(residuals.y[None], residuals)[0] / scale
        white[:-1] -= carried[1:] * white[1:]
        scores = np.empty(len(white))
        scores[order] = white
        return scores * np.sqrt(residuals.weights)


def whole_series(serial: Serial | None) -> Serial | None:
    """The correlation if it links all the rows, and not only those of each group."""
    return serial if serial is not None and serial.within is None else None
