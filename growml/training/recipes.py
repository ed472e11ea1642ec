"""The two ways to train: as the papers do, and as measures best."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, Literal

from growml.errors import unknown
from growml.training import optimisers
from growml.training.learner import Learner

RecipeName = Literal["fast", "paper"]


class Recipe(ABC):
    name: ClassVar[RecipeName]
    default_arch: ClassVar[str]
    # The most that an image moves, as a share of its size.
    shift: ClassVar[float]
    label_smoothing: ClassVar[float]
    # The share of a learner's budget in which it may grow.
    growth_window: ClassVar[float]
    # Whether growth keeps the function, rounds widths and stops at what the time can train.
    tuned_growth: ClassVar[bool]

    @abstractmethod
    def batch_size(self, planned_images: float) -> int: ...

    @abstractmethod
    def pace(self, learner: Learner, growth_ended: tuple[float, float] | None) -> float:
        """The learning rate as a share of its peak, or 0 once training is complete.

        `growth_ended` holds the learner's progress and epochs when it stopped growing.
        """

    @abstractmethod
    def update(self, learner: Learner) -> None: ...


class FastRecipe(Recipe):
    name = "fast"
    default_arch = "fast"
    shift = 1 / 24
    label_smoothing = 0.2
    growth_window = 0.35
    tuned_growth = True

    FEWEST_STEPS = 400
    DECAY_POWER = 1.5

    def batch_size(self, planned_images: float) -> int:
        return 1 << min(max(round(math.log2(planned_images / self.FEWEST_STEPS)), 5), 8)

    def pace(self, learner: Learner, growth_ended: tuple[float, float] | None) -> float:
        warm_up = min(1.0, 0.1 + 30 * learner.progress)
        return warm_up * math.pow(1 - learner.progress, self.DECAY_POWER)

    def update(self, learner: Learner) -> None:
        optimisers.muon(learner)


class PaperRecipe(Recipe):
    name = "paper"
    default_arch = "plain"
    shift = 1 / 8
    label_smoothing = 0.0
    growth_window = 2 / 3
    tuned_growth = False

    def batch_size(self, planned_images: float) -> int:
        return 128

    def pace(self, learner: Learner, growth_ended: tuple[float, float] | None) -> float:
        """After growth, 70 epochs at a tenth and 30 at a hundredth, or less in that proportion."""
        if growth_ended is None:
            return 1.0
        progress, epochs = growth_ended
        done = max((learner.progress - progress) / (1 - progress), (learner.epochs - epochs) / 100)
        return 0.1 if done < 0.7 else 0.01 if done < 1 else 0.0

    def update(self, learner: Learner) -> None:
        optimisers.sgd(learner)


def find_recipe(name: str) -> Recipe:
    recipes: dict[str, Recipe] = {"fast": FastRecipe(), "paper": PaperRecipe()}
    if name not in recipes:
        raise unknown("recipe", name, recipes)
    return recipes[name]
