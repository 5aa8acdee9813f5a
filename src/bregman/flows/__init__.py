"""Mirror descent in continuous time, and the schemes that make it discrete."""

from bregman.flows.constraints import Constraint, tangent_projection
from bregman.flows.continuous import integrate
from bregman.flows.discrete import iterate, step
from bregman.flows.maps import reparameterize
from bregman.flows.momenta import dual_momentum, momentum
from bregman.flows.reparameterization import Reparameterization
from bregman.flows.signed import two_sided

__all__ = [
    "Constraint",
    "Reparameterization",
    "dual_momentum",
    "integrate",
    "iterate",
    "momentum",
    "reparameterize",
    "step",
    "tangent_projection",
    "two_sided",
]
