# mypy: ignore-errors
# ruff: noqa: F401
from collections import namedtuple

from bregman.learners import rule
from bregman.learners.rule import ROUNDS, restrict, rounded_up
from bregman.learners.state import StateBuffer, as_record
from bregman.rules import with_former_names

PAID, RulePart = rule.LINEAR_LOSS, rule.RuleStruct
FormerSums = namedtuple("FormerSums", "ledger gradients latest totals")


def Sums(ledger, gradients, latest):
    return FormerSums(ledger, gradients, latest, as_record(ledger, rule.Totals))


def rule_struct(cls):
    return with_former_names(rule.rule_struct(cls))


class Rule(rule.Rule):
    scalars = ()

    def new_state(self, more=None):
        state = StateBuffer(self.scalars, {"weights": (self.domain.d,), **self.arrays(), **(more or {})})
        self.begin(state)
        return state
