"""How many models stay stable under an optimal design, beside a random one of the same size."""

import warnings
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib import Parallel, delayed

from basisfit.bases import Basis, Hermite, Laguerre, Legendre
from basisfit.spaces.optimal import ChristoffelDensity, multi_indices, optimal_design
from basisfit.studies.report import Estimate, Report, Table
from basisfit.theory import optimal_rows_needed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BASES: dict[str, Basis] = {"Hermite": Hermite(0, 1), "Laguerre": Laguerre(0, 1), "Legendre": Legendre(-1, 1)}
BOXES = {(1, 100): 25, (1, 500): 70, (2, 500): 10, (3, 2000): 7}  # (inputs, rows): the most functions along each
SPARSE = {1: 12, 2: 5, 3: 4, 4: 3, 5: 3}  # inputs: the functions along each, in a set of total degree

_BETA, _PROBABILITY = 10.0, 0.9


def designs_study(samples: int = 20, seed: int = 0, jobs: int | None = None) -> Report:
    """The tables "collections" and "guarantees"."""
    run, collections, guarantees = Parallel(jobs or -1), [], []
    for name, basis in BASES.items():
        for (inputs, rows), size in BOXES.items():
            counts = np.array(run(delayed(_admitted)(basis, inputs, rows, size, [seed, k]) for k in range(samples)))
            random, optimal = (Estimate(own.mean(), own.std(ddof=1) / samples**0.5) for own in counts.T)
            case = {"basis": name, "inputs": inputs, "rows": rows, "searched": size**inputs}
            collections.append(case | {"random": random, "optimal": optimal})
        for inputs, size in SPARSE.items():
            indices = multi_indices([basis] * inputs, size, "total degree")
            rows = optimal_rows_needed(len(indices), _PROBABILITY)
            found = np.array(run(delayed(_deviations)(basis, indices, rows, [seed, k]) for k in range(samples)))
            case = {"basis": name, "inputs": inputs, "D": len(indices), "rows": rows, "promised": _PROBABILITY}
            independent, stratified = np.mean(found <= 0.5, axis=0).tolist()
            guarantees.append(
                case
                | {"independent": independent, "optimal_design": stratified, "its largest ‖Ĝ − I‖": found[:, 1].max()}
            )
    tables = {
        "collections": Table(f"Boxes that pass the Gram test at β = {_BETA:g}", collections),
        "guarantees": Table("Share of designs with ‖Ĝ − I‖ ≤ 1/2, at the guaranteed number of rows", guarantees),
    }
    return Report("designs", tables, partial(_draw, collections))


def _admitted(basis: Basis, inputs: int, rows: int, size: int, seed: list[int]) -> list[int]:
    """Under the normal, exponential or uniform design that suits the basis, and under the optimal one."""
    from basisfit.estimators.regressors import ProjectionRegressor  # the other studies do without scikit-learn

    generator = np.random.default_rng(seed)
    laws: dict[str, Any] = {"hermite": generator.normal, "laguerre": generator.exponential}
    random = laws.get(basis.name, partial(generator.uniform, -1, 1))(size=(rows, inputs))
    model = ProjectionRegressor(basis, None, "gram", _BETA, noise_variance=1.0, max_dimensions=size)
    counts = []
    for X, weights in ((random, None), optimal_design([basis] * inputs, size, rows, generator)):
        with warnings.catch_warnings(action="ignore"):
            path: Any = model.fit(X, generator.normal(size=rows), weights).path_
        counts.append(len({entry.dimensions for entry in path if entry.admitted}))
    return counts


def _deviations(basis: Basis, indices: Any, rows: int, seed: list[int]) -> list[float]:
    generator, density = np.random.default_rng(seed), ChristoffelDensity(basis, indices)
    independent = density.drawn(generator.random((indices.shape[1], rows)))
    return [density.deviation(t) for t in (independent, optimal_design(basis, indices, rows, generator)[0].T)]


def _draw(rows: list[dict[str, Any]], figure: "Figure") -> None:
    axes, places = figure.add_subplot(), np.arange(len(rows))
    for shift, name in ((-0.2, "random"), (0.2, "optimal")):
        axes.barh(places + shift, [100 * row[name].value / row["searched"] for row in rows], 0.4, label=name)
    axes.set_yticks(places, [f"{row['basis']}, p = {row['inputs']}, n = {row['rows']}" for row in rows])
    axes.invert_yaxis()
    axes.set_xlabel("boxes admitted, % of those searched")
    figure.legend(loc="outside upper center", ncols=2)
