from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from basisfit.tables.files import choose_inputs, open_table

PENGUINS = Path(__file__).parents[3] / "shared" / "data" / "raw" / "penguins_raw.csv"
ROWS = np.arange(200)


@pytest.fixture(params=["csv", "parquet"])
def choose(request, tmp_path, monkeypatch):
    monkeypatch.setattr("basisfit.tables.files.parquet.PART_ROWS", 50)

    def run(columns, exclude=()):
        table = pa.table({**columns, "y": np.sin(np.arange(len(next(iter(columns.values())))))})
        path = tmp_path / f"t.{request.param}"
        if request.param == "csv":
            pyarrow.csv.write_csv(table, path)
        else:
            pq.write_table(table, path, row_group_size=max(50, len(table) // 4))
        with open_table([path]) as opened:
            return choose_inputs(opened, ["Y"], exclude)

    return run


def test_what_is_left_out_and_why(choose):
    real = {
        "c_month": ROWS + 1,
        "day": ROWS.astype("M8[D]"),
        "income": ROWS * 7919 % 1009,
        "Reynolds number": ROWS * 100 + 2000,
        "late": (ROWS == 199) * 1.0,
        "region": np.where(ROWS < 190, "north", "south"),
        "flag": ["yes" if i % 9 else None for i in ROWS],
    }
    idle = {
        "n": ("a row number", ROWS + 1),
        "Unnamed: 0": ("a row number", ROWS * 7 % 200),
        "userId": ("an identifier", ROWS * 3 + 1000),
        "id": ("an identifier", [*map(str, ROWS[1:]), "A7"]),
        "name": ("an identifier", [f"p{i}" for i in ROWS]),
        "review": ("free text", [f"it was fine on day {i}" for i in ROWS]),
        "site": ("constant", ["a"] * 200),
        "nothing": ("empty", [None] * 200),
        "dropped": ("excluded", ROWS / 3),
    }
    inputs, left_out = choose(real | {name: cells for name, (_, cells) in idle.items()}, ["Dropped"])
    assert inputs == list(real)
    assert left_out == {name: reason for name, (reason, _) in idle.items()}


def test_a_lone_count_is_an_input(choose):
    assert choose({"n": ROWS + 1}) == (["n"], {})


def test_thousands_of_levels_that_repeat_only_later_are_an_input(choose):
    assert choose({"store_id": [f"s{i % 3000}" for i in range(12_000)]}) == (["store_id"], {})


@pytest.mark.skipif(not PENGUINS.exists(), reason="the public data sets are not beside the repository")
def test_penguins():
    with open_table([PENGUINS]) as table:
        inputs, left_out = choose_inputs(table, ["Body Mass (g)"], [])
    assert {"Species", "Island", "Sex", "Date Egg"} < set(inputs)
    assert set(left_out) == {"Sample Number", "Region", "Stage", "Individual ID", "Comments"}


def test_a_count_with_a_name_of_its_own_is_an_input(choose):
    assert choose({"depth": ROWS, "Sl. No": ROWS + 1, "z": ROWS * 7 % 13}) == (
        ["depth", "z"],
        {"Sl. No": "a row number"},
    )
