"""What a learner's steps minimise."""

import torch.nn.functional as F
from torch import Tensor

from growml.data.dataset import Dataset
from growml.training.batches import Batch
from growml.training.guesses import Guesses
from growml.training.learner import Loss


class Objective:
    """The plan's loss, blended with that on the learner's guesses and on validation images."""

    def __init__(self, loss: Loss, data: Dataset, label_smoothing: float) -> None:
        self._loss = loss
        self._label_smoothing = label_smoothing
        self.guesses = Guesses(data.train.labels, len(data.classes), label_smoothing)

    def __call__(self, scores: Tensor, batch: Batch, guessed: float) -> Tensor:
        own, joined = scores.split([len(batch.index), len(batch.joined)])
        loss = self._loss(own, batch.index)
        if guessed:
            loss = loss.lerp(F.cross_entropy(own, self.guesses[batch.index]), guessed)
        if len(joined):
            labels, smoothing = batch.joined.labels, self._label_smoothing
            theirs = F.cross_entropy(joined, labels, label_smoothing=smoothing)
            loss = loss.lerp(theirs, len(joined) / len(scores))
        return loss
