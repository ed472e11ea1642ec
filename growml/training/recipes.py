"""The two ways to train: as the papers do, and as measures best."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

from growml.data.augment import Augmentation
from growml.errors import unknown
from growml.training import optimisers
from growml.training.learner import Learner

RecipeName = Literal["fast", "paper"]


@dataclass(frozen=True)
class Regime:
    """How the next step treats the images and their labels."""

    augmentation: Augmentation
    # A new pass leaves out this share of the images, those that the learner is surest of.
    skipped: float = 0.0
    # The share of each target that is the learner's own earlier guesses.
    guessed: float = 0.0


class Recipe(ABC):
    name: ClassVar[RecipeName]
    default_arch: ClassVar[str]
    label_smoothing: ClassVar[float]
    # The share of a learner's budget in which it may grow.
    growth_window: ClassVar[float]
    # Whether growth keeps the function, rounds widths and stops at what the time can train.
    tuned_growth: ClassVar[bool]
    # Whether a learner that does not help on validation is left out of the ensemble.
    drops_learners: ClassVar[bool]
    # Whether images are also turned upside down, where that does no harm.
    turns_over: ClassVar[bool]
    # Whether images that were held out for validation are trained on at the end.
    learns_validation: ClassVar[bool]

    @abstractmethod
    def regime(self, learner: Learner) -> Regime: ...

    @abstractmethod
    def batch_size(self, images: int, planned_epochs: float) -> int: ...

    @abstractmethod
    def pace(
        self, learner: Learner, progress: float, growth_ended: tuple[float, float] | None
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
    drops_learners = True
    turns_over = True
    learns_validation = True

    FEWEST_STEPS = 250
    # On few images, the noise of small batches guards against learning them by heart.
    FEWEST_STEPS_PER_EPOCH = 25
    # A run that repeats its images must be kept from learning them by heart. Over the first span
    # of epochs it turns from a short run's settings to a long one's, and over the second its
    # augmentation goes from lightest to strongest.
    LONG_EPOCHS = (3, 9)
    AUGMENTED_EPOCHS = (3, 100)
    # Skipping fades out over these, as a longer run would learn the images that are left by heart.
    UNSKIPPED_EPOCHS = (16, 36)
    # A small network cannot learn them by heart, so only so many epochs count for each weight
    # that it has for an image.
    EPOCHS_PER_WEIGHT = 2
    # In a short run and in a long one.
    SKIPPED = (0.65, 0.4)
    GUESSED = (0.0, 0.7)
    DECAY_POWER = (1.5, 1.0)
    SKIPS_FROM = 0.1
    CUTOUT = 0.35
    # Small batches take shorter steps. A long run lengthens them by this power of the shortfall in
    # the batch, since on few images their noise guards it.
    NOISE_POWER = 0.25
    # Muon's steps keep the weights' norm, so at its full rate they hold only the last few thousand
    # images. After this many, the rate falls with their root, and the weights average over more.
    IMAGES_AT_FULL_RATE = 150_000

    def regime(self, learner: Learner) -> Regime:
        varied = self._repetition(learner, self.AUGMENTED_EPOCHS)
        skips = learner.progress > self.SKIPS_FROM
        skipping = skips * (1 - self._repetition(learner, self.UNSKIPPED_EPOCHS))
        return Regime(
            Augmentation(shift=(1 + 2 * varied) / 24, cutout=self.CUTOUT * varied**2),
            skipped=self._between(self.SKIPPED, learner) * skipping,
            guessed=self._between(self.GUESSED, learner) * learner.progress,
        )

    def batch_size(self, images: int, planned_epochs: float) -> int:
        wanted = images * min(planned_epochs / self.FEWEST_STEPS, 1 / self.FEWEST_STEPS_PER_EPOCH)
        return 1 << min(max(round(math.log2(wanted)), 5), 8)

    def pace(
        self, learner: Learner, progress: float, growth_ended: tuple[float, float] | None
    ) -> float:
        warm_up = min(1.0, 0.1 + 30 * progress)
        seen = progress * learner.planned_epochs * len(learner.data.train)
        settling = math.sqrt(max(1.0, seen / self.IMAGES_AT_FULL_RATE))
        return warm_up * math.pow(1 - progress, self._between(self.DECAY_POWER, learner)) / settling

    def update(self, learner: Learner) -> None:
        power = self._between((0, self.NOISE_POWER), learner)
        optimisers.muon(learner, body_rate=(optimisers.FULL_BATCH / learner.batch_size) ** power)
        optimisers.level_norms(learner)

    def _between(self, short_and_long: tuple[float, float], learner: Learner) -> float:
        short, long = short_and_long
        return short + (long - short) * self._repetition(learner, self.LONG_EPOCHS)

    def _repetition(self, learner: Learner, span: tuple[int, int]) -> float:
        """Where in the span the run's epochs lie, from 0 to 1 on a logarithmic scale."""
        capacity = learner.architecture.weights / len(learner.data.train)
        epochs, (few, many) = min(learner.planned_epochs, self.EPOCHS_PER_WEIGHT * capacity), span
        return min(max(math.log(epochs / few) / math.log(many / few), 0), 1)


class FineTuningRecipe(FastRecipe):
    """The fast recipe, for a pretrained backbone."""

    label_smoothing = 0.05
    # The optimiser's step costs as much as tens of images, so it takes fewer.
    FEWEST_STEPS = 160
    # Its features hold for more epochs before it learns the images by heart.
    LONG_EPOCHS = (10, 30)
    AUGMENTED_EPOCHS = (10, 200)
    UNSKIPPED_EPOCHS = (50, 120)
    DECAY_POWER = (1.0, 1.0)

    def update(self, learner: Learner) -> None:
        optimisers.muon(learner, body_rate=0.32, head_rate=15)


class PaperRecipe(Recipe):
    name = "paper"
    default_arch = "plain"
    label_smoothing = 0.0
    growth_window = 2 / 3
    tuned_growth = False
    drops_learners = False
    turns_over = False
    learns_validation = False

    def regime(self, learner: Learner) -> Regime:
        return Regime(Augmentation(shift=1 / 8))

    def batch_size(self, images: int, planned_epochs: float) -> int:
        return 128

    def pace(
        self, learner: Learner, progress: float, growth_ended: tuple[float, float] | None
    ) -> float:
        """After growth, 70 epochs at a tenth and 30 at a hundredth, or less in that proportion."""
        if growth_ended is None:
            return 1.0
        progress_then, epochs_then = growth_ended
        done = max(
            (progress - progress_then) / (1 - progress_then), (learner.epochs - epochs_then) / 100
        )
        return 0.1 if done < 0.7 else 0.01 if done < 1 else 0.0

    def update(self, learner: Learner) -> None:
        optimisers.sgd(learner)


def find_recipe(name: str, pretrained: bool = False) -> Recipe:
    fast = FineTuningRecipe() if pretrained else FastRecipe()
    recipes: dict[str, Recipe] = {"fast": fast, "paper": PaperRecipe()}
    if name not in recipes:
        raise unknown("recipe", name, recipes)
    return recipes[name]
