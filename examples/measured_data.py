"""Smooth measured data: the weekly CO₂ record of Mauna Loa (Keeling and Whorf) that ships with statsmodels."""

from statsmodels.datasets import co2

import basisfit as bf

weeks = co2.load_pandas().data.dropna().rename_axis("date").reset_index()
X, y = weeks[["date"]], weeks["co2"]
model = bf.BasisRegressor().fit(X, y)
print(model.summary())

lower, upper = model.predict_interval(X, kind="simultaneous")
rise = 365.25 * model.derivative(X, "date")  # derivatives along dates are per day
season = model.components(X)["date: period 365.243"]
print(f"Band: ±{(upper - lower).mean() / 2:.2f} ppm. Mean rise: {rise.mean():.2f} ppm a year.")
print(f"The season spans {season.max() - season.min():.1f} ppm.")
model.report("co2.html", X, y)
