"""Replace a costly simulator, the eight-input borehole function, from 200 runs, and rank its inputs."""

import warnings

import numpy as np
from scipy.stats import qmc
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

import basisfit as bf

RANGES = {
    "well radius": (0.05, 0.15),
    "reach": (100, 50_000),
    "upper transmissivity": (63_070, 115_600),
    "upper head": (990, 1110),
    "lower transmissivity": (63.1, 116),
    "lower head": (700, 820),
    "length": (1120, 1680),
    "conductivity": (9855, 12_045),
}


def inputs(unit):
    return dict(zip(RANGES, qmc.scale(unit, *zip(*RANGES.values(), strict=True)).T, strict=True))


def flow(unit):
    radius, reach, upper, upper_head, lower, lower_head, length, conductivity = inputs(unit).values()
    spread = np.log(reach / radius)
    resistance = 1 + 2 * length * upper / (spread * radius**2 * conductivity) + upper / lower
    return 2 * np.pi * upper * (upper_head - lower_head) / (spread * resistance)


runs, checks = qmc.LatinHypercube(8, rng=0).random(200), np.random.default_rng(1).uniform(size=(5000, 8))
model = bf.BasisRegressor().fit(inputs(runs), flow(runs))
error = np.sqrt(np.mean((model.predict(inputs(checks)) - flow(checks)) ** 2))

with warnings.catch_warnings(action="ignore"):  # its optimiser reaches the bounds of the idle inputs
    kernel = kernels.ConstantKernel() * kernels.RBF(np.ones(8))
    process = GaussianProcessRegressor(kernel, normalize_y=True).fit(runs, flow(runs))
process_error = np.sqrt(np.mean((process.predict(checks) - flow(checks)) ** 2))
print(f"Test RMSE: {error:.3f}. Gaussian process: {process_error:.3f}.")

indices = model.sobol_indices()
ranking = sorted(zip(indices.total, indices.names, strict=True), reverse=True)
for total, name in ranking:
    print(f"{total:6.3f}  {name}")
