import numpy as np
import pytest
from matplotlib import dates, pyplot
from numpy.testing import assert_allclose

import basisfit as bf


@pytest.fixture(autouse=True)
def _closed():
    yield
    pyplot.close("all")


def line(ax, label="fit"):
    return next(drawn for drawn in ax.lines if drawn.get_label() == label).get_data()


def test_a_curve_is_drawn_on_the_given_axes_and_many_rows_as_a_density(rng):
    x = rng.uniform(0, 6, (1_000_000, 1))
    y = np.sin(x[:, 0]) + 0.1 * rng.normal(size=len(x))
    model, ax = bf.BasisRegressor().fit(x[:2000], y[:2000]), pyplot.subplots()[1]
    assert model.plot(x, y, ax=ax) is ax
    grid, values = line(ax)
    assert_allclose(values, np.sin(grid), atol=0.06)
    assert max(len(marks.get_offsets()) for marks in ax.collections) < 10_000


def test_effects_are_the_additive_parts(rng):
    a, b = rng.uniform(-1, 1, (2, 1000))
    model = bf.BasisRegressor().fit({"a": a, "b": b}, np.column_stack([a, a**2 + 3 * b]))
    first, second = model.plot_effects(output=1)
    assert (first.get_xlabel(), second.get_xlabel()) == ("b", "a")
    grid, values = line(second)
    assert_allclose(values, grid**2 - np.mean(a**2), atol=0.01)


def test_dates_labels_and_dollars(mixed):
    model, X, y = mixed
    _, when, kind = model.plot_effects(X, y, features=list(X))
    when.figure.canvas.draw()  # fails on text that is read as mathematics
    assert dates.num2date(line(when)[0][0]).strftime("%Y-%m") == "2021-03"
    assert "(missing)" in [label.get_text() for label in kind.get_xticklabels()]


def test_a_surface_is_blank_in_empty_corners(rng):
    a = rng.uniform(size=1000)
    b = a + rng.uniform(-0.15, 0.15, 1000)
    filled = bf.BasisRegressor().fit({"a": a, "b": b}, a * b + 0.01 * rng.normal(size=1000)).plot().collections[0]
    covered = [any(path.contains_point(p) for path in filled.get_paths()) for p in [(0.5, 0.52), (0.1, 0.9)]]
    assert covered == [True, False]


def test_components(seasonal):
    model, X, y = seasonal
    start = dates.date2num(X["day"][0])
    (days, trend), (turn, cycle) = (ax.lines[0].get_data() for ax in model.plot_components(X, y))
    assert_allclose(trend, (days - start) / 500, atol=0.1)
    assert_allclose(cycle, np.sin(2 * np.pi * (turn - start) / 365.25), atol=0.1)


def test_residuals_skip_rows_with_no_response(mixed):
    model, X, y = mixed
    points = model.plot_residuals(X, np.append(np.nan, y[1:])).collections[0].get_offsets()
    assert_allclose(points, np.column_stack([model.predict(X), y - model.predict(X)])[1:], atol=1e-10)


def test_the_selection_path_shows_where_stability_ends(rng):
    x = rng.normal(size=(200, 1))
    model = bf.ProjectionRegressor(bf.Hermite(0, 1), trend=None, stability="gram", max_dimensions=30)
    ax = model.fit(x, np.sin(3 * x[:, 0]) + 0.1 * rng.normal(size=200)).plot_selection()
    assert line(ax, "selected")[0] == model.dimensions_[0]
    assert line(ax, "stability boundary")[0][0] == max(c.dimension for c in model.path_ if c.admitted) + 0.5


def test_plots_that_cannot_be_drawn_say_why(seasonal):
    model, X, y = seasonal
    for plot, message in [
        (model.plot_selection, "only ProjectionRegressor"),
        (model.plot_surface, "two inputs"),
        (lambda: model.plot(X, y[1:]), "one value for each row"),
        (lambda: model.plot_residuals(X, None), "pass X and y"),
        (lambda: model.plot_components(ax=pyplot.subplots()[1]), "needs 2 axes"),
    ]:
        with pytest.raises(bf.BasisfitError, match=message):
            plot()


def test_a_map_has_its_coordinates_in_order_and_at_one_scale(rng):
    X = {"latitude": rng.uniform(25, 50, 300), "longitude": rng.uniform(-125, -70, 300)}
    y = np.sin(X["latitude"] / 5 + X["longitude"] / 10) + 0.05 * rng.normal(size=300)
    ax = bf.BasisRegressor(coordinates=["longitude", "latitude"]).fit(X, y).plot()
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_aspect()) == ("longitude", "latitude", 1)
    ax = bf.BasisRegressor().fit(X | {"latitude": 1000 * X["latitude"]}, y).plot()
    assert (ax.get_xlabel(), ax.get_aspect()) == ("latitude", "auto")
