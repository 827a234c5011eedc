"""One cell of a study: how its samples are drawn, and how a fit is scored."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats

from basisfit.arrays import Floats
from basisfit.theory.constants import require
from basisfit.theory.design import Design, Function, Law, Rule, as_law, evaluated, law_rule, tensor_rule

CENTRAL = 0.95


@dataclass(frozen=True, eq=False)
class Case:
    """Y = function(X₁, ..., Xₚ) + ε on `rows` rows.

    `design` is whatever `theory.Setting` takes. `noise` is a distribution, Gaussian if None, that is centred
    and then scaled so that ‖b‖²_μ/σ² is `signal_to_noise`. Without that ratio it keeps its own scale.
    The name seeds the samples, so a case gives the same figures in any study.
    """

    name: str
    function: Function
    design: Any
    rows: int
    signal_to_noise: float | None = None
    noise: Law = None

    def __post_init__(self) -> None:
        require(self.rows >= 2, f"case {self.name!r} needs at least 2 rows, not {self.rows}")
        ratio = self.signal_to_noise
        require(ratio is None or ratio > 0, f"signal_to_noise must be positive, not {ratio}")
        require(
            ratio is None or math.isfinite(self._noise.var()),
            f"the noise of case {self.name!r} has no variance to scale: leave signal_to_noise out",
        )

    @cached_property
    def law(self) -> Design:
        return Design.of(self.design)

    @cached_property
    def _noise(self) -> Law:
        return stats.norm if self.noise is None else as_law(self.noise)

    @cached_property
    def noise_variance(self) -> float:
        if self.signal_to_noise is None:
            return float(self._noise.var())
        return float(self.scoring.weights[1] @ self.scoring.truth**2) / self.signal_to_noise

    def draw(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        x = self.law.sample(self.rows, rng)
        noise = self._noise.ppf(rng.random(self.rows)) - np.nan_to_num(self._noise.mean(), posinf=0)
        if self.signal_to_noise is not None:
            noise *= math.sqrt(self.noise_variance / self._noise.var())
        return x, evaluated(self.function, x) + noise

    @cached_property
    def scoring(self) -> "Scoring":
        """A tensor Gauss rule for one or two independent inputs, and otherwise 20,000 fixed draws."""
        law = self.law
        if law.independent and law.inputs <= 2:
            tail = (1 - CENTRAL ** (1 / law.inputs)) / 2
            points, weights = tensor_rule([_axis_rule(one, tail, law.inputs) for one in law.laws])
            low, high = np.array([one.ppf([tail, 1 - tail]) for one in law.laws]).T
            central = ((points > low) & (points < high)).all(axis=1)
        else:
            points = law.sample(20_000, 0)
            weights = np.full(len(points), 1 / len(points))
            depth = np.abs(stats.rankdata(points, axis=0) / len(points) - 0.5).max(axis=1)
            central = depth <= np.quantile(depth, CENTRAL)
        scoring = Scoring(points, np.array([weights * central, weights]), evaluated(self.function, points))
        require(
            0 < scoring.weights[0] @ scoring.truth**2 < math.inf,
            f"risks are relative to the function of case {self.name!r}, so it must be finite and not zero",
        )
        return scoring


@dataclass(frozen=True)
class Scoring:
    """`weights` has a row for the central box of probability 0.95, and one for the whole support."""

    points: Floats
    weights: Floats
    truth: Floats

    def risks(self, fitted: Floats) -> Floats:
        """100·‖b̂ − b‖²/‖b‖² in both regions, for values at `points` along the last axis."""
        return np.asarray(100 * (fitted - self.truth) ** 2 @ self.weights.T / (self.weights @ self.truth**2))


def _axis_rule(law: Law, tail: float, inputs: int) -> Rule:
    """Panels end on the median and on the central region. They go far out, where unstable fits swing."""
    panels, points, steps = (16, 10, 24) if inputs == 1 else (3, 6, 4)
    levels = np.append(tail * 1e-9 ** (np.linspace(1, 0, steps + 1) ** 1.5), 0.5)
    sides = [law.ppf(levels), law.isf(levels)]
    edges = [np.append(side[:-2], np.linspace(side[-2], side[-1], panels + 1)) for side in sides]
    return law_rule(law, np.unique(np.append(edges[0], edges[1][:-1])), points)


def matching(cases: Iterable[Case], words: str) -> list[Case]:
    """The cases whose names hold every one of the words."""
    cases, wanted = list(cases), set(words.lower().split())
    found = [case for case in cases if wanted <= set(case.name.lower().split())]
    require(bool(found), f"no case matches {words!r}: the names begin with {[c.name for c in cases[:3]]}")
    return found
