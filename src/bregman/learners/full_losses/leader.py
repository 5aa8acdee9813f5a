"""Find the leader: the minimizer of the past losses and any regularizer, by the most exact method that fits."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bregman.checks import Array
from bregman.domains import Domain, Reals
from bregman.errors import NumericalError
from bregman.geometries import Euclidean, Geometry, Mahalanobis
from bregman.learners.full_losses.past import Past
from bregman.solve import results, steps
from bregman.solve.hindsight import best_fixed
from bregman.solve.minimization import minimize

# Gaps relative to the size of the losses: what a solve aims for, and what it must reach.
_AIM, _ACCEPTABLE = 1e-12, 1e-7


class Regularizer(NamedTuple):
    """D(w, anchor)/rate."""

    geometry: Geometry
    anchor: Array
    anchor_link: Array
    rate: float

    @property
    def matrix(self) -> Array | None:
        """The Hessian, if it is constant."""
        if not isinstance(self.geometry, Euclidean | Mahalanobis):
            return None
        hessian = self.geometry.hessian(self.anchor) / self.rate
        return np.diag(hessian) if hessian.ndim == 1 else hessian


def leader(past: Past, regularizer: Regularizer | None, domain: Domain, start: Array) -> Array | None:
    """The minimizer on ``domain``, searched for from ``start``; None if the sum falls without end."""
    past.check_unchanged()
    if regularizer and isinstance(regularizer.geometry, Euclidean):
        linear = past.linear - regularizer.anchor / regularizer.rate
        past, regularizer = replace(past, linear=linear, ridge=past.ridge + 1 / regularizer.rate), None
    found = None if past.observed else _exactly(past, regularizer, domain, start)
    if found is None:
        return _by_search(past, regularizer, domain, start)
    return found if np.isfinite(found).all() else None


def _exactly(past: Past, regularizer: Regularizer | None, domain: Domain, start: Array) -> Array | None:
    """The minimizer, which may be infinite, or None if the sum has no structure to use."""
    tables = past.all_tables()
    if not (tables or regularizer):
        return (
            steps.nearest(domain, -past.linear / past.ridge) if past.ridge else _lowest(past, domain, start)
        )
    if regularizer and not (tables or past.ridge):
        theta = regularizer.anchor_link - regularizer.rate * past.linear
        return regularizer.geometry.inverse_link(theta, domain)
    matrix = regularizer.matrix if regularizer else 0.0
    if matrix is not None and not past.tables and (regularizer or past.ridge):
        hessian = matrix + past.ridge * np.eye(domain.d) + sum(2 * table.X.T @ table.X for table in tables)
        gradient = past.at(start)[1] + (matrix @ (start - regularizer.anchor) if regularizer else 0.0)
        return steps.model_minimum(domain, hessian, gradient, start)
    level = np.ptp(past.linear) == 0 if domain.sums_to_one else not past.linear.any()
    if regularizer or len(tables) > 1 or not level:
        return None
    _, X, y = table = tables[0]
    best = best_fixed(X, y, table.struct, past.ridge / max(len(X), 1), domain, start=start)
    return best.point if best.value > -np.inf else np.full(domain.d, np.inf)


def _lowest(past: Past, domain: Domain, start: Array) -> Array:
    return domain.linear_minimum(past.linear)[1] if past.linear.any() else start


def _by_search(past: Past, regularizer: Regularizer | None, domain: Domain, start: Array) -> Array | None:
    def objective(w: Array) -> tuple[float, Array]:
        value, gradient = past.at(w)
        if regularizer:
            geometry, anchor, anchor_link, rate = regularizer
            pull = np.where(domain.lower < domain.upper, geometry.link(w) - anchor_link, 0.0)
            return value + geometry.divergence(w, anchor) / rate, gradient + pull / rate
        return value, gradient

    geometry = regularizer.geometry if regularizer else Euclidean()
    if regularizer:
        # The last decision may have underflowed onto the boundary, where the regularizer has no gradient.
        start = start + 1e-12 * (regularizer.anchor - start)
    for tolerance in _AIM, _ACCEPTABLE:
        result = minimize(
            objective,
            domain,
            jac=True,
            geometry=geometry,
            tol=tolerance,
            start=start,
            max_iterations=100 + 20 * domain.d if tolerance == _AIM else 20_000,
        )
        if result.success:
            return np.asarray(result.x)
        if result.message == results.UNBOUNDED:
            return None
        start = result.x
    raise NumericalError(
        f"The inner solve for the leader of the past losses did not converge. {result.message} "
        "Check that each loss is convex and matches its gradient, or use FTRL with linearize=True."
    )


def first_factor(past: Past, regularizer: Regularizer | None, domain: Domain) -> Array | None:
    """The triangle from which recursive least squares can go on, if the objective has one."""
    if not isinstance(domain, Reals) or past.tables or past.observed or past.ridge or past.linear.any():
        return None
    if regularizer is None:
        if past.squares is None:
            return None
        columns = past.squares[:-1, :-1]
        return past.squares if (abs(columns.diagonal()) > 1e-7 * abs(columns).max(axis=0)).all() else None
    matrix = regularizer.matrix
    if matrix is None or past.squares is not None:
        return None
    root = np.linalg.cholesky(matrix / 2).T
    return np.vstack([np.column_stack([root, root @ regularizer.anchor]), np.zeros(domain.d + 1)])
