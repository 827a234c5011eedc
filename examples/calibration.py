"""An assay's calibration curve, which must rise, and the concentrations that some optical densities stand for.

python examples/calibration.py dnase.csv, with R's table `DNase` (Davidian and Giltinan, 1995).
"""

import sys

import numpy as np
import pandas as pd

import basisfit as bf

wells = pd.read_csv(sys.argv[1])
model = bf.BasisRegressor(family="gaussian", shape="increasing")
model.fit({"log concentration": np.log(wells["conc"])}, wells["density"], groups=wells["Run"])
print(model.summary())

# gam(density ~ s(log(conc), k = 8) + s(Run, bs = "re"), data = wells, method = "REML"), solved by uniroot
MGCV = {0.3: 0.52, 0.9: 2.45, 1.5: 7.19}
found = model.invert(list(MGCV))
for density, middle, low, high in zip(MGCV, *np.exp([found.estimate, found.lower, found.upper]), strict=True):
    print(f"A density of {density} stands for {middle:.2f} ng/ml ({low:.2f} to {high:.2f}). mgcv: {MGCV[density]}.")
