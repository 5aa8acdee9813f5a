"""Learners: a rule with its state, the loop that plays rounds, and the regret."""

from bregman.learners.base import Learner
from bregman.learners.experts import BOA, FixedShare, MLPoly
from bregman.learners.mirror import FTL, FTRL, OMD
from bregman.learners.newton import ONS
from bregman.learners.proximal import FTRLProximal
from bregman.learners.run import Run

__all__ = ["BOA", "FTL", "FTRL", "OMD", "ONS", "FTRLProximal", "FixedShare", "Learner", "MLPoly", "Run"]
