"""The public statistics object."""

import os
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import msgspec

from basisfit.errors import BasisfitError
from basisfit.estimators.result import Answers, Result
from basisfit.estimators.updates.refit import refit
from basisfit.estimators.updates.sums import Sums, bin_edges, frozen_spaces, gather, noise_powers
from basisfit.model.fit import Fit
from basisfit.passes.jobs import plus
from basisfit.passes.profile import profile_table
from basisfit.passes.runner import Threads, one_blas_thread
from basisfit.saving import file
from basisfit.tables.memory import is_named, table_of
from basisfit.tables.table import Part


@dataclass(frozen=True)
class _Content:
    frozen: Fit
    sums: Sums | None = None

    def __post_init__(self) -> None:
        if self.sums is None:
            return
        fit, levels = (
            self.frozen,
            [sum(factor.levels for factor in model.factors) for model in self.frozen.models],
        )
        wanted = [
            [[(len(space), (count, len(space) + 2) if count else None) for space in frozen_spaces(model)]]
            * len(noise_powers(fit, model))
            for model, count in zip(fit.models, levels, strict=True)
        ]
        found = [
            [[(len(part.plain.cross), getattr(part.totals, "shape", None)) for part in parts] for parts in powers]
            for powers in self.sums.outputs
        ]
        bins = [len(bin_edges(s)) + 1 if s.shares is None else len(s.shares) for s in fit.support.spreads]
        if (
            found != wanted
            or [len(counts) for counts in self.sums.histograms] != bins
            or (self.sums.ends.shape, self.sums.products.shape) != ((2, len(bins)), (len(bins) + 1,) * 2)
        ):
            raise ValueError("the sums do not match the frozen model")


class Statistics:
    """Sums over rows in the spaces of a fitted model. They hold no row, and are never changed in place.

    `Statistics(model)` freezes the model's spaces and starts from no rows, not even the model's own.
    """

    def __init__(self, model: Answers) -> None:
        fit = model._fit
        if fit.layout.group is not None or any(own.noise.serial for own in fit.models):
            raise BasisfitError(
                "these rows share noise, by group or in time, so their sums do not add: fit again on them all"
            )
        if fit.robust:
            raise BasisfitError(
                "a robust fit judges each row against the others, which sums cannot do: fit again on all the rows, "
                "or remove the outliers and freeze a fit with robust=False"
            )
        self._content = _Content(fit)

    @classmethod
    def _holding(cls, content: _Content) -> "Statistics":
        statistics = cls(Result(content.frozen))
        statistics._content = content
        return statistics

    @property
    def rows(self) -> int:
        sums = self._content.sums
        return 0 if sums is None else sums.rows

    def add(self, X: Any, y: Any, sample_weight: Any = None) -> "Statistics":
        """These statistics plus those of more rows. Weights must be on the same scale in every call."""
        fit = self._content.frozen
        table, roles = table_of(Result(fit)._table(X).columns, y, sample_weight, spelling=fit.spelling)
        roles = replace(roles, outputs=fit.match_outputs(roles.outputs, is_named(y)))
        profile_table(table, roles, False, Threads())  # checks every row before any is added
        sums = Threads()(table.parts(roles.names), partial(_gather_part, fit, roles.outputs, roles.weight), plus)
        return self._holding(replace(self._content, sums=plus(self._content.sums, sums)))

    def __add__(self, other: "Statistics") -> "Statistics":
        if not isinstance(other, Statistics):
            return NotImplemented
        mine, theirs = self._content, other._content
        if (
            mine.frozen is not theirs.frozen
            and len({msgspec.json.encode(file.plain(c.frozen)) for c in (mine, theirs)}) > 1
        ):
            raise BasisfitError(
                "these statistics were gathered for different models: freeze one model, and hand it to every site"
            )
        return self._holding(replace(mine, sums=plus(mine.sums, theirs.sums)))

    def refit(self) -> Result:
        """The model of all the rows added so far."""
        if self._content.sums is None:
            raise BasisfitError("these statistics hold no rows yet: add some first")
        with one_blas_thread():
            return Result(refit(self._content.frozen, self._content.sums))

    def save(self, path: str | os.PathLike[str]) -> None:
        file.write(path, file.STATISTICS, self._content)

    def __repr__(self) -> str:
        return f"<basisfit statistics of {self.rows:,} rows>"


def _gather_part(fit: Fit, outputs: tuple[str, ...], weight: str | None, part: Part, index: int) -> Any:
    return reduce(plus, (gather(fit, batch, outputs, weight) for batch in part()), None)


def load_statistics(path: str | os.PathLike[str]) -> Statistics:
    """Read saved statistics. The file is checked, and no code in it is run."""
    return Statistics._holding(file.read(path, file.STATISTICS, _Content))
