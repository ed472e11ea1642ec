"""Which images go into each batch, and which of them are flipped."""

from dataclasses import dataclass

import torch
from torch import Tensor

from growml.data.dataset import Images
from growml.training.learner import Learner

# An image that a pass would skip is kept with this chance, so that a forgotten one is found again.
SECOND_CHANCE = 0.15
# Validation images that join late are shown this many times as often as the others.
CATCHING_UP = 3


@dataclass(frozen=True)
class Batch:
    """Training images, and after them any validation images that have joined."""

    # The places of the first in the training set.
    index: Tensor
    joined: Images
    pixels: Tensor
    # A row of which images to mirror, and a row of which to turn over.
    flipped: Tensor


class Batches:
    """Endless full batches. A pass that ends within a batch runs on into the next."""

    def __init__(self, learner: Learner, keep_chance: Tensor | None) -> None:
        self._learner = learner
        self._keep_chance = keep_chance
        self.waiting = self.waiting_to_join = learner.data.train.labels.new_empty(0)
        self.mirror_next = torch.rand_like(learner.confidence) < 0.5

    def draw(self, skipped: float, with_validation: bool) -> Batch:
        joined = self._draw_validation(with_validation)
        size = self._learner.batch_size - len(joined)
        while len(self.waiting) < size:
            self.waiting = torch.cat([self.waiting, self._next_pass(skipped)])
        index, self.waiting = self.waiting[:size], self.waiting[size:]
        pixels = torch.cat([self._learner.data.train[index].pixels, joined.pixels])
        return Batch(index, joined, pixels, self._flipped(index, len(joined)))

    def _draw_validation(self, wanted: bool) -> Images:
        train, validation = self._learner.data.train, self._learner.data.validation
        weight = CATCHING_UP * len(validation) * wanted
        size = int(self._learner.batch_size * weight / (weight + len(train)))
        waiting = self.waiting_to_join
        while len(waiting) < size:
            waiting = torch.cat([waiting, torch.randperm(len(validation), device=waiting.device)])
        self.waiting_to_join = waiting[size:]
        return validation[waiting[:size]]

    def _flipped(self, index: Tensor, joined: int) -> Tensor:
        across, over = self._learner.flips or (False, False)
        flipped = torch.rand(2, len(index) + joined, device=index.device) < 0.5
        # A training image is mirrored every other time, which shows more variety than chance does.
        flipped[0, : len(index)] = self.mirror_next[index]
        self.mirror_next[index] = ~self.mirror_next[index]
        return torch.stack([flipped[0] & across, flipped[1] & over])

    def _next_pass(self, skipped: float) -> Tensor:
        learner, chance = self._learner, self._keep_chance
        confidence = learner.confidence
        # A pass is drawn up just before the last one ends.
        if chance is None and skipped and learner.epochs > 0.9:
            cut = confidence.sort().values[int((1 - skipped) * len(confidence))]
            chance = torch.where(confidence > cut, SECOND_CHANCE, 1.0)
        order = torch.randperm(len(confidence), device=confidence.device)
        return order if chance is None else order[torch.rand_like(confidence) < chance[order]]
