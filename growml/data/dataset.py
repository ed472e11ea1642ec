"""Labelled images as tensors, ready for training."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from growml.data.augment import to_inputs
from growml.data.images import Shape
from growml.errors import GrowmlError

# Pixels move to a GPU only if they take no more than this share of its free memory.
RESIDENT_SHARE = 0.5
BYTES_AT_ONCE = 1 << 24


@dataclass(frozen=True)
class Images:
    """Some rows of a store of pixels, which may be a mapped file larger than memory."""

    store: Tensor  # uint8: images, height, width, channels
    rows: Tensor  # int64
    labels: Tensor  # int64
    # Where the store is mapped from, if other processes can map it too.
    file: Path | None = None

    @classmethod
    def of(cls, pixels: Tensor, labels: Tensor) -> "Images":
        return cls(pixels, torch.arange(len(labels), device=labels.device), labels)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: Tensor | slice) -> "Images":
        return replace(self, rows=self.rows[index], labels=self.labels[index])

    @property
    def pixels(self) -> Tensor:
        """A copy of them all, so take a part first."""
        return self.store.index_select(0, self.rows.to(self.store.device)).to(self.rows.device)

    def inputs(self) -> Tensor:
        """The images as a network takes them."""
        return to_inputs(self.pixels)

    def sample(self, most: int) -> "Images":
        """Evenly spread, and the same each time."""
        return self[:: math.ceil(len(self) / max(most, 1))]

    def parts(self) -> Iterator["Images"]:
        """All of them, in pieces that fit in memory."""
        step = max(1, BYTES_AT_ONCE // self.store[0].numel())
        return (self[start : start + step] for start in range(0, len(self), step))

    def to(self, device: torch.device) -> "Images":
        free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0
        moves = device.type == "cpu" or self.store.numel() <= RESIDENT_SHARE * free
        store = self.store.to(device) if moves else self.store
        return Images(store, self.rows.to(device), self.labels.to(device), self.file)


@dataclass(frozen=True)
class Dataset:
    train: Images
    validation: Images
    classes: tuple[str, ...]
    # Changes with any pixel, label or class name, and with the split.
    fingerprint: str
    # Whether a run may train on the validation images, once they have measured its model.
    spares_validation: bool = False

    @property
    def shape(self) -> Shape:
        _, height, width, channels = self.train.store.shape
        return Shape(channels, height, width)

    def require(self, fingerprint: str, user: str) -> None:
        if self.fingerprint != fingerprint:
            raise GrowmlError(
                f"The images or labels differ from those of {user}. Give the original data."
            )

    def to(self, device: torch.device) -> "Dataset":
        return replace(self, train=self.train.to(device), validation=self.validation.to(device))
