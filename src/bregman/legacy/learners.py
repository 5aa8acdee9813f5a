"""The names in release 0.1's pickles of learners and their runs."""

from abc import ABC
from typing import Any


def _homes(module: str, *names: str, **renamed: str) -> dict[str, str]:
    return {
        old: f"bregman.learners{module}:{new}"
        for old, new in ({name: name for name in names} | renamed).items()
    }


MOVED: dict[str, dict[str, str]] = {
    "bregman.learners.exact": {"TrueStanding": f"{__name__}:Standing"},
    "bregman.learners.experts": _homes("", "BOA", "FixedShare", "MLPoly"),
    "bregman.learners.mirror": _homes("", "FTL", "FTRL", "OMD"),
    "bregman.learners.newton": _homes("", "ONS"),
    "bregman.learners.proximal": _homes("", "FTRLProximal"),
    "bregman.learners.run": _homes(".data", Data="RunData")
    | {"Run": f"{__name__}:ReleasedRun", "Standing": f"{__name__}:Standing"},
    "bregman.rules.adagrad": _homes(".adagrad", DiagonalAdaGrad="DiagonalAdaGradRule"),
    "bregman.rules.boa": _homes(".boa", "BOARule"),
    "bregman.rules.descent": {"Descent": f"{__name__}:Descent"},
    "bregman.rules.fixed_share": _homes(".fixed_share", "FixedShareRule"),
    "bregman.rules.hedge": _homes(".eg", Hedge="FusedEGRule"),
    "bregman.rules.leader": _homes(".ftl", Leader="FTLRule"),
    "bregman.rules.memory": _homes(".state", Memory="StateBuffer"),
    "bregman.rules.mlpoly": _homes(".mlpoly", "MLPolyRule"),
    "bregman.rules.newton": _homes(".ons", NewtonRule="ONSRule"),
    "bregman.rules.past": _homes(".full_losses.past", "Past", Observed="ObservedLoss", Table="LossTable")
    | _homes(".data", Function="LossFunction"),
    "bregman.rules.proximal": _homes(".ftrl_proximal", "ProximalRule"),
    "bregman.rules.regularized": _homes(".full_losses.regularized", RegularizedLeader="FullLossFTRLRule"),
    "bregman.rules.strongly_convex": _homes(".strongly_convex", "StronglyConvexRule"),
}


def _become(old: object, cls: type, **attributes: Any) -> None:
    vars(old).update(attributes)
    old.__class__ = cls


class Descent(ABC):  # noqa: B024  (an object can only change to a class with the same root)
    """One class held FTRL, stabilized OMD and plain OMD, and numbered them in ``form``."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        from bregman.learners.ftrl import FTRLRule
        from bregman.learners.omd import OMDRule, StabilizedOMDRule

        kept = {name: state[name] for name in ("domain", "geometry", "anchor", "rate")}
        _become(self, (FTRLRule, StabilizedOMDRule, OMDRule)[state["form"]], **kept)


class Standing:
    """Now a ``RegretCertificate``."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        from bregman.learners.full_losses.learner import TrueRegretCertificate
        from bregman.learners.result import RegretCertificate

        state["state"] = state.pop("memory")
        _become(self, TrueRegretCertificate if "past" in state else RegretCertificate, **state)


class ReleasedRun:
    """A run kept its data only if its regret needed them, and nothing to replay its rounds from."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        from bregman.learners import Run

        renamed = {"_standing": "_certificate", "_watched": "_source", "_paid": "_total"}
        state = {renamed.get(name, name): value for name, value in state.items()}
        _become(self, Run, **state, _replay=None, _needs_data=state["_source"] is not None)
