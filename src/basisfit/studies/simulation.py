"""The Monte Carlo loop, and the means that come out of it."""

import inspect
import math
import time
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from joblib import Parallel, delayed
from rich.console import Console
from rich.progress import track

from basisfit.arrays import Floats
from basisfit.errors import BasisfitError
from basisfit.passes.runner import one_blas_thread
from basisfit.studies.cases import Case
from basisfit.studies.estimators import Estimator, Projected, Shrunk
from basisfit.studies.report import Estimate, Report, Table
from basisfit.theory.constants import require

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Factory = Callable[..., Estimator]
Measure = Literal["central", "whole", "dimension", "at limit", "seconds"]
MEASURES: tuple[Measure, ...] = ("central", "whole", "dimension", "at limit", "seconds")
REGIONS: dict[Measure, str] = {"central": "central region", "whole": "whole support"}

_BATCH = 10  # samples in one task


def mean_of(values: Floats) -> Estimate:
    """Samples on which the estimator gave no fit are left out."""
    values = values[~np.isnan(values)]
    error = float(values.std(ddof=1)) / math.sqrt(len(values)) if len(values) > 1 else math.nan
    return Estimate(float(values.mean()) if len(values) else math.nan, error)


@dataclass(frozen=True)
class Results:
    """`values` is indexed by case, estimator, sample and measure."""

    cases: Sequence[Case]
    estimators: Sequence[str]
    values: Floats

    def samples(self, case: Case, estimator: str, measure: Measure = "central") -> Floats:
        return self.values[self.cases.index(case), self.estimators.index(estimator), :, MEASURES.index(measure)]

    def mean(self, case: Case, estimator: str, measure: Measure = "central") -> Estimate:
        return mean_of(self.samples(case, estimator, measure))

    def ratio(self, case: Case, estimator: str, other: str, measure: Measure = "central") -> Estimate:
        """One mean over another. Both saw the same samples, which the standard error takes into account."""
        top, bottom = (self.samples(case, name, measure) for name in (estimator, other))
        below = mean_of(bottom + 0 * top).value
        value = mean_of(top + 0 * bottom).value / below
        return Estimate(value, mean_of(top - value * bottom).error / below)

    def table(self) -> Table:
        rows = [
            {"case": case.name, "estimator": name}
            | {measure: self.mean(case, name, measure) for measure in MEASURES[:3]}
            | {"refused": int(np.isnan(self.samples(case, name)).sum())}
            for case in self.cases
            for name in self.estimators
        ]
        return Table("Risk in % of ‖b‖², on the central region and on the whole support", rows)

    def costs(self) -> Table:
        rows = [
            {
                "estimator": name,
                "inputs": inputs,
                "seconds a sample": float(seconds.mean()),
                "seconds in all": float(seconds.sum()),
                "share at max_dimensions": mean_of(limited.ravel()).value,
                "refused": int(np.isnan(risks).sum()),
            }
            for inputs in sorted({case.law.inputs for case in self.cases})
            for name, values in zip(self.estimators, self.values.swapaxes(0, 1), strict=True)
            for risks, *_, limited, seconds in [values[[c.law.inputs == inputs for c in self.cases]].T]
        ]
        return Table("Processor time to fit and score", rows)

    def report(self) -> Report:
        return Report("study", {"risks": self.table(), "costs": self.costs()}, self._draw)

    def _draw(self, figure: "Figure") -> None:
        self.draw_risks(figure)[0].legend(fontsize=8)

    def draw_risks(self, figure: "Figure", units: Floats | float = 1.0, label: str = "risk, %") -> list["Axes"]:
        """Each case's mean risks over its entry in `units`, with one standard error either way."""
        figure.set_size_inches(10, 2 + 0.19 * len(self.cases))
        panels, places = list(figure.subplots(1, 2, sharey=True)), np.arange(len(self.cases))
        for axes, (measure, title) in zip(panels, REGIONS.items(), strict=True):
            for k, name in enumerate(self.estimators):
                means, errors = np.array([self.mean(case, name, measure) for case in self.cases]).T / units
                bars = np.array([np.minimum(errors, 0.9 * means), errors])  # the axis is logarithmic
                shift = 0.5 * (k + 0.5) / len(self.estimators) - 0.25
                axes.errorbar(means, places + shift, xerr=bars, fmt="osD^v"[k % 5], ms=3.5, lw=0.8, label=name)
            axes.set(xscale="log", xlabel=label, title=title, ylim=(len(places) - 0.5, -0.5))
            axes.set_yticks(places, [case.name for case in self.cases], fontsize=8)
            axes.tick_params("x", which="minor", labelsize=7, labelrotation=90)
            axes.grid(alpha=0.25)
        return panels


def _batch(case: Case, factories: Sequence[Factory], samples: range, seed: int) -> Floats:
    values = np.full((len(factories), len(samples), len(MEASURES)), np.nan)
    told = ["case" in inspect.signature(factory).parameters for factory in factories]
    scoring = case.scoring
    with one_blas_thread():  # so that sums are taken in the same order here as in a worker
        for i, sample in enumerate(samples):
            x, y = case.draw(np.random.default_rng([seed, zlib.crc32(case.name.encode()), sample]))
            for row, factory, wants_case in zip(values[:, i], factories, told, strict=True):
                start, estimator = time.process_time(), factory(case=case) if wants_case else factory()
                try:
                    estimator.fit(x.copy(), y.copy())
                except BasisfitError as error:
                    if "no model passes" not in str(error):  # an empty collection is a result
                        raise
                else:
                    row[:2] = scoring.risks(np.ravel(estimator.predict(scoring.points)))
                    row[2:4] = [getattr(estimator, name, np.nan) for name in ("effective_dimension_", "at_limit_")]
                row[4] = time.process_time() - start
    return values


def simulate(
    cases: Sequence[Case],
    estimators: Mapping[str, Factory] | None = None,
    samples: int = 100,
    seed: int = 0,
    jobs: int | None = None,
    progress: bool = False,
) -> Results:
    """Fit every estimator to the same samples of every case, in `jobs` processes or one per core.

    A factory returns an object with `fit` and `predict`. A parameter named `case` gets the case.
    """
    estimators = {"BasisRegressor": Shrunk, "ProjectionRegressor": Projected} if estimators is None else estimators
    require(samples >= 2, f"a standard error needs at least 2 samples, not {samples}")
    require(0 < len(cases) == len({case.name for case in cases}), "a study needs cases with distinct names")
    require(
        bool(estimators) and all(map(callable, estimators.values())),
        "estimators must map names to factories, such as a class or `lambda: Model(depth=3)`",
    )
    batches = [range(start, min(start + _BATCH, samples)) for start in range(0, samples, _BATCH)]
    tasks = [delayed(_batch)(case, list(estimators.values()), some, seed) for case in cases for some in batches]
    done = Parallel(jobs or -1, return_as="generator", batch_size=1)(tasks)
    console = Console(stderr=True)
    hidden = not (progress and console.is_terminal)
    parts = list(track(done, "simulating", len(tasks), console=console, transient=True, disable=hidden))
    values = [np.concatenate(parts[i : i + len(batches)], axis=1) for i in range(0, len(parts), len(batches))]
    return Results(list(cases), list(estimators), np.array(values))
