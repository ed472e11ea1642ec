"""Batches for a network: shifted, mirrored and cut down to a subgrid, all in one gather."""

from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from growml.data.images import Shape

GREY = 128


@dataclass(frozen=True)
class Subgrid:
    """The rows and the columns of an image that a learner sees, in ascending order."""

    rows: tuple[int, ...]
    columns: tuple[int, ...]

    @classmethod
    def full(cls, shape: Shape) -> "Subgrid":
        return cls(tuple(range(shape.height)), tuple(range(shape.width)))

    def shape(self, channels: int) -> Shape:
        return Shape(channels, len(self.rows), len(self.columns))

    def cut(self, inputs: Tensor) -> Tensor:
        """Selects from a batch of (images, channels, height, width)."""
        if inputs.shape[2:] == (len(self.rows), len(self.columns)):
            return inputs
        return inputs[:, :, list(self.rows)][:, :, :, list(self.columns)]


def to_inputs(pixels: Tensor) -> Tensor:
    """uint8 pixels as networks take them: floats from 0 to 1, channels first in shape only."""
    return pixels.permute(0, 3, 1, 2) / 255


@dataclass(frozen=True)
class Augmentation:
    # The most that an image moves, and the side of a square that is blanked, as shares of its size.
    shift: float
    cutout: float = 0.0


def augmented(pixels: Tensor, subgrid: Subgrid, how: Augmentation, flipped: Tensor) -> Tensor:
    """A batch, each image moved at random. `flipped` says which to mirror and which to turn over.

    The subgrid applies last, so it picks the same places of the frame as it will in prediction.
    """
    count, height, width, channels = pixels.shape
    index = torch.arange(count, device=pixels.device)
    rows = _shifted(subgrid.rows, height, how.shift, index)
    columns = _shifted(subgrid.columns, width, how.shift, index)
    columns = torch.where(flipped[0, :, None], width - 1 - columns, columns)
    rows = torch.where(flipped[1, :, None], height - 1 - rows, rows)
    places = (index[:, None] * height + rows)[:, :, None] * width + columns[:, None, :]
    picked = (
        pixels.view(-1, channels).index_select(0, places.flatten()).view(*places.shape, channels)
    )
    if how.cutout:
        down, across = (_band(*each, how.cutout) for each in ((rows, height), (columns, width)))
        picked.masked_fill_((down[:, :, None] & across[:, None, :])[..., None], GREY)
    return to_inputs(picked)


def _band(lines: Tensor, size: int, share: float) -> Tensor:
    centres = size * torch.rand(len(lines), 1, device=lines.device)
    return (lines + 0.5 - centres).abs() < share * size / 2


def _shifted(lines: tuple[int, ...], size: int, shift: float, index: Tensor) -> Tensor:
    reach = round(shift * size)
    offsets = torch.randint(-reach, reach + 1, (len(index), 1), device=index.device)
    moved = (_on_device(lines, index.device) + offsets).abs()
    return (size - 1) - (size - 1 - moved).abs()  # reflected at both edges


@lru_cache(64)
def _on_device(lines: tuple[int, ...], device: torch.device) -> Tensor:
    """Kept, since a copy to a GPU waits for all that is queued there."""
    return torch.tensor(lines, device=device)
