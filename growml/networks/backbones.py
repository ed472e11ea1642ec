"""Feature extractors from other libraries. They are trained as they are, and do not grow."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from growml.data.images import Shape

TORCHVISION = ("resnet18", "resnet50", "resnet101")
# A backbone has shrunk the image this many times before its last stride.
LAST_STRIDE_AT = 16


class Measures(NamedTuple):
    features: int
    params: int
    macs: int
    # The convolutions' widths, for each top-level part that has any.
    widths: list[list[int]]


def build(model: str, channels: int) -> nn.Module:
    """A module from normalised images to one vector for each."""
    import torchvision  # slow to import

    if model not in TORCHVISION:
        raise ValueError(f"there is no backbone called '{model}'")
    constructor: Callable[..., nn.Module] = getattr(torchvision.models, model)
    resnet = constructor()
    resnet.fc = nn.Identity()
    if channels != 3:
        resnet.conv1 = nn.Conv2d(channels, 64, 7, stride=2, padding=3, bias=False)
    return resnet.to(memory_format=torch.channels_last)


@cache
def measure(model: str, shape: Shape) -> Measures:
    with torch.device("meta"):
        module = build(model, shape.channels).eval()
        with FlopCounterMode(display=False) as counter:
            features = module(torch.empty(1, *shape)).shape[1]
    widths = [
        [layer.out_channels for layer in part.modules() if isinstance(layer, nn.Conv2d)]
        for part in module.children()
    ]
    params = sum(parameter.numel() for parameter in module.parameters())
    return Measures(features, params, counter.get_total_flops() // 2, list(filter(None, widths)))
