"""Mirror descent for PyTorch: optimizers, and parametrizations that make plain SGD follow a geometry."""

from bregman import extras

extras.require("torch")

from bregman.torch.optimizers import FTRL, MirrorDescent, SignedEG  # noqa: E402
from bregman.torch.parametrizations import Reparameterization  # noqa: E402

__all__ = ["FTRL", "MirrorDescent", "Reparameterization", "SignedEG"]
