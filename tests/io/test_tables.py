import bz2
import gzip
import lzma
import math
from datetime import date, datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from bregman.errors import BregmanError, FileError, InputError
from bregman.io import dialect as layout
from bregman.io import read as tables
from bregman.io import source as streams
from bregman.io import workbook_checks as workbooks
from bregman.io.read import read_table
from bregman.tables.columns import is_index
from bregman.tables.numbers import numbers_or_none

HEADER = "time,series,y,a,b\n"
BODY = "2024-01-01,Zürich,1200,1234.5,\n2024-01-01,NA,7,-0.25,3.5\n2024-01-02,007,,8.0,4.125\n"
CLEAN = HEADER + BODY
EXPECTED = {
    "time": ["2024-01-01", "2024-01-01", "2024-01-02"],
    "series": ["Zürich", "NA", "007"],
    "y": [1200, 7, None],
    "a": [1234.5, -0.25, 8.0],
    "b": [None, 3.5, 4.125],
}
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
QUOTED = "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines())

SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200").replace("1234", "1.234"),
    "thousands spaces": GERMAN.replace("1200", "1\u202f200").replace("1234", "1\xa0234"),
    "thousands commas": CLEAN.replace("1200", '"1,200"').replace("1234.5", '"1,234.5"'),
    "accounting": CLEAN.replace("-0.25", "($0.25)").replace("1234.5", "$1'234.5"),
    "minus sign": CLEAN.replace("-0.25", "−0.25"),
    "quoted": QUOTED,
    "padded": CLEAN.replace(",", " , "),
    "padded quotes": QUOTED.replace(",", ", "),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "declared delimiter": "sep=;\r\n" + GERMAN,
    "title": 'The 12" report, final\n\n' + CLEAN,
    "padded title": "Report,,,,\nRows:,3,,,\n,,,,\n" + CLEAN,
    "block about the site": "lat,lon,height,zone,code,owner\n47.4,8.5,408,CET,ZRH,city\n\n" + CLEAN,
    "block about two sites": "series,lat,lon,,\nZ,47.4,8.5,,\nB,46.9,7.4,,\n,,,,\n" + CLEAN,
    "block with no gap": "Source,Station,Latitude,Longitude,Elevation\nours,12,47.4,8.5,408\n" + CLEAN,
    "group names": "key,key,actual,model,model\n" + CLEAN,
    "units": HEADER + ",,MW,MW,MW\n" + BODY,
    "dashes for units": HEADER + ",,-,-,-\n" + BODY,
    "blank rows": CLEAN.replace("\n", "\n\n"),
    "rows of delimiters and spaces": CLEAN.replace("\n", "\n,,,,\n  \n"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter in the body": HEADER + BODY.replace("\n", ",\n"),
    "trailing delimiter in the header": HEADER.replace("\n", ",\n") + BODY,
    "total": CLEAN + "Total,,1207,1242.25,7.625\n",
    "total under the series": CLEAN + ",Total,1207,1242.25,7.625\n",
    "remark": CLEAN + "\nSource: our own figures\n",
    "joined files": CLEAN.replace("3.5\n", "3.5\n" + HEADER),
    **{
        f"missing as {na}": CLEAN.replace(",,", f",{na},") for na in ("NA", "n/a", "NaN", "null", "#N/A", "-")
    },
    **{
        name: CLEAN.encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
    },
    **{packer.__name__: packer.compress(CLEAN.encode()) for packer in (gzip, bz2, lzma)},
}

REFUSED = {
    "empty": ("", "t.csv is empty"),
    "blank": (" \n\n", "t.csv is empty"),
    "header only": (HEADER, "no rows"),
    "open quote in the header": ('"' + CLEAN, "line 1: a quotation mark"),
    "no header": (BODY.replace("007", "x"), "line 1 holds values.*--header-line"),
    "same name twice": ("y,a, a\n1,2,3\n", "line 1: 2 columns are called 'a'"),
    "long row": (CLEAN + "2024-01-03,x,1,2,3,5\n", "line 5 has 6 cells, but the header has 5"),
    "short row": (CLEAN + "2024-01-03,x,1,2", "line 5 has 4 cells, but the header has 5"),
    "open quote": (CLEAN + '2024-01-03,"x,1,2,3\n2024-01-04,x,1,2,3\n', "line 5: a quotation mark"),
    "thousands or decimals": (
        'y,a\n"1,234",5\n',
        r"line 2, column 'y': '1,234' could be 1234 or 1.234.*--decimal",
    ),
    "points among semicolons": ("y;a\n1.234;5\n", "--decimal"),
    "thousands between semicolons": (
        "y;a\n2,310;2,295\n874;2,100\n",
        "'2,310' could be 2310 or 2.31.*--decimal",
    ),
    "thousands between tabs": ("y\ta\n15\t1.295\n1.874\t2.100\n", "--decimal"),
    "thousands beside hundreds": ("y|a\n940|1.015\n975|1.002\n", "column 'a'.*--decimal"),
    "second table": (CLEAN + "\ntime,shop,z,c,d\n" + BODY, "second table starts at .*line 6"),
    "second table, no gap": (CLEAN + "time,series,z,c,d\n" + BODY, "second table starts at .*line 5"),
    "second table, same names": (CLEAN + ",,,,\nCosts,,,,\n" + CLEAN, "second table starts at .*line 6"),
    "wider second table": (CLEAN + "\nCosts\nt,u,v,w,x,z\n1,2,3,4,5,6\n", "second table starts at .*line 6"),
    "narrower second table": (CLEAN + "\nday,cost\n1,2\n2,3\n", "second table starts at .*line 6"),
    "distant second table": (CLEAN + BODY * 50 + "\nt,u,v,w,x\n" + BODY, "second table starts at .*line 156"),
    "binary": (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
    "cut gzip": (gzip.compress(CLEAN.encode())[:-12], "truncated or damaged"),
    "cut parquet": (b"PAR1" + bytes(40), "damaged Parquet"),
    "cut workbook": (b"PK\x03\x04" + bytes(40), "not a workbook"),
    "two encodings": (
        CLEAN.encode() + b"x,x,1,1,1\n" * 8000 + b"x,\xfc,1,1,1\n",
        "not valid utf-8.*--encoding",
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **{"text": ["Time", " SERIES", None], **options})

    return read


@pytest.mark.parametrize("name", SAME)
def test_a_file_as_people_save_it_gives_the_clean_table(read, name):
    assert read(SAME[name]).frame.to_dict(as_series=False) == EXPECTED


@pytest.mark.parametrize("name", REFUSED)
def test_an_unusable_or_ambiguous_file_is_refused(read, name):
    content, words = REFUSED[name]
    with pytest.raises(BregmanError, match=words):
        read(content)


@pytest.mark.parametrize(
    ("content", "options", "rows"),
    [
        ('y,a\n"1,234",5\n', {"decimal": "."}, [(1234, 5)]),
        ('y,a\n"1,234",5\n', {"decimal": ","}, [(1.234, 5)]),
        ("y;a\n1,234;5\n", {}, [(1.234, 5)]),
        ("y\ta\n1.234\t5\n", {}, [(1.234, 5)]),
        ("y  a\n 1  2\n", {"delimiter": "space"}, [(1, 2)]),
        ("7203,6758\n1.5,2.5\n", {"header_line": 1}, [(1.5, 2.5)]),
        ("0,1\n1.5,2.5\n", {}, [(1.5, 2.5)]),
        ("0,1\nx,2.5\n1,2\n3,4\n", {}, [("x", 2.5), ("1", 2), ("3", 4)]),
        ("date,7203,6758\n2024-01-01,1,2\n", {}, [("2024-01-01", 1, 2)]),
        ("y,series\n1,Łódź\n".encode("cp1250"), {"encoding": "cp1250"}, [(1, "Łódź")]),
        ("y\n1.5\n2.5\n", {}, [(1.5,), (2.5,)]),
        ("y\n1,5\n2,5\n", {"delimiter": ";"}, [(1.5,), (2.5,)]),
        ("y,a\n1,inf\n2,-Infinity\n", {}, [(1, math.inf), (2, -math.inf)]),
        ("y,zip,land\n1,007,NA\n2,12,DE\n", {}, [(1, "007", "NA"), (2, "12", "DE")]),
        ("y,a,b\n1,2\n3,4,5\n6\n", {}, [(1, 2, None), (3, 4, 5), (6, None, None)]),
        ('y,note\n1,5" disk\n2,3" disk\n', {}, [(1, '5" disk'), (2, '3" disk')]),
        ("series,y\nNorth,1\nTotal,1\n", {}, [("North", 1), ("Total", 1)]),
        ("series,y\nNorth,1\nSouth,\n", {}, [("North", 1), ("South", None)]),
        ("y,a\n1,2\nabc,\n", {}, [("1", 2), ("abc", None)]),
        ("y,a,b\n1,2,3\nx,y,z\n4,5,6\n", {}, [("1", "2", "3"), ("x", "y", "z"), ("4", "5", "6")]),
        ("colour,size\nred,big\nblue,small\n", {}, [("red", "big"), ("blue", "small")]),
        ("time,y,a\n2024Q1,1,2\nsoon,,\n", {}, [("2024Q1", 1, 2)]),
    ],
)
def test_rows_are_read_as_meant(read, content, options, rows):
    assert read(content, **options).frame.rows() == rows


@pytest.mark.parametrize(
    "option", [{"decimal": ";"}, {"delimiter": "ab"}, {"encoding": "hex"}, {"header_line": 9}]
)
def test_a_bad_option_is_named(read, option):
    with pytest.raises(InputError, match="--" + next(iter(option)).replace("_", "-")):
        read(CLEAN, **option)


def test_an_empty_column_is_of_numbers(read):
    for content in ("y,a\n1,\n2,\n", "y;a\n1;NA\n2;\n"):
        assert read(content).frame.schema == {"y": pl.Int64, "a": pl.Float64}


@pytest.mark.parametrize(("last", "value"), [("2.5", 2.5), ("NA", None), ('"1,200.5"', 1200.5), ("é", "é")])
def test_the_first_rows_do_not_decide_for_the_rest(read, last, value):
    frame = read(("id,y\n" + "9007199254740993,1\n" * 9000 + f"1,{last}\n").encode("cp1252")).frame
    assert frame.height == 9001
    assert (frame[0, "id"], frame[-1, "y"]) == (9007199254740993, value)


def test_a_place_is_the_line_in_the_original_file(read):
    table = read('Title\n\nseries,y,a\n\n"two\nlines",1,2\n,,\nx,2,oops\ny,3,4\n')
    assert [table.place(row).split("t.csv, ")[1] for row in range(3)] == ["line 5", "line 8", "line 9"]
    with pytest.raises(InputError, match=r"t\.csv, line 8, column 'a': 'oops' is not a number"):
        numbers_or_none(table.frame["a"], table.place)
    assert read("y,a\n1,2\n\n3,4\n").place(1).endswith("line 4")


@pytest.mark.parametrize(
    ("name", "words"),
    [("title", "above"), ("units", "units"), ("total", "'Total'"), ("cp1252", "Windows-1252")],
)
def test_what_is_skipped_or_assumed_is_noted(read, name, words):
    (note,) = read(SAME[name]).notes
    assert words in note
    assert not read(CLEAN).notes


def test_the_index_of_pandas_and_of_r_is_known(read):
    for content in (pd.DataFrame({"y": [1.5, 2.5]}).to_csv(), '"y","a"\n"1",1.5,1\n"2",2.5,1\n'):
        frame = read(content).frame
        assert is_index(frame.columns[0])
        assert frame["y"].to_list() == [1.5, 2.5]


def test_a_clean_file_is_parsed_once(read, monkeypatch):
    calls, read_csv = [], pl.read_csv
    monkeypatch.setattr(pl, "read_csv", lambda *given, **named: calls.append(1) or read_csv(*given, **named))
    monkeypatch.setattr("bregman.io.csv._read_slowly", None)
    read(CLEAN + '2024-01-03,"x, y",1,2,\n\n')
    assert len(calls) == 1


def test_a_stream_comes_in_whole_lines_after_its_head(tmp_path):
    text = "Titre\nnom;prix\n" + "".join(f"é{index};{index},5\n" for index in range(20_000))
    path = tmp_path / "t.csv.gz"
    path.write_bytes(gzip.compress(text.encode("utf-16")))
    with streams.open_source(path) as source:
        found = layout.sniff(source.head(), source.name)
        assert len(source.head()) < len(text) / 2
        blocks = list(source.blocks(1001))
    assert (found.names, found.delimiter, found.decimal, found.skip_lines) == (("nom", "prix"), ";", ",", 2)
    assert all(block.endswith(b"\n") for block in blocks)
    assert b"".join(blocks).decode() == text


@pytest.mark.parametrize(
    ("module", "limit", "content"),
    [
        (streams, "MAX_LINE_BYTES", gzip.compress(b"y,a\n" + b"1" * 10**6)),
        (tables, "MAX_UNPACKED_BYTES", gzip.compress(b"y,a\n" + b"1,2\n" * 10**5)),
        (layout, "MAX_COLUMNS", "a," * 2000),
    ],
    ids=["line", "file", "columns"],
)
def test_past_a_limit_a_file_is_refused(read, monkeypatch, module, limit, content):
    monkeypatch.setattr(module, limit, 1000)
    with pytest.raises(FileError, match="limit"):
        read(content)


def test_parquet_keeps_its_types_under_any_name(tmp_path):
    path = tmp_path / "a [1]*.data"
    pl.DataFrame({"time": [date(2024, 1, 1)], "series": [7], "y": [math.nan]}).write_parquet(path)
    table = read_table(path, text=["series"])
    assert table.frame.rows() == [(date(2024, 1, 1), 7, None)]
    assert table.place(0).endswith("row 1")


@pytest.mark.parametrize("write", [pl.DataFrame.write_ipc, pl.DataFrame.write_ipc_stream])
def test_arrow_files_are_read(tmp_path, write):
    frame = pl.DataFrame({"time": [date(2024, 1, 1)], "y": [1.5]})
    write(frame, tmp_path / "t.arrow")
    assert read_table(tmp_path / "t.arrow").frame.equals(frame)


@pytest.mark.parametrize(
    "frequency", ["M", "2M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-SAT", "D", "h", "15min"]
)
def test_the_periods_of_pandas_are_read_as_their_starts(tmp_path, frequency):
    periods = pd.period_range("1969-11-20", periods=70, freq=frequency)
    pd.DataFrame({"y": 1.0}, periods.rename("ds")).to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet").frame["ds"].cast(pl.Datetime).to_list() == list(
        periods.to_timestamp()
    )


@pytest.mark.parametrize("names", [("2024-01-01", "2024-02-01"), ("2024Q1", "2024Q2"), ("2024", "2025")])
def test_dates_may_be_column_names(read, names):
    frame = read(f"Plan\nitem,figure,{','.join(names)}\ntea,sold,1,2\ntea,plan,3,4\n").frame
    assert (frame.columns, frame.height) == (["item", "figure", *names], 2)


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in rows.items():
                sheet.write_row(index, 1, row)
    return path


def test_a_workbook_keeps_every_digit(tmp_path):
    rows = {
        1: ["Report"],
        3: ["time", "series", "y", "a", "b"],
        4: [datetime(2024, 3, 4), "007", 2.5e-12, 1.234, "1,5"],
        6: [datetime(2024, 3, 5), 12, "NA", 2.345, "2,5"],
    }
    table = read_table(workbook(tmp_path / "b.xlsx", notes={0: ["About"]}, data=rows), text=["series"])
    assert table.frame.rows() == [
        ("2024-03-04", "007", 2.5e-12, 1.234, 1.5),
        ("2024-03-05", "12", None, 2.345, 2.5),
    ]
    assert table.place(1).endswith("b.xlsx, sheet 'data', row 7")


def test_a_workbooks_text_follows_the_decimal_mark_and_its_numbers_do_not(tmp_path):
    typed = workbook(tmp_path / "a.xlsx", data={0: ["y", "a"], 1: ["1.400", "2,5"]})
    assert read_table(typed).frame.rows() == [(1400, 2.5)]
    mixed = workbook(tmp_path / "b.xlsx", data={0: ["y", "a"], 1: ["1.400", 1.234]})
    assert read_table(mixed, decimal=",").frame.rows() == [(1400, 1.234)]


def test_an_error_in_a_workbook_is_noted(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "b.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["y", 1])
        sheet.write(0, 1, "a")
        sheet.write_formula(1, 1, "=1/0", None, "#DIV/0!")
    table = read_table(tmp_path / "b.xlsx")
    assert table.frame.rows() == [(1, None)]
    assert "errors" in table.notes[0]


def test_one_of_several_sheets_must_be_chosen(tmp_path):
    path = workbook(tmp_path / "b.xlsx", Old={0: ["y", "a"], 1: [1, 2]}, New={0: ["y", "a"], 1: [3, 4]})
    with pytest.raises(InputError, match=r"'Old', 'New'.*--sheet"):
        read_table(path)
    with pytest.raises(InputError, match="no sheet 'x'"):
        read_table(path, sheet="x")
    assert read_table(path, sheet="new").frame.rows() == [(3, 4)]


def test_an_empty_or_huge_workbook_is_refused(tmp_path, monkeypatch):
    with pytest.raises(FileError, match="empty"):
        read_table(workbook(tmp_path / "b.xlsx", data={}))
    with pytest.raises(FileError, match="too large"):
        read_table(workbook(tmp_path / "b.xlsx", data={0: ["y"], 1_000_000: [None] * 9000 + [1]}))
    monkeypatch.setattr(workbooks, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(FileError, match="too large"):
        read_table(workbook(tmp_path / "b.xlsx", data={0: ["y"], 1: [1]}))


def test_real_files_read_as_pandas_reads_them(data):
    for name in ("forecasts/flu-states-median.csv", "portfolios/djia.csv.gz", "streams/adult.csv.gz"):
        expected = pd.read_csv(data / name)
        # Older pandas misses the last bit of some numbers, which Python's own float() does not.
        floats = expected.select_dtypes(float).columns
        expected[floats] = pd.read_csv(data / name, dtype=object)[floats].astype(float)
        pd.testing.assert_frame_equal(read_table(data / name).frame.to_pandas(), expected, check_exact=True)


@pytest.mark.parametrize("from_1904", [False, True])
def test_a_workbooks_time_of_day_gets_no_date(tmp_path, from_1904):
    with xlsxwriter.Workbook(tmp_path / "b.xlsx", {"date_1904": from_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Date", "Time", "a"])
        days = [datetime(2024, 1, 2), datetime(2024, 1, 3)]
        sheet.write_column(1, 0, days, book.add_format({"num_format": "dd/mm/yyyy"}))
        sheet.write_column(1, 1, [0.625, 0], book.add_format({"num_format": "hh:mm"}))
        sheet.write_column(1, 2, [1, 2])
    rows = read_table(tmp_path / "b.xlsx").frame.rows()
    assert rows == [("2024-01-02", "15:00:00", 1), ("2024-01-03", "00:00:00", 2)]


def test_old_dates_in_a_workbook_stay(tmp_path):
    rows = {0: ["a", "b"], 1: ["1899-12-30 12:00:00", "1904-01-01 12:00:00"]}
    rows[2] = ["1899-12-31 12:00:00", "1904-01-02 12:00:00"]
    assert read_table(workbook(tmp_path / "b.xlsx", data=rows)).frame.rows() == [
        tuple(rows[1]),
        tuple(rows[2]),
    ]


@pytest.mark.parametrize(("gap", "lines"), [("", [2, 3]), ("\n", [2, 4])])
def test_the_lines_end_with_the_rows(read, gap, lines):
    assert list(read(f"y,a,b\n1,2,3\n{gap}4,5,6\nTotal,7,9\nSource: ours,,\n").lines) == lines


@pytest.mark.parametrize(
    ("content", "options", "value", "advice"),
    [
        ("y;a\n1,030;22\n", {}, 1.03, True),
        ("y\ta\n1.030\t22\n", {}, 1.03, True),
        ("y;a\n1,030;22\n", {"decimal": "."}, 1030, None),
        ("y;a\n1,030;22,5\n", {}, 1.03, None),
        ("y;a\n1,030;22.5\n", {}, 1030, None),
        ("y\ta\n1.030\t22.5\nNA\t1.5\n", {}, 1.03, None),
        ("y,a\n1.030,22\n", {}, 1.03, None),
        ("y,a\n1.030,22\nNA,1\n", {}, 1.03, None),
    ],
)
def test_a_decimal_mark_is_noted_where_it_is_assumed(read, content, options, value, advice):
    table = read(content, **options)
    assert (table.frame[0, "y"], table.assumed) == (value, ("y",) if advice else ())
    assert ["--decimal" in note for note in table.notes] == [True] * bool(advice)


@pytest.mark.parametrize("days", [1, 9])
def test_the_three_header_rows_of_yfinance(read, days):
    frame = read("Price,Close,Close\nTicker,A,B\nDate,,\n" + "2024-01-02,1.5,2.5\n" * days).frame
    assert frame.to_dicts() == [{"Date": "2024-01-02", "A": 1.5, "B": 2.5}] * days
