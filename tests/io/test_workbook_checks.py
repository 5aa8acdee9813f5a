import re
import struct
import zipfile

import pytest
import xlsxwriter

from bregman.errors import FileError
from bregman.io.read import read_table


def workbook(path, cells, edit=lambda xml: xml):
    """A small table and further ``cells``, with the sheet's XML changed as other programs write it."""
    with xlsxwriter.Workbook(path.with_suffix(".zip")) as book:
        sheet = book.add_worksheet("data")
        sheet.write_row(0, 0, ["y", "a"])
        sheet.write_column(1, 0, [1, 2, 3])
        for address, content in cells.items():
            sheet.write(address, content)
    with zipfile.ZipFile(path.with_suffix(".zip")) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, edit(old.read(name).decode()) if "sheet1" in name else old.read(name))
    return path


@pytest.mark.parametrize("tag", ["", '<dimension ref="A1:B4"/>'])
def test_the_limit_holds_whatever_size_the_sheet_declares(tmp_path, tag):
    path = workbook(tmp_path / "b.xlsx", {"ZZ150000": 1}, lambda xml: re.sub("<dimension[^>]*>", tag, xml))
    with pytest.raises(FileError, match="too large"):
        read_table(path)


def test_cells_without_addresses_are_read(tmp_path):
    cells = {"B2": 4, "B3": 5, "B4": 6}
    path = workbook(tmp_path / "b.xlsx", cells, lambda xml: re.sub(r'<c r="\w+"', "<c", xml))
    assert read_table(path).frame.rows() == [(1, 4), (2, 5), (3, 6)]


FORMULAS = {f"B{row}": f"=A{row}*2" for row in (2, 3, 4)}


@pytest.mark.parametrize("value", ["", "<v/>", "<v></v>"])
def test_formulas_without_values_are_refused_unless_they_are_a_row_of_totals(tmp_path, value):
    def unvalued(formulas):
        return workbook(
            tmp_path / "b.xlsx", formulas, lambda xml: xml.replace("</f><v>0</v>", f"</f>{value}")
        )

    with pytest.raises(FileError, match="3 formulas, from B2 on, have never been calculated"):
        read_table(unvalued(FORMULAS))
    assert "1 formula, from B5 on, has no saved value" in read_table(unvalued({"B5": "=SUM(B2:B4)"})).notes[0]


def test_formulas_that_were_never_calculated_are_not_read_as_zeros(tmp_path):
    with pytest.raises(FileError, match="from B2 on, have never been calculated"):
        read_table(workbook(tmp_path / "b.xlsx", FORMULAS))
    table = read_table(
        workbook(tmp_path / "b.xlsx", FORMULAS, lambda xml: xml.replace("</f><v>0<", "</f><v>7<", 1))
    )
    assert (table.frame["a"].to_list(), table.notes) == ([7, 0, 0], [])


def old_workbook(path, last_cell):
    """The least that makes an Excel 97 file: one sheet of records in one stream of a compound file."""

    def record(code, form="", *values):
        return struct.pack(f"<HH{form}", code, struct.calcsize(f"<{form}"), *values)

    def begin(kind):
        return record(0x809, "HH12x", 0x600, kind)

    cells = [record(0x204, "HHHHBc", 0, column, 0, 1, 0, name) for column, name in enumerate([b"y", b"a"])]
    cells += [record(0x203, "HHHd", row, column, 0, 1.5) for row, column in ((1, 0), (1, 1), (2, 0))]
    book = begin(5) + record(0x85, "IHBBc", 37, 0, 1, 0, b"s") + record(0xA)
    stream = (book + begin(16) + b"".join(cells) + record(*last_cell) + record(0xA)).ljust(4096, b"\0")

    def entry(name, kind, child, start, size):
        text = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBBiii36xiQ", text, len(text), kind, 1, -1, -1, child, start, size)

    header = struct.pack(
        "<8s16x5H10x9i",
        bytes.fromhex("d0cf11e0a1b11ae1"),
        62,
        3,
        0xFFFE,
        9,
        6,
        1,
        1,
        0,
        4096,
        -2,
        0,
        -2,
        0,
        0,
    )
    chain = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    directory = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, 4096)
    path.write_bytes(
        header.ljust(512, b"\xff") + chain.ljust(512, b"\xff") + directory.ljust(512, b"\0") + stream
    )
    return path


@pytest.mark.parametrize(
    ("last_cell", "value"),
    [
        ((0x203, "HHHd", 2, 1, 0, 2.5), 2.5),
        ((0x205, "HHHBB", 2, 1, 0, 7, 1), None),
        ((0x6, "HHHBxB3xH6xHBB", 2, 1, 0, 2, 7, 0xFFFF, 2, 0x1C, 7), None),
    ],
    ids=["number", "error", "formula"],
)
def test_an_error_in_the_old_format_is_noted(tmp_path, last_cell, value):
    table = read_table(old_workbook(tmp_path / "b.xls", last_cell))
    assert table.frame.rows() == [(1.5, 1.5), (1.5, value)]
    assert ["errors" in note for note in table.notes] == [True] * (value is None)
