"""The river ensembles and the PyTorch checkpoints that the releases stored. Spark's tests have its state tables."""

import numpy as np
import own_functions as own
import pytest
from pins import noise

import bregman as bg

pytestmark = pytest.mark.slow

X, Y = noise(1, 20, 3), noise(2, 20)
SIMPLEX = bg.Simplex(3)
OPTIMIZERS = {
    "mirror-entropy": ("MirrorDescent", {"domain": SIMPLEX}),
    "mirror-ball": ("MirrorDescent", {"domain": bg.L2Ball(3, 0.5), "maximize": True}),
    "mirror-tempered": ("MirrorDescent", {"geometry": bg.Tempered(0.5), "domain": bg.Simplex(3, upper=0.6)}),
    "ftrl-entropy": ("FTRL", {"domain": SIMPLEX}),
    "ftrl-hyperbolic": ("FTRL", {"geometry": bg.Hyperbolic(0.2), "domain": bg.Box(-0.4, 0.6)}),
    "signed": ("SignedEG", {}),
}


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "mlpoly", "quantile": 0.8}, {"loss": bg.Loss(own.log_cosh, own.log_cosh_slope)}],
    ids=["auto", "quantile", "own-loss"],
)
def test_ensemble(released, options):
    from own_regressor import Column

    from bregman.river import CombinedRegressor

    rows = [dict(enumerate(row)) for row in (Y[:, None] + X * [0.2, 1, 2]).tolist()]

    def half_way():
        ensemble = CombinedRegressor([Column(k) for k in range(3)], **options)
        for row, y in zip(rows[:12], Y.tolist(), strict=False):
            ensemble.learn_one(row, y)
        return ensemble

    ensemble = released.pickled("half-way", half_way)
    released.gave("weights", ensemble.weights, 1e-9)
    for row, y in zip(rows[12:], Y[12:].tolist(), strict=True):
        ensemble.learn_one(row, y)
    if "method" in options:
        released.gave("later", ensemble.weights)
    assert [model.rows for model in ensemble] == [20] * 3
    assert np.argmax(ensemble.weights) == 0


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_torch_optimizer(released, name):
    import torch

    import bregman.torch

    def fresh():
        kind, options = OPTIMIZERS[name]
        weights = torch.tensor([0.5, 0.3, 0.2], dtype=torch.float64, requires_grad=True)
        return getattr(bregman.torch, kind)([weights], lr=0.2, **options)

    def weights(optimizer):
        return optimizer.param_groups[0]["params"][0]

    def play(optimizer, gradients):
        for gradient in gradients:
            weights(optimizer).grad = torch.tensor(gradient)
            optimizer.step()
        return optimizer

    def checkpoint(path):
        optimizer = play(fresh(), X[:4])
        torch.save({"weights": weights(optimizer).detach(), "optimizer": optimizer.state_dict()}, path)

    kept, optimizer = torch.load(released.file("checkpoint.pt", checkpoint), weights_only=True), fresh()
    weights(optimizer).data.copy_(kept["weights"])
    optimizer.load_state_dict(kept["optimizer"])
    released.gave("half-way", weights(play(optimizer, X[4:8])))
