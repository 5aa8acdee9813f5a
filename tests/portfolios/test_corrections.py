"""A last day that is sent again with other values."""

import warnings

import pytest

import bregman as bg

pytestmark = pytest.mark.filterwarnings("ignore:The move of")


def days(a, start=1, b=100):
    return {"date": list(range(start, start + len(a))), "A": a, "B": [b] * len(a)}


@pytest.mark.parametrize(
    ("sent", "again", "booked", "then", "growth"),
    [
        ([100, None], [100, 150], 1, 300, 1.5),
        ([100, 100], [25, 25], 1, 25, 1),
        ([100, 1000], [100, 100], 5.5, 200, 1.5),
        ([100, 0], [100, 100], 0.5, 200, 1.5),
        ([100, 100], [100, 0], 1, 200, 1),
        ([100, None], [100, 0], 1, 200, 1),
        ([100, 100], [100, None], 1, 200, 1.5),
    ],
)
@pytest.mark.parametrize("at_once", [False, True])
def test_the_next_move_starts_from_the_correction(sent, again, booked, then, growth, at_once, tmp_path):
    fund = bg.Portfolio(method="uniform")
    fund.run(days(sent))
    result = fund.run(days([*again, then] if at_once else again))
    assert "2 have changed for 'A'. The wealth already booked stands." in result.notes[0]
    if not at_once:
        fund.save(tmp_path / "s")
        result = bg.load(tmp_path / "s").run(days([then], start=3))
    assert list(result.wealth) == [booked, booked * growth]


def test_a_price_that_is_filled_in_can_be_bought_and_is_noted_once():
    fund = bg.Portfolio(method="uniform")
    assert list(fund.run(days([100, None])).next_weights) == [0, 1]
    assert list(fund.run(days([100, 150])).next_weights) == [0.5, 0.5]
    assert fund.run(days([100, 150])).notes == []


def test_a_corrected_relative_is_noted():
    fund = bg.Portfolio(method="uniform", relatives=True)
    fund.run(days([1, 3], b=1))
    result = fund.run(days([1, 1, 2], b=1))
    assert result.notes == ["The values of 2 have changed for 'A'. The wealth already booked stands."]
    assert list(result.wealth) == [2, 3]


@pytest.mark.parametrize("options", [{}, {"hold_gaps": True}, {"relatives": True}])
def test_a_late_price_warns_if_the_asset_was_held_and_has_moved(options):
    def resend(sent, again):
        fund = bg.Portfolio(method="uniform", **options)
        fund.run(days(sent, b=1))
        fund.run(days(again, b=1))

    with pytest.warns(bg.DataWarning, match="move of 'A' on 2 is lost"):
        resend([1, None], [1, 1.5])
    with warnings.catch_warnings(action="error"):
        resend([1, None], [1, 1])
        resend([None, None], [None, 1.5])
        resend([1, 2], [1, 1.5])
