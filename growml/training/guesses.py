"""What a learner has thought of each training image, as a target that is softer than the label.

The guesses average over flips, shifts and earlier weights, so they are an ensemble's, at no cost.
This is temporal ensembling (Laine and Aila), put to use as in Kim et al.'s self-distillation.
"""

import torch
from torch import Tensor

# Only an image's likeliest classes are kept, so that memory does not grow with the classes.
KEPT_CLASSES = 10
NEWEST_SHARE = 0.6


class Guesses:
    def __init__(self, labels: Tensor, classes: int, label_smoothing: float) -> None:
        """Until an image is seen, the guess is its smoothed label."""
        self._classes = classes
        self.kept = labels.short()[:, None].repeat(1, min(classes, KEPT_CLASSES))
        self.chances = torch.zeros_like(self.kept, dtype=torch.float16)
        self.chances[:, 0] = 1 - label_smoothing

    def __getitem__(self, index: Tensor) -> Tensor:
        """A probability for every class. What is not kept is spread evenly."""
        chances = self.chances[index].float()
        rest = (1 - chances.sum(1, keepdim=True)) / self._classes
        return rest.repeat(1, self._classes).scatter_add_(1, self.kept[index].long(), chances)

    def update(self, index: Tensor, probabilities: Tensor) -> None:
        chances, kept = self[index].lerp_(probabilities, NEWEST_SHARE).topk(self.kept.shape[1])
        self.chances[index], self.kept[index] = chances.half(), kept.short()
