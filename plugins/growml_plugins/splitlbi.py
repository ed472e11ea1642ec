"""SplitLBI and GT-filters: widen the layers whose filters Γ has mostly selected."""

import math
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from growml import (
    Layer,
    Learner,
    OfBudget,
    Plugin,
    State,
    UpdateRule,
    Values,
    Widen,
    hookimpl,
    setting,
)
from growml_plugins import lbi
from growml_plugins.costs import added_cost

# A run of this many images selects the filters whose need exceeds 1 / (NEED_SCALE * nu).
REFERENCE_IMAGES = 300_000
NEED_SCALE = 65
# Z and the need forget this many times over between two checks.
FORGETTING = 3
# Layers compete on a need that lasts this many times as long, as a step on noise is not undone.
LASTING = 4
# A check widens only layers where a filter gains at least this share of the most.
RIVALRY = 0.35
# Above 1, as each new filter of a wide layer also has more weights to learn.
CROWDING_POWER = 1.25
# A filter's worth falls as this power of the layer's width.
DIMINISHING_POWER = 3


class SplitLBI(Plugin):
    """Trains with SplitLBI, and widens a layer when over τ of its filters are in Γ's support."""

    decides = ("the widths",)

    tau: float = setting(
        "A layer grows when Γ has selected more than this share of its filters.",
        0.4,
        search=(0.1, 0.9),
        limits=(0, 1),
    )
    J: float = setting(
        "Epochs between checks.",
        OfBudget(0.01),
        search=(OfBudget(0.005), OfBudget(0.12)),
        paper=Values(OfBudget(40 / 300, at_most=40), (OfBudget(0.05), OfBudget(0.2))),
        limits=(1e-4, 1e6),
        log=True,
    )
    nu: float = setting(
        "The coupling of W and Γ is 1/ν.",
        100.0,
        search=(5, 500),
        paper=Values(100.0, (10, 300)),
        limits=(1e-3, 1e9),
        log=True,
    )
    step: float = setting(
        "A layer grows by this share of its width.", 0.125, paper=Values(1.0), limits=(0.01, 16)
    )
    alpha: float = setting("The paper recipe's learning rate.", 0.01, limits=(1e-9, 10))
    kappa: float = setting("The paper recipe's damping factor.", 1.0, limits=(1e-3, 1e3))

    @hookimpl
    def check_interval(self, state: State) -> float:
        return self.J

    @hookimpl
    def update_rule(self, state: State, default: UpdateRule) -> UpdateRule:
        if state.recipe == "paper":
            return self._update_weights
        # A longer run follows the path further, to filters that matter less.
        images = state.learner.planned_epochs * len(state.data.train)
        nu = self.nu * NEED_SCALE * (images / REFERENCE_IMAGES) ** 0.25
        return partial(self._update_gates, nu, default)

    @hookimpl
    def propose_growth(self, state: State) -> list[Widen]:
        learner = state.learner
        coupled = "weight" if state.recipe == "paper" else "norm.weight"
        steps = {self._next_step(learner, group[0]): group for group in learner.architecture.groups}
        starved = [
            widen
            for widen, group in steps.items()
            if lbi.support(_slot(learner, group, coupled, "gamma").flatten()).float().mean()
            > self.tau
        ]  # Eq. 5
        if state.recipe == "paper" or not starved:
            return starved
        # The budget rarely covers every starved layer, so they compete on gain for cost.
        worth = {widen: _worth(state, group, widen) for widen, group in steps.items()}
        rivals = [widen for widen in starved if worth[widen] >= RIVALRY * max(worth.values())]
        return sorted(rivals, key=worth.__getitem__, reverse=True)

    def _next_step(self, learner: Learner, layer: Layer) -> Widen:
        steps = math.ceil(layer.width * (1 + self.step) / learner.width_step)
        return Widen(layer.name, steps * learner.width_step)

    def _update_weights(self, learner: Learner) -> None:
        alpha = self.alpha * learner.pace
        for name, weight in learner.network.named_parameters():
            if weight.grad is None:
                continue
            velocity = learner.slots.get(name, "velocity", weight)
            velocity.mul_(lbi.MOMENTUM).add_(weight.grad)
            if weight.ndim == 1:
                weight.sub_(velocity, alpha=self.kappa * alpha)
            else:
                z, gamma = (learner.slots.get(name, slot, weight) for slot in ("z", "gamma"))
                lbi.step(weight, velocity, z, gamma, alpha, self.kappa, self.nu)

    def _update_gates(self, nu: float, train: UpdateRule, learner: Learner) -> None:
        """Runs beside the recipe's optimiser, and leaves the weights to it."""
        if learner.growing and learner.architecture.groups:
            epochs = learner.batch_size / len(learner.data.train)
            clock = min(FORGETTING * epochs / self.J, 0.5)
            for name, norm in learner.network.named_modules():
                if isinstance(norm, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d):
                    need, lasting_need, z, gamma = (
                        learner.slots.get(f"{name}.weight", slot, norm.weight)
                        for slot in ("need", "lasting_need", "z", "gamma")
                    )
                    now = filter_need(norm.weight, norm.bias, learner.batch_size)
                    lasting_need.lerp_(now, clock / LASTING)
                    lbi.gate_step(need.lerp_(now, clock), z, gamma, nu, clock)
        train(learner)


def filter_need(scale: Tensor, shift: Tensor, batch_size: int) -> Tensor:
    """The loss's curvature in a gate on each filter's output, by the Fisher approximation.

    That is twice what the loss would rise without the filter. A gate multiplies BatchNorm's scale
    and shift alike, so its gradient comes free with theirs.
    """
    assert scale.grad is not None
    assert shift.grad is not None
    return batch_size * (scale * scale.grad + shift * shift.grad).square()


def _worth(state: State, group: Sequence[Layer], widen: Widen) -> float:
    """The need of the step's last filter, for the cost of each relative step in the width."""
    # Layers tied by a skip connection share their channels, so their gates' gradients add.
    need = _slot(state.learner, group, "norm.weight", "lasting_need").sqrt().sum(0).square().mean()
    now, ratio = state.learner.architecture, widen.width / group[0].width
    cost = added_cost(state, now, now.grown(widen)) / math.log(ratio)
    # The more filters read the same inputs, the more a new one repeats the others.
    crowding = math.pow(group[0].width, CROWDING_POWER) / now.fan_in(group[0])
    return float(need) / crowding / cost / math.pow(ratio, DIMINISHING_POWER)


def _slot(learner: Learner, group: Sequence[Layer], parameter: str, slot: str) -> Tensor:
    """A row for each of the group's layers, with a value for each filter."""
    names = [f"units.{layer.name}.{parameter}" for layer in group]
    return torch.stack([lbi.filter_norms(learner.slots.tensors[n, slot]).flatten() for n in names])
