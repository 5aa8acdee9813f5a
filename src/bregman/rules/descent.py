# mypy: ignore-errors
from bregman.learners.mirror_rule import DescentRule
from bregman.legacy import learners


class _Like(type(learners.Descent)):
    def __instancecheck__(cls, rule):
        return isinstance(rule, DescentRule)


class Descent(learners.Descent, metaclass=_Like):
    pass
