import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import bregman as bg
from bregman.cli import main

MONTHS = [datetime.datetime(2026 + (month + 9) // 12, (month + 9) % 12 + 1, 1) for month in range(5)]
ROWS = [
    ("tea", "Sold", 40, 44, 41, 50, None),
    ("tea", "System", 39, 45, 42, 48, 52),
    ("tea", "Sales", 48, 50, 49, None, 60),
    ("rice", "Sold", 9, 7, 8, 6, None),
    ("rice", "System", 12, 11, 12, 10, 9),
    ("rice", "Sales", 9, 8, 8, 7, 6),
]


@pytest.fixture(scope="module")
def expected():
    wide = pl.concat(
        pl.DataFrame({"series": ROWS[k][0], "time": MONTHS} | {row[1]: row[2:] for row in ROWS[k : k + 3]})
        for k in (0, 3)
    )
    return bg.combine(wide, target="Sold").predictions.reshape(2, 5)


@pytest.mark.parametrize("spelling", ["%b %Y", "%b-%y", "%Y-%m-%d", "%m/%Y", "%YM%m", "years"])
def test_a_sheet_with_dates_across_comes_back_in_its_layout(spelling, expected, tmp_path):
    names = [
        str(2020 + k) if spelling == "years" else month.strftime(spelling) for k, month in enumerate(MONTHS)
    ]
    sheet = pl.DataFrame(ROWS, ["Item", "Measure", *names], orient="row")
    sheet.write_csv(tmp_path / "plan.csv")
    assert (
        main(["combine", str(tmp_path / "plan.csv"), "--target", "Sold", "--output", str(tmp_path / "o.csv")])
        == 0
    )
    table = pl.read_csv(tmp_path / "o.csv")
    assert table.columns == sheet.columns
    assert table[:, :2].rows() == [("tea", "combined"), ("rice", "combined")]
    assert np.allclose(table[:, 2:], expected)


def test_a_workbook_may_have_true_dates_merged_keys_and_totals(expected, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "plan.xlsx", {"default_date_format": "mmm-yy"}) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "Demand plan")
        sheet.write_row(2, 0, ["Item", "Measure", *MONTHS, "Total"])
        for k, row in enumerate(ROWS):
            sheet.write_row(3 + k, 0, [None if k % 3 else row[0], *row[1:], sum(filter(None, row[2:]))])
    assert (
        main(
            ["combine", str(tmp_path / "plan.xlsx"), "--target", "Sold", "--output", str(tmp_path / "o.csv")]
        )
        == 0
    )
    assert np.allclose(pl.read_csv(tmp_path / "o.csv")[:, 2:-1], expected)


def test_frames_keep_their_labels_and_the_outcomes_may_be_a_sheet_too(expected):
    sheet = pd.DataFrame(ROWS, columns=["Item", "Measure", *map(pd.Timestamp, MONTHS)])
    sold = sheet["Measure"] == "Sold"
    table = bg.combine(sheet[~sold], sheet[sold].drop(columns="Measure"), model_column="Measure").table
    assert list(table.columns) == list(sheet.columns)
    assert np.allclose(table.iloc[:, 2:].astype(float), expected)


def test_a_sheets_faults_are_named():
    sheet = pl.DataFrame(ROWS, ["Item", "Measure", *(f"{month:%b %Y}" for month in MONTHS)], orient="row")
    with pytest.raises(bg.BregmanError, match=r"dates across the columns.*--target"):
        bg.combine(sheet)
    with pytest.raises(bg.BregmanError, match="row 1, column 'Nov 2026': 'tbd' is not a number"):
        bg.combine(sheet.with_columns(pl.col("Nov 2026").cast(str).replace("45", "tbd")), target="Sold")


def test_codes_name_the_series_and_remarks_and_totals_do_not(expected):
    rows = [(1001 + k // 3, row[1], f"by planner {k}", *row[2:]) for k, row in enumerate(ROWS)]
    names = ["SKU", "Measure", "Remark", *(f"{month:%b %Y}" for month in MONTHS)]
    sheet = pl.DataFrame([*rows, (None, None, "Total", *[99] * 5)], names, orient="row")
    assert np.allclose(bg.combine(sheet, target="Sold").table[:, 3:], expected)
