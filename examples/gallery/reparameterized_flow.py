"""The entropy flow in w is plain gradient flow in u, where w = u²/4. On the simplex, u stays on a sphere."""

import numpy as np
from style import COLORS, GREY, panels, save

import bregman as bg
from bregman import flows

target, start = np.array([0.1, 0.2, 0.9]), np.array([0.6, 0.35, 0.05])
times = np.linspace(0, 12, 121)
sphere = flows.Constraint(lambda u: u @ u - 4, lambda u: 2 * u)


def gradient(w):
    return w - target


def gradient_in_u(u):
    return u / 2 * gradient(u**2 / 4)


figure, axes = panels(sharey=True)
gaps = []
for ax, title, on_w, on_u in [
    (axes[0], "Free: w ≥ 0, and any u", None, None),
    (axes[1], "Constrained: Σw = 1, and ‖u‖ = 2", bg.Simplex(3), sphere),
]:
    w = flows.integrate(gradient, start, times, bg.Entropy(), on_w)
    u = flows.integrate(gradient_in_u, 2 * np.sqrt(start), times, bg.Euclidean(), on_u)
    gaps.append(np.abs(w - u**2 / 4).max())
    for i, name in enumerate(["w₁", "w₂", "w₃"]):
        ax.plot(times, w[:, i], color=COLORS[i])
        ax.plot(times[::8], u[::8, i] ** 2 / 4, "o", color=COLORS[i], mfc="white", ms=6)
        ax.text(12.3, w[-1, i], name, color=COLORS[i], va="center")
    ax.plot(times, w.sum(axis=1), color=GREY, lw=1, ls="--")
    ax.text(12.3, w[-1].sum(), "Σw", color=GREY, va="center")
    ax.set(
        title=title, xlabel=f"time  (largest difference {gaps[-1]:.0e})", xlim=(-0.4, 13.4), ylim=(0, 1.32)
    )
axes[1].plot([], [], color=GREY, label="entropy flow in w")
axes[1].plot([], [], "o", color=GREY, mfc="white", label="u²/4, from gradient flow in u")
axes[1].legend(loc="upper left")
save(figure, __file__)
