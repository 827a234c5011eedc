"""Files of every released format open whole, and answer as they did."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from released.record import answers, drawn_answers, facts

import basisfit as bf

FOLDER = Path(__file__).with_name("released")
RECORDS = {path.name.split(".")[0]: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.answers.json"))}


@pytest.fixture(params=["as released", "saved again"])
def opened(request, tmp_path):
    def open_file(load, name):
        content = load(FOLDER / name)
        if request.param == "saved again":
            content.save(tmp_path / name)
            return load(tmp_path / name)
        return content

    return open_file


@pytest.mark.parametrize("name", [name for name in RECORDS if "box" not in RECORDS[name]])
def test_predictions(name, opened):
    model, X = opened(bf.load, f"{name}.model.json"), RECORDS[name]["queries"]
    found = [*model.predict(X, return_std=True), *model.predict_interval(X, kind="prediction"), model.is_supported(X)]
    assert_allclose(found, RECORDS[name]["answers"], rtol=1e-9)


@pytest.mark.parametrize("name", [name for name in RECORDS if "box" in RECORDS[name]])
def test_every_answer(name, opened):
    model, recorded = opened(bf.load, f"{name}.model.json"), RECORDS[name]
    found = answers(model, recorded["queries"], recorded["box"])
    assert found.keys() == recorded["answers"].keys()
    for question, values in recorded["answers"].items():
        assert_allclose(found[question], values, rtol=1e-7, atol=1e-11, err_msg=question)
    drawn = drawn_answers(model, recorded["queries"])
    assert_allclose(drawn["band"], recorded["drawn"]["band"], rtol=0.08)
    assert_allclose(drawn["sobol"], recorded["drawn"]["sobol"], atol=0.01)
    assert facts(model) == recorded["facts"]


@pytest.mark.parametrize("name", [name for name in RECORDS if "refit" in RECORDS[name]])
def test_statistics_refit(name, opened):
    """A later release may tune its priors otherwise, so a refit need only agree well within its errors."""
    statistics, (mean, std) = opened(bf.load_statistics, f"{name}.statistics.json"), np.array(RECORDS[name]["refit"])
    found = statistics.refit().predict(RECORDS[name]["queries"], return_std=True)
    assert statistics.rows == 300
    assert (np.abs(found[0] - mean) <= 0.5 * std + 1e-9).all()
    assert_allclose(found[1], std, rtol=0.25, atol=1e-7)
    assert (statistics + statistics).rows == 600
