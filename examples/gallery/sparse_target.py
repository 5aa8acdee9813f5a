"""Gradient descent on u, with w = u²/4, learns a sparse target as fast as EG and Winnow. On w itself it does not."""

import numpy as np
from style import BLUE, GREEN, ORANGE, panels, save

import bregman as bg

T, d = 800, 1000
rng = np.random.default_rng(0)
X = rng.choice([-1.0, 1.0], size=(T, d))
vote, start = X[:, :3].mean(axis=1), np.full(d, 1 / d)
problems = {
    "EG": ("Predict the mean of 3 features in 1,000", bg.Simplex(d), vote, "squared", 1e-3),
    "Winnow": ("Predict the majority of those 3", bg.Orthant(d), np.sign(vote), "hinge", 1e-1),
}

figure, axes = panels()
totals = {}
for ax, (name, (title, domain, y, loss, largest)) in zip(axes, problems.items(), strict=True):
    mirror, squares = (
        bg.OMD(domain, bg.Entropy(), rate=0.3, start=start, scheme=scheme).run(X, y, loss).losses
        for scheme in ("explicit", "reparameterized")
    )
    # Plain gradient descent is given the best of many rates.
    trials = (
        bg.OMD(bg.Reals(d), rate=step, start=start).run(X, y, loss)
        for step in np.geomspace(largest / 300, largest, 15)
    )
    plain = min((run.losses for run in trials), key=np.sum)
    totals[name] = mirror.sum(), squares.sum(), plain.sum()
    ax.plot(plain.cumsum(), color=GREEN, label="gradient descent on w")
    ax.plot(mirror.cumsum(), color=BLUE, lw=3.5, label=name)
    ax.plot(squares.cumsum(), "--", color=ORANGE, label="gradient descent on u")
    ax.set(title=title, xlabel="round", ylabel=f"total {loss} loss")
    ax.legend(loc="upper left")
save(figure, __file__)
