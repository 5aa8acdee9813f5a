import copy

import pytest
import torch

import bregman as bg
from bregman.torch import FTRL, MirrorDescent, SignedEG

pytestmark = pytest.mark.slow


def stepped(optimizer_class, lr=0.1, shape=(2,), dtype=torch.float32, **options):
    w = torch.full(shape, 0.5, dtype=dtype, requires_grad=True)
    optimizer = optimizer_class([w], lr, **options)
    w.grad = torch.linspace(1, 2, w.numel()).reshape(shape).to(dtype)
    optimizer.step()
    return w, optimizer


@pytest.mark.parametrize("optimizer_class", [MirrorDescent, FTRL, SignedEG])
@pytest.mark.parametrize("shape", [(), (2,), (2, 3)])
@pytest.mark.parametrize("lr", [[0.25], [[0.25]]])
def test_a_tensor_of_one_element_is_a_rate(optimizer_class, shape, lr):
    expected, _ = stepped(optimizer_class, 0.25, shape)
    torch.testing.assert_close(stepped(optimizer_class, torch.tensor(lr), shape)[0], expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_hooks_may_wrap_and_edit_a_checkpoint(dtype):
    _, first = stepped(MirrorDescent, dtype=dtype, domain=bg.Simplex(2))
    first.register_state_dict_post_hook(lambda _, saved: {"wrapped": saved})
    _, second = stepped(MirrorDescent, dtype=dtype)
    dual, seen = torch.tensor([-0.123456, -2.154321]), []

    def unwrap(_, saved):
        inner = copy.deepcopy(saved["wrapped"])
        inner["state"][0]["dual"] = dual
        return inner

    second.register_load_state_dict_pre_hook(unwrap)
    second.register_load_state_dict_post_hook(lambda own: seen.extend(s["dual"] for s in own.state.values()))
    second.load_state_dict(first.state_dict())
    assert torch.equal(seen[0], dual)
    assert second.param_groups[0]["domain"] == bg.Simplex(2)
