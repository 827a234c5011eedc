import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import basisfit as bf


def exported(model):
    source, namespace = model.to_python("fitted"), {}
    imports = {line.strip() for line in source.splitlines() if "import " in line}
    assert imports - {"import unicodedata"} == {"import numpy as np"}
    exec(source, namespace)
    return namespace["fitted"]


@pytest.mark.parametrize("estimator", [bf.BasisRegressor, bf.ProjectionRegressor])
@pytest.mark.parametrize(
    "basis",
    [
        "auto",
        bf.Hermite(),
        bf.Laguerre(),
        bf.Legendre(),
        bf.Cosine(),
        bf.Trigonometric(),
        bf.BSpline(degree=2),
    ],
    ids=str,
)
def test_every_basis_within_and_beyond_the_data(estimator, basis, rng):
    x, queries = rng.exponential(size=(150, 1)), np.linspace(-20, 40, 601)[:, None]
    model = estimator(basis).fit(x, np.sin(2 * x[:, 0]) + 0.1 * rng.normal(size=150))
    assert_allclose(exported(model)(queries), model.predict(queries), rtol=1e-8, atol=1e-8)


def test_rotated_axes_and_several_outputs(rng):
    X = rng.normal(size=(120, 2))
    model = bf.BasisRegressor(coordinates=(0, 1)).fit(X, np.column_stack([np.sin(X.sum(axis=1)), X[:, 0]]))
    assert_allclose(exported(model)(3 * X), model.predict(3 * X), atol=1e-8)


def test_labels_dates_and_gaps_in_any_container(mixed):
    model, X, _ = mixed
    X = X | {list(X)[2]: np.append("unseen", list(X.values())[2][1:])}
    frame = pd.DataFrame(X)
    for table in (X, frame.iloc[:, ::-1], frame.to_numpy()):
        assert_allclose(exported(model)(table), model.predict(X), atol=1e-9)


def test_forecasts_and_unexpected_gaps(seasonal):
    model, X, _ = seasonal
    later = {"day": X["day"] + 1500}
    assert_allclose(exported(model)(later), model.predict(later), atol=1e-9)
    gap = {"day": np.array(["NaT"], "datetime64[D]")}
    assert_allclose(exported(model)({"day": [None]}), model.predict(gap), atol=1e-9)


def test_refusals(seasonal, rng):
    class Own(bf.Legendre):
        name = "own"

    x = rng.uniform(size=(50, 1))
    with pytest.raises(bf.BasisfitError, match="Own is not built in"):
        bf.ProjectionRegressor(Own(), dimensions=4).fit(x, x[:, 0] ** 3).to_python()
    with pytest.raises(bf.BasisfitError, match="identifier"):
        seasonal[0].to_python("f(): pass #")


def test_a_line_has_the_slope_and_error_of_least_squares(rng):
    x = rng.uniform(1000, 2000, 80)
    y = 0.02 * x + rng.normal(size=80)
    (slope, _), covariance = np.polyfit(x, y, 1, cov=True)
    table = pd.DataFrame(bf.ProjectionRegressor(bf.Legendre(), dimensions=1).fit({"x": x}, y).coefficients())
    [row] = table[table.term.str.startswith("(x - ")].itertuples()
    assert row.coefficient == pytest.approx(slope)
    assert row.std_error == pytest.approx(covariance[0, 0] ** 0.5, rel=0.02)


def test_the_names_of_waves_are_their_formulas(rng):
    x = rng.uniform(0, 10, 60)
    y = 3 + 2 * np.sin(2 * np.pi * (x - 5) / 10) - np.cos(4 * np.pi * (x - 5) / 10)
    model = bf.ProjectionRegressor(bf.Trigonometric(0, 10), trend=None, dimensions=5).fit({"x": x}, y)
    found = {row["term"]: row["coefficient"] for row in model.coefficients() if abs(row["coefficient"]) > 1e-8}
    assert found == pytest.approx({"constant": 3, "sin(2 pi (x - 5) / 10)": 2, "cos(4 pi (x - 5) / 10)": -1})


def test_levels_are_named(mixed):
    assert any("= <b>one</b>]" in row["term"] for row in mixed[0].coefficients())
