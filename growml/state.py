"""What hooks are shown, and the answers that are particular to them."""

from dataclasses import dataclass, field
from random import Random
from typing import Literal

import torch
from torch import Tensor

from growml.data.dataset import Dataset
from growml.training.learner import Learner
from growml.training.recipes import RecipeName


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

    @property
    def learner(self) -> Learner:
        """The newest learner."""
        return self.learners[-1]

    def ensemble_scores(self) -> Tensor:
        """The finished learners' weighted sum on the validation images."""
        pairs = zip(self.coefficients, self.validation_scores, strict=False)
        return torch.stack([coefficient * scores for coefficient, scores in pairs]).sum(0)


@dataclass(frozen=True)
class Stop:
    """Ends the learner's growth (it then trains on to the end of its schedule), or the ensemble."""

    reason: str
    scope: Literal["growth", "ensemble"]
