"""The recipes' update rules. Their state lives in the learner's slots, so it grows with it."""

import torch
from torch import Tensor

from growml.device import has_fast_bf16
from growml.training.learner import Learner

SGD_RATE = 0.01
SGD_MOMENTUM = 0.9

MUON_RATE = 0.24
MUON_MOMENTUM = 0.6
NORM_RATE = 0.04
HEAD_RATE = 0.6


def gradients(learner: Learner) -> list[tuple[str, Tensor, Tensor]]:
    """The name, value and gradient of each parameter that is trained."""
    named = learner.network.named_parameters()
    return [(name, weight, weight.grad) for name, weight in named if weight.grad is not None]


def sgd(learner: Learner) -> None:
    for name, weight, gradient in gradients(learner):
        velocity = learner.slots.get(name, "velocity", weight).mul_(SGD_MOMENTUM).add_(gradient)
        weight.sub_(velocity, alpha=SGD_RATE * learner.pace)


def muon(learner: Learner, body_rate: float = 1, head_rate: float = 1) -> None:
    """Muon (Jordan et al.) for the layers' weights, and Adam for the norms and the head."""
    # Small batches are noisier, and take more steps to make up for shorter ones.
    full_pace = learner.pace * (learner.batch_size / 256) ** 0.5
    for name, weight, gradient in gradients(learner):
        pace = full_pace * (head_rate if name.startswith("head") else body_rate)
        velocity = learner.slots.get(name, "velocity", weight)
        if name.startswith("head") or weight.ndim not in (2, 4):
            rate = HEAD_RATE / weight.shape[1] if weight.ndim == 2 else NORM_RATE
            square = learner.slots.get(name, "square", weight).lerp_(gradient.square(), 0.02)
            weight.addcdiv_(
                velocity.lerp_(gradient, 0.15), square.sqrt() + 1e-10, value=-rate * pace
            )
        else:
            update = gradient.add(velocity.mul_(MUON_MOMENTUM).add_(gradient), alpha=MUON_MOMENTUM)
            # BatchNorm ignores the weights' scale, so a step is measured against their norm.
            step = MUON_RATE * pace * weight.norm() / len(weight) ** 0.5
            shrink = (1 + (MUON_RATE * pace) ** 2) ** -0.5
            weight.addcmul_(orthogonalised(update), step, value=-1).mul_(shrink)


def orthogonalised(update: Tensor) -> Tensor:
    """Three Newton-Schulz steps, which bring the singular values near to one.

    They run on the small Gram matrix, and gather into one factor for the wide update.
    """
    as_stored = update.movedim(1, -1)
    x = as_stored.reshape(len(update), -1)
    x = x.bfloat16() if has_fast_bf16(x.device) else x
    tall = x.shape[0] > x.shape[1]
    x = x.T if tall else x
    gram = x @ x.T
    size = gram.diagonal().sum() + 1e-24
    gram = gram / size
    whole = factor = _quintic_factor(gram)
    for _ in range(2):
        gram = factor @ gram @ factor
        factor = _quintic_factor(gram)
        whole = factor @ whole
    x = (whole * size.rsqrt()) @ x
    return (x.T if tall else x).reshape(as_stored.shape).movedim(-1, 1).to(update.dtype)


def _quintic_factor(gram: Tensor) -> Tensor:
    factor = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
    factor.diagonal().add_(3.4445)
    return factor
