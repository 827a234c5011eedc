"""Standard test functions for computer experiments, on the unit cube, with their numbers of inputs."""

import numpy as np
from numpy import cos, exp, log, pi, sin, sqrt


def scaled(U, *ranges):
    return [low + (high - low) * u for u, (low, high) in zip(U.T, ranges, strict=True)]


def forrester(U):
    return (6 * U[:, 0] - 2) ** 2 * sin(12 * U[:, 0] - 4)


def spike(U):
    [x] = scaled(U, (-2, 2))
    return sin(x) + 2 * exp(-30 * x**2)


def branin(U):
    a, b = scaled(U, (-5, 10), (0, 15))
    return (b - 5.1 * a**2 / (4 * pi**2) + 5 * a / pi - 6) ** 2 + 10 * (1 - 1 / (8 * pi)) * cos(a) + 10


def rosenbrock(U):
    a, b = scaled(U, (-2, 2), (-2, 2))
    return 100 * (b - a**2) ** 2 + (1 - a) ** 2


def franke(U):
    a, b = 9 * U.T
    hills = 0.75 * exp(-((a - 2) ** 2 + (b - 2) ** 2) / 4) + 0.75 * exp(-((a + 1) ** 2) / 49 - (b + 1) / 10)
    return hills + 0.5 * exp(-((a - 7) ** 2 + (b - 3) ** 2) / 4) - 0.2 * exp(-((a - 4) ** 2) - (b - 7) ** 2)


def gramacy_lee(U):
    a, b = scaled(U, (-2, 6), (-2, 6))
    return a * exp(-(a**2) - b**2)


def ishigami(U):
    a, b, c = 2 * pi * U.T - pi
    return sin(a) * (1 + 0.1 * c**4) + 7 * sin(b) ** 2


def hartmann(U):
    widths = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centres = 1e-4 * np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]])
    return -exp(-np.sum(widths * (U[:, None] - centres) ** 2, axis=2)) @ [1, 1.2, 3, 3.2]


def corner_peak(U):
    return (1 + U @ [1.2, 0.8, 0.5, 0.3]) ** -5


def friedman(U):
    a, b, c, d, e = U.T
    return 10 * sin(pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def circuit(U):
    b1, b2, f, c1, c2, gain = scaled(U, (50, 150), (25, 70), (0.5, 3), (1.2, 2.5), (0.25, 1.2), (50, 300))
    load = gain * (c2 + 9)
    return ((12 * b2 / (b1 + b2) + 0.74) * load + 11.35 * f + 0.74 * f * load / c1) / (load + f)


def piston(U):
    ranges = (30, 60), (0.005, 0.02), (0.002, 0.01), (1000, 5000), (9e4, 11e4), (290, 296), (340, 360)
    mass, area, start, spring, pressure, outside, gas = scaled(U, *ranges)
    force, energy = pressure * area + 19.62 * mass - spring * start / area, pressure * start * outside / gas
    volume = area / (2 * spring) * (sqrt(force**2 + 4 * spring * energy) - force)
    return 2 * pi * sqrt(mass / (spring + area**2 * energy / volume**2))


def borehole(U):
    ranges = (
        (0.05, 0.15),
        (100, 5e4),
        (63070, 115600),
        (990, 1110),
        (63.1, 116),
        (700, 820),
        (1120, 1680),
        (9855, 12045),
    )
    radius, reach, upper, high, lower, low, length, conductivity = scaled(U, *ranges)
    spread = log(reach / radius)
    resistance = 1 + 2 * length * upper / (spread * radius**2 * conductivity) + upper / lower
    return 2 * pi * upper * (high - low) / (spread * resistance)


def wing(U):
    ranges = (
        (150, 200),
        (220, 300),
        (6, 10),
        (-0.1745, 0.1745),
        (16, 45),
        (0.5, 1),
        (0.08, 0.18),
        (2.5, 6),
        (1700, 2500),
    )
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = scaled(U, *ranges, (0.025, 0.08))
    shape = (aspect / cos(sweep) ** 2) ** 0.6 * taper**0.04 * (100 * thickness / cos(sweep)) ** -0.3
    return 0.036 * area**0.758 * fuel**0.0035 * shape * pressure**0.006 * (load * gross) ** 0.49 + area * paint


SIMULATORS = {
    forrester: 1,
    spike: 1,
    branin: 2,
    rosenbrock: 2,
    franke: 2,
    gramacy_lee: 2,
    ishigami: 3,
    hartmann: 3,
    corner_peak: 4,
    friedman: 5,
    circuit: 6,
    piston: 7,
    borehole: 8,
    wing: 10,
}
