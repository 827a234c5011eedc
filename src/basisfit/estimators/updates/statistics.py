"""The public statistics object."""

import os
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from basisfit.errors import BasisfitError, numerical_failures
from basisfit.estimators.fitting import check_values
from basisfit.estimators.labels import class_codes, labelled
from basisfit.estimators.result import Answers, Result
from basisfit.estimators.updates.refit import refit
from basisfit.estimators.updates.sums import gather
from basisfit.model.fit import Fit
from basisfit.model.pool import Pool
from basisfit.passes.jobs import plus
from basisfit.passes.profile import profile_table
from basisfit.passes.runner import Threads, one_blas_thread
from basisfit.saving import file
from basisfit.tables.encoding import Roles
from basisfit.tables.memory import is_named, table_of
from basisfit.tables.table import Part


class Statistics:
    """Totals over rows in the spaces of a fitted model. They hold no row, and are never changed in place.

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
        self._pool = Pool(fit)

    @classmethod
    def _holding(cls, pool: Pool) -> "Statistics":
        statistics = cls(Result(pool.frozen))
        statistics._pool = pool
        return statistics

    @property
    def rows(self) -> int:
        sums = self._pool.totals
        return 0 if sums is None else sums.rows

    def add(self, X: Any, y: Any, sample_weight: Any = None, exposure: Any = None) -> "Statistics":
        """These statistics plus those of more rows. Weights must be on the same scale in every call."""
        fit = self._pool.frozen
        if (exposure is None) != (fit.layout.exposure is None):
            raise BasisfitError("these rows need an exposure if the frozen model had one, and none otherwise")
        inputs, codes = Result(fit)._table(X).columns, y if fit.classes is None else class_codes(fit, y)
        table, roles = table_of(inputs, codes, sample_weight, exposure=exposure, spelling=fit.spelling)
        if fit.classes is not None:
            table, roles = labelled(table, roles, fit.classes)
        else:
            roles = replace(roles, outputs=fit.match_outputs(roles.outputs, is_named(y)))
        profile_table(table, roles, False, Threads())  # checks every row before any is added
        if fit.classes is None:
            gaps = {name: model.missing_codes for name, model in zip(roles.outputs, fit.models, strict=True)}
            check_values(table, roles, [model.likelihood for model in fit.models], gaps, Threads())
        sums = Threads()(table.parts(roles.names), partial(_gather_part, fit, roles), plus)
        return self._holding(replace(self._pool, totals=plus(self._pool.totals, sums)))

    def __add__(self, other: "Statistics") -> "Statistics":
        if not isinstance(other, Statistics):
            return NotImplemented
        mine, theirs = self._pool, other._pool
        if mine.frozen is not theirs.frozen and len({file.encoded(c.frozen) for c in (mine, theirs)}) > 1:
            raise BasisfitError(
                "these statistics were gathered for different models: freeze one model, and hand it to every site"
            )
        return self._holding(replace(mine, totals=plus(mine.totals, theirs.totals)))

    def refit(self) -> Result:
        """The model of all the rows added so far."""
        if self._pool.totals is None:
            raise BasisfitError("these statistics hold no rows yet: add some first")
        with one_blas_thread(), numerical_failures():
            return Result(refit(self._pool.frozen, self._pool.totals))

    def save(self, path: str | os.PathLike[str]) -> None:
        file.write(path, file.STATISTICS, self._pool)

    def __repr__(self) -> str:
        return f"<basisfit statistics of {self.rows:,} rows>"


def _gather_part(fit: Fit, roles: Roles, part: Part, index: int) -> Any:
    return reduce(plus, (gather(fit, batch, roles) for batch in part()), None)


def load_statistics(path: str | os.PathLike[str]) -> Statistics:
    """Read saved statistics. The file is checked, and no code in it is run."""
    return Statistics._holding(file.read(path, file.STATISTICS))
