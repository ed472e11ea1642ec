"""Labelled images as tensors, split for training and validation."""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from growml.data.augment import to_inputs
from growml.data.images import Shape, choose_shape, decode_chunks
from growml.data.listing import Listing
from growml.data.sources import Source, list_for_training
from growml.errors import GrowmlError

VALIDATION_SHARE = 0.1
# Enough for a standard error of about 0.6 points; more would cost training images and time.
MOST_VALIDATION_IMAGES = 2500


@dataclass(frozen=True)
class Images:
    pixels: Tensor  # uint8: images, height, width, channels
    labels: Tensor  # int64

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Tensor | slice) -> "Images":
        return Images(self.pixels[index], self.labels[index])

    def inputs(self) -> Tensor:
        """The images as a network takes them."""
        return to_inputs(self.pixels)

    def to(self, device: torch.device) -> "Images":
        return Images(self.pixels.to(device), self.labels.to(device))


@dataclass(frozen=True)
class Dataset:
    train: Images
    validation: Images
    classes: tuple[str, ...]

    @property
    def shape(self) -> Shape:
        _, height, width, channels = self.train.pixels.shape
        return Shape(channels, height, width)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any pixel, label or class name, and with the split."""
        digest = hashlib.sha256(repr((self.classes, tuple(self.shape))).encode())
        for part in (self.train, self.validation):
            digest.update(part.pixels.cpu().numpy().data)
            digest.update(part.labels.cpu().numpy().data)
        return digest.hexdigest()

    def require(self, fingerprint: str, user: str) -> None:
        if self.fingerprint != fingerprint:
            raise GrowmlError(
                f"The images or labels differ from those of {user}. Give the original data."
            )

    def to(self, device: torch.device) -> "Dataset":
        return Dataset(self.train.to(device), self.validation.to(device), self.classes)


class Catalogue:
    """What is known before decoding, so that a hopeless request can fail without waiting."""

    def __init__(self, source: Source, image_size: int | None = None) -> None:
        self.train, self.validation = list_for_training(source)
        self.classes = tuple(sorted(set(self.train.labels), key=_natural_order))
        if len(self.classes) < 2:
            raise GrowmlError(f"The data has one class, '{self.classes[0]}'. It needs two or more.")
        self.shape = choose_shape(self.train.preview(), image_size)

    def __len__(self) -> int:
        return sum(len(part.labels) for part in (self.train, self.validation) if part)

    def load(self, seed: int, on_decoded: Callable[[int], None] = lambda _: None) -> Dataset:
        """`on_decoded` is told the size of each chunk of images as it is done."""
        train = self._decode(self.train, on_decoded)
        if self.validation:
            validation = self._decode(self.validation, on_decoded)
        else:
            held_out = stratified_holdout(train.labels, seed)
            train, validation = train[~held_out], train[held_out]
        if _is_grey(train.pixels):
            train, validation = (
                Images(part.pixels[..., :1].contiguous(), part.labels)
                for part in (train, validation)
            )
        return Dataset(train, validation, self.classes)

    def _decode(self, listing: Listing, on_decoded: Callable[[int], None]) -> Images:
        labels = class_indices(listing.labels, self.classes)
        channels, height, width = self.shape
        pixels = torch.empty(len(labels), height, width, channels, dtype=torch.uint8)
        done = 0
        for chunk in decode_chunks(listing.pictures(), self.shape):
            pixels[done : done + len(chunk)] = chunk
            done += len(chunk)
            on_decoded(len(chunk))
        return Images(pixels, labels)


def class_indices(labels: Sequence[str], classes: Sequence[str]) -> Tensor:
    """Matches labels to classes by name, so a split that lacks a class shifts nothing."""
    index = {name: position for position, name in enumerate(classes)}
    if strangers := sorted(set(labels) - index.keys()):
        raise GrowmlError(
            f"These classes are not in the training data: {', '.join(strangers[:10])}. "
            f"It has {', '.join(classes[:20])}{', ...' if len(classes) > 20 else ''}."
        )
    return torch.tensor([index[label] for label in labels])


def stratified_holdout(labels: Tensor, seed: int) -> Tensor:
    """A mask of validation images: the same share of each class, and never a class's last."""
    share = min(VALIDATION_SHARE, MOST_VALIDATION_IMAGES / len(labels))
    shuffled = torch.randperm(len(labels), generator=torch.Generator().manual_seed(seed))
    by_class = shuffled[labels[shuffled].argsort(stable=True)].split(labels.bincount().tolist())
    held_out = torch.zeros(len(labels), dtype=torch.bool)
    for members in by_class:
        held_out[members[: min(len(members) - 1, max(1, round(share * len(members))))]] = True
    if not held_out.any():
        raise GrowmlError("Every class has one image, which leaves none to validate on. Add more.")
    return held_out


def _is_grey(pixels: Tensor) -> bool:
    return pixels.shape[-1] == 3 and all((c == c[..., :1]).all() for c in pixels.split(1024))


def _natural_order(name: str) -> tuple[list[int | str], str]:
    """Puts class 2 before class 10."""
    parts = re.split(r"(\d+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name
