"""Which training images go into each batch, and which of them are flipped."""

import torch
from torch import Tensor

from growml.training.learner import Learner

# An image that a pass would skip is kept with this chance, so that a forgotten one is found again.
SECOND_CHANCE = 0.15


class Batches:
    """Endless full batches. A pass that ends within a batch runs on into the next."""

    def __init__(self, learner: Learner, keep_chance: Tensor | None) -> None:
        self._learner = learner
        self._keep_chance = keep_chance
        self.waiting = learner.data.train.labels.new_empty(0)
        self.mirror_next = torch.rand_like(learner.confidence) < 0.5

    def draw(self, skipped: float) -> tuple[Tensor, Tensor]:
        """The images' places in the training set, and which to mirror and to turn over."""
        size = self._learner.batch_size
        while len(self.waiting) < size:
            self.waiting = torch.cat([self.waiting, self._next_pass(skipped)])
        index, self.waiting = self.waiting[:size], self.waiting[size:]
        # Each image is mirrored every other time, which shows more variety than chance does.
        mirrored = self.mirror_next[index]
        self.mirror_next[index] = ~mirrored
        across, over = self._learner.flips or (False, False)
        turned = torch.rand(size, device=index.device) < 0.5 if over else mirrored & False
        return index, torch.stack([mirrored & across, turned])

    def _next_pass(self, skipped: float) -> Tensor:
        learner, chance = self._learner, self._keep_chance
        confidence = learner.confidence
        # A pass is drawn up just before the last one ends.
        if chance is None and skipped and learner.epochs > 0.9:
            cut = confidence.sort().values[int((1 - skipped) * len(confidence))]
            chance = torch.where(confidence > cut, SECOND_CHANCE, 1.0)
        order = torch.randperm(len(confidence), device=confidence.device)
        return order if chance is None else order[torch.rand_like(confidence) < chance[order]]
