"""Extra cells, the user's missing words and column names, encodings, and names that look like patterns."""

import gzip

import polars as pl
import pytest

from bregman.errors import BregmanError, FileError, InputError
from bregman.io.read import read_table, write_table
from bregman.tables.numbers import numbers_or_none
from bregman.tables.times import as_times

ROWS = [f"{day},{day + 0.5},{2 * day}" for day in range(1, 151)]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(tmp_path / "t.csv", **options)

    return read


@pytest.mark.parametrize("header_end", ["", ","])
@pytest.mark.parametrize("row_end", ["", ",", ",,"])
@pytest.mark.parametrize("at", [0, 2, 120, 149])
@pytest.mark.parametrize("spoilt", ["7,1,250,", "7,1,250,14"])
def test_an_extra_cell_is_refused_however_the_rows_end(read, header_end, row_end, at, spoilt):
    def content(rows):
        return "\n".join([f"t,a,y{header_end}", *(row + row_end for row in rows)])

    assert read(content(ROWS)).frame.rows() == [(day, day + 0.5, 2 * day) for day in range(1, 151)]
    with pytest.raises(FileError, match=f"line {at + 2} has"):
        read(content([*ROWS[:at], spoilt, *ROWS[at + 1 :]]))


def test_a_value_in_place_of_the_last_delimiter_is_an_extra_cell(read):
    with pytest.raises(FileError, match="line 3 has 3 cells, but the header has 2"):
        read("a,y\n1,2,\n1,250,4\n5,6,\n")


def test_rows_that_end_in_a_delimiter_may_have_a_footer_that_does_not(read):
    assert read("t,a,y\n1,2,3,\n4,5,6,\nTotal,7,9\nSource: ours\n").frame.rows() == [(1, 2, 3), (4, 5, 6)]


@pytest.mark.parametrize("part", ["t,a,y\n1,2,3,\n4,5,6,\n", "t,a,y,\n1,2,3\n4,5,6\n"])
def test_such_files_may_be_joined_end_to_end(read, part):
    assert read(part * 2).frame.rows() == [(1, 2, 3), (4, 5, 6)] * 2


def test_missing_words_apply_to_values_and_not_to_keys(read, tmp_path):
    options = {"missing": ["n.d.", "-999"], "text": ["site"]}
    table = read("site,a,b,c\nn.d.,N.D.,n.d.,n.d.\n-999,1.5,-999.0,3\nx,-999,2,4\n", **options)
    assert table.frame.rows() == [("n.d.", None, None, None), ("-999", 1.5, None, 3), ("x", None, 2, 4)]
    assert not table.notes
    pl.DataFrame({"site": [-999], "a": [-999.0]}).write_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet", **options).frame.rows() == [(-999, None)]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("u,1\nv,2\n", {}),
        ("u,1,\nv,2,\n", {}),
        ('ID,"y, mean"\nu,1\nv,2\n', {}),
        ("Title\nold,names\nu,1\nv,2\n", {"header_line": 2}),
    ],
)
def test_columns_name_a_file_without_a_header(read, content, options):
    frame = read(content, columns='id,"y, mean"', **options).frame
    assert frame.to_dict(as_series=False) == {"id": ["u", "v"], "y, mean": [1, 2]}


@pytest.mark.parametrize(
    ("content", "columns", "words"),
    [
        ("1,2,3\n4,5,6\n", "a,b", "2 names, but .* 3 cells"),
        ("1,2\n4,5\n", "a,b,c", "3 names, but .* 2 cells"),
        ("1,2\n", "a,a", "2 columns are called 'a'"),
        ("p,q\n1,2\n3,4\n", "a,b", "--header-line"),
        ("1,2\n", "", "empty"),
    ],
)
def test_columns_that_do_not_fit_are_refused(read, content, columns, words):
    with pytest.raises(BregmanError, match=words):
        read(content, columns=columns)


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_the_first_accent_may_fall_on_the_edge_of_a_block(read, encoding, shift):
    start = "y,name\n" + "1,x\n" * 16_000 + "2,"
    name = "x" * ((1 << 16) - len(start) - 1 + shift) + "é"
    assert read(gzip.compress(f"{start}{name}\n".encode(encoding))).frame[-1, "name"] == name


def test_ascii_needs_no_detection(read, monkeypatch):
    monkeypatch.setattr("chardet.detect", None)
    assert read(gzip.compress(b"y,a\n1,2\n")).frame.rows() == [(1, 2)]


@pytest.mark.parametrize("name", ["^index in $", "*", "^.*$"])
@pytest.mark.parametrize(
    "cells", [["1", "2"], ["1", "2.5"], ['"1,200.5"', "NA"], [" 1.5", "NaN"], ["x", "=y"]]
)
def test_a_name_is_never_a_pattern(read, tmp_path, name, cells):
    body = "".join(f"{row},{cell}\n" for row, cell in enumerate(cells))
    expected = read(f"t,plain\n{body}", missing=["ND"]).frame.rename({"plain": name})
    frame = read(f"t,{name}\n{body}", missing=["ND"]).frame
    assert frame.to_dicts() == expected.to_dicts()
    write_table(frame, tmp_path / "out.csv")
    assert read_table(tmp_path / "out.csv").frame.to_dicts() == expected.to_dicts()


def test_messages_and_results_keep_such_a_name():
    assert as_times(pl.Series("^t$", ["1 Mar 2022"])).name == "^t$"
    with pytest.raises(InputError, match=r"column '\^a\$': 'x'"):
        numbers_or_none(pl.Series("^a$", ["1", "2", "x"]))


@pytest.mark.parametrize(
    "cells",
    [
        ["40 kW", "41 kW", "40 kW"],
        ["40kWh", "40kWh"],
        ["1,204 units", "998 units"],
        ["980 kW", "1 MW"],
        ["-3 °C", "4 °C"],
        ["12 m³/s", "14 m³/s"],
        ["31 €/MWh", "35 €/MWh"],
        ["40k", "41k", "45k"],
        ["12 min", "14 min", "15 min"],
        ["EUR 12", "EUR 14"],
        ["#REF!", "#REF!"],
        ["#WERT!", "#DIV/0!", "#NAME?", "5"],
        ["Err:502", None],
        ["ERROR", "ERROR"],
    ],
)
def test_numbers_with_a_unit_and_errors_are_not_passed_over(cells):
    with pytest.raises(InputError, match="row 0, column 'a'"):
        numbers_or_none(pl.Series("a", cells))


@pytest.mark.parametrize(
    "cells",
    [
        ["1d", "2d", "1d", "2d"],
        ["1h"],
        ["1 week", "2 weeks"],
        ["12A", "12B"],
        ["1st", "2nd", "3rd"],
        ["1 Jan", "2 Jan"],
        ["Store 1", "Store 2"],
        ["ok", "error"],
        ["#1", "#2"],
    ],
)
def test_labels_with_digits_are_no_numbers(cells):
    assert numbers_or_none(pl.Series("a", cells)) is None
