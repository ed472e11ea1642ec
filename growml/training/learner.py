"""A network in training, as plugins see it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import torch
from torch import Tensor

from growml.data.augment import Subgrid
from growml.data.dataset import Dataset, Images
from growml.device import mixed_precision
from growml.model.ensemble import Member, score
from growml.networks.architecture import Architecture, Proposal
from growml.networks.growth import Slots
from growml.networks.network import Network
from growml.training.recording import OnceSteady, Recording


@dataclass(frozen=True)
class Check:
    """A pause in training at which the network may grow."""

    epochs: float
    # On the augmented batches since the check before.
    train_accuracy: float
    # What the engine applied, which may be less than what was proposed.
    growth: tuple[Proposal, ...] = ()


@dataclass(eq=False)
class Learner:
    """The engine updates these fields. Plugins read them, and write only to `slots`."""

    network: Network
    subgrid: Subgrid
    data: Dataset
    batch_size: int
    # The progress at which the recipe ends growth.
    grows_until: float
    # About how many epochs its weights will be trained for, by it and by those that follow.
    planned_epochs: float
    slots: Slots = field(default_factory=Slots)
    # Oldest first. During `propose_growth` the last one is the check in hand.
    checks: list[Check] = field(default_factory=list)
    epochs: float = 0.0
    # The share of its budget that it has spent.
    progress: float = 0.0
    # The schedule's learning rate, as a share of the peak.
    pace: float = 0.0
    growing: bool = True
    finished: bool = False
    # Whether its images are mirrored, and whether turned over. None until it can tell what harms.
    flips: tuple[bool, bool] | None = None
    # For each training image, the probability of its class when it was last in a batch.
    confidence: Tensor = field(init=False)
    # The engine rounds a proposed width up to a multiple of this.
    width_step: int = field(default=1, init=False)
    # The recipe's own, for its optimiser.
    recorded_update: OnceSteady[Recording[list[Tensor]]] = field(
        default_factory=OnceSteady, init=False, repr=False
    )

    def __post_init__(self) -> None:
        self.confidence = torch.zeros_like(self.data.train.labels, dtype=torch.float32)

    @property
    def architecture(self) -> Architecture:
        return self.network.architecture

    def weights(self, layer: str) -> Tensor:
        """A copy of a layer's filters, or of the weights of the "head", with a row for each."""
        return self.network.copy_of_weights(layer)

    def scores(self, images: Images) -> Tensor:
        """The network's outputs for the images, without augmentation."""
        with mixed_precision(self.confidence.device):
            return self.exact_scores(images).float()

    def exact_scores(self, images: Images) -> Tensor:
        """As `scores`, but in the saved model's precision, which can take twice as long."""
        member = Member(self.network, self.subgrid)
        return torch.cat([score(member, part.pixels) for part in images.parts()])

    def validation_accuracy(self, images: int | None = None) -> float:
        """Costs a pass over the validation images, or over so many of them."""
        validation = self.data.validation.sample(images or len(self.data.validation))
        return accuracy(self.scores(validation), validation.labels)


# Changes the weights of `learner.network`, given their gradients. Called once for each batch.
UpdateRule = Callable[[Learner], None]
# The mean loss of a batch, from the network's outputs and the images' places in the training set.
Loss = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class LearnerPlan:
    """How to train the next learner."""

    # Counting this one. It gets an equal part of the time and the parameters that are left.
    learners_left: int = 1
    # Its share of the time that is left, if not an equal one.
    share: float | None = None
    # Where its weights come from: the seed, the last learner less its head, or all of that.
    start: Literal["seed", "features", "last"] = "seed"
    # Whether later learners carry on from this one, so that their time also trains its size.
    handed_on: bool = False
    # The part of the learning rate's schedule that it runs through, from 0 to 1.
    schedule: tuple[float, float] = (0.0, 1.0)
    loss: Loss | None = None
    # Each training image's chance, from 0 to 1, of being used in a pass over the data.
    keep_chance: Tensor | None = None
    # Whether its head starts at zero. Under a squared loss, random outputs are slow to unlearn.
    silent: bool = False


def accuracy(scores: Tensor, labels: Tensor) -> float:
    return int((scores.argmax(1) == labels).sum()) / len(labels)
