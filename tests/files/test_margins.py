"""What instruments, agencies and data lakes put around a table is skipped and counted, and no row goes with it."""

import gzip

import numpy as np
import pandas as pd
import pytest
from files.file_samples import columns_of, read

import basisfit as bf
from basisfit.errors import BasisfitError
from basisfit.tables.files import ReadOptions, open_table

X, Y = [300 + k / 2 for k in range(40)], [k * 7 % 11 + 0.25 for k in range(40)]


def rows(separator, start=0, stop=40):
    return "".join(f"{x}{separator}{y}\n" for x, y in zip(X[start:stop], Y[start:stop], strict=True))


NAMED, UNNAMED = ["x", "y"], ["column1", "column2"]
FILES = {
    "comments above": (f'# run 5, "blue\n# a,b\nx,y\n{rows(",")}', NAMED, "2 lines above"),
    "many comments": ("# gain = 3\n" * 900 + f"x y\n{rows(' ')}", NAMED, "900 lines above"),
    "a commented header": (f"# Lamp test\n#\n# x y\n# --- ---\n{rows(' ')}", NAMED, "2 lines above"),
    "commented names and units": (f"# x y\n# nm mV\n{rows(' ')}", NAMED, "1 line"),
    "percent signs": (f"% from the bench\n% x y\n{rows(' ')}", NAMED, "1 line above"),
    "comments among the rows": (
        f"x,y\n{rows(',', 0, 9)}# paused\n#1.5,2\n{rows(',', 9)}",
        NAMED,
        "2 lines of comments",
    ),
    "wrapped names": (f"#  wave\n# length signal\n#  air mean\n{rows(' ')}", UNNAMED, "is in doubt: if line 3"),
    "a preamble": ("Sample 12\nAbsorbance\nMode:slow:(1/28/2020 3:47 PM)\n" + rows("\t"), UNNAMED, "3 lines above"),
    "settings": (f"Points,40\nGain,2.5\n{rows(',')}", UNNAMED, "2 lines above"),
    "settings and names": (f"Operator,Ann\nPoints,40\nx,y\n{rows(',')}", NAMED, "2 lines above"),
    "a long preamble": ("a note on the method\n" * 200 + f"x;y\n{rows(';')}" + "\n", NAMED, "200 lines above"),
    "markers": ("Raw File\n>>>Begin Scan<<<\n" + rows("\t") + ">>>End Scan<<<\n", UNNAMED, "1 line below the table"),
    "a section": (f"[Header]\nMode,slow\n[Data]\nx,y\n{rows(',')}", NAMED, "3 lines above"),
    "a footer": (f"x,y\n{rows(',')}\nSource: Office, 2020\nAll rights reserved\n", NAMED, "2 lines below the table"),
    "a padded footer": (f"x,y\n{rows(',')}Provisional figures,\n", NAMED, "starting with 'Provisional figures'"),
    "settings below": (f"x,y\n{rows(',')}\nGain,2\nMode,slow\n", NAMED, "2 lines below the table"),
    "a total and a note": (f"x,y\n{rows(',')}Total,210\n\n* estimated\n", NAMED, "2 lines below the table"),
    "one unit": (f"x,y\n,mm\n{rows(',')}", NAMED, "1 line below the header"),
    "the same unit twice": (f"x,y\n[mm],[mm]\n{rows(',')}", NAMED, "taken for units"),
}


@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.replace("\n", "\r\n").encode())])
@pytest.mark.parametrize(("text", "names", "note"), FILES.values(), ids=FILES)
def test_the_table_is_found_and_the_rest_is_counted(save, text, names, note, pack):
    with open_table([save(pack(text))]) as table:
        assert columns_of(table) == dict(zip(names, (X, Y), strict=True))
        assert note in " ".join(table.notes)


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode())])
def test_comments_and_a_footer_across_blocks(save, pack):
    text = "x,y\n" + f"{rows(',')}# again\n" * 9 + "\n" + "a line of the small print\n" * 12
    with open_table([save(pack(text))]) as table:
        assert columns_of(table) == {"x": X * 9, "y": Y * 9}
        assert "9 lines of comments" in table.notes[0]


@pytest.mark.parametrize(
    "labels",
    [
        ["#1", "#2", "#3"],
        ["#ff0000", "red", "#00ff00"],
        ["# 1", "# 2", "# 3"],
        ["Total", "a", "Total"],
        ["a", "b", "* c"],
    ],
)
def test_rows_that_look_like_margins_stay(save, labels):
    assert read(save("name,y\n" + "".join(f"{label},{i}.5\n" for i, label in enumerate(labels))))["name"] == labels


def test_rows_of_gaps_stay(save):
    assert read(save("x,y\n#N/A,1\n2,3\n4,5\n#N/A,#N/A\n"))["x"] == [None, 2, 4, None]
    assert read(save("site,y\na,1\nb,2\nc,3\nNew South Wales,\n"))["site"][-1] == "New South Wales"
    assert read(save("site,y\na,n.d.\nb,2\nc,3\nd,4\ne,n.d.\n"), missing="n.d.")["site"] == list("abcde")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"x,y\n{rows(',')}oops,3\n", "line 42 .* has 'oops'"),
        (f"x,y\n{rows(',')}320.5\n", "Line 42 .* 1 cell"),
        (f"x,y\n,oops\n{rows(',')}", "line 2 .* has 'oops'"),
        (f"x,y\n{rows(',', 0, 9)}break\n{rows(',', 9)}", "Line 11 .* 1 cell"),
        ("299.5\n" + rows("\t"), "2 cells instead of 1"),
        (f"Mode,slow\nOperator,Ann\nx,y\n{rows(',')}", "in doubt: it may be any of lines 1 to 3"),
    ],
)
def test_damage_and_doubt_are_reported(save, text, message):
    with pytest.raises(BasisfitError, match=message):
        read(save(text))


def test_skip_settles_a_header_in_doubt(save):
    path = save(f"# wave signal\n# x y\n{rows(' ')}")
    with open_table([path]) as table, pytest.raises(BasisfitError, match=r"no column 'y'.* give --skip 1"):
        table.resolve("y")
    assert read(path, skip=1) == {"x": X, "y": Y}
    with open_table([save(f"logger,7\nx,y\nnm,mV\nSample,Mean\n{rows(',')}")], ReadOptions(skip=1)) as table:
        assert columns_of(table) == {"x": X, "y": Y}


def test_a_first_row_with_a_label_is_not_lost_silently(save):
    people = "Ann,1\nBob,2\nCy,3\n"
    assert read(save(f"# name,y\n{people}"))["name"] == ["Ann", "Bob", "Cy"]
    with open_table([save(people)]) as table:
        assert "in doubt: line 1 is taken for names" in table.notes[0]


def test_a_sparse_row_of_units_beside_labels(save):
    assert read(save("site,x,y\n,mm,-\na,1,2\nb,3,4\na,5,6\n"))["x"] == [1, 3, 5]


def test_long_cells_and_many_symbols(save):
    assert read(save(f"a,x\n{'z' * 200_000},1\nb,2\n"))["x"] == [1, 2]
    assert read(save("ok,y\n" + "★,1\n☆,2\n" * 150))["ok"][:2] == ["★", "☆"]


def test_a_partitioned_folder(tmp_path):
    x = np.linspace(0, 1, 120)
    frame = pd.DataFrame({"x": x, "site": ["a/b", "New York", None] * 40, "year": np.repeat([2019, 2020], 60)})
    frame["y"] = x + 10 * (frame.site == "a/b")
    frame.to_parquet(folder := tmp_path / "lake", partition_cols=["site", "year"])
    (folder / "_SUCCESS").touch()
    for path in (folder, folder / "**" / "*"):
        found = pd.DataFrame(read(path)).sort_values("x", ignore_index=True)
        pd.testing.assert_frame_equal(found[list(frame)], frame, check_dtype=False)
    model = bf.BasisRegressor().fit_files(folder, "y")
    bf.predict_files(model, folder / "site=a%2Fb", tmp_path / "out.csv")
    out = pd.read_csv(tmp_path / "out.csv")
    assert set(out.site) == {"a/b"}
    np.testing.assert_allclose(out.prediction, out.y, atol=0.01)
    (folder / "more.csv").write_text("x,y\n1,2\n")
    with pytest.raises(BasisfitError, match="not one of Parquet files alone"):
        read(folder)
    (folder / "_delta_log").mkdir()
    with pytest.raises(BasisfitError, match="rows that its log has deleted"):
        read(folder)
