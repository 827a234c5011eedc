import io
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from basisfit.cli import run


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out))


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run a command in this process, in a scratch folder. Further arguments may hold spaces."""
    monkeypatch.chdir(tmp_path)

    def call(words, *more):
        status = run([*words.split(), *map(str, more)])
        return Outcome(status, *capsys.readouterr())

    return call


@pytest.fixture
def curve(cli):
    """A noisy sine in t.csv, and its model in m.json."""
    generator = np.random.default_rng(0)
    x = generator.random(200)
    frame = pd.DataFrame({"x": x, "y": np.sin(6 * x) + 0.1 * generator.standard_normal(200)})
    frame.to_csv("t.csv", index=False)
    assert cli("fit t.csv --y y -o m.json").status == 0
    return frame


@pytest.fixture
def folder_contents(tmp_path):
    return lambda: {path.name: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
