"""Drive one of SciPy's integrators along a form of the flow.

The path is followed in segments, each with a fresh integrator. A segment ends when the point has drifted from its
constraint and is put back, when its scale has changed so that the tolerances are stale, or when a trial
point fell where the flow is undefined.
"""

import warnings
from collections.abc import Iterator

import numpy as np
import scipy.integrate

from bregman.checks import Array
from bregman.errors import NumericalError
from bregman.flows.constraints import FEASIBLE
from bregman.flows.forms import TINY, FlowForm
from bregman.flows.metric import Metric

METHODS = ("LSODA", "DOP853", "RK45", "Radau", "BDF")
_STALE = 100.0
# The flow has stalled if so many steps advance the time by no more than this share.
_PATIENCE, _PROGRESS = 3000, 1e-6
# So many segments in a row may drift from the constraint at once.
_MOST_DRIFTS = 50
_DRIFTING = "It leaves the constraint at every step. Check that the Jacobian is the derivative of its value."
_UNBOUNDED = "It may run off to infinity there, or the gradient may not be smooth."
_USE_MIRROR = 'Use form="mirror", which keeps the dual point.'


class Integrator:
    """The state ``x`` of a form at time ``t``, and the states at the ``times`` passed so far."""

    def __init__(self, form: FlowForm, times: Array, method: str, tolerance: float) -> None:
        self.form, self.problem, self.times = form, form.problem, times
        self.method, self.tolerance = getattr(scipy.integrate, method), tolerance
        self.size = float(np.abs(self.problem.start).max()) or 1e-12
        self.t, self.x = 0.0, form.start
        self.states = [self.x] * int(np.searchsorted(times, 0.0, "right"))
        self.fault: str | None = None
        self.step_size: float | None = None
        self.drifts = 0

    def run(self) -> list[Array]:
        if len(self.states) < len(self.times):
            self.form.velocity(self.x)  # A faulty gradient should fail here, not inside an integrator.
            self._refuse_a_stuck_start()
        steps, mark = 0, 0.0
        while len(self.states) < len(self.times):
            began = self.t
            for _ in self._segment():
                steps += 1
                if steps % _PATIENCE == 0:
                    if self.t - mark <= _PROGRESS * self.t:
                        raise self._failure(_UNBOUNDED)
                    mark = self.t
            if self.fault is not None:
                self.step_size = (self.step_size or self.times[-1]) / 8
                if self.step_size <= max(1e-15 * self.t, TINY):
                    raise self._failure(self.fault)
            elif self.t == began and len(self.states) < len(self.times):
                raise self._failure(_UNBOUNDED)
        return self.states

    def _segment(self) -> Iterator[None]:
        """Take steps from the present state. The segment has a clock of its own, which resolves short steps."""
        self.x = self._retracted(self.x)
        began, remaining = self.t, self.times[-1] - self.t
        resolution = self._resolution(self.form.point(self.x))
        first = None if self.fault is None or self.step_size is None else min(self.step_size, remaining)
        self.fault, atol = None, self.tolerance * resolution / _STALE
        solver = self.method(
            self._velocity, 0.0, self.x.copy(), remaining, rtol=self.tolerance, atol=atol, first_step=first
        )
        steps = 0
        while solver.status == "running":
            steps += 1
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "lsoda")
                solver.step()
            if solver.status == "failed" or not np.isfinite(solver.y).all():
                self.fault = self.fault or _UNBOUNDED
            if self.fault is not None:
                return
            try:
                w = self.form.point(solver.y)
            except NumericalError as error:
                self.fault = str(error)
                return
            self.t = self.times[-1] if solver.status == "finished" else began + solver.t
            self.x, self.step_size = solver.y.copy(), solver.step_size
            self.size = max(self.size, float(np.abs(w).max()))
            self._watch_limits(w)
            due = self.times[len(self.states) : np.searchsorted(self.times, self.t, "right")]
            if len(due):
                self.states += map(self._retracted, solver.dense_output()(due - began).T.copy())
            yield
            stale = np.abs(np.log(self._resolution(w) / resolution)).max() > np.log(_STALE)
            if self._drifted(w):
                self.drifts = self.drifts + 1 if steps <= 3 else 0
                if self.drifts > _MOST_DRIFTS:
                    raise self._failure(_DRIFTING)
                return
            if stale:
                return

    def _velocity(self, t: float, x: Array) -> Array:
        """Note a failure and go on, since an exception cannot cross every integrator."""
        try:
            velocity = self.form.velocity(x)
        except NumericalError as error:
            self.fault = str(error)
        else:
            if np.isfinite(velocity).all():
                return velocity
            self.fault = _UNBOUNDED
        return np.zeros(len(x))

    def _resolution(self, w: Array) -> Array:
        """The scale of each variable, such that an error in it means the same error in θ in every form."""
        unit = self.problem.dual_unit(np.clip(w, *self.problem.limits), self.size)
        return np.maximum(unit * self.form.response(self.x, w), TINY)

    def _retracted(self, x: Array) -> Array:
        return self.form.retract(x, max(self.tolerance / 10, 1e-13) * self.size)

    def _drifted(self, w: Array) -> bool:
        surface = self.problem.surface
        return surface is not None and len(surface.unmet(w, 100 * self.tolerance * self.size)) > 0

    def _refuse_a_stuck_start(self) -> None:
        w, geometry = self.problem.start, self.problem.geometry
        if self.form.stops_at_edges:
            stuck = (Metric.at(geometry, w).diagonal == 0) & np.isfinite(geometry.link(w))
            if stuck.any():
                i = int(stuck.argmax())
                raise self._failure(f"This form never moves w[{i}] from {w[i]:g}. {_USE_MIRROR}")

    def _watch_limits(self, w: Array) -> None:
        problem, surface = self.problem, self.problem.surface
        if surface is not None and (i := surface.first_outside(w, FEASIBLE * self.size)) is not None:
            raise self._failure(
                f"w[{i}] has left {surface.source}, since {problem.geometry} does not keep it inside. Use a "
                "geometry with the same limits, such as Entropy() or FermiDirac(lower, upper), or Affine(A, b) "
                "for the whole plane."
            )
        if not self.form.stops_at_edges:
            return
        gap, first_gap = np.abs(w - problem.limits), np.abs(problem.start - problem.limits)
        reached = np.isfinite(problem.ends) & (gap <= 1e-10 * first_gap)
        # An edge that is only approached does harm once rounding has hidden how near w came, and w turns back.
        blurred = (gap < 1e-6 * np.abs(problem.limits) + TINY) & (gap < first_gap / 2)
        if blurred.any():
            g = self.form.tangent(self.x, w, problem.gradient(w))
            reached |= blurred & (np.array([-g, g]) > 1e-6 * np.abs(g).max())
        if reached.any():
            side, i = np.argwhere(reached)[0]
            raise self._failure(
                f"w[{i}] has reached {problem.limits[side, i]:g}, the edge of {problem.geometry}, and this "
                f"form cannot tell when it would leave. {_USE_MIRROR}"
            )

    def _failure(self, reason: str) -> NumericalError:
        return NumericalError(f"The flow cannot be followed past t = {self.t:.6g}. {reason}")
