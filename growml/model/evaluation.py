"""How a model does on labelled images."""

import heapq
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from growml.pictures import confusion_picture, save_picture

Z_95 = 1.959964
WORST_MISTAKES = 10
MOST_CLASSES_DRAWN = 40


class Prediction(NamedTuple):
    path: str
    label: str
    confidence: float


@dataclass(frozen=True)
class Mistake:
    path: str
    label: str
    predicted: str
    confidence: float


@dataclass(frozen=True)
class Evaluation:
    accuracy: float
    images: int
    params: int
    # Holds the accuracy on all images like these, 95 times in 100.
    interval: tuple[float, float]
    # For each class that has images here.
    recall: dict[str, float]
    # Those that the model was surest of, which are often wrong labels.
    worst_mistakes: list[Mistake]
    # How often each pair of a true and a predicted class came up.
    confusion: Counter[tuple[str, str]] = field(repr=False)

    def save_confusion(self, path: str | PathLike[str]) -> None:
        """Draws the confusion matrix as a PNG. Of many classes, it shows the weakest."""
        worst = set(heapq.nsmallest(MOST_CLASSES_DRAWN, self.recall, self.recall.__getitem__))
        shown = [name for name in self.recall if name in worst]
        absent = sorted({guess for _, guess in self.confusion} - self.recall.keys())
        shown += absent[: MOST_CLASSES_DRAWN - len(shown)]
        counts = [[self.confusion[truth, guess] for guess in shown] for truth in shown]
        save_picture(confusion_picture(shown, counts), Path(path))


def evaluate(
    predictions: Iterable[Prediction], labels: Iterable[str], classes: Iterable[str], params: int
) -> Evaluation:
    confusion: Counter[tuple[str, str]] = Counter()

    def mistakes() -> Iterable[Mistake]:
        for (path, guess, confidence), label in zip(predictions, labels, strict=True):
            confusion[label, guess] += 1
            if guess != label:
                yield Mistake(path, label, guess, confidence)

    worst = heapq.nlargest(WORST_MISTAKES, mistakes(), key=lambda mistake: mistake.confidence)
    sizes: Counter[str] = Counter()
    for (label, _), count in confusion.items():
        sizes[label] += count
    right, images = sum(confusion[name, name] for name in sizes), sizes.total()
    recall = {name: confusion[name, name] / sizes[name] for name in classes if name in sizes}
    return Evaluation(
        right / images, images, params, wilson(right, images), recall, worst, confusion
    )


def wilson(right: int, images: int) -> tuple[float, float]:
    """Wilson's score interval, which stays sensible for few images and near 100%."""
    centre = (right + Z_95**2 / 2) / (images + Z_95**2)
    reach = Z_95 * math.sqrt(right * (images - right) / images + Z_95**2 / 4) / (images + Z_95**2)
    return max(centre - reach, 0.0), min(centre + reach, 1.0)
