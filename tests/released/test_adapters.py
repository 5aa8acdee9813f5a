"""The river ensemble and the PyTorch optimizers. Spark's state table is checked with Spark's tests."""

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


@pytest.mark.parametrize("options", [{}, {"method": "mlpoly", "quantile": 0.8}], ids=["auto", "quantile"])
def test_river(released, options):
    from river import dummy, stats

    from bregman.river import CombinedRegressor

    def fresh():
        return CombinedRegressor(
            [dummy.StatisticRegressor(s()) for s in (stats.Min, stats.Max, stats.Mean)], **options
        )

    def play(ensemble, outcomes):
        predictions = []
        for y in outcomes:
            predictions.append(ensemble.predict_one({}))
            ensemble.learn_one({}, y)
        return [predictions, ensemble.weights]

    def half_way():
        ensemble = fresh()
        play(ensemble, Y[:12])
        return ensemble

    for stage, make in ("fresh", fresh), ("half-way", half_way):
        for _, ensemble in released.each_way(stage, make, save=False):
            released.gave(stage, play(ensemble, Y[12:]))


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

    for stage, make in ("fresh", fresh), ("half-way", lambda: play(fresh(), X[:4])):
        for _, optimizer in released.each_way(stage, make, save=False):
            released.gave(stage, weights(play(optimizer, X[4:8])))
    kept, optimizer = torch.load(released.file("checkpoint.pt", checkpoint), weights_only=True), fresh()
    weights(optimizer).data.copy_(kept["weights"])
    optimizer.load_state_dict(kept["optimizer"])
    released.gave("half-way", weights(play(optimizer, X[4:8])))


@pytest.mark.parametrize(
    "arguments",
    [(bg.Entropy(), SIMPLEX), (bg.Hyperbolic(0.1),), (bg.Burg(),)],
    ids=["simplex", "hyperbolic", "burg"],
)
def test_torch_parametrization(released, arguments):
    import torch

    from bregman.torch import Reparameterization

    for _, module in released.each_way("module", lambda: Reparameterization(*arguments), save=False):
        layer = torch.nn.Linear(3, 1, bias=False, dtype=torch.float64)
        layer.weight.data = torch.tensor([[0.5, 0.3, 0.2]], dtype=torch.float64)
        torch.nn.utils.parametrize.register_parametrization(layer, "weight", module)
        layer(torch.tensor(X[:2])).sum().backward()
        torch.optim.SGD(layer.parameters(), lr=0.1).step()
        released.gave("weight", layer.weight)
