"""Batches for a network: shifted, mirrored and cut down to a subgrid, all in one gather."""

from dataclasses import dataclass

import torch
from torch import Tensor

from growml.data.images import Shape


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


def augmented(
    pixels: Tensor, index: Tensor, subgrid: Subgrid, shift: float, mirrored: Tensor
) -> Tensor:
    """The indexed images, each moved at random by up to `shift` of its size.

    The subgrid applies last, so it picks the same places of the frame as it will in prediction.
    """
    _, height, width, channels = pixels.shape
    rows = _shifted(subgrid.rows, height, shift, index)
    columns = _shifted(subgrid.columns, width, shift, index)
    columns = torch.where(mirrored[:, None], width - 1 - columns, columns)
    places = (index[:, None] * height + rows)[:, :, None] * width + columns[:, None, :]
    picked = pixels.view(-1, channels).index_select(0, places.flatten())
    return to_inputs(picked.view(*places.shape, channels))


def _shifted(lines: tuple[int, ...], size: int, shift: float, index: Tensor) -> Tensor:
    reach = round(shift * size)
    offsets = torch.randint(-reach, reach + 1, (len(index), 1), device=index.device)
    moved = (torch.tensor(lines, device=index.device) + offsets).abs()
    return (size - 1) - (size - 1 - moved).abs()  # reflected at both edges
