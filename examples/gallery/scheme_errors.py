"""Each of the eight schemes is first order: halving the step halves the error."""

import numpy as np
from style import GREY, panels, save

import bregman as bg
from bregman import flows

target, start = np.array([0.1, 0.2, 0.9]), np.array([0.5, 0.3, 0.2])
sphere = flows.Constraint(lambda w: w @ w - start @ start, lambda w: 2 * w)
counts = np.array([2, 4, 8, 16, 32, 64])


def gradient(w):
    return w - target


figure, axes = panels(height=3.9, sharey=True)
orders = {}
for ax, title, constraint, schemes in [
    (axes[0], "Entropy, free", None, ["explicit", "implicit", "natural", "reparameterized"]),
    (
        axes[1],
        "Entropy, on a sphere",
        sphere,
        ["projected", "lagrange", "lagrange-implicit", "projected-natural"],
    ),
]:
    exact = flows.integrate(gradient, start, [1], bg.Entropy(), constraint)
    for scheme, marker in zip(schemes, ["o-", "s--", "^-", "d:"], strict=True):
        ends = [
            flows.iterate(gradient, start, 1 / n, n, bg.Entropy(), constraint, scheme=scheme)[-1]
            for n in counts
        ]
        errors = np.linalg.norm(ends - exact, axis=1)
        orders[scheme] = np.log2(errors[-2] / errors[-1])
        ax.loglog(
            1 / counts, errors, marker, lw=1.3, mfc="none", label=f"{scheme}: order {orders[scheme]:.2f}"
        )
    ax.loglog(1 / counts, 0.2 / counts, color=GREY, lw=0.8)
    ax.text(1 / 10, 0.2 / 8, "slope 1", color=GREY, ha="right")
    ax.set(title=title, xlabel="step h", ylim=(3e-5, 0.15))
    ax.set_xticks(1 / counts, [f"1/{n}" for n in counts])
    ax.minorticks_off()
    ax.legend(loc="lower right")
axes[0].set_ylabel("error at time 1")
save(figure, __file__)
