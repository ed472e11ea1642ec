"""What hooks are shown, and the answers that are particular to them."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from growml.data.dataset import Dataset
from growml.networks.probe import Probe
from growml.training.learner import Learner, LearnerPlan
from growml.training.recipes import RecipeName


@dataclass(frozen=True)
class Left:
    """None stands for no limit. Under a time budget the epochs are an estimate."""

    seconds: float | None
    epochs: float
    params: int | None
    macs: int | None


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
    max_macs: int | None = None
    # When a time budget ends, on `time.monotonic()`.
    deadline: float | None = None
    label_smoothing: float = 0.0

    @property
    def learner(self) -> Learner:
        """The newest learner."""
        return self.learners[-1]

    @property
    def left(self) -> Left:
        """What remains of the run's budgets."""
        networks = [learner.architecture for learner in self.learners]
        return Left(
            self.deadline and max(0.0, self.deadline - time.monotonic()),
            max(0.0, self.planned_epochs - sum(learner.epochs for learner in self.learners)),
            self.max_params and self.max_params - sum(each.params for each in networks),
            self.max_macs and self.max_macs - sum(each.macs for each in networks),
        )

    def probe(self, images: int = 128) -> Probe:
        """The newest learner's activations and gradients on so many random training images."""
        train, learner = self.data.train, self.learner
        index = torch.randperm(len(train))[: max(2, images)].to(train.labels.device)
        batch = learner.subgrid.cut(train[index].inputs())
        return Probe(learner.network, batch, lambda scores: self.loss(scores, index))

    def ensemble_scores(self, coefficients: Sequence[float] | None = None) -> Tensor:
        """The finished learners' weighted sum on the validation images."""
        pairs = zip(coefficients or self.coefficients, self.validation_scores, strict=False)
        return torch.stack([coefficient * scores for coefficient, scores in pairs]).sum(0)

    def loss(self, scores: Tensor, index: Tensor) -> Tensor:
        """The planned learner's loss, for its outputs on the training images at `index`."""
        if self.plan.loss:
            return self.plan.loss(scores, index)
        labels = self.data.train.labels[index]
        return F.cross_entropy(scores, labels, label_smoothing=self.label_smoothing)


@dataclass(frozen=True)
class Stop:
    """Ends the learner's growth (it then trains on to the end of its schedule), or the ensemble."""

    reason: str
    scope: Literal["growth", "ensemble"]
