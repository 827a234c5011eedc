import gzip
import io
import random
import sys

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from files.file_samples import COLUMNS, CSV, columns_of, read

from basisfit.errors import BasisfitError
from basisfit.tables.files import ReadOptions, open_table


def parquet_bytes():
    pq.write_table(pa.table(COLUMNS), file := io.BytesIO())
    return file.getvalue()


def workbook_bytes(far_corner=None):
    book = openpyxl.Workbook()
    for row in [list(COLUMNS), *zip(*COLUMNS.values(), strict=True)]:
        book.active.append(row)
    if far_corner:
        book.active[far_corner] = 1
    book.save(file := io.BytesIO())
    return file.getvalue()


REFUSED = {
    "empty": (lambda: "", "is empty"),
    "header only": (lambda: "x,y\n", "no rows"),
    "cut row": (lambda: "x,y,z\n1,2,3\n4,5,6\n7,8", "Line 4 .* 2 cells instead of 3"),
    "decimal commas between commas": (lambda: "x,y\n1,5,2,5\n3,5,4,5\n", "Line 2 .* 4 cells instead of 2"),
    "open quote": (lambda: 'x,a\n1,b\n2,"c\n3,d\n4,"e"\n', "Line 3 .* quote"),
    "mixed units": (lambda: "x,y\n5%,1\n0.1,2\n", None),
    "impossible date": (lambda: "x,y\n2021-02-28,1\n2021-02-30,2\n", "line 3 .*'2021-02-30'"),
    "binary": (lambda: random.Random(0).randbytes(5000), "not text"),
    "web page": (lambda: "<!DOCTYPE html>\n<p>Not found</p>\n", "HTML"),
    "huge line": (lambda: "x,y\n1,2\n" + "9" * 10_000_000, "Line 3 .* too long"),
    "huge first line": (lambda: gzip.compress(b"9" * 10_000_000, 1), "Line 1 .* too long"),
    "too wide": (lambda: "a," * 100_000 + "\n" + "1," * 100_000, "limit is 5,000"),
    "cut gzip": (lambda: gzip.compress(CSV.encode())[:-9], "cut short"),
    "cut parquet": (lambda: parquet_bytes()[:-9], "cut short"),
    "cut workbook": (lambda: workbook_bytes()[:-99], "damaged"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_file_gets_one_line_that_names_the_cause(save, case):
    make, cause = REFUSED[case]
    path = save(make())
    with pytest.raises(BasisfitError, match=cause or "mixes plain numbers and %|mixes % and plain") as error:
        read(path)
    assert cause is None or str(path) in str(error.value)
    assert "\n" not in str(error.value)


@pytest.mark.skipif(sys.platform != "linux", reason="relies on a limit on a process's memory")
@pytest.mark.parametrize("far_corner", ["XFD5000", "XFD1048576"])
def test_a_small_workbook_with_an_enormous_grid_is_refused(save, far_corner):
    with pytest.raises(BasisfitError, match="over 1 GB"):
        read(save(workbook_bytes(far_corner), "t.xlsx"))


@pytest.mark.parametrize(
    ("make", "trials"),
    [
        (CSV.encode, 300),
        (lambda: gzip.compress(CSV.encode("utf-16"), mtime=0), 50),
        (parquet_bytes, 300),
        (workbook_bytes, 6),
    ],
)
def test_a_mutated_file_is_read_or_refused_in_one_line(save, make, trials):
    chance, original, messages = random.Random(0), make(), []
    for _ in range(trials):
        start = chance.randrange(len(original))
        patch = chance.choice([b"", b'"', b"\n", b",", b"\0", b"\xff\xff\xff\x7f", chance.randbytes(2)])
        rest = original[start + chance.choice([len(patch), len(patch), 0, 9999]) :]
        try:
            columns = read(save(original[:start] + patch + rest))
            assert len({len(column) for column in columns.values()}) == 1
        except BasisfitError as error:
            messages.append(str(error))
    assert messages
    assert not any("\n" in message for message in messages)


@pytest.mark.parametrize("make", [CSV.encode, lambda: gzip.compress(CSV.encode()), parquet_bytes])
def test_damage_met_while_a_part_is_read_names_the_file(save, make):
    with open_table([save(make(), "late")]) as table:
        save(make()[:40], "late")
        with pytest.raises(BasisfitError, match="late"):
            columns_of(table)


def test_missing_files(tmp_path):
    for name, cause in [("a.csv", "No file is named"), ("*.csv", "No file matches"), ("", "is a folder")]:
        with pytest.raises(BasisfitError, match=cause):
            read(tmp_path / name)


@pytest.mark.parametrize("option", ["encoding", "separator", "decimal", "date_order", "date_format"])
def test_a_bad_option_is_named(option):
    with pytest.raises(BasisfitError, match="--" + option.replace("_", "-")):
        ReadOptions(**{option: "wrong"})
