"""FTRL projects the sum of all its steps. Mirror descent projects after each, and forgets the excess."""

import numpy as np
from matplotlib.patches import Circle
from style import BLUE, GREY, ORANGE, panels, save

import bregman as bg

gradients = np.repeat([[-1.0, 0.0], [0.5, -0.8]], [8, 7], axis=0)
ball, rate = bg.L2Ball(2), 0.3
unprojected = -rate * np.vstack([[0, 0], gradients.cumsum(axis=0)])

figure, axes = panels(height=3.9, sharey=True)
paths = {}
for ax, name, color, rule in zip(
    axes, ["Lazy (FTRL)", "Greedy (OMD)"], [BLUE, ORANGE], [bg.FTRL, bg.OMD], strict=True
):
    run = rule(ball, rate=rate).run(gradients, history=True)
    path = paths[rule] = np.vstack([run.weights, run.next_weights])
    duals = unprojected[1:] if rule is bg.FTRL else path[:-1] - rate * gradients
    ax.add_patch(Circle((0, 0), 1, facecolor="#f1f5f9", edgecolor="#94a3b8"))
    ax.plot(*np.stack([duals, path[1:]]).transpose(2, 0, 1), color=GREY, lw=0.7, ls=":")
    ax.plot(*duals.T, "o", color=GREY, mfc="white", ms=5, label="before projection")
    ax.plot(*path.T, "o-", color=color, ms=5, label="decisions")
    ax.annotate("start", path[0], (-30, -3), textcoords="offset points")
    ax.annotate("end", path[-1], (-24, -16), textcoords="offset points")
    ax.set(title=name, aspect="equal", xlim=(-1.15, 2.6), ylim=(-1.15, 1.85), yticks=[-1, 0, 1])
    ax.grid(False)
    ax.legend(loc="lower right")
save(figure, __file__)
