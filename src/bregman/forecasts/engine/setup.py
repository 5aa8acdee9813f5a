"""The engine's arrays, and its compiled form, for one set of options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bregman import losses
from bregman.checks import Array
from bregman.compiled.lanes import WIDTH
from bregman.forecasts.engine import corrections, mix, stake, zeros
from bregman.forecasts.engine.guard import Guard, Track
from bregman.forecasts.engine.moments import Parabolas
from bregman.forecasts.engine.pool import Pool
from bregman.forecasts.engine.rounds import BATCH, MEMBERS, Engine
from bregman.forecasts.engine.row_arrays import RowArrays
from bregman.forecasts.engine.solver import Solver
from bregman.forecasts.members import members_for
from bregman.forecasts.members.base import MOMENTS, Member, PanelMoments
from bregman.forecasts.memory import EXTRA, PRESENT, Layout, Layouts, Memory, Scope, prefixed, records, under
from bregman.forecasts.options import Options

# Past the first number of forecasters a series keeps no d x d matrix of its own, and past the second nor does
# the panel.
FEW_FORECASTERS, MANY_FORECASTERS = 32, 128
# Outcomes of these are labels, which are never wild.
_LABELS = (losses.LOG, losses.LOGISTIC, losses.HINGE, losses.LOG_WEALTH)

_LAYOUTS = {
    "tracks": Layout(Scope.SERIES, (len(Track.keys),)),
    "proofs": Layout(Scope.SERIES, ("forecaster",)),
    "misses": Layout(Scope.SERIES, ("forecaster",)),
    "counts": Layout(Scope.PANEL, (1,)),
    "new_counts": Layout(Scope.NEWS, (2,)),
    "by_band": Layout(Scope.NEWS, ("band", *MOMENTS)),
    **dict.fromkeys(("news", "lesson", "tableau"), Layout(Scope.SCRATCH, MOMENTS)),
    **dict.fromkeys(("z", "present"), Layout(Scope.SCRATCH, ("forecaster",))),
    "own": Layout(Scope.SCRATCH, ("member", "forecaster")),
    "columns": Layout(Scope.SCRATCH, ("forecaster", "member")),
    "masses": Layout(Scope.SCRATCH, ("member",)),
    "column": Layout(Scope.SCRATCH, ("moment",)),
    "batch": Layout(Scope.SCRATCH, (BATCH, WIDTH)),
    "batch_z": Layout(Scope.SCRATCH, (BATCH, 2, "forecaster")),
    "sorting": Layout(Scope.SCRATCH, (2, "forecaster")),
}


@dataclass(frozen=True)
class Setup:
    """``names`` are the forecasters'."""

    options: Options
    names: Sequence[str]

    @cached_property
    def members(self) -> list[Member]:
        """The members."""
        prior = self.options.prior
        return members_for(
            self.options.contexts, [prior.get(name, 0.0) for name in self.names] if prior else None
        )

    @property
    def note_width(self) -> int:
        """The length of a row's note."""
        return MEMBERS + len(self.members) + WIDTH * self.options.corrects

    def layouts(self) -> Layouts:
        """All arrays, by name."""
        layouts = _LAYOUTS | prefixed("mix", mix.LAYOUTS) | prefixed("corrections", corrections.LAYOUTS)
        layouts |= prefixed("stake", stake.LAYOUTS) | prefixed("zeros", zeros.LAYOUTS)
        for member in self.members:
            layouts |= prefixed(member.name, member.layouts())
        return layouts

    def new_memory(self, panels: int) -> Memory:
        """Before the first row."""
        d, members = len(self.names), len(self.members)
        sizes = {
            "output": len(self.options.loss_parts()),
            "series": 0,
            "panel": panels,
            "band": 1,
            "loss_moment": PRESENT,
        }
        sizes |= {
            "member": members,
            "member_moment": EXTRA + members,
            "value": 0,
            "own_value": 1,
            "prior_horizon": 0,
        }
        return Memory.new(self.layouts(), **sizes, **forecaster_sizes(d, EXTRA + d, EXTRA + d))

    def build(
        self, output: int, rows: RowArrays, arrays: Mapping[str, Array], *, spreads: bool = True
    ) -> Engine:
        """The engine, on these rows and arrays."""
        options, members, loss = self.options, self.members, self.options.loss_parts()[output]
        kind, own = losses.kind_of(loss), under("mix", arrays)
        anchor = np.array(
            [member.name == "prior" if options.prior else member.start for member in members], float
        )
        tracks, scratch = records(arrays["tracks"], Track), arrays["sorting"].reshape(-1)
        screens = options.guard, options.guard and kind not in _LABELS, options.prior is not None
        own |= {"anchor": anchor / anchor.sum()}
        own["panel"] = PanelMoments(mix.FADING, own["panel"], own["rounds"])
        theirs = under("corrections", arrays)
        theirs |= {name: records(theirs[name], corrections.Gate) for name in ("gate", "gate_news")}
        theirs["trails"] = records(theirs["trails"], corrections.Trail)
        least = np.ones_like(arrays["masses"])
        least[: len(members)] = [1e-300 if member.fills else 1.0 for member in members]
        return Engine(
            # No parabola follows the log loss near 0 and 1. The Brier score rewards the same probabilities.
            Parabolas(loss, kind in (losses.SQUARED, losses.LOG)),
            options.corrects,
            spreads,
            any(member.by_row for member in members),
            rows,
            # Under the absolute and pinball losses, 0 is often the right forecast of sparse demand.
            _filled(zeros.Zeros, under("zeros", arrays) | {"applies": kind == losses.SQUARED}),
            Guard(*screens, tracks, arrays["proofs"], arrays["misses"], scratch),
            tuple(member.struct(under(member.name, arrays)) for member in members),
            _filled(mix.Mix, own),
            _filled(stake.Stake, under("stake", arrays)),
            _filled(corrections.Corrections, theirs),
            Solver(arrays["tableau"], arrays["column"]),
            Pool(arrays["own"], arrays["columns"], least, arrays["masses"]),
            *(
                arrays[name]
                for name in (
                    "counts",
                    "new_counts",
                    "news",
                    "by_band",
                    "lesson",
                    "z",
                    "present",
                    "batch",
                    "batch_z",
                )
            ),
        )


def forecaster_sizes(d: int, moment: int, own_moment: int) -> dict[str, int]:
    """The axes that go by the number of forecasters, given their lengths so far. A Q that was dropped stays so."""
    return {
        "forecaster": d,
        "moment": EXTRA + d if moment > EXTRA and d <= MANY_FORECASTERS else EXTRA,
        "own_moment": EXTRA + d if own_moment and d <= FEW_FORECASTERS else 0,
    }


def _filled(struct: Any, parts: Mapping[str, Any]) -> Any:
    return struct(*(parts[name] for name in struct._fields))
