"""``bregman portfolio``, and its state from day to day."""

import json
import shutil
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import bregman as bg
from bregman.cli import main

FIXTURE = Path(__file__).parents[1] / "fixtures" / "portfolio-1.bregman"


def market():
    """Two weeks of prices with a listing, a halt and a delisting."""
    days = np.arange(14)[:, None]
    prices = (40 + 10 * np.sin(days * [0.9, 1.7, 2.3, 0.4]) + days).round(2)
    prices[:3, 0] = prices[5, 1] = prices[11:, 2] = np.nan
    dates = [date(2024, 3, 1) + timedelta(days=day) for day in range(14)]
    return pl.DataFrame({"date": dates, **dict(zip("ABCD", prices.T, strict=True))}).fill_nan(None)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(frame, *words, status=0):
        frame.write_csv("prices.csv")
        assert main(["portfolio", "prices.csv", *words]) == status
        out, err = capsys.readouterr()
        run.notes = err
        return err if status else json.loads(out) if "--json" in words else out

    return run


def test_json_output_and_summary_equal_the_library(run):
    expected = bg.portfolio(market(), fee=0.01, rate=2)
    figures = run(market()[::-1], "--fee", "0.01", "--rate", "2", "--json", "--output", "out.csv")
    assert figures["next_weights"] == dict(zip("ABCD", expected.next_weights, strict=True))
    assert [figures[key] for key in ("wealth", "regret", "bound")] == [
        expected.wealth[-1],
        expected.regret,
        expected.bound,
    ]
    assert pl.read_csv("out.csv", try_parse_dates=True).equals(expected.table)
    summary = run(market(), "--method", "ons")
    for words in "'date', up to 2024-03-14", "buy and hold", "best constant mix", "No bound is proven":
        assert words in summary


@pytest.mark.parametrize("method", ["eg", "ons", "ogd", "uniform"])
@pytest.mark.parametrize("relatives", [False, True])
@pytest.mark.slow
def test_day_by_day_equals_the_backtest(method, relatives, run):
    table, options = market(), ["--method", method, "--fee", "0.01", *["--relatives"] * relatives]
    if relatives:
        table = table.with_columns(pl.exclude("date") / pl.exclude("date").shift())[1:]
    whole, rows = run(table, *options, "--json", "--output", "whole.parquet"), []
    for day in range(len(table)):
        today = (
            table[day] if day % 2 else table[day].select(reversed(table.columns) if day else table.columns)
        )
        last = run(today, *options * (day == 0), "--state", "s", "--json", "--output", "day.parquet")
        rows.append(pl.read_parquet("day.parquet"))
    assert pl.concat(rows).equals(pl.read_parquet("whole.parquet"))
    for key in "wealth", "next_weights", "max_drawdown", "best_asset", "days":
        assert last[key] == whole[key]
    for key in "bound", "mean_turnover":
        assert last[key] == pytest.approx(whole[key])
    assert last["baselines"] == pytest.approx(whole["baselines"])
    assert last["regret"] == pytest.approx(whole["regret"])


def test_sending_days_again_is_harmless(run):
    run(market()[:9], "--state", "s", "--output", "first.csv")
    saved = Path("s").read_bytes()
    for old in market()[:9], market()[2:5], market()[8]:
        again = run(old, "--state", "s", "--json", "--output", "out.csv")
        assert (again["new_days"], again["skipped"], Path("s").read_bytes()) == (0, len(old), saved)
        assert "changed" not in run.notes
        assert set(Path("out.csv").read_text().splitlines()) <= set(
            Path("first.csv").read_text().splitlines()
        )
    whole = run(market(), "--state", "s", "--json")
    assert (whole["new_days"], whole["skipped"], whole["wealth"]) == (5, 9, bg.portfolio(market()).wealth[-1])


@pytest.mark.parametrize("rows", [slice(0, 90), slice(90, 91)], ids=["history", "day"])
def test_a_rerun_writes_the_same_output(rows, run, rng):
    table = pl.DataFrame({"day": range(91), "A": rng.uniform(9, 11, 91), "B": rng.uniform(19, 21, 91)})
    run(table[: max(rows.start, 1)], "--state", "s", "--band", "0.01")
    outputs = []
    for _ in range(2):
        figures = run(table[rows], "--state", "s", "--output", "out.csv", "--json")
        outputs.append(
            [figures | {"new_days": 0, "skipped": 0}, Path("out.csv").read_text(), Path("s").read_bytes()]
        )
    assert outputs[0] == outputs[1]
    assert pl.read_csv("out.csv").equals(bg.portfolio(table, band=0.01).table[rows])


def test_a_day_sent_empty_can_be_filled_in_later(run):
    options = "--method", "ons", "--fee", "0.01", "--state", "s", "--json"
    run(pl.concat([market()[:8], market()[8].select("date")], how="diagonal"), *options)
    assert run(market()[8:], *options)["wealth"] == bg.portfolio(market(), method="ons", fee=0.01).wealth[-1]


def test_a_history_rescaled_for_a_split_shows_no_false_move(run):
    run(market()[:9], "--state", "s")
    split = run(market().with_columns(pl.col("D") / 2), "--state", "s", "--json")
    assert split["wealth"] == pytest.approx(bg.portfolio(market()).wealth[-1], rel=1e-14)


@pytest.mark.parametrize(
    ("table", "words", "message"),
    [
        (market(), ["--method", "ons"], "--method ons contradicts"),
        (market(), ["--fee", "0.1"], "--fee 0.1 contradicts"),
        (market(), ["--relatives"], "--relatives contradicts"),
        (market(), ["--sell-gaps"], "--sell-gaps contradicts"),
        (market(), ["--band", "0.1"], "--band 0.1 contradicts"),
        (market()[5].with_columns(pl.col("date").dt.offset_by("1y")), [], "--accept-jump"),
        (market().drop("date"), [], "needs a time column"),
        (market().with_columns(date=pl.int_range(14)), [], "times are dates"),
        (market().with_columns(E=1.5), [], "no asset 'E'"),
        (market().with_columns(D=-pl.col("D")), [], "prices.csv, line 2, column 'D'"),
        (market().with_columns(D=pl.col("D").cast(pl.String).replace("40.0", "oops")), [], "'oops'"),
        (market(), ["--output", "nowhere/out.csv"], "Cannot write"),
        (market(), ["--output", "prices.csv"], "would overwrite"),
    ],
)
def test_a_refusal_leaves_the_state_alone(table, words, message, run):
    run(market()[:5], "--state", "s")
    saved = Path("s").read_bytes()
    assert message in run(table, "--state", "s", *words, status=2)
    assert Path("s").read_bytes() == saved


def test_the_dates_that_pandas_writes_without_a_name(run):
    Path("index.csv").write_text(",A,B\n2024-01-03,2,3\n2024-01-02,2,1\n2024-01-01,1,1\n")
    assert main(["portfolio", "index.csv", "--method", "uniform", "--output", "out.csv"]) == 0
    assert list(pl.read_csv("out.csv")["wealth"]) == [1, 1.5, 3]


def test_each_key_has_one_scope(run, capsys):
    table = pl.DataFrame({"date": [1, 2, 3, 4, 5], "A": [1, 2, 2, None, 1], "B": [1.0, 1, 3, None, 1.5]})
    first = run(table[:2], "--method", "uniform", "--state", "s", "--json")
    second = run(table, "--state", "s", "--json")
    assert [(each["days"], each["new_days"], each["skipped"]) for each in (first, second)] == [
        (1, 1, 0),
        (3, 2, 2),
    ]
    assert second["mean_turnover"] == pytest.approx((0 + 1 / 3 + 1 / 2) / 3)
    assert second["baselines"] == {"buy_and_hold": 1.25, "best_asset": 1.5, "best_mix": pytest.approx(1.5625)}
    assert main(["inspect", "s", "--json"]) == 0
    held = json.loads(capsys.readouterr().out)
    assert [key for key in second if held.get(key, second[key]) != second[key]] == []
    manual = (Path(__file__).parents[2] / "docs/portfolios.md").read_text("utf-8").partition("## JSON")[2]
    assert [key for key in second if f"`{key}`" not in manual] == []


def test_the_state_keeps_how_to_read_the_time(run):
    def days(name, dates, a):
        return pl.DataFrame({"settled": "2020-01-01", name: dates, "A": a, "B": 1})

    options = "--method", "uniform", "--time", "traded", "--date-format", "%d/%m/%Y"
    run(days("traded", ["01/02/2024", "02/02/2024"], [1, 2]), *options, "--state", "s")
    assert "up to 2024-02-03" in run(days("traded", ["03/02/2024"], [4]), "--state", "s")
    assert bg.load("s").run(days("traded", ["04/02/2024"], [8])).wealth[-1] == 1.5**3
    run(days("on", ["02/04/2024"], [8]), "--state", "s", "--time", "on", "--date-format", "%m/%d/%Y")
    assert "up to 2024-02-05" in run(days("on", ["02/05/2024"], [8]), "--state", "s")


@pytest.mark.parametrize(
    ("text", "words", "note"),
    [
        ("index,A,B\n0,1,1\n1,2,1\n2,2,3", [], "Left out 'index'"),
        ("Date,DS,TIME\n2024-01-01,9.5,3.5\n2024-01-02,19,3.5\n2024-01-03,19,10.5", [], ""),
        ("DS,date,B\n2.5,20240103,3\n2.5,20240102,1\n1.25,20240101,1", [], ""),
        ("Tag;DS;B\n03.01.2024;1.200;1,5\n02.01.2024;1.200;0,5\n01.01.2024;600;0,5", [], ""),
        ("date,A,B\n2024.11,2,3\n2024.10,2,1\n2024.09,1,1", ["--date-format", "%Y.%m"], ""),
        ("date,DS,B\n11012025,2.5,3\n12122024,2.5,1\n13112024,1.25,1", ["--date-format", "%d%m%Y"], ""),
        ("Datum,A,B\n2024.11,2,3\n2024.10,2,1\n2024.09,1,1", ["--date-format", "%Y.%m"], ""),
        ("Datum,A,B\n11012025,2,3\n12122024,2,1\n13112024,1,1", ["--date-format", "%d%m%Y"], ""),
        ("Datum,A,B\n240103,2,3\n240102,2,1\n240101,1,1", ["--date-format", "%y%m%d"], ""),
        ("Price,Close,Close\nTicker,A,B\nDate,,\n2024-01-01,1,1\n2024-01-02,2,1\n2024-01-03,2,3", [], ""),
        ("trade_dt,A,B\n20240103,2,3\n20240102,2,1\n20240101,1,1", ["--time", "trade_dt"], ""),
    ],
)
def test_only_prices_are_traded(text, words, note, tmp_path, capsys):
    (tmp_path / "p.csv").write_text(text + "\n")
    assert main(["portfolio", str(tmp_path / "p.csv"), "--method", "uniform", "--json", *words]) == 0
    out, err = capsys.readouterr()
    assert (json.loads(out)["wealth"], len(json.loads(out)["next_weights"])) == (3, 2)
    assert note in err


def test_times_are_written_in_their_own_zone(run):
    times = ["2024-01-01 00:00:00+01:00", "2024-07-01 00:00:00+02:00"]
    table = pl.DataFrame({"date": times, "A": [1, 2]})
    zoned = table.with_columns(pl.col("date").str.to_datetime(time_zone="Europe/Berlin"))
    zoned.write_parquet("p.parquet")
    assert f"up to {times[1]}" in run(table[::-1], "--output", "a.csv", "--report", "a.html")
    assert main(["portfolio", "p.parquet", "--output", "b.csv", "--report", "b.html"]) == 0
    for name in "ab":
        assert list(pl.read_csv(f"{name}.csv")["date"]) == times
        assert "2024-01-01 to 2024-07-01" in Path(f"{name}.html").read_text(encoding="utf-8")


def test_another_kind_of_state_is_refused(run):
    bg.MLPoly(4).save("s")
    assert "not a portfolio" in run(market(), "--state", "s", status=2)


def test_a_state_from_the_first_format_goes_on(run, capsys):
    """The fixture is the first nine days, under --method ons --fee 0.01 --max-weight 0.6."""
    shutil.copy(FIXTURE, "s")
    figures = run(market(), "--state", "s", "--json")
    expected = bg.portfolio(market(), method="ons", fee=0.01, max_weight=0.6, hold_gaps=False)
    assert (figures["skipped"], figures["wealth"]) == (9, pytest.approx(expected.wealth[-1], rel=1e-12))
    assert main(["inspect", "s", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["next_weights"] == figures["next_weights"]


def test_a_state_from_the_third_format_goes_on_and_is_corrected(run):
    """The fixture is the first nine days, with D's last price 1 too high, under --fee 0.01 --band 0.02."""
    shutil.copy(FIXTURE.with_stem("portfolio-3"), "s")
    expected = bg.portfolio(market(), fee=0.01, band=0.02)
    assert run(market()[8:], "--state", "s", "--json")["wealth"] == pytest.approx(
        expected.wealth[-1], rel=1e-12
    )


def test_a_callers_learner_is_saved_and_a_failed_run_changes_nothing(tmp_path):
    learner, prices = bg.FTRL(bg.Simplex(4)), market().drop("date").to_numpy()
    account = bg.Portfolio(method=learner)
    account.run(prices[:7])
    with pytest.raises(bg.BregmanError, match="loses all"):
        account.run(np.vstack([prices[7:], np.zeros(4)]))
    account.save(tmp_path / "s")
    assert (
        bg.load(tmp_path / "s").run(prices[7:]).wealth[-1] == bg.portfolio(prices, method=learner).wealth[-1]
    )


def test_the_page_keeps_names_as_text(run):
    table = market().rename({"A": "<script>x</script>"})
    for rows in table, table[-1]:
        run(rows, "--state", "s", "--report", "page.html")
        page = Path("page.html").read_text(encoding="utf-8")
        assert "<script>" not in page
        assert "&lt;script&gt;" in page


@pytest.mark.parametrize("mark", "/.")
def test_the_state_keeps_the_order_of_day_and_month(run, mark):
    def days(*dates):
        return pl.DataFrame({"date": [day.replace("/", mark) for day in dates], "A": 1.5})

    run(days("1/30/2024", "1/31/2024"), "--state", "s")
    for day, read in (
        ("2/1/2024", "02-01"),
        ("2024-02-02", "02-02"),
        ("2/5/2024", "02-05"),
        ("13/2/2024", "02-13"),
    ):
        assert f"up to 2024-{read}" in run(days(day), "--state", "s")
    assert list(bg.load("s").run(days("1/3/2024")).table["date"]) == [date(2024, 3, 1)]


@pytest.fixture
def send(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def send(rows, *words, status=0):
        Path("p.csv").write_text(f"date;A;B\n{rows}\n")
        assert main(["portfolio", "p.csv", "--method", "uniform", "--state", "s", "--json", *words]) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out)["wealth"]

    return send


def test_an_assumed_decimal_mark_books_no_thousandfold_move(send):
    assert "could be 1030 or 1.03" in send("2024-01-02;998;22\n2024-01-03;1,030;22", status=2)
    send("2024-01-03;1,000.0;22")
    saved = Path("s").read_bytes()
    for rows in "2024-01-04;1,030;22", "2024-01-03;1,000;22\n2024-01-04;1,030;22":
        assert "--decimal" in send(rows, status=2)
    assert Path("s").read_bytes() == saved
    assert send("2024-01-04;1,030;22", "--decimal", ".") == pytest.approx(1.015)
    assert send("2024-01-05;1,030;22", "--decimal", ",") == pytest.approx(1.015 * 1.001 / 2)


def test_a_price_that_was_assumed_is_corrected_before_it_moves_a_thousandfold(send):
    send("2024-01-03;1,000;22")
    assert "Send the last day again" in send("2024-01-04;1,030.0;22", status=2)
    send("2024-01-03;1,000;22", "--decimal", ".")
    assert send("2024-01-04;1,030.0;22") == pytest.approx(1.015)
