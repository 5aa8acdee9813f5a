"""Which columns are traded: those of a price download, or those that the user names."""

import json

import numpy as np
import pandas as pd
import pytest

import bregman as bg
from bregman.cli import main
from bregman.errors import InputError

DAYS = pd.date_range("2023-05-15", periods=3, name="Date")
CLOSES = pd.DataFrame({"LOW": [10.0, 20.0, 20.0], "XYZ": [10.0, 10.0, 30.0]}, DAYS)
FIELDS = {"Open": CLOSES * 0 + 11, "High": CLOSES + 7, "Low": CLOSES - 3, "Close": CLOSES}
FIELDS["Volume"] = pd.DataFrame(dict.fromkeys(CLOSES, (20230101, 20230102, 20230103)), DAYS)
BY_FIELD = pd.concat(FIELDS, axis=1, names=["Price", "Ticker"])
ONE = BY_FIELD.xs("XYZ", axis=1, level="Ticker")
SHAPES = {
    "by field": BY_FIELD,
    "by ticker": BY_FIELD.swaplevel(axis=1).sort_index(axis=1),
    "unnamed levels": BY_FIELD.rename_axis(columns=[None, None]),
    "adjusted": pd.concat(FIELDS | {"Close": CLOSES + 1, "Adj Close": CLOSES}, axis=1),
    "closes and volumes": BY_FIELD[["Close", "Volume"]],
    "ticker.field": BY_FIELD.set_axis([f"{ticker}.{field}" for field, ticker in BY_FIELD], axis=1),
    "field_ticker": BY_FIELD.set_axis(
        [f"{field}_{ticker}".replace("Close", "close") for field, ticker in BY_FIELD], axis=1
    ),
    "long": BY_FIELD.stack(future_stack=True)[::-1],
}


@pytest.fixture
def command(tmp_path, capsys):
    def command(frame, *words, ending="csv"):
        path = tmp_path / f"p.{ending}"
        if ending == "xlsx":
            frame.to_excel(path, merge_cells=frame.index.nlevels == 1)
        else:
            getattr(frame, f"to_{ending}")(path)
        assert main(["portfolio", str(path), "--method", "uniform", "--json", *words]) == 0
        figures = json.loads(capsys.readouterr().out)
        return list(figures["next_weights"]), figures["wealth"]

    return command


@pytest.mark.parametrize("shape", SHAPES)
def test_a_download_is_traded_at_its_closes(shape, command):
    result = bg.portfolio(SHAPES[shape], method="uniform")
    assert (result.assets, list(result.wealth)) == (["LOW", "XYZ"], [1, 1.5, 3])
    assert "download" in result.notes[0]
    for ending in ("csv", "xlsx", "parquet"):
        assert command(SHAPES[shape], ending=ending) == (["LOW", "XYZ"], 3), ending
    assert command(SHAPES[shape], "--asset", "xyz") == (["XYZ"], 3)


@pytest.mark.parametrize(
    ("frame", "name"),
    [
        (ONE, "Close"),
        (ONE.assign(Dividends=0.0, Currency="USD"), "Close"),
        (ONE.assign(**{"Close": 5.0, "Adj Close": CLOSES["XYZ"]}), "Adj Close"),
        (ONE.rename(columns={"Close": "Price"}).assign(**{"Change %": "1.5%"}), "Price"),
        (ONE.rename(columns={"Close": "Close/Last"}), "Close/Last"),
        (ONE.rename(columns=str.upper), "CLOSE"),
        (ONE.set_axis(["Otwarcie", "Najwyzszy", "Najnizszy", "Zamkniecie", "Wolumen"], axis=1), "Zamkniecie"),
        (BY_FIELD.xs("XYZ", axis=1, level="Ticker", drop_level=False), "XYZ"),
    ],
)
def test_a_download_of_one_asset(frame, name, command):
    assert command(frame) == ([name], 3)


@pytest.mark.parametrize(
    "tickers", [(7203, 6758), ("茅台", "平安"), ("Apple", "Gold"), ("LOW", "BRK-B")], ids=str
)
@pytest.mark.parametrize("form", [None, "{0}_{1}", "{1} {0}", "{1}/{0}"])
def test_any_tickers_and_further_fields_leave_the_closes(tickers, form):
    frame = pd.concat(FIELDS | {"Dividends": CLOSES * 0 + 1, "Stock Splits": CLOSES * 0}, axis=1)
    frame = frame.rename(columns=dict(zip(CLOSES, tickers, strict=True)), level=1)
    if form:
        frame.columns = [form.format(*pair) for pair in frame]
    result = bg.portfolio(frame, method="uniform")
    assert (result.assets, list(result.wealth)) == (list(map(str, tickers)), [1, 1.5, 3])


def test_numbered_fields_are_no_tickers_and_the_note_names_what_is_left_out():
    frame = ONE.set_axis([f"{i}. {name.lower()}" for i, name in enumerate(ONE, 1)], axis=1).assign(Gold=2.0)
    result = bg.portfolio(frame)
    assert (result.assets, result.wealth[-1]) == (["4. close"], 3)
    assert "'Gold'" in result.notes[0]


def test_fields_under_unknown_names_are_told_by_their_moves(rng):
    ticks = 50 * rng.lognormal(0, 0.004, 40 * 25).cumprod().reshape(40, 25)
    bars = {"o": ticks[:, 0], "h": ticks.max(axis=1), "l": ticks.min(axis=1), "c": ticks[:, -1]}
    with pytest.raises(InputError, match=r"'o', 'h', 'l', 'c' move like one asset's.*--asset"):
        bg.portfolio(bars | {"v": rng.uniform(1e5, 1e6, 40)})
    assert bg.portfolio(bars, assets=list(bars)).assets == list(bars)
    twins = {"a": bars["o"], "b": bars["c"], "dear": 3 * bars["c"], "unlisted": np.full(40, np.nan)}
    assert bg.portfolio(twins).assets == list(twins)
    assert (
        len(bg.portfolio(pd.DataFrame(rng.lognormal(0, 0.02, (40, 200)).cumprod(axis=0) * 100)).assets) == 200
    )


def test_an_adjusted_close_that_stops_before_the_close_is_refused():
    table = ONE.assign(**{"Adj Close": [9, 9, np.nan]})
    with pytest.raises(InputError, match=r"row 2: 'Adj Close' is empty.*--asset"):
        bg.portfolio(table)
    assert bg.portfolio(table, assets=["Close"]).wealth[-1] == 3


@pytest.mark.parametrize(
    ("header", "rows", "words"),
    [
        ("<TICKER>,<PER>,<DATE>,<TIME>", "{ticker},D,2031010{k},000000", []),
        ("<TICKER>,<PER>,<DATE>,<TIME>", "{ticker},D,2031010{k},000000", ["--time", "<DATE>"]),
        ("<TICKER>,<PER>,<DATE>,<TIME>", "{ticker},60,20310106,0{k}3000", []),
        ("<ticker>,<DTYYYYMMDD>", "{ticker},2031010{k}", []),
    ],
)
def test_metastock_headers(header, rows, words, tmp_path, capsys):
    lines = [
        rows.format(ticker=ticker, k=k) + f",9,99,1,{close},{1000 + k},0"
        for ticker in CLOSES
        for k, close in enumerate(CLOSES[ticker], 7)
    ]
    (tmp_path / "p.txt").write_text(
        "\n".join([header + ",<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>,<OPENINT>", *lines[::-1]])
    )
    assert main(["portfolio", str(tmp_path / "p.txt"), "--method", "uniform", "--json", *words]) == 0
    figures = json.loads(capsys.readouterr().out)
    assert (list(figures["next_weights"]), figures["wealth"]) == (["LOW", "XYZ"], 3)


def test_a_download_goes_on_day_by_day():
    for frame in (ONE, BY_FIELD, SHAPES["long"]):
        fund = bg.Portfolio(method="uniform")
        wealth = [fund.run(frame[frame.index.get_level_values(0) == day]).wealth[-1] for day in DAYS]
        assert wealth[-1] == 3


def test_tickers_that_are_spelt_like_fields_stay_assets():
    assert bg.portfolio(CLOSES.assign(OPEN=1.0, HIGH=2.0)).assets == ["LOW", "XYZ", "OPEN", "HIGH"]


def test_named_assets_are_the_only_ones(command):
    assert command(ONE, "--asset", "high", "--asset", "Open")[0] == ["High", "Open"]
    assert command(CLOSES.assign(load="5 MW"), "--asset", "XYZ") == (["XYZ"], 3)
    with pytest.raises(InputError, match=r"no column 'XY'.*Did you mean 'XYZ'"):
        bg.portfolio(CLOSES, assets=["XY"])
    with pytest.raises(InputError, match="each asset once"):
        bg.portfolio(CLOSES, assets=["XYZ", "xyz"])
    with pytest.raises(InputError, match="an array has no names"):
        bg.portfolio(np.ones((2, 2)), assets=["XYZ"])


def test_two_prices_for_one_ticker_and_day_name_both_rows():
    with pytest.raises(InputError, match="row 0 and row 6 are both prices of 'XYZ'"):
        bg.portfolio(pd.concat([SHAPES["long"], SHAPES["long"][:1]]))


def test_a_name_is_never_a_pattern(command):
    frame = CLOSES.rename(columns={"LOW": "^index in $", "XYZ": "*"}).rename_axis("^day$")
    assert command(frame.astype(int), "--output", "/dev/null") == (["^index in $", "*"], 3)
    assert list(bg.portfolio(frame).table.columns[[0, -2]]) == ["^day$", "weight_^index in $"]


@pytest.mark.parametrize("name", ["date", "Monat"])
def test_months_that_look_like_numbers_are_the_time(name, command):
    frame = CLOSES.set_axis(pd.Index(["11.2019", "12.2019", "01.2020"], name=name))
    assert command(frame[::-1]) == (["LOW", "XYZ"], 3)
