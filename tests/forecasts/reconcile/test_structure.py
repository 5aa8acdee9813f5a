import json

import pandas as pd
import polars as pl
import pytest

from bregman.errors import InputError
from bregman.forecasts.reconcile.structure import Hierarchy, checked_hierarchy

IDS = ["all", "north", "south", "tea", "rum", "nt", "nr", "st"]
COLUMNS = {"nt": [1, 1, 0, 1, 0, 1, 0, 0], "nr": [1, 1, 0, 0, 1, 0, 1, 0], "st": [1, 0, 1, 1, 0, 0, 0, 1]}
TABLE = pl.DataFrame({"unique_id": IDS, **COLUMNS})
PARTS = {
    "all": ["nr", "nt", "st"],
    "north": ["nr", "nt"],
    "south": ["st"],
    "tea": ["nt", "st"],
    "rum": ["nr"],
}


def test_paths_imply_their_aggregates():
    hierarchy = Hierarchy("/", ["b/x/1", "a", "b/y", "b/x/2", "b"])
    assert hierarchy.labels == ["b/x", "b", "a", "b/x/1", "b/x/2", "b/y"]
    assert hierarchy.sums.toarray().tolist() == [[0, 1, 1, 0], [0, 1, 1, 1]]
    assert hierarchy.nodes.tolist() == [3, 2, 5, 4, 1]
    assert hierarchy.levels.tolist() == [2, 1, 3, 3, 3, 3]


@pytest.mark.parametrize(
    "given",
    [
        TABLE,
        TABLE.select("st", "unique_id", pl.col("nt").cast(pl.Boolean), pl.col("nr").cast(pl.Float32)),
        TABLE.rename({"unique_id": "node"}).with_columns(remarks=pl.lit("checked")),
        pd.DataFrame({"unique_id": IDS, **COLUMNS}),
        pd.DataFrame(COLUMNS, index=IDS),
        PARTS | {"all": ["north", "south"]},
        json.loads(json.dumps(checked_hierarchy(TABLE))),
    ],
)
def test_every_form_of_a_summing_table_is_the_same_option(given):
    assert checked_hierarchy(given) == PARTS


def test_crossed_groups_are_levels_of_their_own():
    hierarchy = Hierarchy(checked_hierarchy(TABLE), IDS)
    assert hierarchy.levels[hierarchy.nodes].tolist() == [1, 2, 2, 3, 3, 4, 4, 4]


@pytest.mark.slow
@pytest.mark.parametrize("sparse", [False, True])
def test_what_hierarchicalforecast_writes_is_read(sparse):
    utils = pytest.importorskip("hierarchicalforecast.utils")
    sales = pd.DataFrame({"a": ["n", "n", "s"], "b": ["t", "r", "t"], "ds": 1, "y": [1.0, 2, 4]})
    table, summing, tags = utils.aggregate(sales, [["a"], ["b"], ["a", "b"]], sparse_s=sparse)
    hierarchy = Hierarchy(checked_hierarchy(summing), list(table["unique_id"]))
    y = table["y"].to_numpy()[hierarchy.nodes.argsort()]
    assert (hierarchy.sums @ y[hierarchy.aggregates :]).tolist() == y[: hierarchy.aggregates].tolist()
    assert hierarchy.levels[hierarchy.nodes].tolist() == [
        k for k, ids in enumerate(tags.values(), 1) for _ in ids
    ]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("", "not an empty string"),
        ("|", "no series' id holds that"),
        (3, "or a summing table"),
        ([["a"]], "or a summing table"),
        (TABLE.with_columns(nt=pl.col("nt") / 2), "column 'nt' holds 0.5 in the row for 'all'"),
        (TABLE.with_columns(nt=None), "column 'nt' holds"),
        (TABLE.with_columns(north=1), "its row is not just a 1 in that column"),
        (pl.concat([TABLE, TABLE]), "one row for each series"),
        (TABLE.drop("st"), "no bottom series is a part of 'south'"),
        (TABLE.filter(pl.col("unique_id") != "tea"), "no row for the series 'tea'"),
        ({"a": ["b"], "b": ["a"]}, "a part of itself"),
        ({"a": ["b", "c"], "b": ["c"]}, "count none twice"),
        ({"a": "b"}, "a list of parts"),
    ],
)
def test_a_bad_hierarchy_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        Hierarchy(checked_hierarchy(given), IDS)
