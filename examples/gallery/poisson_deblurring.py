"""Deblur photon counts. The Poisson loss has no Lipschitz gradient, but it is smooth relative to Burg's entropy."""

import numpy as np
from matplotlib.colors import PowerNorm
from scipy.ndimage import gaussian_filter
from scipy.special import kl_div
from style import BLUE, panels, save

import bregman as bg
from bregman import flows

rng = np.random.default_rng(0)
rows, columns = np.mgrid[-20:20, -20:20]
truth = 20 + 300 * np.exp(-((np.hypot(rows, columns) - 13) ** 2) / 3)
for row, column in (-4, -3), (-4, 3), (3, 0):
    truth += 600 * np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / 3)


def blur(w):
    """A symmetric operator whose columns sum to 1."""
    return gaussian_filter(w.reshape(truth.shape), 2, mode="wrap").ravel()


counts = rng.poisson(blur(truth))
start = np.full(truth.size, counts.mean())
path = flows.iterate(lambda w: 1 - blur(counts / blur(w)), start, 0.5 / counts.max(), 60, bg.Burg())
losses = np.array([kl_div(counts, blur(w)).sum() for w in path])

figure, axes = panels(4, height=2.7, width_ratios=[1, 1, 1, 1.15])
for ax, title, image in zip(
    axes, ["Truth", "Blurred counts", "60 Burg steps"], [truth, counts, path[-1]], strict=False
):
    ax.imshow(image.reshape(truth.shape), cmap="magma", norm=PowerNorm(0.7, 0, truth.max()))
    ax.set(title=title, anchor="N")
    ax.set_axis_off()
axes[3].semilogy(losses, color=BLUE)
axes[3].set(title="Poisson loss", xlabel="step")
save(figure, __file__)
