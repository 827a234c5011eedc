"""Replace a costly simulator, the eight-input borehole function, from 160 runs that are chosen in rounds."""

import numpy as np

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


def flow(runs):
    radius, reach, upper, upper_head, lower, lower_head, length, conductivity = runs.values()
    spread = np.log(reach / radius)
    resistance = 1 + 2 * length * upper / (spread * radius**2 * conductivity) + upper / lower
    return 2 * np.pi * upper * (upper_head - lower_head) / (spread * resistance)


checks = {name: np.random.default_rng(j).uniform(*ends, 5000) for j, (name, ends) in enumerate(RANGES.items())}
errors = []

# The first runs suit every quadratic polynomial of the inputs.
bases = [bf.Legendre(*ends) for ends in RANGES.values()]
X, _ = bf.optimal_design(bases, 3, 80, seed=0, index_set="total degree")
runs = dict(zip(RANGES, X.T, strict=True))
for seed in range(3):
    model = bf.BasisRegressor().fit(runs, flow(runs))
    errors.append(np.sqrt(np.mean((model.predict(checks) - flow(checks)) ** 2)))
    print(f"{len(flow(runs))} runs: the RMSE is {errors[-1]:.3f}, where the flow varies by {flow(checks).std():.0f}.")
    further = model.suggest(40, bounds=RANGES, seed=seed)
    runs = {name: np.append(runs[name], further[name]) for name in RANGES}

ranking = model.importances()
for record in ranking:
    print(f"{record['share']:6.1%}  {record['input']}")
