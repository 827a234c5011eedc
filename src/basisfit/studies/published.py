"""The simulation in section 4.5 of Dussap's thesis, rerun beside its figures in `published.csv`."""

import csv
import math
from collections.abc import Callable, Sequence
from functools import partial
from importlib.resources import files
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy import stats

from basisfit.bases import Basis, Hermite
from basisfit.studies.cases import Case, matching
from basisfit.studies.estimators import Projected, Shrunk
from basisfit.studies.nadaraya_watson import NadarayaWatson
from basisfit.studies.report import Estimate, Report, Table
from basisfit.studies.simulation import Factory, Results, simulate
from basisfit.theory.design import Function

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FUNCTIONS: dict[str, Function] = {
    "b1": lambda x: np.exp(-((x - 1) ** 2)) + np.exp(-((x + 1) ** 2)),
    "b2": lambda x: 1 / (1 + x**2),
    "b3": lambda x: x * np.cos(x),
    "b4": lambda x: np.abs(x),
    "b5": lambda u, v: sum(np.exp(-((u - c) ** 2 + (v - c) ** 2) / 2) for c in (1, -1)),
    "b6": lambda u, v: 1 / (1 + u**2 + v**2),
    "b7": lambda u, v: np.cos(u) * np.sin(v),
    "b8": lambda u, v: np.abs(u * v),
}


class Published(NamedTuple):
    risk: float
    dimension: float
    kernel_risk: float


def published_cells() -> dict[Case, Published]:
    laws = {"normal": stats.norm(), "Laplace": stats.laplace()}
    cells = {}
    for row in csv.DictReader(files(__package__).joinpath("published.csv").read_text().splitlines()):
        name = "{design} {function} snr={signal_to_noise} n={rows}".format(**row)
        function = FUNCTIONS[row["function"]]
        design = [laws[row["design"]]] * function.__code__.co_argcount
        case = Case(name, function, design, int(row["rows"]), float(row["signal_to_noise"]))
        cells[case] = Published(*(float(row[field]) for field in Published._fields))
    return cells


def talk_estimator(case: Case, basis: Basis, stability: str, largest: int) -> Projected:
    """As in the thesis: no trend, a known σ², Mallows' penalty and β = 10⁴."""
    known = {"trend": None, "beta": 1e4, "theta": 1, "noise_variance": case.noise_variance}
    return Projected(False, basis=basis, stability=stability, max_dimensions=largest, **known)


def _hermite(case: Case, stability: str) -> Projected:
    """The boxes are small for speed. The table of costs says how often a selected m reaches their edge."""
    normal = case.name.startswith("normal")
    largest = 48 if case.law.inputs == 1 else 12 if normal else 18
    return talk_estimator(case, Hermite(0, 1), stability, largest)


ESTIMATORS: dict[str, Factory] = {
    "gram": partial(_hermite, stability="gram"),
    "gram_squared": partial(_hermite, stability="gram_squared"),
    "Nadaraya–Watson": NadarayaWatson,
    "BasisRegressor": Shrunk,
}


def geometric_mean(ratios: Sequence[Estimate]) -> Estimate:
    """Of independent estimates, with its standard error by the delta method."""
    if not ratios:
        return Estimate(math.nan, math.nan)
    values, errors = np.array(ratios).T
    mean = math.exp(np.log(values).mean())
    return Estimate(mean, mean * float(np.linalg.norm(errors / values)) / len(values))


def _summary(results: Results, cells: dict[Case, Published]) -> Table:
    def over_published(name: str, field: str) -> Callable[[Case], Estimate]:
        return lambda case: Estimate(*np.divide(results.mean(case, name), getattr(cells[case], field)))

    ratios = {f"{name} / published Hermite": over_published(name, "risk") for name in ESTIMATORS}
    ratios["Nadaraya–Watson / published NW"] = over_published("Nadaraya–Watson", "kernel_risk")
    for name in list(ESTIMATORS)[:-1]:
        whole = partial(results.ratio, estimator=name, other="BasisRegressor", measure="whole")
        ratios[f"{name} / BasisRegressor, whole support"] = whole
    groups = {
        "all cells": results.cases,
        "b3 aside": [case for case in results.cases if "b3" not in case.name],
        "b3": [case for case in results.cases if "b3" in case.name],
        "one input": [case for case in results.cases if case.law.inputs == 1],
        "two inputs": [case for case in results.cases if case.law.inputs == 2],
    }
    rows = [
        {"risk ratio": label} | {group: geometric_mean(list(map(ratio, some))) for group, some in groups.items()}
        for label, ratio in ratios.items()
    ]
    return Table(f"Geometric means over {len(results.cases)} cells of {results.values.shape[2]} samples", rows)


def published_study(
    samples: int = 100, seed: int = 0, jobs: int | None = None, only: str = "", progress: bool = False
) -> Report:
    """The tables "central", "whole", "dimensions", "costs" and "summary". `only` picks cells by name."""
    cells = published_cells()
    results = simulate(matching(cells, only), ESTIMATORS, samples, seed, jobs, progress)

    def table(title: str, measure: Any, fields: dict[str, str], names: Sequence[str]) -> Table:
        rows = [
            {"case": case.name}
            | {label: getattr(cells[case], field) for label, field in fields.items()}
            | {name: results.mean(case, name, measure) for name in names}
            for case in results.cases
        ]
        return Table(title, rows)

    def draw(figure: "Figure") -> None:
        units = np.array([cells[case].risk for case in results.cases])
        panels = results.draw_risks(figure, units, "risk / published Hermite risk")
        kernel = np.array([cells[case].kernel_risk for case in results.cases]) / units
        panels[0].plot(kernel, np.arange(len(units)), "k|", label="published NW")
        for axes in panels:
            axes.axvline(1, color="black", lw=0.8)
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)

    risks, names = {"published Hermite": "risk", "published NW": "kernel_risk"}, list(ESTIMATORS)
    sized = [name for name in names if name != "Nadaraya–Watson"]
    tables = {
        "central": table("Risk on the central region, in % of ‖b‖²", "central", risks, names),
        "whole": table("Risk on the whole support, in % of ‖b‖²", "whole", {}, names),
        "dimensions": table("Mean dimension", "dimension", {"published": "dimension"}, sized),
        "costs": results.costs(),
        "summary": _summary(results, cells),
    }
    return Report("published", tables, draw)
