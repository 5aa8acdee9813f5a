"""The former names of what is now in ``bregman.learners``."""

# mypy: ignore-errors
from bregman.compiled import jit
from bregman.learners import Learner, rule
from bregman.learners.adagrad import DiagonalStruct
from bregman.learners.boa import BOAStruct
from bregman.learners.eg import FusedEGStruct
from bregman.learners.fixed_share import FixedShareStruct
from bregman.learners.ftrl import FTRLStruct
from bregman.learners.mirror_rule import MirrorRule
from bregman.learners.mlpoly import MLPolyStruct
from bregman.learners.omd import OMDStruct
from bregman.learners.ons import ONSStruct


def with_former_names(cls):
    for old, new in ("look", "scan_row"), ("follow", "update"), ("settle", "finalize"):
        setattr(cls, old, getattr(cls, new))
    return jit.jit_struct(cls)


for _cls in (
    BOAStruct,
    FusedEGStruct,
    FixedShareStruct,
    FTRLStruct,
    MLPolyStruct,
    OMDStruct,
    ONSStruct,
    DiagonalStruct,
):
    with_former_names(_cls)
rule.Rule.memory = lambda self, more=None: self.new_state(more)
Learner._memory = property(lambda self: self._state)
MirrorRule.reach = property(lambda self: self.max_divergence)
