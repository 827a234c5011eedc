"""How much more do chicks weigh on one diet than on another? Each chick has its own start and rate of growth.

python examples/growth.py chickweight.csv, with R's table `ChickWeight` (Crowder and Hand, 1990).
"""

import sys

import pandas as pd

import basisfit as bf

chicks = pd.read_csv(sys.argv[1])
model = bf.BasisRegressor(family="gaussian", formula="factor(Diet) + s(Time) + s(Time, by=Diet) + re(Chick, Time)")
model.fit(chicks, chicks["weight"])
print(model.summary())

# gam(weight ~ Diet + s(Time, by = Diet) + s(Chick, bs = "re") + s(Chick, Time, bs = "re"),
#     data = chicks, method = "REML")
MGCV = {2: "48 and 26", 3: "105 and 26", 4: "68 and 26"}
gains = model.contrast({"Diet": list(MGCV), "Time": 21}, {"Diet": 1, "Time": 21})
for diet, gain, error in zip(MGCV, gains.estimate, gains.std_error, strict=True):
    print(f"Diet {diet} less diet 1 on day 21: {gain:.0f} g, with a standard error of {error:.0f}. mgcv: {MGCV[diet]}.")
