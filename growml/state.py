"""What hooks are shown, and the answers that are particular to them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Literal

import torch
from torch import Tensor

from growml.data.dataset import Dataset
from growml.training.learner import Learner, LearnerPlan
from growml.training.recipes import RecipeName, find_recipe


@dataclass(eq=False)
class State:
    """One run. The engine updates it, and plugins read it."""

    recipe: RecipeName
    data: Dataset
    max_params: int | None
    # The whole run's epochs: exact under an epoch budget, estimated under a time budget.
    planned_epochs: float
    # Seeded by the run. Draw from this, or from torch, to keep runs repeatable.
    random: Random
    # Every learner so far. The last may still be training.
    learners: list[Learner] = field(default_factory=list)
    # For each finished learner: its outputs on the validation images, and its coefficient.
    validation_scores: list[Tensor] = field(default_factory=list)
    coefficients: list[float] = field(default_factory=list)
    # The plan for the learner that is about to start or is training.
    plan: LearnerPlan = field(default_factory=LearnerPlan)
    # Plugins may put pictures here, a value for each pixel under a title. Reports show them.
    maps: dict[str, Tensor] = field(default_factory=dict)

    @property
    def learner(self) -> Learner:
        """The newest learner."""
        return self.learners[-1]

    def ensemble_scores(self, coefficients: Sequence[float] | None = None) -> Tensor:
        """The finished learners' weighted sum on the validation images."""
        pairs = zip(coefficients or self.coefficients, self.validation_scores, strict=False)
        return torch.stack([coefficient * scores for coefficient, scores in pairs]).sum(0)

    def loss(self, scores: Tensor, index: Tensor) -> Tensor:
        """The planned learner's loss, for its outputs on the training images at `index`."""
        return find_recipe(self.recipe).loss(self.plan, self.data.train.labels)(scores, index)


@dataclass(frozen=True)
class Stop:
    """Ends the learner's growth (it then trains on to the end of its schedule), or the ensemble."""

    reason: str
    scope: Literal["growth", "ensemble"]
