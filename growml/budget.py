"""What a run may spend, and the clock that tracks one learner's part of it."""

import math
import time
from bisect import bisect
from collections import deque
from dataclasses import dataclass
from statistics import median

from growml.errors import GrowmlError
from growml.networks.architecture import Architecture
from growml.networks.limits import Limits

# A forward pass costs up to this share of a training step (it is always in float32).
FORWARD_SHARE = 0.9
# A network is worth its size only if it can see enough images. While those are mostly new, that
# is one for each weight at this size, and in proportion to the size at others.
SIZE_AT_ONE_IMAGE_EACH = 1_100_000
FEWEST_IMAGES_PER_WEIGHT = 0.15
# An image shown again teaches less, so enough is at most this many times the geometric mean of
# the weights and the training images. All three were chosen on CIFAR-10 and parts of it.
ENOUGH_WITH_REPEATS = 0.9
# A step's time rises as this power of the weights, since wide layers use the processor better. The
# seed's steps are mostly overhead, and take this many times what that law would give them.
SLOWING_POWER, SEED_OVERHEAD = 0.8, 4.5
# Saving the result and shutting the interpreter down.
CLOSING_SECONDS = 0.7
FEWEST_TIMED_STEPS = 3


@dataclass(frozen=True)
class Deadline:
    """The time budget of a whole command or call."""

    started: float
    seconds: float

    @property
    def seconds_left(self) -> float:
        return self.started + self.seconds - CLOSING_SECONDS - time.monotonic()

    def require(self, seconds: float, purpose: str) -> None:
        if (lacking := seconds - self.seconds_left) > 0:
            enough = math.ceil(1.5 * (self.seconds + lacking))
            raise GrowmlError(
                f"A time budget of {self.seconds:g}s is too short to {purpose}. "
                f"Allow at least {enough}s."
            )


@dataclass(frozen=True)
class Budget:
    """Ends either at a deadline on the monotonic clock, or after a number of images."""

    deadline: float | None
    images: float | None
    limits: Limits
    # How much of the whole run this is.
    share: float = 1.0

    def part(self, parts: int, share: float | None, now: float) -> "Budget":
        """The first of so many parts. It has an equal share of the training, if none is given."""
        share = 1 / parts if share is None or parts == 1 else share
        return Budget(
            None if self.deadline is None else now + (self.deadline - now) * share,
            None if self.images is None else self.images * share,
            self.limits.part(parts),
            self.share * share,
        )

    def less(self, images: int, learner: Architecture, share: float) -> "Budget":
        return Budget(
            self.deadline,
            None if self.images is None else self.images - images,
            self.limits.less(learner),
            self.share - share,
        )


def images_needed(weights: float, training_images: int) -> float:
    """How many images a network must see, repeats included, to be better than a smaller one."""
    while_new = weights * max(FEWEST_IMAGES_PER_WEIGHT, weights / SIZE_AT_ONE_IMAGE_EACH)
    return min(while_new, ENOUGH_WITH_REPEATS * math.sqrt(weights * training_images))


def expected_images(
    seed_images: float, seed_weights: int, most_weights: float, training_images: int
) -> float:
    """Roughly how many images a run will see, given how many its seed network would.

    The network grows until the time stops it, or it has the most weights, and slows as it does.
    """

    def seen(weights: float) -> float:
        return seed_images * min(1, SEED_OVERHEAD * math.pow(seed_weights / weights, SLOWING_POWER))

    weights = bisect(
        range(1 << 32), 0.0, lo=1, key=lambda w: images_needed(w, training_images) - seen(w)
    )
    return seen(min(weights, most_weights))


class Clock:
    """Turns a learner's steps into progress from 0 to 1, keeping back the time to validate it."""

    def __init__(self, budget: Budget, validation_images: int, started: float) -> None:
        self.budget = budget
        self.images = self._images_in_step = 0
        self._validation_images = validation_images
        self.started = self._step_started = started
        self._recent: deque[float] = deque(maxlen=15)
        self.seconds_per_image = 0.0

    def start_step(self) -> None:
        self._step_started = time.monotonic()

    def finish_step(self, images: int) -> None:
        self.images += images
        self._images_in_step = images
        self._recent.append((time.monotonic() - self._step_started) / images)
        # A network's first step also sets up its kernels, and can take many times as long.
        if len(self._recent) >= FEWEST_TIMED_STEPS:
            self.seconds_per_image = median(self._recent)

    def slow_down(self, factor: float) -> None:
        """Stands in for the measured speed until a grown network has taken steps of its own."""
        self._recent.clear()
        self.seconds_per_image *= factor

    @property
    def validation_seconds(self) -> float:
        return FORWARD_SHARE * self._validation_images * self.seconds_per_image

    def progress(self, validated: bool) -> float:
        if self.budget.images is not None:
            return self.images / max(self.budget.images, 1)
        assert self.budget.deadline is not None
        # A step that starts before the end must also finish before it.
        kept_back = self._images_in_step * self.seconds_per_image
        kept_back += 0 if validated else self.validation_seconds
        available = self.budget.deadline - kept_back - self.started
        return (time.monotonic() - self.started) / available if available > 0 else 1.0

    def expected_images(self) -> float | None:
        """All that it will have counted by its deadline, if it has one and knows its speed."""
        if self.budget.deadline is None or not self.seconds_per_image:
            return None
        seconds_left = max(0.0, self.budget.deadline - time.monotonic())
        return self.images + seconds_left / self.seconds_per_image

    def can_show(self, images: float, slowdown: float, deadline: float | None) -> bool:
        """Whether a slower network can see so many images before `deadline`."""
        seconds = images * self.seconds_per_image * slowdown
        return deadline is None or seconds <= deadline - time.monotonic()
