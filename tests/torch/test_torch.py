"""The PyTorch optimizers and parametrizations, against the core and against PyTorch's own conventions."""

import copy
import io
import pickle
import runpy
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.nn.utils.parametrize import register_parametrization
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import bregman as bg
from bregman import flows
from bregman.errors import IncompatibleError, InputError
from bregman.torch import FTRL, MirrorDescent, Reparameterization, SignedEG

pytestmark = pytest.mark.slow
torch.set_num_threads(1)

EUCLIDEAN, ENTROPY, SIMPLEX = bg.Euclidean(), bg.Entropy(), bg.Simplex(4)
START = np.array([0.4, 0.3, 0.2, 0.1])
GEOMETRIES = [
    EUCLIDEAN,
    bg.Mahalanobis([1, 2, 4, 0.5]),
    ENTROPY,
    bg.Burg(),
    bg.Tempered(0.5),
    bg.Tempered(1.5),
    bg.Hyperbolic(0.5),
    bg.FermiDirac(0, [1, 2, 1, 0.9]),
]
DOMAINS = [
    bg.Box([0.05, 0, 0.2, 0], 0.6),
    SIMPLEX,
    bg.Simplex(4, lower=0.05, upper=[0.45, 0.4, 1, 1]),
    bg.L1Ball(4, 1.05),
    bg.L2Ball(4, 0.56),
]
PAIRS = [
    (geometry, domain)
    for geometry in GEOMETRIES
    for domain in DOMAINS
    if not (isinstance(geometry, bg.FermiDirac) and isinstance(domain, bg.L1Ball))
    # The nested search on an L2 ball is slow, and the same for all: try a bounded link and a signed one.
    and not (isinstance(domain, bg.L2Ball) and isinstance(geometry, bg.Entropy | bg.Tempered | bg.FermiDirac))
]


def kind(value):
    return type(value).__name__


def close(expected, tolerance=1e-10):
    return pytest.approx(np.asarray(expected), abs=tolerance)


def parameter(values=START, dtype=torch.float64):
    return torch.tensor(np.array(values), dtype=dtype, requires_grad=True)


def play(optimizer, w, gradients, scheduler=None):
    for gradient in gradients:
        w.grad = torch.as_tensor(gradient).to(w.dtype)
        optimizer.step()
        if scheduler:
            scheduler.step()
    return w.detach().double().numpy().copy()


@pytest.mark.parametrize(("geometry", "domain"), PAIRS, ids=kind)
def test_steps_are_the_cores_mirror_maps(geometry, domain, rng):
    gradients = rng.normal(size=(2, 4, 3)) * [0.1, 1, 30]  # Three points, as columns.
    greedy, lazy = (parameter(np.tile(START[:, None], 3)) for _ in range(2))
    greedy = play(MirrorDescent([greedy], 0.7, geometry, domain, dim=0), greedy, gradients)
    lazy = play(FTRL([lazy], 0.7, geometry, domain, dim=0), lazy, gradients)
    for column, (first, second) in enumerate(gradients.transpose(2, 0, 1)):
        middle = geometry.inverse_link(geometry.link(START) - 0.7 * first, domain)
        assert greedy[:, column] == close(geometry.inverse_link(geometry.link(middle) - 0.7 * second, domain))
        assert lazy[:, column] == close(
            geometry.inverse_link(geometry.link(START) - 0.7 * (first + second), domain)
        )


@pytest.mark.parametrize(("optimizer", "learner", "lead"), [(MirrorDescent, bg.OMD, 1), (FTRL, bg.FTRL, 2)])
def test_a_scheduled_run_is_the_cores_run(optimizer, learner, lead, rng):
    gradients, w = rng.normal(size=(200, 4)), parameter()
    ours = optimizer([w], 2.0, domain=SIMPLEX)
    scheduler = torch.optim.lr_scheduler.LambdaLR(ours, lambda t: (t + lead) ** -0.5)
    expected = learner(SIMPLEX, rate=bg.InverseSqrt(2), start=START).run(gradients).next_weights
    assert play(ours, w, gradients, scheduler) == close(expected)


@pytest.mark.parametrize("optimizer", [MirrorDescent, FTRL])
@pytest.mark.parametrize("geometry", GEOMETRIES, ids=kind)
def test_steps_without_a_domain(optimizer, geometry, rng):
    gradients, w = rng.normal(size=(5, 4)), parameter()
    expected = geometry.inverse_link(geometry.link(START) - 0.05 * gradients.sum(axis=0))
    assert play(optimizer([w], 0.05, geometry), w, gradients) == close(expected)


def test_groups_closures_and_shapes():
    torch.manual_seed(0)
    layer, unused, number = torch.nn.Linear(3, 2).double(), parameter(), parameter(0.5)
    twin = copy.deepcopy(layer)
    groups = [
        {"params": [layer.weight], "domain": bg.L2Ball(6, 0.1), "dim": None},
        {"params": [layer.bias, unused], "lr": 0.3},
        {"params": [number], "domain": bg.Box(-1, 0.55), "maximize": True},
    ]

    def closure():
        loss = layer(torch.ones(3).double()).sum() + number
        loss.backward()
        return loss

    loss = MirrorDescent(groups, 0.1).step(closure)
    assert loss.item() == pytest.approx((twin.weight.sum() + twin.bias.sum()).item() + 0.5)
    moved = twin.weight - 0.1
    torch.testing.assert_close(layer.weight, 0.1 * moved / moved.norm())
    torch.testing.assert_close(layer.bias, twin.bias - 0.3)
    assert (number.item(), unused.tolist()) == (0.55, START.tolist())


def test_signed_eg_is_entropy_on_the_sizes(rng):
    signs, gradients = np.array([1, -1, -1, 1]), rng.normal(size=(20, 4))
    w = parameter(signs * START)
    assert play(SignedEG([w], 0.3), w, gradients) == close(
        signs * START * np.exp(-0.3 * signs * gradients.sum(0))
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_a_weight_that_underflows_recovers(dtype):
    for optimizer in MirrorDescent, FTRL:
        w = parameter([0.5, 0.5], dtype)
        end = play(optimizer([w], 1, ENTROPY, bg.Simplex(2)), w, [[0, 800], [808, 0]])
        assert end == pytest.approx([1 / (1 + np.e**8), 1 / (1 + np.e**-8)], rel=1e-2)
    w = parameter([-0.5], dtype)
    assert play(SignedEG([w], 1), w, [[-800], [800]]) == close([-0.5], 1e-3)


@pytest.mark.parametrize("geometry", [ENTROPY, bg.Burg(), EUCLIDEAN], ids=kind)
def test_huge_gradients_leave_float32_on_the_simplex(geometry):
    w, domain = parameter(START, torch.float32), bg.Simplex(4, upper=0.4)
    end = play(FTRL([w], 1, geometry, domain), w, [[-1e7, 1e7, 1e7, 1e7]])
    assert domain.contains(end, 1e-6)
    assert end[0] == close(0.4, 1e-6)


BUILDERS = {
    "descent": lambda w: MirrorDescent([w], 1e-4, bg.Hyperbolic(0.5), bg.Box(-np.inf, 2)),
    "ftrl": lambda w: FTRL([w], 1e-4, bg.Mahalanobis([1, 1, 2, 2]), bg.L1Ball(4, 2)),
    "signed": lambda w: SignedEG([w], 1e-4),
}


@pytest.mark.parametrize("build", BUILDERS.values(), ids=BUILDERS)
def test_half_precision_keeps_small_steps_through_a_checkpoint(build):
    gradients, w = np.full((40, 4), -4.0), parameter(START, torch.bfloat16)
    exact = w.detach().double().requires_grad_()
    optimizer, file = build(w), io.BytesIO()
    play(optimizer, w, gradients[:15])
    torch.save((w, optimizer.state_dict()), file)
    copies = [copy.deepcopy(optimizer), pickle.loads(pickle.dumps(optimizer))]
    saved, state = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    resumed = build(saved)
    resumed.load_state_dict(state)
    end = play(optimizer, w, gradients[15:])
    assert end == pytest.approx(play(build(exact), exact, gradients), rel=2**-8)
    for other in resumed, *copies:
        (twin,) = other.param_groups[0]["params"]
        assert play(other, twin, gradients[15:]) == close(end, 0)
        assert other.state[twin]["dual"].dtype == torch.float32
        assert torch.equal(other.state[twin]["dual"], optimizer.state[w]["dual"])


@pytest.mark.parametrize("build", [*BUILDERS.values(), lambda w: FTRL([w], 0.5, domain=SIMPLEX)])
def test_a_parameter_set_from_outside_is_a_new_start(build, rng):
    gradients, w, fresh = 100 * rng.normal(size=(4, 4)), parameter(), parameter(START[::-1])
    optimizer = build(w)
    play(optimizer, w, gradients[:2])
    w.data.copy_(fresh)
    assert play(optimizer, w, gradients[2:]) == close(play(build(fresh), fresh, gradients[2:]), 0)


@pytest.mark.parametrize("optimizer", [MirrorDescent, FTRL])
@pytest.mark.parametrize(
    "options",
    [{"geometry": bg.Hyperbolic(0.1)}, {"domain": bg.L2Ball(4)}, {"domain": bg.L1Ball(9), "dim": 0}],
    ids=["free", "rows", "columns"],
)
def test_sparse_gradients_give_the_dense_result(optimizer, options, rng):
    batches, table, ends = rng.integers(0, 8, (7, 5)), rng.normal(size=(9, 4)), []
    for sparse in False, True:
        embedding = torch.nn.Embedding.from_pretrained(torch.tensor(table), freeze=False, sparse=sparse)
        ours = optimizer(embedding.parameters(), 0.2, **options)
        scheduler = torch.optim.lr_scheduler.StepLR(ours, 3, 0.5)
        for batch in batches:
            ours.zero_grad()
            embedding(torch.tensor(batch)).sin().sum().backward()
            ours.step()
            scheduler.step()
        ends.append(embedding.weight.detach())
    torch.testing.assert_close(*ends, rtol=0, atol=1e-13)


class Watch(TorchDispatchMode):
    """Records each operation, and the devices and sizes of its results."""

    def __init__(self):
        super().__init__()
        self.operations, self.devices, self.sizes = set(), set(), set()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **(kwargs or {}))
        self.operations.add(function)
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor):
                self.devices.add(tensor.device.type)
                if not function._schema.is_mutable:
                    self.sizes.add(tensor.numel())
        return result

    @property
    def waits(self):
        """The operations that read values back to the host."""
        tags = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        return {each for each in self.operations if tags & set(each.tags) or "coalesce" in str(each)}


def test_the_watch_sees_a_wait():
    with Watch() as watch:
        float(torch.ones(3).nonzero().sum())
    assert len(watch.waits) == 2


@pytest.mark.parametrize(("geometry", "domain"), PAIRS, ids=kind)
def test_a_step_never_waits_for_the_device(geometry, domain):
    w = parameter([START], torch.float16)
    w.grad = torch.ones_like(w)
    optimizer = MirrorDescent([w], torch.tensor(0.1), geometry, domain)
    with Watch() as watch:
        optimizer.step()
    assert not watch.waits


@pytest.mark.parametrize("domain", [None, *DOMAINS], ids=kind)
def test_a_step_stays_on_its_device(domain):
    # A meta tensor has no values, so to read one or to mix it with the host's raises.
    w = torch.empty(3, 4, device="meta", dtype=torch.bfloat16, requires_grad=True)
    w.grad, rate = torch.empty_like(w), torch.empty((), device="meta")
    optimizers = [
        MirrorDescent([w], 0.1, None, domain),
        FTRL([w], rate, GEOMETRIES[1], domain),
        SignedEG([w], rate),
    ]
    if domain is None:
        optimizers += [MirrorDescent([w], 0.1, geometry) for geometry in GEOMETRIES]
    with Watch() as watch:
        for optimizer in optimizers:
            optimizer.step()
    assert watch.devices == {"meta"}


def test_a_sparse_step_touches_only_its_rows():
    embedding = torch.nn.Embedding(1000, 4, sparse=True)
    optimizer = FTRL(embedding.parameters(), 0.1, domain=bg.L2Ball(4))
    embedding(torch.tensor([5, 7, 5])).sum().backward()
    optimizer.step()
    with Watch() as watch:
        optimizer.step()
    assert (max(watch.sizes), watch.waits) == (12, set())


def parametrized(module, start=START):
    layer = torch.nn.Linear(4, 1, bias=False).double()
    layer.weight.data = torch.tensor(np.array([start]))
    return register_parametrization(layer, "weight", module)


def descend(layer, optimizer, gradient, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        layer.weight.backward(torch.tensor(gradient(layer.weight.detach().numpy())))
        optimizer.step()
    return layer.weight.detach().numpy()[0]


@pytest.mark.parametrize("geometry", GEOMETRIES, ids=kind)
def test_sgd_through_a_map_is_the_cores_reparameterized_scheme(geometry):
    layer = copy.deepcopy(parametrized(Reparameterization(geometry)))
    assert layer.weight.detach().numpy()[0] == close(START, 1e-14)
    end = descend(layer, torch.optim.SGD(layer.parameters(), 0.3), lambda w: w - START[::-1], 5)
    assert end == close(
        flows.iterate(lambda w: w - START[::-1], START, 0.3, 5, geometry, scheme="reparameterized")[-1]
    )


@pytest.mark.parametrize(("domain", "inner"), [(SIMPLEX, EUCLIDEAN), (None, bg.Burg()), (SIMPLEX, bg.Burg())])
def test_the_other_maps_tend_to_the_entropy_flow(domain, inner):
    exact, errors = flows.integrate(lambda w: w - START[::-1], START, [1], ENTROPY, domain)[0], []
    for steps in 20, 40:
        layer = parametrized(Reparameterization(ENTROPY, domain, inner=inner))
        end = descend(
            layer, MirrorDescent(layer.parameters(), 1 / steps, inner), lambda w: w - START[::-1], steps
        )
        errors.append(np.linalg.norm(end - exact))
    assert errors[0] / errors[1] == close(2, 0.05)


@pytest.mark.parametrize(
    ("build", "error", "message"),
    [
        (lambda: MirrorDescent([parameter(-START)], 0.1, ENTROPY), InputError, "holds -0.4.*SignedEG"),
        (lambda: MirrorDescent([parameter(0 * START)], 0.1, domain=SIMPLEX), InputError, "never leaves"),
        (lambda: MirrorDescent([parameter()], -0.1), InputError, "lr must be"),
        (lambda: FTRL([{"params": [parameter()], "lr": np.nan}], 0.1), InputError, "lr must be"),
        (lambda: FTRL([parameter()], 0.1, "entropy"), InputError, "geometry must be"),
        (lambda: FTRL([parameter()], 0.1, domain="simplex"), InputError, "domain must be"),
        (lambda: FTRL([parameter()], 0.1, domain=bg.Simplex(3)), InputError, "3 coordinates.*has 4"),
        (lambda: FTRL([parameter()], 0.1, domain=SIMPLEX, dim=1), InputError, "not a dimension"),
        (lambda: FTRL([parameter()], 0.1, bg.PNorm(1.5)), IncompatibleError, "no formulas for tensors"),
        (
            lambda: FTRL([parameter()], 0.1, domain=bg.Affine(START, 1)),
            IncompatibleError,
            "cannot be projected",
        ),
        (lambda: FTRL([parameter()], 0.1, ENTROPY, bg.Box(-1, 1)), IncompatibleError, "cannot be used"),
        (lambda: FTRL([parameter()], 0.1, bg.FermiDirac(), bg.L1Ball(4, 2)), IncompatibleError, "L1Ball"),
        (lambda: SignedEG([parameter(dtype=torch.complex64)], 0.1), InputError, "real floating-point"),
        (lambda: parametrized(Reparameterization(bg.Burg()), -START), InputError, "undefined"),
        (lambda: parametrized(Reparameterization(ENTROPY, SIMPLEX), 2 * START), InputError, "sums to 2"),
        (lambda: Reparameterization(bg.Burg(), SIMPLEX), IncompatibleError, "No map"),
        (lambda: Reparameterization(EUCLIDEAN, inner=bg.Burg()), IncompatibleError, "No map"),
    ],
)
def test_bad_arguments_are_refused_by_name(build, error, message):
    with pytest.raises(error, match=message):
        build()


def test_a_refused_group_is_not_added_and_a_stuck_weight_is_pointed_out():
    optimizer = MirrorDescent([parameter()], 0.1, ENTROPY)
    with pytest.raises(InputError):
        optimizer.add_param_group({"params": [parameter(-START)]})
    assert len(optimizer.param_groups) == 1
    with pytest.warns(UserWarning, match="holds 0, a value that .* never leaves"):
        SignedEG([parameter([1, 0])], 0.1)


def test_a_step_out_of_the_links_range_is_infinite_not_plausible():
    w = parameter([0.5, 0.5])
    assert play(MirrorDescent([w], 1, bg.Burg()), w, [[-3, 2]]).tolist() == [np.inf, 0.25]


def test_importing_without_pytorch_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "bregman.torch")
    with pytest.raises(ImportError, match=r'pip install ".\[torch\]"'):
        import_module("bregman.torch")


def test_the_example_lifts_the_worst_class():
    accuracies = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "group_robust.py"))["main"]()
    assert accuracies["robust"].min() > accuracies["plain"].min() + 0.2
