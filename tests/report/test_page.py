import shutil

import numpy as np
import pytest
from matplotlib import pyplot

import basisfit as bf


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


def test_a_browser_shows_names_as_text_and_fetches_nothing(mixed, browser, tmp_path):
    model, X, y = mixed
    path, page, requests = tmp_path / "report.html", browser.new_page(), []
    model.report(path, X, y)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert page.locator("script").count() == 0
    assert next(iter(X)) in page.inner_text("body")
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 2
    assert min(widths) > 0


def test_a_page_without_data_leaves_pyplot_alone(seasonal, tmp_path):
    before = pyplot.get_fignums(), pyplot.rcParams["svg.fonttype"]
    seasonal[0].report(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Trend and cycles" in text
    assert "Residuals" not in text
    assert (pyplot.get_fignums(), pyplot.rcParams["svg.fonttype"]) == before


@pytest.mark.parametrize("estimator", [bf.BasisRegressor, bf.ProjectionRegressor])
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ({"a": [1.0]}, [2.0]),
        ({"a": np.arange(20.0), "b": np.ones(20)}, {"flat": np.ones(20), "line": np.arange(20.0)}),
        ({"a": list("abc") * 5}, np.arange(15.0) % 3),
    ],
    ids=["one row", "constants", "one category"],
)
def test_degenerate_fits_get_a_page(estimator, X, y, tmp_path):
    estimator().fit(X, y).report(tmp_path / "report.html", X, y)
    assert ">nan" not in (tmp_path / "report.html").read_text(encoding="utf-8")
