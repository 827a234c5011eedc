"""The manual's code blocks run, and the examples meet their figures."""

import re
import runpy
import shlex
import warnings
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor, kernels

from basisfit import cli
from basisfit.bases import base

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    registered = dict(base.REGISTERED)
    yield
    base.REGISTERED.clear()
    base.REGISTERED.update(registered)


@pytest.mark.parametrize("page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_code_blocks_run(page):
    names = {"__name__": "__main__"}
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("basisfit "):
                assert cli.run(shlex.split(line, comments=True)[1:]) == 0, line


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_measured_data():
    found = example("measured_data")
    years = (found["X"].date.max() - found["X"].date.min()).days / 365.25
    assert found["rise"].mean() == pytest.approx((found["y"][-52:].mean() - found["y"][:52].mean()) / years, rel=0.1)
    assert 5 < np.ptp(found["season"]) < 8
    assert "co2" in Path("co2.html").read_text(encoding="utf-8")


def test_american_put():
    found = example("american_put")
    assert found["exact"] == pytest.approx(4.478, abs=0.001)  # Longstaff and Schwartz's finite-difference value
    assert found["fresh"] == pytest.approx(found["exact"], abs=0.02)


def test_simulator():
    found = example("simulator")
    assert found["errors"][-1] < 0.5 * found["errors"][0]
    assert found["ranking"][0]["input"] == "well radius"
    low, high = np.transpose([*found["RANGES"].values()])
    runs, checks = ((np.column_stack([*found[name].values()]) - low) / (high - low) for name in ("runs", "checks"))
    process = GaussianProcessRegressor(kernels.ConstantKernel() * kernels.RBF(np.ones(8)), normalize_y=True)
    with warnings.catch_warnings(action="ignore"):  # its optimiser reaches the bounds of the idle inputs
        process.fit(runs, found["flow"](found["runs"]))
    assert found["errors"][-1] <= np.std(process.predict(checks) - found["flow"](found["checks"]))


def test_diffusion():
    found = example("diffusion")
    assert found["error"] < 0.06
    assert found["inside"]
