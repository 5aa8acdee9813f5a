"""Two learners play rock, paper, scissors. Plain ones spiral out; with the last gradient as a hint, they settle."""

import numpy as np
from style import BLUE, GREY, ORANGE, panels, save

import bregman as bg

payoff = np.array([[0.0, 1, -1], [-1, 0, 1], [1, -1, 0]])  # What the row player pays.
corners = np.array([[0, 0], [1, 0], [0.5, np.sqrt(0.75)]])
T = 600

figure, axes = panels(3, height=3, width_ratios=[1, 1, 1.25])
gaps = {}
for ax, name, color, optimistic in (axes[0], "Plain", ORANGE, False), (axes[1], "Optimistic", BLUE, True):
    row, column = (bg.FTRL(bg.Simplex(3), rate=0.3, start=[0.6, 0.25, 0.15]) for _ in range(2))
    path, gap = np.empty((T, 3)), np.empty(T)
    for t in range(T):
        path[t] = row.next_weights
        costs, gains = payoff @ column.next_weights, path[t] @ payoff
        gap[t] = gains.max() - costs.min()
        row.update(costs, hint=costs if optimistic else None)
        column.update(-gains, hint=-gains if optimistic else None)
    gaps[name] = gap
    ax.fill(*corners.T, facecolor="#f1f5f9", edgecolor=GREY, lw=1)
    ax.plot(*(path @ corners).T, color=color, lw=1.1)
    ax.plot(*path[0] @ corners, "ko", ms=4)
    for move, corner, rise in zip(["rock", "paper", "scissors"], corners, [-13, -13, 5], strict=True):
        ax.annotate(move, corner, (0, rise), textcoords="offset points", ha="center", color=GREY)
    ax.set(title=f"{name} FTRL", aspect="equal", xlim=(-0.12, 1.12), ylim=(-0.15, 1.05), anchor="N")
    ax.set_axis_off()
    axes[2].semilogy(gap, color=color, lw=1.4, label=name.lower())
axes[2].set(title="Duality gap of each round", xlabel="round")
axes[2].legend(loc="lower left")
save(figure, __file__)
