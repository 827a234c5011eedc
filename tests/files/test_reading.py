import gzip
import io
import pickle
import subprocess
import sys
from datetime import datetime, time
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from files.file_samples import COLUMNS, CSV, columns_of, read

from basisfit.errors import BasisfitError
from basisfit.tables.files import open_table

RAW = Path(__file__).parents[3] / "shared" / "data" / "raw"
HEADER, BODY = CSV.split("\n", 1)
GERMAN = """day;city;x;y
13.01.2020;Zürich;1,5;1.200,25
02.02.2020;Mobile, AL;2,25;-3
25.03.2020;None;#NV;4,5
04.04.2021;;4;5.000
"""
ALIGNED = """  day\t     city       x     y
1/13/2020  Zürich\t 1.5   1200.25
2/2/2020  "Mobile, AL"  2.25  -3
3/25/2020  None         .     4.5
4/4/2021   NA           4     5e3
"""
SAVED = {
    "plain": CSV,
    "gzip": gzip.compress(CSV.encode()),
    "tabs": CSV.replace(",", "\t").replace("\t AL", ", AL"),
    "decimal commas": GERMAN,
    "aligned": ALIGNED,
    "windows": GERMAN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": CSV.replace("\n", "\r"),
    "byte order mark": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "utf-16 unmarked": CSV.encode("utf-16-le"),
    "decomposed accents": CSV.replace("ü", "u\u0308"),
    "titles": "Results, final\n\n" + CSV,
    "padded titles": "Results,,,\nExported,2024-01-01,,\n,,,\n" + CSV,
    "declared separator": "sep=;\n" + GERMAN,
    "empty rows": CSV.replace("\n2020-03", "\n\n,,,\n  \n2020-03") + ",,,\n\n",
    "units": f"{HEADER}\n,,m,kg\n{BODY}",
    "totals": CSV + "Total,,7.75,6201.75\n",
    "trailing separators": CSV.replace("\n", ",\n"),
    "spaces": CSV.replace(",", ", ").replace(",  AL", ", AL").rstrip(),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_text_gives_the_same_columns(save, way):
    assert read(save(SAVED[way])) == COLUMNS


@pytest.mark.parametrize("dates_as_text", [False, True])
def test_parquet_gives_the_same_columns(tmp_path, dates_as_text):
    days = [f"{day:%Y-%m-%d}" if dates_as_text else day.date() for day in COLUMNS["day"]]
    pq.write_table(pa.table({**COLUMNS, "day": days}), tmp_path / "t.parquet", row_group_size=3)
    assert read(tmp_path / "t.parquet") == COLUMNS


def test_a_workbook_with_a_cover_sheet_gives_the_same_columns(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in [[], ["Results"], [], list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]:
        sheet.append(row)
    book.save(path := tmp_path / "t.xlsx")
    with open_table([path]) as table:
        assert columns_of(table) == COLUMNS
        assert "Skipped 3 lines" in table.notes[0]
        assert "'Data'" in table.notes[1]
    assert read(path, sheet="2") == COLUMNS
    with pytest.raises(BasisfitError, match=r"no --sheet 'Date'\. Did you mean 'Data'"):
        read(path, sheet="Date")


def test_standard_input_can_be_read_twice(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CSV.encode())))
    with open_table(["-"]) as table:
        assert columns_of(table) == columns_of(table) == COLUMNS
        assert table.paths == []


def test_files_are_matched_by_name_in_natural_order(save, tmp_path):
    save("day,x,extra\n01/02/2020,1,a\n", "2.csv")
    save("X ;Day\n2,5;13/02/2020\n", "10.csv")
    with open_table([tmp_path / "*.csv"]) as table:
        assert [path.name for path in table.paths] == ["2.csv", "10.csv"]
        days = [datetime(2020, 2, 1), datetime(2020, 2, 13)]
        assert columns_of(table, ["day", "x"]) == {"day": days, "x": [1, 2.5]}
        with pytest.raises(BasisfitError, match=r"'extra'.* not in .*10\.csv"):
            table.parts(["extra"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2\n3,4\n", {"column1": [1, 3], "column2": [2, 4]}),
        ("# made, by hand\nx,y\n1,2\n", {"x": [1], "y": [2]}),
        ("# x y\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ('"x" "y"\n"1" 5 6\n"2" 7 8\n', {"column1": [1, 2], "x": [5, 7], "y": [6, 8]}),
        ("x\n1,5\n2\n3,25\n", {"x": [1.5, 2, 3.25]}),
        ("city\nNew York\nLos Angeles\n", {"city": ["New York", "Los Angeles"]}),
        ("land,2019,2020\na,1.5,2\n", {"land": ["a"], "2019": [1.5], "2020": [2]}),
        ("400.5,402.5,y\n1.5,2,3\n", {"400.5": [1.5], "402.5": [2], "y": [3]}),
        ("x,x,X\n1,2,3\n", {"x": [1], "x_2": [2], "X": [3]}),
        (",x\na,NA\nb,1\n", {"column1": ["a", "b"], "x": [None, 1]}),
        ('a,x\n5" pipe,1\n"two\nlines",2\n', {"a": ['5" pipe', "two\nlines"], "x": [1, 2]}),
        ('a,b\n"$1,200.50",5%\n-$3,12.5%\n', {"a": [1200.5, -3], "b": [5, 12.5]}),
        ("a,b\nTRUE,None\nfalse,None\n", {"a": ["True", "False"], "b": ["None", "None"]}),
    ],
)
def test_small_layouts(save, text, expected):
    assert read(save(text)) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("word", ["é", "Größe", "µg/m³", "°C", "€", "naïve – “so”", "São João"])
def test_short_files_in_each_encoding(save, encoding, word):
    for padding in ("", "1"):
        assert read(save(f"a,b\n{word},1{padding}\n".encode(encoding)))["a"] == [word]


@pytest.mark.parametrize(
    "text",
    ["2024-01-31T13:05", "2024-01-31 14:05:00+01:00", "2024/1/31 13:05:00 UTC", "31 Jan 2024 13:05",
     "Jan 31, 2024 1:05 PM", "31-Jan-24 13:05:00.000", "1/31/24 1:05 pm"],
)  # fmt: skip
def test_spellings_of_a_moment(save, text):
    assert read(save(f'when,x\n"{text}",1\nn/a,2\n'))["when"] == [datetime(2024, 1, 31, 13, 5), None]


def test_ambiguity_is_reported_only_for_a_column_in_use(save):
    path = save('day,n,x\n01/02/2020,"1,234",1\n03/04/2020,"2,500",2\n')
    assert read(path, names=["x"]) == {"x": [1, 2]}
    with pytest.raises(BasisfitError, match=r"'01/02/2020' on line 2 .*--date-order"):
        read(path, names=["day"])
    with pytest.raises(BasisfitError, match=r"'1,234' on line 2 .*--decimal"):
        read(path, names=["n"])
    settled = read(path, date_order="month-first", decimal=".")
    assert (settled["day"][0], settled["n"]) == (datetime(2020, 1, 2), [1234, 2500])
    settled = read(path, date_order="day-first", decimal=",")
    assert (settled["day"][0], settled["n"]) == (datetime(2020, 2, 1), [1.234, 2.5])


def test_options_overrule_the_reader(save):
    path = save("a:b:c\nday:x:город\n20200131:-999.0:?\n20200201:2:Омск\n".encode("cp1251"))
    found = read(path, encoding="cp1251", separator=":", skip=1, date_format="%Y%m%d", missing=["-999", "?"])
    days = [datetime(2020, 1, 31), datetime(2020, 2, 1)]
    assert found == {"day": days, "x": [None, 2], "город": [None, "Омск"]}


def test_forced_kinds(save):
    path = save("Code,x\n01,a\n02,b\n")
    assert read(path, kinds={"code": "label", "absent": "date"})["Code"] == ["01", "02"]
    with pytest.raises(BasisfitError, match=r"should hold numbers, but line 2 .* has 'a'"):
        read(path, kinds={"x": "number"})


def test_names_are_resolved(save):
    with open_table([save("Body Mass (g),x,X\n1,2,3\n")]) as table:
        assert [table.resolve(name) for name in (" body  mass (G)", "X")] == ["Body Mass (g)", "X"]
        with pytest.raises(BasisfitError, match=r"Did you mean 'Body Mass \(g\)'"):
            table.resolve("mass")


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("pack", [str.encode, lambda t: gzip.compress(t.encode()), lambda t: t.encode("cp1252")])
def test_the_last_row_counts_as_much_as_the_first(save, pack):
    rows = "".join(f'{i},{i},"a\r\nb",\r\n' for i in range(6000))
    with open_table([save(pack(f"x,stray,text,late\r\n{rows}\r\n1.5,oops,Größe,word"))]) as table:
        assert table.kinds == {"x": "number", "stray": "number", "text": "label", "late": "label"}
        assert columns_of(table, ["x", "text"]) == {
            "x": [*range(6000), 1.5],
            "text": ["a\r\nb"] * 6000 + ["Größe"],
        }
        batches = [batch for part in table.parts(["x"]) for batch in pickle.loads(pickle.dumps(part))()]
        assert [batch.first_row for batch in batches[:-1]] == [batch.columns["x"][0] for batch in batches[:-1]]
        with pytest.raises(BasisfitError, match=r"line 12003 of .* has 'oops'"):
            table.parts(["stray"])


def test_parquet_parts_follow_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr("basisfit.tables.files.parquet.PART_ROWS", 200)
    pq.write_table(pa.table({"x": np.arange(500)}), path := tmp_path / "t.parquet", row_group_size=100)
    with open_table([path]) as table:
        batches = [next(iter(pickle.loads(pickle.dumps(part))())) for part in table.parts(["x"])]
    assert [(batch.first_row, batch.columns["x"][0]) for batch in batches] == [(0, 0), (200, 200), (400, 400)]
    assert batches[1].place(5) == f"row 206 of {path}"


def test_parquet_types(tmp_path):
    stored = {
        "flag": pa.array([True, None]),
        "price": pa.array([Decimal("1.10"), None]),
        "zoned": pa.array([3_600_000_000_001, None], pa.timestamp("ns", "Asia/Tokyo")),
        "wait": pa.array([129_600_000, None], pa.duration("ms")),
        "code": pa.DictionaryArray.from_arrays(pa.array([1, None], pa.int8()), ["unused", "01"]),
        "list": pa.array([[1], None]),
    }
    pq.write_table(pa.table(stored), path := tmp_path / "t.parquet")
    expected = ["True", 1.1, datetime(1970, 1, 1, 1), 1.5, "01"]
    assert list(read(path, names=list(stored)[:-1]).values()) == [[value, None] for value in expected]
    with pytest.raises(BasisfitError, match="'list' cannot be used"):
        read(path)


def test_pandas_is_never_imported(save, tmp_path):
    script = """
import sys
from basisfit.tables.files import choose_inputs, open_table, write_with_columns
assert "pyarrow" not in sys.modules
for source, destination in zip(sys.argv[1:], sys.argv[2:]):
    with open_table([source]) as table:
        inputs, _ = choose_inputs(table, [], [])
        write_with_columns(table, destination, inputs, lambda batch: {"p": batch.columns["y"]})
assert "pandas" not in sys.modules
"""
    chain = [save(GERMAN), *(tmp_path / name for name in ("a.parquet", "b.xlsx", "c.csv"))]
    subprocess.run([sys.executable, "-c", script, *chain], check=True)
    assert read(chain[-1], names=list(COLUMNS)) == COLUMNS


@pytest.mark.skipif(not RAW.is_dir(), reason="the public data sets are not beside the repository")
@pytest.mark.parametrize(
    ("name", "column", "rows", "first"),
    [
        ("penguins_raw.csv", "Body Mass (g)", 344, 3750),
        ("airquality.csv", "Ozone", 153, 41),
        ("mcycle.csv", "times", 133, 2.4),
        ("winequality-red.csv", "density", 1599, 0.9978),
        ("daily-min-temperatures.csv", "Date", 3650, datetime(1981, 1, 1)),
        ("ustemp.txt", "city", 56, "Mobile, AL"),
        ("ENB2012_data.xlsx", "Y1", 768, 15.55),
    ],
)
def test_public_files(name, column, rows, first):
    found = read(RAW / name)[column]
    assert (len(found), found[0]) == (rows, first)


@pytest.mark.skipif(not RAW.is_dir(), reason="the public data sets are not beside the repository")
def test_cells_that_run_together_are_reported():
    with pytest.raises(BasisfitError, match=r"Line 9 .* 19 cells instead of 20: .*-22\*\*\*\*"):
        read(RAW / "GLB.Ts+dSST.txt")


def column(save, cells, **options):
    return read(save("a,x\n" + "".join(f'"{cell}",1.5\n' for cell in cells)), **options)["a"]


@pytest.mark.parametrize(
    "text", ["Apr-15", "Apr '15", "Apr 2015", "2015-Apr", "2015-04", "2015M04", "2015Q2", "Q2 2015", "20150401"]
)
def test_spellings_of_a_period(save, text):
    assert column(save, [text, "", text]) == [datetime(2015, 4, 1), None, datetime(2015, 4, 1)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["20210101", "20211301"], [20210101, 20211301]),
        (["23:45", "0:30:36", "12:15 AM", "3 pm"], [23.75, 0.51, 0.25, 15]),
        (["3.2 kg", "-1kg", "1,200.5 kg", "NA"], [3.2, -1, 1200.5, None]),
        (["3,5 °C", "20 °C"], [3.5, 20]),
        (["USD 12.5", "(USD 3)"], [12.5, -3]),
        (["($811.31)", "$2,050.88", "$ (4)", "3-"], [-811.31, 2050.88, -4, -3]),
        (["02134", "10001"], ["02134", "10001"]),
        (["01", "12"], [1, 12]),
        (["2WD", "4WD", "AWD"], ["2WD", "4WD", "AWD"]),
        (["1A", "2B", "2A"], ["1A", "2B", "2A"]),
        (["Site 1", "Site 2"], ["Site 1", "Site 2"]),
    ],
)
def test_quantities_and_codes(save, cells, expected):
    assert column(save, cells) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*(f"{i} kg" for i in range(50)), "200 g"], r"numbers in kg, but line 52 .* has '200 g'"),
        (["1 kg", "2 kg", "3 kg", "4 kg", "heavy"], "has 'heavy'"),
        (["1", "2", "3", "3a"], "has '3a'"),
        (["9:30", "930"], "mixes plain numbers and times of day"),
        ([f"Jan-{day:02}" for day in range(1, 32)], "years or days: give --date-format"),
    ],
)
def test_what_has_no_one_meaning_is_refused(save, cells, message):
    with pytest.raises(BasisfitError, match=message):
        column(save, cells)


def test_files_must_share_a_unit(save):
    with pytest.raises(BasisfitError, match="mixes kg and lb"):
        read(save("a,x\n1 kg,1\n", "1.csv"), save("a,x\n2 lb,1\n", "2.csv"))


@pytest.mark.usefixtures("small_blocks")
def test_one_late_cell_makes_dates_or_codes_numbers(save):
    assert column(save, ["20210101"] * 500 + ["7"]) == [20210101] * 500 + [7]
    assert column(save, ["0123"] * 500 + ["7"]) == [123] * 500 + [7]


def test_parquet_times_and_whole_dates(tmp_path):
    stored = {"day": [20210131, None], "n": [20210131, 20210132], "at": [time(23, 45), None]}
    pq.write_table(pa.table(stored), path := tmp_path / "t.parquet")
    assert read(path) == {"day": [datetime(2021, 1, 31), None], "n": stored["n"], "at": [23.75, None]}


def test_a_first_row_whose_labels_recur_is_not_a_header(save):
    rows = "a,0,0.346\nb,3,0.822\na,6,0.33\n"
    assert read(save(rows)) == {"column1": ["a", "b", "a"], "column2": [0, 3, 6], "column3": [0.346, 0.822, 0.33]}
    assert list(read(save(f"site,0,0.5\n{rows}"))) == ["site", "0", "0.5"]
