"""Online learners. Each algorithm has one file, with its update, its state, its bound and its public class.

Start with ``omd`` and ``ftrl``, which show the three steps of mirror descent. ``rule`` is the interface that every
algorithm meets, ``loop`` plays the rounds, and ``base`` and ``result`` are what users hold.
"""

from bregman.learners.ader import Ader
from bregman.learners.bandit import Bandit
from bregman.learners.base import STATE_KIND as STATE_KIND
from bregman.learners.base import Learner
from bregman.learners.boa import BOA
from bregman.learners.coin_betting import CoinBetting
from bregman.learners.fixed_share import FixedShare
from bregman.learners.ftl import FTL
from bregman.learners.ftrl import FTRL
from bregman.learners.ftrl_proximal import FTRLProximal
from bregman.learners.mlpoly import MLPoly
from bregman.learners.omd import OMD
from bregman.learners.ons import ONS
from bregman.learners.result import Run

__all__ = [
    "BOA",
    "FTL",
    "FTRL",
    "OMD",
    "ONS",
    "Ader",
    "Bandit",
    "CoinBetting",
    "FTRLProximal",
    "FixedShare",
    "Learner",
    "MLPoly",
    "Run",
]
