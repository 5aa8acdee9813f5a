"""With more weights than equations, the geometry picks the solution: least L2 at τ = 0, least L1 at τ = 1."""

import numpy as np
from scipy.optimize import linprog
from style import BLUE, GREEN, GREY, ORANGE, panels, save

from bregman import flows

rng = np.random.default_rng(1)
X, truth = rng.normal(size=(14, 30)), np.zeros(30)
truth[[4, 13, 22]] = 1.0, -0.8, 0.6
y = X @ truth
least_l2 = np.linalg.pinv(X) @ y
least_l1 = np.subtract(*linprog(np.ones(60), A_eq=np.hstack([X, -X]), b_eq=y).x.reshape(2, -1))

taus = np.linspace(0, 1, 7)
limits = np.vstack(
    [flows.two_sided(lambda w: X.T @ (X @ w - y), 30, [1e4], alpha=1e-8, tau=tau) for tau in taus]
)

figure, (left, right) = panels(width_ratios=[1.5, 1])
for shift, row, color in (-0.27, 0, BLUE), (0, 3, GREEN), (0.27, 6, ORANGE):
    left.bar(np.arange(30) + shift, limits[row], 0.27, color=color, label=f"τ = {taus[row]:g}", zorder=2)
left.plot(truth.nonzero()[0] + 0.27, truth[truth != 0], "k_", ms=11, label="sparse truth")
left.axhline(0, color=GREY, lw=0.6)
left.set(title="Solutions of 14 equations in 30 weights", xlabel="weight")
left.legend(loc="lower right", ncols=2, columnspacing=1)
for name, solution, color in ("least L2", least_l2, BLUE), ("least L1", least_l1, ORANGE):
    right.plot(taus, np.linalg.norm(limits - solution, axis=1), "o-", color=color, ms=5, label=name)
right.set(title="Distance to each least norm", xlabel="τ")
right.legend(loc="center left")
save(figure, __file__)
