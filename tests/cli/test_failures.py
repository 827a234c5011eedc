"""A failure is one line and a status, and leaves every file as it was."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        ("fit t.csv", 2, "--y"),
        ("fit t.csv --y y --method spline", 2, "projection"),
        ("fit absent.csv --y y", 1, "absent.csv"),
        ("fit t.csv --y yy", 1, "Did you mean 'y'"),
        ("fit t.csv --y y --category z", 1, "no column 'z'"),
        ("fit t.csv --y y --exclude x", 1, "'x' is excluded"),
        ("fit t.csv --y y --theta 0", 1, "--theta applies only to --method projection"),
        ("fit t.csv --y y --method projection --period 1", 1, "--period applies only to --method shrinkage"),
        ("fit t.csv --y y --method projection --dimensions 2.5", 1, "whole numbers"),
        ("fit t.csv --y y --basis wavelet", 1, "hermite"),
        ("fit t.csv --y y -o ./t.csv", 1, "is an input"),
        ("fit t.csv --y y --report link.csv", 1, "is an input"),
        ("fit t.csv --y y -o m.json --report m.json", 1, "overwrite"),
        ("fit absent.csv --y y -o nowhere/m.json", 1, "no folder nowhere"),
        ("fit t.csv --y y -o .", 1, "is a folder"),
        ("predict m.json t.csv -o link.csv", 1, "is an input"),
        ("predict m.json t.csv -o m.json", 1, "overwrite"),
        ("predict m.json t.csv --level 0.9", 1, "--interval"),
        ("predict m.json t.csv --interval confidence --level 95 -o out.csv", 1, "between 0 and 1"),
        ("predict m.json t.csv --derivative z", 1, "no input 'z'"),
        ("predict t.csv m.json", 1, "t.csv cannot be loaded"),
        ("show absent.json", 1, "absent.json: No such file"),
        ("show m.json --report m.json", 1, "overwrite"),
        ("show m.json --python --sobol", 1, "one of"),
        ("example t.csv", 1, "exists"),
    ],
)
def test_refusals(command, status, words, curve, cli, folder_contents):
    Path("link.csv").symlink_to("t.csv")
    before, outcome = folder_contents(), cli(command)
    assert (outcome.status, outcome.out, outcome.err.count("\n")) == (status, "", 1)
    assert words in outcome.err
    assert folder_contents() == before


@pytest.mark.parametrize("command", ["fit t.csv --y x -o m.json", "predict m.json t.csv -o old.csv"])
@pytest.mark.parametrize(
    ("error", "status", "words"),
    [
        (KeyboardInterrupt(), 130, "interrupted"),
        (MemoryError(), 1, "out of memory"),
        (OSError(errno.ENOSPC, "No space left on device"), 1, "{}: No space left"),
    ],
)
def test_a_failed_write_keeps_the_earlier_file(command, error, status, words, curve, cli, folder_contents, monkeypatch):
    def fail(descriptor):
        raise error

    Path("old.csv").write_text("earlier")
    before = folder_contents()
    monkeypatch.setattr(os, "fsync", fail)
    outcome = cli(command)
    assert (outcome.status, outcome.err.count("\n")) == (status, 1)
    assert words.format(command.split()[-1]) in outcome.err
    assert folder_contents() == before


@pytest.mark.parametrize("command", ["fit --y y --x x -o m.json", "predict m.json -o out.csv"])
def test_a_damaged_partition_is_named(command, curve, cli, folder_contents):
    curve.to_parquet("1.parquet")
    whole = Path("1.parquet").read_bytes()
    Path("2.parquet").write_bytes(whole[:4] + bytes(500) + whole[504:])
    before, outcome = folder_contents(), cli(command, "*.parquet")
    assert outcome.status == 1
    assert "2.parquet is damaged" in outcome.err
    assert folder_contents() == before


def test_a_closed_pipe(curve):
    pd.concat([curve] * 100).to_csv("long.csv", index=False)
    command = [sys.executable, "-m", "basisfit", "predict", "m.json", "long.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "x,y,prediction,supported\n"
        process.stdout.close()
        assert process.stderr.read().count("\n") == 1
    assert process.returncode == 141


@pytest.mark.parametrize(
    "words",
    [
        ("-m", "basisfit", "show", "m.json", "--report", "r.html"),
        ("-c", "import basisfit; basisfit.load('m.json').report('r.html')"),
    ],
)
def test_a_report_needs_no_backend_of_a_notebook(words, curve):
    environment = os.environ | {"MPLBACKEND": "module://matplotlib_inline.backend_inline"}
    subprocess.run([sys.executable, *words], env=environment, check=True, capture_output=True)
    assert "image/svg" in Path("r.html").read_text(encoding="utf-8")
