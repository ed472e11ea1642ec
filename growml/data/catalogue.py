"""From a source to a data set: its classes, its input size and its validation split."""

import hashlib
import re
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from growml.data.cache import Decoded, decoded
from growml.data.dataset import Dataset, Images
from growml.data.images import DEFAULT_LONGEST_SIDE, choose_shape
from growml.data.listing import Listing, few
from growml.data.sources import Source, list_for_training
from growml.errors import GrowmlError

VALIDATION_SHARE = 0.1
# Enough for a standard error of about 0.6 points; more would cost training images and time.
MOST_VALIDATION_IMAGES = 2500
# ImageNet-21k has 21,841.
MOST_CLASSES = 25_000


class Catalogue:
    """What is known before decoding, so that a hopeless request can fail without waiting."""

    def __init__(
        self,
        source: Source,
        image_size: int | None = None,
        largest_side: Callable[[int], int] = lambda images: DEFAULT_LONGEST_SIDE,
    ) -> None:
        """Without an `image_size`, images shrink to the `largest_side` for their number."""
        self.train, self.validation = list_for_training(source)
        self.classes = class_names(self.train.labels)
        if len(self.classes) < 2:
            raise GrowmlError(
                f"The data has one class, '{self.classes[0]}'. It needs two or more. "
                "If the labels are in a CSV file, name that file."
            )
        largest = largest_side(len(self.train.labels))
        self.shape = choose_shape(self.train.preview(), image_size, largest)

    def __len__(self) -> int:
        return sum(len(part.labels) for part in (self.train, self.validation) if part)

    def load(self, seed: int, on_decoded: Callable[[int], None] = lambda _: None) -> Dataset:
        """`on_decoded` is told the size of each chunk of images as it is done."""
        labels = class_indices(self.train.labels, self.classes)
        own = (
            None if self.validation is None else class_indices(self.validation.labels, self.classes)
        )
        first = self._decode(self.train, self.shape.channels, on_decoded)
        train = Images(first.pixels, torch.arange(len(labels)), labels, first.file)
        if self.validation and own is not None:
            second = self._decode(self.validation, first.pixels.shape[3], on_decoded)
            pixels = second.pixels.expand(-1, -1, -1, first.pixels.shape[3])
            validation, hashes = Images.of(pixels, own), second.hashes
        else:
            kept, held_out = split_without_leaks(labels, first, seed)
            held = train[held_out]
            train, validation = train[kept], Images.of(held.pixels, held.labels)
            hashes = first.hashes[held_out.numpy()]
        digest = hashlib.sha256(repr((self.classes, train.store.shape[1:])).encode())
        for part in (first.hashes, labels.numpy(), hashes, validation.labels.numpy()):
            digest.update(part.tobytes())
        spared = own is None  # a user's own validation split is there to be kept apart
        return Dataset(train, validation, self.classes, digest.hexdigest(), spared)

    def _decode(
        self, listing: Listing, channels: int, on_decoded: Callable[[int], None]
    ) -> Decoded:
        result = decoded(listing, self.shape._replace(channels=channels), on_decoded)
        if faults := list(result.faults.values()):
            raise GrowmlError(f"Replace or remove what cannot be read: {few(faults)}.")
        return result


def class_names(labels: Sequence[str]) -> tuple[str, ...]:
    if len(names := set(labels)) > MOST_CLASSES:
        raise GrowmlError(
            f"The data has {len(names):,} classes, and the limit is {MOST_CLASSES:,}. "
            "Check that the labels are classes, and not the names or numbers of the images."
        )
    return tuple(sorted(names, key=_natural_order))


def class_indices(labels: Sequence[str], classes: Sequence[str]) -> Tensor:
    """Matches labels to classes by name, so a split that lacks a class shifts nothing."""
    index = {name: position for position, name in enumerate(classes)}
    folded = {name.casefold(): position for name, position in index.items()}
    if len(folded) == len(index):  # then letter case tells no two classes apart
        index |= {
            name: folded[name.casefold()] for name in set(labels) if name.casefold() in folded
        }
    if strangers := sorted(set(labels) - index.keys()):
        raise GrowmlError(
            f"These classes are not in the training data: {few(strangers)}. "
            f"It has {few(classes, 20)}."
        )
    return torch.tensor([index[label] for label in labels])


def split_without_leaks(labels: Tensor, images: Decoded, seed: int) -> tuple[Tensor, Tensor]:
    """The positions to train on and to validate on. Copies of a validation image are in neither."""
    firsts = torch.from_numpy(np.sort(np.unique(images.hashes, return_index=True)[1]))
    held_out = firsts[stratified_holdout(labels[firsts], seed)]
    leaking = np.isin(images.hashes, images.hashes[held_out.numpy()])
    return torch.from_numpy(np.flatnonzero(~leaking)), held_out


def stratified_holdout(labels: Tensor, seed: int) -> Tensor:
    """A mask of validation images: the same share of each class, and never a class's last."""
    share = min(VALIDATION_SHARE, MOST_VALIDATION_IMAGES / len(labels))
    shuffled = torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed))
    by_class = shuffled[labels[shuffled].argsort(stable=True)].split(labels.bincount().tolist())
    held_out = torch.zeros(len(labels), dtype=torch.bool)
    for members in by_class:
        held_out[members[: min(len(members) - 1, max(1, round(share * len(members))))]] = True
    if not held_out.any():
        raise GrowmlError(
            "No class has two different images, which leaves none to validate on. Add more."
        )
    return held_out


def _natural_order(name: str) -> tuple[list[int | str], str]:
    """Puts class 2 before class 10."""
    parts = re.split(r"(\d{1,18})", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
