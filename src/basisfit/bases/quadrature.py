"""Composite Gauss–Legendre rules."""

from functools import cache

import numpy as np

from basisfit.arrays import Floats

_legendre_rule = cache(np.polynomial.legendre.leggauss)


def graded(low: float, high: float, panels: int) -> Floats:
    """Panel edges that crowd toward both ends, where polynomials oscillate fastest."""
    edges = low + (high - low) * np.sin(np.linspace(0, np.pi / 2, panels + 1)) ** 2
    edges[-1] = high
    return np.asarray(edges)


def gauss_rule(edges: Floats, points: int = 12) -> tuple[Floats, Floats]:
    """Nodes and weights, panel by panel."""
    nodes, weights = _legendre_rule(points)
    half = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + half * (1 + nodes)).ravel(), (half * weights).ravel()
