"""The two ways to train: as the papers do, and as measures best."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, Literal

from growml.data.augment import Augmentation
from growml.errors import unknown
from growml.training import optimisers
from growml.training.learner import Learner

RecipeName = Literal["fast", "paper"]


class Recipe(ABC):
    name: ClassVar[RecipeName]
    default_arch: ClassVar[str]
    label_smoothing: ClassVar[float]
    # The share of a learner's budget in which it may grow.
    growth_window: ClassVar[float]
    # Whether growth keeps the function, rounds widths and stops at what the time can train.
    tuned_growth: ClassVar[bool]
    # The progress from which passes leave out images that are already learned.
    skips_from: ClassVar[float]
    # Whether a learner that does not help on validation is left out of the ensemble.
    drops_learners: ClassVar[bool]
    # Whether images are also turned upside down, where that does no harm.
    turns_over: ClassVar[bool]

    @abstractmethod
    def augmentation(self, planned_epochs: float) -> Augmentation: ...

    @abstractmethod
    def batch_size(self, images: int, planned_epochs: float) -> int: ...

    @abstractmethod
    def pace(
        self, progress: float, epochs: float, growth_ended: tuple[float, float] | None
    ) -> float:
        """The learning rate as a share of its peak, or 0 once training is complete.

        `growth_ended` holds the progress and the epochs at which the learner stopped growing.
        """

    @abstractmethod
    def update(self, learner: Learner) -> None: ...


class FastRecipe(Recipe):
    name = "fast"
    default_arch = "fast"
    label_smoothing = 0.2
    growth_window = 0.35
    tuned_growth = True
    skips_from = 0.1
    drops_learners = True
    turns_over = True

    FEWEST_STEPS = 400
    # On few images, the noise of small batches guards against learning them by heart.
    FEWEST_STEPS_PER_EPOCH = 25
    DECAY_POWER = 1.5
    # Augmentation is lightest up to the first of these epochs, and strongest from the second.
    AUGMENTED_EPOCHS = (10, 200)
    CUTOUT = 0.35

    def augmentation(self, planned_epochs: float) -> Augmentation:
        """The more often a network sees each image, the more it must vary."""
        few, many = self.AUGMENTED_EPOCHS
        strength = min(max(math.log(planned_epochs / few) / math.log(many / few), 0), 1)
        return Augmentation(shift=(1 + 2 * strength) / 24, cutout=self.CUTOUT * strength)

    def batch_size(self, images: int, planned_epochs: float) -> int:
        wanted = images * min(planned_epochs / self.FEWEST_STEPS, 1 / self.FEWEST_STEPS_PER_EPOCH)
        return 1 << min(max(round(math.log2(wanted)), 5), 8)

    def pace(
        self, progress: float, epochs: float, growth_ended: tuple[float, float] | None
    ) -> float:
        warm_up = min(1.0, 0.1 + 30 * progress)
        return warm_up * math.pow(1 - progress, self.DECAY_POWER)

    def update(self, learner: Learner) -> None:
        optimisers.muon(learner)


class FineTuningRecipe(FastRecipe):
    """The fast recipe, for a pretrained backbone."""

    label_smoothing = 0.05
    # The optimiser's step costs as much as tens of images, so it takes fewer.
    FEWEST_STEPS = 160
    DECAY_POWER = 1.0

    def update(self, learner: Learner) -> None:
        optimisers.muon(learner, body_rate=0.35, head_rate=15)


class PaperRecipe(Recipe):
    name = "paper"
    default_arch = "plain"
    label_smoothing = 0.0
    growth_window = 2 / 3
    tuned_growth = False
    skips_from = math.inf
    drops_learners = False
    turns_over = False

    def augmentation(self, planned_epochs: float) -> Augmentation:
        return Augmentation(shift=1 / 8)

    def batch_size(self, images: int, planned_epochs: float) -> int:
        return 128

    def pace(
        self, progress: float, epochs: float, growth_ended: tuple[float, float] | None
    ) -> float:
        """After growth, 70 epochs at a tenth and 30 at a hundredth, or less in that proportion."""
        if growth_ended is None:
            return 1.0
        progress_then, epochs_then = growth_ended
        done = max((progress - progress_then) / (1 - progress_then), (epochs - epochs_then) / 100)
        return 0.1 if done < 0.7 else 0.01 if done < 1 else 0.0

    def update(self, learner: Learner) -> None:
        optimisers.sgd(learner)


def find_recipe(name: str, pretrained: bool = False) -> Recipe:
    fast = FineTuningRecipe() if pretrained else FastRecipe()
    recipes: dict[str, Recipe] = {"fast": fast, "paper": PaperRecipe()}
    if name not in recipes:
        raise unknown("recipe", name, recipes)
    return recipes[name]
