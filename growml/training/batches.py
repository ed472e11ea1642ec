"""Which training images go into each batch, and whether they may be mirrored."""

import torch
from torch import Tensor

from growml.training.learner import Learner

MIRROR_TEST_IMAGES = 1000
# A pass that skips leaves out this share of the images, those that the learner is surest of.
SKIPPED_SHARE = 0.5
# Each of them is kept with this chance, so that a forgotten one is found again.
SECOND_CHANCE = 0.15


class Batches:
    """Endless full batches. A pass that ends within a batch runs on into the next."""

    def __init__(self, learner: Learner, keep_chance: Tensor | None, skips_from: float) -> None:
        self._learner = learner
        self._keep_chance = keep_chance
        self._skips_from = skips_from
        self.waiting = learner.data.train.labels.new_empty(0)
        self.mirror_next = torch.rand_like(learner.confidence) < 0.5

    def draw(self) -> tuple[Tensor, Tensor]:
        """The images' places in the training set, and which of them to mirror."""
        size = self._learner.batch_size
        while len(self.waiting) < size:
            self.waiting = torch.cat([self.waiting, self._next_pass()])
        index, self.waiting = self.waiting[:size], self.waiting[size:]
        # Each image is mirrored every other time, which shows more variety than chance does.
        mirrored = self.mirror_next[index]
        self.mirror_next[index] = ~mirrored
        return index, mirrored & bool(self._learner.mirrors)

    def _next_pass(self) -> Tensor:
        learner, chance = self._learner, self._keep_chance
        confidence = learner.confidence
        if chance is None and learner.progress > self._skips_from and learner.epochs > 1:
            cut = confidence.sort().values[int((1 - SKIPPED_SHARE) * len(confidence))]
            chance = torch.where(confidence > cut, SECOND_CHANCE, 1.0)
        order = torch.randperm(len(confidence), device=confidence.device)
        return order if chance is None else order[torch.rand_like(confidence) < chance[order]]


def mirroring_is_harmless(learner: Learner) -> bool:
    """Whether a network that has never seen a mirrored image does about as well on them.

    It does not where orientation carries the label, as with digits and arrows.
    """
    validation = learner.data.validation
    sample = validation[:: len(validation) // MIRROR_TEST_IMAGES + 1]
    right, right_mirrored = (
        learner.scores(pixels).argmax(1) == sample.labels
        for pixels in (sample.pixels, sample.pixels.flip(2))
    )
    lost, gained = int((right & ~right_mirrored).sum()), int((~right & right_mirrored).sum())
    # Without an effect, images are lost and gained alike: this is McNemar's test.
    return bool(lost - gained <= min(3 * (lost + gained) ** 0.5, len(sample) / 4))
