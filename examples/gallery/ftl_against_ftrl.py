"""Follow the Leader jumps from end to end and loses every round. A regularizer holds it still."""

import numpy as np
from style import BLUE, ORANGE, panels, save

import bregman as bg

slopes = np.resize([1.0, -1.0], (100, 1))
slopes[0] = 0.5
rounds = np.arange(1, 101)
best = -np.abs(slopes.cumsum())

figure, (left, right) = panels()
regrets = {}
for name, color, learner in [
    ("FTL", ORANGE, bg.FTL(bg.Box(-1, 1))),
    ("FTRL, rate 0.1", BLUE, bg.FTRL(bg.Box(-1, 1), rate=0.1)),
]:
    run = learner.run(slopes, history=True)
    regrets[name] = run.losses.cumsum() - best
    left.plot(rounds[:20], run.weights[:20], "o-", color=color, lw=1.2, ms=5)
    right.plot(rounds, regrets[name], color=color, label=f"{name}: {run.regret:.4g}")
left.set(title="Decisions on [−1, 1]", xlabel="round", ylabel="w", xticks=[1, 5, 10, 15, 20])
right.set(title="Regret on alternating losses", xlabel="round")
right.legend()
save(figure, __file__)
