"""One loss and one start give a different path in each geometry."""

import numpy as np
from style import COLORS, GREY, panels, save

import bregman as bg
from bregman import flows

A = np.diag([3.0, 1.0, 6.0])
target, start = np.array([0.15, 0.15, 0.7]), np.array([0.94, 0.05, 0.01])
times = np.append(0, np.geomspace(1e-3, 5e3, 900))
corners = np.array([[0, 0], [1, 0], [0.5, np.sqrt(0.75)]])


def loss(w):
    return np.sum((w - target) @ A * (w - target), axis=-1) / 2


figure, (left, right) = panels(height=4.2, width_ratios=[1.15, 1])
grid = np.array([(i, j, 40 - i - j) for i in range(41) for j in range(41 - i)]) / 40
left.tricontourf(*(grid @ corners).T, np.sqrt(loss(grid)), 12, cmap="Greys", vmax=6)
left.fill(*corners.T, fill=False, color=GREY, lw=1)
paths = {}
for geometry, color in zip(
    [bg.Euclidean(), bg.Tempered(0.5), bg.Entropy(), bg.Tempered(1.5), bg.Burg()], COLORS, strict=True
):
    path = paths[geometry] = flows.integrate(
        lambda w: A @ (w - target), start, times, geometry, bg.Simplex(3)
    )
    left.plot(*(path @ corners).T, color=color)
    right.semilogx(times[1:], loss(path[1:]), color=color, label=repr(geometry))
left.plot(*start @ corners, "ko", ms=6)
left.plot(*target @ corners, "k*", ms=13)
for name, corner, offset in zip(["w₁", "w₂", "w₃"], corners, [(-17, -4), (4, -4), (-6, 5)], strict=True):
    left.annotate(name, corner, offset, textcoords="offset points")
left.set(title="Flows from ● to the minimum ★", aspect="equal", xlim=(-0.06, 1.06), ylim=(-0.03, 0.93))
left.set_axis_off()
right.set(title="Loss along each path", xlabel="time", xlim=(1e-3, 5e3))
right.legend(loc="upper right")
save(figure, __file__)
