"""The stages that a table of forecasts goes through. Start reading here.

1. Panel: ``to_panel`` turns whatever came in into checked arrays.
2. Schedule: ``plan`` orders the rows with those still pending, and says which outcomes each may use.
3. Run: the model predicts each row, and learns from each outcome as soon as it may.
4. Calibrate: ``calibrate`` puts intervals around the predictions, if levels were asked for.
5. Result: a ``Combination`` works out scores and weights from the ``Run`` when they are read.

``Combiner._run`` takes the first step and the last. No stage changes the state: ``State.advance`` does that
afterwards, so a call that raises changes nothing.
"""

from bregman.forecasts.intervals import calibrate
from bregman.forecasts.options import Options
from bregman.forecasts.panel import Panel
from bregman.forecasts.run import Run
from bregman.forecasts.schedule import Schedule
from bregman.forecasts.schedule.planning import plan
from bregman.forecasts.state import State


def run_stages(panel: Panel, state: State, options: Options, *, remember: bool) -> Run:
    """Stages 2 to 4. With ``remember``, the run also has all that the state needs to advance."""
    return run_schedule(plan(panel, state, options), state, remember=remember)


def run_schedule(schedule: Schedule, state: State, *, remember: bool) -> Run:
    """Stages 3 and 4, which a replay runs again."""
    outputs = state.model.run(schedule, remember)
    intervals = calibrate(schedule, outputs, state.calibration) if schedule.options.level else None
    return Run(schedule, outputs, intervals, state.absences)
