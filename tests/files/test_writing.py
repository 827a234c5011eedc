import subprocess
import sys
from datetime import datetime, timedelta
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from files.file_samples import COLUMNS, CSV, read

from basisfit.errors import BasisfitError
from basisfit.tables.files import ReadOptions, open_table, write_with_columns


def thirds(batch):
    return {"prediction": batch.columns["x"] / 3, "supported": batch.columns["x"] > 2}


def write(sources, destination, compute=thirds):
    with open_table(sources) as table:
        write_with_columns(table, destination, ["x"], compute)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".csv.gz", ".parquet", ".XLSX"])
def test_every_format_reads_back(save, tmp_path, suffix):
    write([save(CSV)], path := tmp_path / f"out{suffix}")
    found = read(path)
    assert found.pop("prediction") == pytest.approx([0.5, 0.75, None, 4 / 3], abs=1e-15)
    assert found == {**COLUMNS, "supported": ["False", "True", "False", "True"]}


def test_cells_stay_as_written(save, capsys):
    write([save(',code,x,prediction\n1,007,1.0,"a, ""b"""\n2,1e3,NA,\n')], None)
    assert capsys.readouterr().out.splitlines() == [
        ",code,x,prediction_previous,prediction,supported",
        '1,007,1.0,"a, ""b""",0.3333333333333333,false',
        "2,1e3,NA,,,false",
    ]


def test_typed_formats_keep_codes_as_text(save, tmp_path):
    write([save("code,account,x\n007,12345678901234567,1.5\n")], tmp_path / "out.parquet")
    row = pq.read_table(tmp_path / "out.parquet").to_pylist()[0]
    assert (row["code"], row["account"], row["x"]) == ("007", "12345678901234567", 1.5)


def test_text_never_becomes_a_formula(save, tmp_path, capsys):
    path = save("=a,x\n=1+1,-1.5\n@b,+2\n-2+3,-1e-3\n")
    write([path], None, lambda batch: {})
    assert capsys.readouterr().out == "'=a,x\n'=1+1,-1.5\n'@b,+2\n'-2+3,-1e-3\n"
    write([path], tmp_path / "out.xlsx")
    cells = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A"]
    assert [(cell.value, cell.data_type) for cell in cells] == [(v, "s") for v in ("=a", "=1+1", "@b", "-2+3")]


def test_files_of_different_columns_and_types_are_joined(save, tmp_path):
    pq.write_table(pa.table({"tags": [[1, 2]], "x": [3]}), first := tmp_path / "a.parquet")
    write([first, save("X,more\n1.5,b\n")], tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").to_pydict() == {
        "tags": [[1, 2], None],
        "x": [3, 1.5],
        "more": [None, "b"],
        "prediction": [1, 0.5],
        "supported": [True, False],
    }


@pytest.mark.usefixtures("small_blocks")
def test_rows_keep_their_order(save, tmp_path):
    write([save("x\n" + "".join(f"{i}\n" for i in range(3000)))], tmp_path / "out.csv")
    assert read(tmp_path / "out.csv")["prediction"] == [i / 3 for i in range(3000)]


def test_an_input_is_never_overwritten(save, tmp_path):
    path = save(CSV)
    (tmp_path / "soft.csv").symlink_to(path)
    (tmp_path / "hard.csv").hardlink_to(path)
    for name in ("table.csv", "soft.csv", "hard.csv"):
        with pytest.raises(BasisfitError, match="is an input"):
            write([path], tmp_path / name)
    assert path.read_bytes() == CSV.encode()


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.xlsx"])
def test_an_interruption_leaves_the_earlier_file(save, tmp_path, name):
    def interrupted(batch):
        if batch.first_row:
            raise KeyboardInterrupt
        return thirds(batch)

    with pytest.raises(KeyboardInterrupt):
        write([save("x\n" + "1.5\n" * 999)], save("earlier", name), interrupted)
    assert (tmp_path / name).read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"table.csv", name}


def test_an_unknown_suffix_is_refused(save, tmp_path):
    with pytest.raises(BasisfitError, match=r"end it in \.csv"):
        write([save(CSV)], tmp_path / "out.json")


FAR = datetime(9999, 12, 31)
OTHERS = {
    "id": pa.array([2**60 + 1]),
    "until": pa.array([FAR]),
    "wait": pa.array([timedelta(hours=-36)]),
    "zoned": pa.array([datetime(2020, 1, 1, 12)], pa.timestamp("ms", "Asia/Tokyo")),
    "price": pa.array([Decimal("1234567890.1234567891")]),
    "tags": pa.array([["a", "b"]]),
    "raw": pa.array([b"\xff"]),
}


def test_other_columns_of_any_type_pass_through(tmp_path):
    first = pa.table({"x": [1.0], **OTHERS})
    pq.write_table(first, tmp_path / "a.parquet")
    changed = {"id": [float("nan")], "until": pa.array([0], pa.timestamp("ns"))}
    pq.write_table(pa.table({"x": [2.0], **OTHERS, **changed}), tmp_path / "b.parquet")
    for suffix in ("parquet", "csv", "xlsx"):
        write([tmp_path / "?.parquet"], tmp_path / f"out.{suffix}")
    assert pq.read_table(tmp_path / "out.parquet").select(first.column_names)[:1].equals(first)
    for path in (tmp_path / "out.csv", tmp_path / "out.xlsx"):
        found = read(path, kinds=dict.fromkeys(["id", "price"], "label"))
        cells = [found[name][0] for name in ("id", "until", "wait", "zoned", "price")]
        assert cells == [str(2**60 + 1), FAR, -1.5, datetime(2020, 1, 1, 12), "1234567890.1234567891"]


def test_timestamps_from_spark_reach_the_year_9999(tmp_path):
    table = pa.table({"x": [1.0], "until": [FAR]})
    pq.write_table(table, path := tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    write([path], tmp_path / "out.csv")
    assert read(tmp_path / "out.csv")["until"] == [FAR]


def test_text_keeps_its_integers_codes_and_offsets_in_parquet(save, tmp_path):
    with open_table([save("n,at,x\n-999,2020-01-01 12:00+09:00,1\nNA,,2\n")], ReadOptions(missing="-999")) as table:
        write_with_columns(table, tmp_path / "out.parquet", ["x"], thirds)
    found = pq.read_table(tmp_path / "out.parquet")
    assert found["n"].equals(pa.chunked_array([[-999, None]]))
    assert found["at"][0].as_py() == "2020-01-01 12:00+09:00"


def test_periods_and_categories_pass_through_without_pandas(tmp_path):
    frame = pd.DataFrame(
        {"x": [1.0], "month": pd.period_range("2015-03", periods=1, freq="M"), "c": pd.Categorical([7])}
    )
    frame.to_parquet(tmp_path / "t.parquet")
    script = """
import sys
from basisfit.tables.files import open_table, write_with_columns
with open_table(["t.parquet"]) as table:
    assert table.kinds == {"x": "number", "month": "date", "c": "label"}
    for name in ("out.csv", "out.parquet"):
        write_with_columns(table, name, ["month", "c"], lambda batch: {})
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=tmp_path)
    assert (tmp_path / "out.csv").read_text() == "x,month,c\n1,2015-03-01,7\n"
    assert pd.read_parquet(tmp_path / "out.parquet").month.equals(frame.month)
