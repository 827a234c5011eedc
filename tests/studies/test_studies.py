"""The two built-in studies and the command that runs them."""

import csv
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

from basisfit.cli.study import app
from basisfit.studies import Estimate, Table, published_study, rates_study
from basisfit.studies.cases import Case
from basisfit.studies.published import geometric_mean, published_cells
from basisfit.studies.rates import LARGEST, Oracle, slope


def test_the_published_table_is_whole():
    cells = {case.name: (case, figures) for case, figures in published_cells().items()}
    assert len(cells) == 64
    assert cells["normal b5 snr=20 n=500"][1] == (0.194, 21, 0.566)
    assert cells["Laplace b2 snr=20 n=250"][1] == (0.202, 7, 0.337)
    assert cells["Laplace b8 snr=2 n=2000"][1] == (74.1, 136, 3.34)
    assert cells["Laplace b8 snr=2 n=2000"][0].noise_variance == pytest.approx(2, 1e-3)


def test_a_row_of_the_published_table_is_reproduced():
    report = published_study(15, jobs=1, only="normal b2")
    for row in report.tables["central"].rows:
        assert abs(row["gram"].value - row["published Hermite"]) < 4 * row["gram"].error
    summary = {row["risk ratio"]: row["all cells"].value for row in report.tables["summary"].rows}
    ratios = [row["gram"].value / row["published Hermite"] for row in report.tables["central"].rows]
    assert summary["gram / published Hermite"] == pytest.approx(stats.gmean(ratios))
    assert 0.8 < summary["Nadaraya–Watson / published NW"] < 1.25


def test_the_oracle_is_the_best_least_squares_fit():
    case = Case("uniform cosine kink n=250", np.abs, stats.uniform(-1, 2), 250, 10)
    x, y = case.draw(np.random.default_rng(0))
    at_rows, at_points = (np.cos(np.pi / 2 * (z + 1) * np.arange(LARGEST)) for z in (x, case.scoring.points))
    fits = [at_points[:, :m] @ np.linalg.lstsq(at_rows[:, :m], y)[0] for m in range(1, LARGEST + 1)]
    best = fits[case.scoring.risks(np.array(fits))[:, 1].argmin()]
    np.testing.assert_allclose(Oracle(case).fit(x, y).predict(case.scoring.points), best, atol=1e-9)


def test_the_selected_model_converges_at_the_expected_rate():
    report = rates_study(6, jobs=1, only="cosine")
    assert all(1 <= row["selected / oracle"].value < 2 for row in report.tables["oracle"].rows)
    assert report.tables["slopes"].rows[1]["selected"].value == pytest.approx(-0.75, abs=0.12)
    assert len(report.plot().axes) == 2


def test_summaries_and_their_errors():
    assert geometric_mean([Estimate(1, 0.3), Estimate(4, 1.6)]) == pytest.approx((2, 0.5))
    assert slope([1, 100], [Estimate(1, 0.3), Estimate(0.1, 0.04)]) == pytest.approx((-0.5, 0.5 / np.log(100)))
    table = Table("", [{"case": "a|b", "risk": Estimate(1234.5, 0.0123)}])
    assert table.markdown().splitlines()[2] == r"| a\|b | 1230 ± 0.012 |"
    assert table.csv() == "case,risk,risk se\na|b,1234.5,0.0123\n"


def test_the_command_writes_its_files_without_scikit_learn(tmp_path):
    code = """
import sys
from basisfit.cli.study import app
assert "numpy" not in sys.modules
app(["published", "--samples=2", "--jobs=1", "--only=normal b1", "-o", sys.argv[1]], standalone_mode=False)
assert "sklearn" not in sys.modules
"""
    subprocess.run([sys.executable, "-X", "utf8", "-c", code, tmp_path], check=True, capture_output=True)
    rows = list(csv.DictReader((tmp_path / "published-central.csv").read_text("utf-8").splitlines()))
    assert [row["published Hermite"] for row in rows] == ["1.23", "0.288", "0.138", "0.034"]
    assert (tmp_path / "published.png").read_bytes().startswith(b"\x89PNG")


def test_the_command_runs_a_users_script(tmp_path):
    script = tmp_path / "mine.py"
    script.write_text(
        "from scipy import stats\nfrom basisfit.studies import Case\n"
        "CASES = [Case('square', lambda x: x * x, stats.norm(), 80, 10)]\n"
    )
    arguments = ["run", str(script), "--samples=2", "--jobs=1"]
    assert "| square | BasisRegressor" in CliRunner().invoke(app, [*arguments, "-o", str(tmp_path)]).output
    assert "no case matches" in str(CliRunner().invoke(app, [*arguments, "--only=cube"]).exception)
