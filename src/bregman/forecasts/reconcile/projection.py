"""The Bregman projection onto forecasts that add up, in the Mahalanobis geometry of W⁻¹.

The forecasts that add up form the subspace Cx = 0, where each row of C takes an aggregate's parts from it. With a
floor they form a cone in that subspace. Outcomes lie in the set, so by the Pythagorean inequality the projection is
nearer to them than the forecast was, in this geometry. On the subspace it is MinT (Wickramasuriya, Athanasopoulos
and Hyndman, 2019).

A projection onto part of a subspace is the projection onto the subspace, followed by one within it. The second has
the geometry of Σ⁻¹, where Σ is the covariance that is left, and its set is a box. It moves a point by Σμ, where the
multipliers μ ≥ 0 are positive only for nodes on the floor.

This is `bregman.project` with `Mahalanobis`, for a W that is a diagonal D plus UUᵀ, and too large to write down.
"""

from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg, splu

from bregman.checks import Array
from bregman.compiled import kernel, status
from bregman.domains.maps.active_set import descend, limits
from bregman.errors import NumericalError
from bregman.forecasts.rows import Flags, Indices

# Up to this many nodes, dense arrays are quicker than sparse ones.
FEW_NODES = 150
# In standard deviations of a node's error: how far it may end from the floor, and a share that suits early pivots.
_TOLERANCE, _ROUGH = 1e-9, 1e-2
_PATIENCE, _MOST_PIVOTS = 3, 10_000


def constraints(sums: sparse.csr_array) -> Any:
    """C, for nodes that are the aggregates and then the bottom series."""
    matrix = sparse.hstack([sparse.eye_array(sums.shape[0], format="csr"), -sums], format="csr")
    return matrix.toarray() if matrix.shape[1] <= FEW_NODES else matrix


class Projection:
    """For W = diag(``diagonal``) + ``factor`` @ ``factor``.T. Points are columns, with a row for each node.

    A bottom series whose variance is 0 does not move. A node that no row of ``C`` mentions has no say.
    """

    def __init__(self, C: Any, diagonal: Array, factor: Array) -> None:
        self.C, self.diagonal, self.factor = C, diagonal, factor
        self.transposed: Any = C.T if isinstance(C, np.ndarray) else C.T.tocsr()
        matrix = (C * diagonal) @ self.transposed
        if sparse.issparse(C):
            # The aggregates' own order keeps the factor of CDCᵀ sparse, and it needs no pivoting.
            self.lu = splu(matrix.tocsc(), "NATURAL", 0, options={"SymmetricMode": True})
            self.solve: Any = self.lu.solve
        else:
            self.solve = partial(linalg.cho_solve, (np.linalg.cholesky(matrix), True), check_finite=False)
        # By Woodbury's identity, the part of low rank costs one small system.
        gaps = C @ factor
        self.solved = self.solve(gaps)
        self.whitening = np.linalg.inv(np.linalg.cholesky(np.eye(factor.shape[1]) + gaps.T @ self.solved))

    def onto_subspace(self, points: Array) -> Array:
        """x − WCᵀ(CWCᵀ)⁻¹Cx."""
        shocks = self.whitening.T @ (self.whitening @ (self.solved.T @ (self.C @ points)))
        return self._settled(points - self.factor @ shocks)

    def onto_cone(self, points: Array, floors: Array) -> Array:
        """The nearest points that add up and are at least ``floors``, which may be -inf."""
        nearest = self.onto_subspace(points)
        below = np.flatnonzero((nearest < floors).any(axis=0))
        if len(below):
            lift = self._lift_sparse if sparse.issparse(self.C) else self._lift_dense
            slack = np.where(self.diagonal > 0, (nearest - floors).T[below], np.inf)
            nearest.T[below] += [lift(each) for each in slack]
        return nearest

    def _settled(self, points: Array) -> Array:
        """The projection onto the subspace for W = D."""
        return np.asarray(points - (self.diagonal * (self.transposed @ self.solve(self.C @ points)).T).T)

    @cached_property
    def _loadings(self) -> Array:
        """V, such that Σ is what D alone would leave, plus VVᵀ."""
        moves = self.diagonal[:, None] * (self.transposed @ self.solved)
        return np.asarray((self.factor - moves) @ self.whitening.T)

    @cached_property
    def _covariance(self) -> Array:
        return np.asarray(self._settled(np.diag(self.diagonal)) + self._loadings @ self._loadings.T)

    def _lift_dense(self, slack: Array) -> Array:
        """Σμ, where μ ≥ 0 minimizes ½μᵀΣμ + slackᵀμ: the library's exact projection onto a box, in a metric."""
        bounded = np.flatnonzero(np.isfinite(slack))
        columns, multipliers = self._covariance[:, bounded], np.zeros(len(bounded))
        box = limits(multipliers, np.full(len(bounded), np.inf), False)
        if descend(box, np.ascontiguousarray(columns[bounded]), slack[bounded], multipliers) != status.OK:
            raise _unsolved()
        return columns @ multipliers

    def _lift_sparse(self, slack: Array) -> Array:
        """The same by block principal pivoting, which guesses the nodes on the floor and swaps all wrong guesses.

        If that stops making progress it swaps one at a time, which cannot cycle (Júdice and Pires, 1994).
        """
        held, multipliers = slack < 0, np.zeros(len(slack))
        rough, fewest, patience = True, len(slack) + 1, _PATIENCE
        for _ in range(_MOST_PIVOTS):
            nodes = np.flatnonzero(held)
            multipliers[nodes] = self._pinned(nodes, slack[nodes], multipliers[nodes], rough)
            moves = self.diagonal * multipliers
            lift = self._settled(moves) + self._loadings @ (multipliers[nodes] @ self._loadings[nodes])
            wrong = np.flatnonzero(np.where(held, moves, slack + lift) < self._allowance)
            if not len(wrong) and not rough:
                return np.asarray(lift)
            patience = _PATIENCE if len(wrong) < fewest else patience - 1
            # Once nearly all guesses are right, an exact solve is likely to be the last.
            fewest, rough = (
                min(fewest, len(wrong) or fewest),
                rough and patience > 0 and len(wrong) > len(nodes) / 20,
            )
            wrong = wrong if patience >= 0 else wrong[-1:]
            held[wrong], multipliers[wrong] = ~held[wrong], 0
        raise _unsolved()

    @cached_property
    def _allowance(self) -> Array:
        variances = self.diagonal + np.einsum("ij,ij->i", self._loadings, self._loadings)
        return np.asarray(-10 * _TOLERANCE * np.sqrt(variances))

    @cached_property
    def _triangle(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32], Array, Array]:
        lower = sparse.tril(self.lu.L, -1, "csc")
        return (
            lower.indptr.astype(np.uint32),
            lower.indices.astype(np.uint32),
            lower.data,
            self.lu.U.diagonal(),
        )

    def _pinned(self, nodes: Indices, slack: Array, start: Array, rough: bool) -> Array:
        """The multipliers that put these nodes on the floor, by conjugate gradients in units of each one's √D."""
        unit, shape = np.sqrt(self.diagonal[nodes]), (len(nodes), len(nodes))
        rows, V = self.transposed[nodes], self._loadings[nodes] / unit[:, None]
        columns, inner = rows.T, np.linalg.inv(np.eye(V.shape[1]) + V.T @ V)
        # An aggregate and all its parts cannot each sit on a floor of their own, so the aggregate's gives a little.
        own = 1 + _TOLERANCE * (nodes < rows.shape[1])
        reached = np.bincount(rows.indices, minlength=rows.shape[1]) > 0

        def times(x: Array) -> Array:
            gaps = columns @ (unit * x)
            _solve_where(*self._triangle, reached, gaps)
            return np.asarray(own * x - unit * (rows @ gaps) + V @ (x @ V))

        covariance = LinearOperator(shape, times, dtype=float)
        guess = LinearOperator(shape, lambda x: x - V @ (inner @ (x @ V)), dtype=float)
        residual = -slack / unit - times(start * unit)
        step, failed = cg(covariance, residual, M=guess, rtol=_ROUGH if rough else 1e-14, atol=_TOLERANCE)
        if failed:
            raise _unsolved()
        return np.asarray(start + step / unit)


@kernel
def _solve_where(
    starts: NDArray[np.uint32],
    rows: NDArray[np.uint32],
    values: Array,
    pivots: Array,
    reached: Flags,
    x: Array,
) -> None:
    """Solve in place with an LDLᵀ factor, for the few entries that are ``reached``. The others must start as 0."""
    for j in range(len(x)):
        if reached[j]:
            for k in range(starts[j], starts[j + 1]):
                x[rows[k]] -= values[k] * x[j]
                reached[rows[k]] = True
    for j in range(len(x) - 1, -1, -1):
        if reached[j]:
            total = x[j] / pivots[j]
            for k in range(starts[j], starts[j + 1]):
                total -= values[k] * x[rows[k]]
            x[j] = total


def _unsolved() -> NumericalError:
    return NumericalError("No forecasts were found that add up and respect the floor. Try minimum=-inf.")
