"""The price of selecting m, and the rate at which the risk falls, on compact and non-compact designs."""

from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from scipy import stats
from scipy.linalg import solve_triangular

from basisfit.arrays import Floats
from basisfit.bases import Basis, Cosine, Hermite, Legendre
from basisfit.studies.cases import Case, matching
from basisfit.studies.estimators import Shrunk
from basisfit.studies.published import FUNCTIONS, talk_estimator
from basisfit.studies.report import Estimate, Report, Table
from basisfit.studies.simulation import REGIONS, Factory, Results, simulate
from basisfit.theory.axis import gram_root
from basisfit.theory.design import Function

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ROWS = (250, 1000, 4000, 16000)
LARGEST = 64


class Problem(NamedTuple):
    """`rate` is the power of n that balances the bias with σ²m/n, up to logarithms."""

    basis: Basis
    design: Any
    function: Function
    rate: float


PROBLEMS = {
    "uniform Legendre smooth": Problem(Legendre(-1, 1), stats.uniform(-1, 2), lambda x: np.exp(np.sin(3 * x)), -1),
    # A kink leaves a squared bias of m⁻³ with cosines, and of m^(−3/2) with Hermite functions.
    "uniform cosine kink": Problem(Cosine(-1, 1), stats.uniform(-1, 2), lambda x: np.abs(x), -3 / 4),
    "normal Hermite smooth": Problem(Hermite(0, 1), stats.norm(), FUNCTIONS["b1"], -1),
    "Laplace Hermite kink": Problem(Hermite(0, 1), stats.laplace(), lambda x: np.exp(-np.abs(x)), -3 / 5),
}


def _problem(case: Case) -> str:
    return case.name.rpartition(" ")[0]


class Oracle:
    """The least-squares fit whose m, up to LARGEST, has the lowest true risk on the whole support."""

    def __init__(self, case: Case) -> None:
        self.scoring, self.basis = case.scoring, PROBLEMS[_problem(case)].basis

    def fit(self, x: Floats, y: Floats) -> Self:
        root = gram_root(np.column_stack([self.basis.values(x[:, 0], LARGEST), y]), np.ones(len(y)))
        # Column m of the cumulative sum holds the coefficients of the model of m + 1 functions.
        fits = np.cumsum(solve_triangular(root[:-1, :-1], np.diag(root[:-1, -1])), axis=1)
        risks = self.scoring.risks((self.basis.values(self.scoring.points[:, 0], LARGEST) @ fits).T)
        best = int(np.nanargmin(risks[:, 1]))
        self.coefficients, self.effective_dimension_, self.at_limit_ = (
            fits[:, best],
            best + 1,
            best + 1 == LARGEST,
        )
        return self

    def predict(self, x: Floats) -> Floats:
        return np.asarray(self.basis.values(x[:, 0], LARGEST) @ self.coefficients)


ESTIMATORS: dict[str, Factory] = {
    "oracle": Oracle,
    "selected": lambda case: talk_estimator(case, PROBLEMS[_problem(case)].basis, "gram", LARGEST),
    "squared": lambda case: talk_estimator(case, PROBLEMS[_problem(case)].basis, "gram_squared", LARGEST),
    "BasisRegressor": Shrunk,
}


def slope(rows: list[int], risks: list[Estimate]) -> Estimate:
    """Of log risk against log n by least squares, with its Monte Carlo error."""
    if len(rows) < 2:
        return Estimate(np.nan, np.nan)
    centred, (values, errors) = np.log(rows) - np.log(rows).mean(), np.array(risks).T
    weights = centred / (centred @ centred)
    return Estimate(float(weights @ np.log(values)), float(np.linalg.norm(weights * errors / values)))


def _draw(results: Results, groups: dict[str, list[Case]], figure: "Figure") -> None:
    figure.set_size_inches(1.5 + 2.6 * len(groups), 6)
    panels = figure.subplots(2, len(groups), sharex=True, sharey="col", squeeze=False)
    for row, (measure, region) in zip(panels, REGIONS.items(), strict=True):
        for axes, (problem, cases) in zip(row, groups.items(), strict=True):
            n = np.array([case.rows for case in cases])
            for name in ESTIMATORS:
                means, errors = np.array([results.mean(case, name, measure) for case in cases]).T
                axes.errorbar(n, means, [np.minimum(errors, 0.9 * means), errors], fmt="o-", ms=3, label=name)
            guide = results.mean(cases[0], "oracle", measure).value * (n / n[0]) ** PROBLEMS[problem].rate
            axes.loglog(n, guide, "k:", label="expected rate")
            axes.set_title(problem, fontsize=10)
        row[0].set_ylabel(f"risk on the {region}, %")
    figure.supxlabel("rows", fontsize=10)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)


def rates_study(
    samples: int = 50, seed: int = 0, jobs: int | None = None, only: str = "", progress: bool = False
) -> Report:
    """The tables "oracle", "slopes" and "costs". `only` picks cases by the words of their names."""
    cases = [Case(f"{name} n={n}", p.function, p.design, n, 10) for name, p in PROBLEMS.items() for n in ROWS]
    results = simulate(cases := matching(cases, only), ESTIMATORS, samples, seed, jobs, progress)
    groups = {_problem(case): [c for c in cases if _problem(c) == _problem(case)] for case in cases}
    ratios = [
        {
            "case": case.name,
            "oracle risk": results.mean(case, "oracle", "whole"),
            "oracle m": results.mean(case, "oracle", "dimension").value,
            "selected m": results.mean(case, "selected", "dimension").value,
            "selected / oracle": results.ratio(case, "selected", "oracle", "whole"),
            "the same, central": results.ratio(case, "selected", "oracle", "central"),
            "squared / oracle": results.ratio(case, "squared", "oracle", "whole"),
            "BasisRegressor / oracle": results.ratio(case, "BasisRegressor", "oracle", "whole"),
        }
        for case in cases
    ]
    slopes = [
        {"problem": problem, "region": measure, "expected": float(PROBLEMS[problem].rate)}
        | {name: slope([c.rows for c in some], [results.mean(c, name, measure) for c in some]) for name in ESTIMATORS}
        for problem, some in groups.items()
        for measure in REGIONS
    ]
    tables = {
        "oracle": Table("Risk over the oracle's, on the whole support", ratios),
        "slopes": Table("Slope of log risk against log n", slopes),
        "costs": results.costs(),
    }
    return Report("rates", tables, partial(_draw, results, groups))
