"""The trained module: a weighted sum of networks, each on its own subgrid. Often there is one."""

from collections.abc import Sequence
from contextlib import ExitStack

import torch
from torch import Tensor, nn

from growml.data.augment import Subgrid, to_inputs
from growml.networks.network import Network

# Batches of about this many pixels stay in the processor's cache, and repay Winograd's transforms.
PIXELS_AT_ONCE = {"cpu": 1 << 17, "accelerator": 1 << 21}


class Member(nn.Module):
    """A network that takes whole images and looks at its subgrid of them."""

    def __init__(self, network: Network, subgrid: Subgrid, coefficient: float = 1.0) -> None:
        super().__init__()
        self.network = network
        self.subgrid = subgrid
        self.coefficient = coefficient
        self.train(network.training)

    def forward(self, images: Tensor) -> Tensor:
        scores: Tensor = self.network(self.subgrid.cut(images))
        return self.coefficient * scores


class Ensemble(nn.Module):
    """Takes (images, channels, height, width) with values from 0 to 1, and gives logits."""

    def __init__(self, members: Sequence[Member]) -> None:
        super().__init__()
        for index, member in enumerate(members):
            self.add_module(f"member{index}", member)

    @property
    def members(self) -> tuple[Member, ...]:
        return tuple(child for child in self.children() if isinstance(child, Member))

    def forward(self, images: Tensor) -> Tensor:
        return torch.stack([member(images) for member in self.members]).sum(0)


@torch.no_grad()
def score(module: nn.Module, pixels: Tensor) -> Tensor:
    """A module's outputs in evaluation mode for any number of uint8 images."""
    device = next(module.parameters()).device
    at_once = PIXELS_AT_ONCE["cpu" if device.type == "cpu" else "accelerator"]
    batches = pixels.split(max(1, at_once // (pixels.shape[1] * pixels.shape[2])))
    with ExitStack() as stack:
        if module.training:
            stack.callback(module.eval().train)
        return torch.cat([module(to_inputs(batch.to(device))) for batch in batches])
