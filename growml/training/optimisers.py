"""The recipes' update rules. Their state lives in the learner's slots, so it grows with it."""

from itertools import chain

import torch
from torch import Tensor

from growml.device import has_fast_bf16
from growml.networks.growth import Slots
from growml.networks.network import Unit
from growml.training.learner import Learner
from growml.training.recording import Recording

SGD_RATE = 0.01
SGD_MOMENTUM = 0.9

# The rates are those of batches of this size.
FULL_BATCH = 256
MUON_RATE = 0.24
MUON_MOMENTUM = 0.6
NORM_RATE = 0.04
HEAD_RATE = 0.6
LEVELLING_RATE = 0.05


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
    full_pace = learner.pace * (learner.batch_size / FULL_BATCH) ** 0.5
    trained = gradients(learner)
    for (name, weight, _), direction in zip(trained, _directions(learner, trained), strict=True):
        pace = full_pace * (head_rate if name.startswith("head") else body_rate)
        if _is_layer(name, weight):
            step = MUON_RATE * pace
            weight.sub_(direction, alpha=step / len(weight) ** 0.5).mul_((1 + step**2) ** -0.5)
        else:
            rate = HEAD_RATE / weight.shape[1] if weight.ndim == 2 else NORM_RATE
            weight.sub_(direction, alpha=rate * pace)


def level_norms(learner: Learner) -> None:
    """Draws each BatchNorm's scales towards their mean, and likewise its shifts.

    Otherwise Adam's noise mutes some filters, above all new ones, and muted ones learn little.
    """
    for unit in learner.network.units.values():
        for values in unit.norm.parameters() if isinstance(unit, Unit) and unit.norm else ():
            values.lerp_(values.mean(), LEVELLING_RATE * learner.pace)


def _directions(learner: Learner, trained: list[tuple[str, Tensor, Tensor]]) -> list[Tensor]:
    """These do not depend on the pace, so a GPU can replay them."""

    def work() -> list[Tensor]:
        return [_direction(learner.slots, *each) for each in trained]

    touched = chain(*(each[1:] for each in trained), learner.slots.tensors.values())
    recorded = learner.recorded_update.get(
        learner.network, touched, lambda: Recording(work, learner.confidence.device)
    )
    return (recorded or work)()


def _direction(slots: Slots, name: str, weight: Tensor, gradient: Tensor) -> Tensor:
    velocity = slots.get(name, "velocity", weight)
    if _is_layer(name, weight):
        update = gradient.add(velocity.mul_(MUON_MOMENTUM).add_(gradient), alpha=MUON_MOMENTUM)
        # BatchNorm ignores the weights' scale, so a step is measured against their norm.
        return orthogonalised(update).mul_(weight.norm())
    square = slots.get(name, "square", weight).lerp_(gradient.square(), 0.02)
    return velocity.lerp_(gradient, 0.15) / (square.sqrt() + 1e-10)


def _is_layer(name: str, weight: Tensor) -> bool:
    return weight.ndim in (2, 4) and not name.startswith("head")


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
