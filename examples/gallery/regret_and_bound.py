"""The certificate is computed from the run itself, and holds in every round, whoever chooses the losses."""

import numpy as np
from style import BLUE, ORANGE, panels, save

import bregman as bg

T, d = 1000, 10
rng = np.random.default_rng(3)
opponents = {
    "Noisy losses with one best expert": lambda w: rng.random(d) < np.linspace(0.3, 0.6, d),
    "An adversary who hits the heavier half": lambda w: w.argsort(kind="stable").argsort() >= d // 2,
}
rounds = np.arange(1, T + 1)

figure, axes = panels(sharey=True)
records = []
for ax, (name, opponent) in zip(axes, opponents.items(), strict=True):
    learner, record = bg.FTRL(bg.Simplex(d)), np.empty((2, T))
    for t in range(T):
        learner.update(opponent(learner.next_weights))
        record[:, t] = learner.regret, learner.bound
    regret, bound = record
    records.append(record)
    ax.plot(rounds, np.sqrt(rounds * np.log(d)), "k--", lw=1, zorder=3, label="√(t ln d), for scale")
    ax.plot(rounds, bound, color=ORANGE, label="certified bound")
    ax.plot(rounds, regret, color=BLUE, label="regret of AdaHedge")
    ax.fill_between(rounds, regret, bound, color=ORANGE, alpha=0.08, lw=0)
    ax.set(title=name, xlabel="round")
axes[0].legend(loc="upper left")
save(figure, __file__)
