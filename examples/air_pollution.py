"""Daily deaths in Chicago against particles and ozone, allowing for weather and season.

python examples/air_pollution.py chicago.csv, with the table `chicago` of the R package gamair (Peng and Welty, 2004).
"""

import sys

import numpy as np
import pandas as pd

import basisfit as bf

days = pd.read_csv(sys.argv[1]).dropna(subset=["pm10median", "o3median"])
model = bf.BasisRegressor(family="poisson", formula="pm10median + o3median + s(tmpd) + s(time)")
model.fit(days, days["death"])
print(model.summary())

# gam(death ~ pm10median + o3median + s(tmpd) + s(time, bs = "cr", k = 200), quasipoisson, days, method = "REML")
MGCV = {"pm10median": "1.0035 (1.0016 to 1.0054)", "o3median": "1.0021 (0.9973 to 1.0070)"}
risks = {name: model.contrast({name: 10}, {name: 0}, ratio=True) for name in MGCV}
for name, risk in risks.items():
    low, middle, high = np.ravel([risk.lower, risk.estimate, risk.upper])
    print(f"Relative risk for 10 more of {name}: {middle:.4f} ({low:.4f} to {high:.4f}). mgcv: {MGCV[name]}.")
