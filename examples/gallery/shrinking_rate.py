"""Under a shrinking rate, plain mirror descent cannot undo what it learnt early. FTRL can."""

import numpy as np
from style import BLUE, GOLD, ORANGE, panels, save

import bregman as bg

T = 3000
rounds = np.arange(1, T + 1)
losses = np.where(rounds[:, None] <= T / 3, [0.0, 1.0], [1.0, 0.0])
best = losses.cumsum(axis=0).min(axis=1)
experts, rate = bg.Simplex(2), bg.InverseSqrt(1)

figure, (left, right) = panels()
regrets = {}
for name, look, learner in [
    ("OMD", {"color": ORANGE}, bg.OMD(experts, rate=rate)),
    ("FTRL", {"color": BLUE, "lw": 3.5}, bg.FTRL(experts, rate=rate)),
    ("stabilized OMD", {"color": GOLD, "ls": (0, (2, 3))}, bg.OMD(experts, rate=rate, stabilized=True)),
]:
    run = learner.run(losses, history=True)
    regrets[name] = run.losses.cumsum() - best
    left.plot(rounds, run.weights[:, 1], **look)
    right.plot(rounds, regrets[name], label=f"{name}: {run.regret:.1f}", **look)
for axes in left, right:
    axes.axvspan(T / 3, T, color=BLUE, alpha=0.06, lw=0)
left.text(1060, 0.9, "the second\nexpert is right", va="top", color=BLUE)
left.set(title="Weight on the second expert", xlabel="round")
right.set(title="Regret at the rate 1/√t", xlabel="round")
right.legend(loc="upper left")
save(figure, __file__)
