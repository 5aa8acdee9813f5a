"""The named rules, with which each stream, a series at one horizon, has weights of its own."""

from bregman.domains import Simplex
from bregman.errors import IncompatibleError, InputError
from bregman.forecasts.methods.averages import Average
from bregman.forecasts.methods.base import Method
from bregman.forecasts.methods.learning import Learning
from bregman.forecasts.methods.tracking import SHARE, Tracking
from bregman.forecasts.options import Options
from bregman.geometries import Euclidean
from bregman.learners import BOA, FTRL, OMD, FixedShare, Learner, MLPoly
from bregman.rates import AdaGrad


def method_for(options: Options, d: int) -> Method:
    """The method that ``options`` ask for, over ``d`` forecasters."""
    method, rate = options.method, options.rate
    if isinstance(method, Learner):
        if method.domain.d != d:
            raise IncompatibleError(
                f"{method} has {method.domain.d} weights, but there are {d} forecasters. Give it that many; "
                "only a method given by name can make room for new ones."
            )
        return Learning(method._rule, centered=False, start=method._state)
    match method:
        case "mean" | "median" | "linear-pool":
            return Average(d, median=method == "median")
        case "mlpoly":
            return Learning(MLPoly(d)._rule, centered=False)
        case "eg":
            return Learning(FTRL(Simplex(d), rate=rate or AdaGrad())._rule, centered=rate is None)
        case "adahedge":
            return Learning(FTRL(Simplex(d))._rule, centered=True)
        case "ogd":
            return Learning(OMD(Simplex(d), Euclidean(), rate=rate)._rule, centered=True)
        case "boa":
            return Learning(BOA(d)._rule, centered=True)
        case "fixed-share":
            fixed = isinstance(rate, float) and FixedShare(d, rate=rate, share=SHARE)._rule
            return Learning(fixed or Tracking(d), centered=True)
        case _:
            raise InputError(f"There is no method {method!r} that gives each series weights of its own.")
