"""The Split Linearized Bregman Iteration: Eqs. 1 to 3 of the growth paper.

A filter is one row of a tensor, so in a vector each element is a filter.
"""

from torch import Tensor
from torch.linalg import vector_norm

MOMENTUM = 0.9


def filter_norms(tensor: Tensor) -> Tensor:
    """Shaped to broadcast against `tensor`."""
    if tensor.ndim == 1:
        return tensor.abs()
    norms: Tensor = vector_norm(tensor, dim=tuple(range(1, tensor.ndim)), keepdim=True)
    return norms


def prox(z: Tensor, kappa: float = 1.0) -> Tensor:
    """Eq. 3: Γ from Z. The paper prints min where it needs max."""
    return kappa * (1 - 1 / filter_norms(z)).clamp(min=0) * z


def step(
    weight: Tensor,
    velocity: Tensor,
    z: Tensor,
    gamma: Tensor,
    alpha: float,
    kappa: float,
    nu: float,
) -> None:
    """Eqs. 1 to 3, in place. The coupling bypasses the momentum, as in the authors' code."""
    coupling = (weight - gamma) / nu
    weight.sub_(velocity + coupling, alpha=kappa * alpha)
    z.add_(coupling, alpha=alpha)
    gamma.copy_(prox(z, kappa))


def gate_step(need: Tensor, z: Tensor, gamma: Tensor, nu: float, clock: float) -> None:
    """The same iteration on one gate per filter, in place, for the loss need * (gate - 1)² / 2.

    Eq. 1 is solved exactly. Z also leaks, so that it follows the recent need and forgets its
    start; it settles above 1, which puts the filter in the support, when need > 1 / nu.
    """
    gate = (nu * need + gamma) / (nu * need + 1)
    z.lerp_(2 * (gate - gamma), clock)
    gamma.copy_(prox(z))


def support(gamma: Tensor) -> Tensor:
    """Which filters Γ has selected (Eq. 4)."""
    return filter_norms(gamma).flatten() > 0
