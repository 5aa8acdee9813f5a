"""The members together: pass each of them what has happened, and gather their weights."""

from typing import Any, NamedTuple

from numba import literal_unroll

from bregman.checks import Array
from bregman.compiled import jitable
from bregman.compiled.lanes import (
    WIDTH,
    load_whole,
    store_whole,
    with_lane,
)
from bregman.forecasts.engine.solver import Solver
from bregman.forecasts.members.base import Lesson, News, Occasion


class Pool(NamedTuple):
    """The members' weights: a row for each in ``own``, and in ``columns`` the same transposed.

    The weights that are present are divided by their sum, ``masses``, which is taken as at least ``least``.
    """

    own: Array
    columns: Array
    least: Array
    masses: Array


@jitable
def teach_members(members: Any, lesson: Lesson) -> None:
    for member in literal_unroll(members):
        member.learn(lesson)


@jitable
def share_news(members: Any, news: News, solver: Solver) -> None:
    for member in literal_unroll(members):
        member.share(news, solver)


@jitable
def weigh_members(members: Any, occasion: Occasion, solver: Solver, pool: Pool) -> None:
    k = 0
    for member in literal_unroll(members):
        if member.weigh(occasion, solver, pool.own[k]):
            _transpose(pool, k)
        k += 1  # noqa: SIM113  (Numba unrolls no enumerate)


@jitable
def _transpose(pool: Pool, k: int) -> None:
    """Whole vectors are written, since reading back a partly written one is slow."""
    lane = k % WIDTH
    for i in range(len(pool.columns)):
        store_whole(
            pool.columns[i], k - lane, with_lane(load_whole(pool.columns[i], k - lane), lane, pool.own[k, i])
        )
