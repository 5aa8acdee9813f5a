"""The members of the engine. To add one, write its file and list it in `members_for`."""

from collections.abc import Sequence

from bregman.forecasts.members.averages import Mean, Median
from bregman.forecasts.members.base import Member
from bregman.forecasts.members.context import Context
from bregman.forecasts.members.form import Form
from bregman.forecasts.members.hedge import Hedge
from bregman.forecasts.members.horizon import Horizon
from bregman.forecasts.members.leader import Leader
from bregman.forecasts.members.prior import Prior


def members_for(contexts: int, prior: Sequence[float] | None) -> list[Member]:
    """The members, in the order that saved files have them. The last is the one that is trusted without evidence."""
    return [
        Leader("slow", fading=1.0, panel_rows=15.0),
        Leader("fast", fading=0.7, panel_rows=5.0),
        Hedge(),
        Horizon(),
        Form(),
        *map(Context, range(contexts)),
        Mean(),
        Median(),
        *([] if prior is None else [Prior(prior)]),
    ]
