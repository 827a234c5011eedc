"""Replace a costly simulator, the eight-input borehole function, from 120 runs that are chosen in rounds."""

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

# The first runs suit every quadratic polynomial of the inputs.
bases = [bf.Legendre(*ends) for ends in RANGES.values()]
X, _ = bf.optimal_design(bases, 3, 60, seed=0, index_set="total degree")
runs = dict(zip(RANGES, X.T, strict=True))
model = bf.BasisRegressor().fit(runs, flow(runs))
errors = [np.std(model.predict(checks) - flow(checks))]
for seed in range(2):
    further = model.suggest(30, bounds=RANGES, seed=seed)
    runs = {name: np.append(runs[name], further[name]) for name in RANGES}
    model = bf.BasisRegressor().fit(runs, flow(runs))
    errors.append(np.std(model.predict(checks) - flow(checks)))
print(f"Error after 60, 90 and 120 runs: {np.round(errors, 2)}, where the flow varies by {flow(checks).std():.0f}.")

ranking = model.importances()
for record in ranking:
    print(f"{record['share']:6.1%}  {record['input']}")
