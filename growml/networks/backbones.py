"""Feature extractors from other libraries. They are trained as they are, and do not grow."""

import math
from difflib import get_close_matches
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from growml.data.images import Shape
from growml.errors import GrowmlError

TORCHVISION = ("resnet18", "resnet50", "resnet101")
TIMM = "timm:"
# A backbone has shrunk the image this many times before its last stride.
LAST_STRIDE_AT = 16
# Of a pretrained backbone's tensors, this share at the bottom stays as it is. They hold edges and
# textures that suit any photo, and work on the largest maps.
FROZEN_SHARE = 0.25


class Measures(NamedTuple):
    features: int
    params: int
    macs: int
    # The convolutions' widths, for each top-level part that has any.
    widths: list[list[int]]


def is_pretrained(model: str | None) -> bool:
    return bool(model and model.startswith(TIMM))


def build(model: str, shape: Shape) -> nn.Module:
    """A module from normalised images to one vector for each, with random weights."""
    module = _from_timm(model, shape, False) if is_pretrained(model) else _resnet(model, shape)
    if is_pretrained(model):
        weights = list(module.parameters())
        for weight in weights[: math.floor(FROZEN_SHARE * len(weights))]:
            weight.requires_grad_(False)
    return module.to(memory_format=torch.channels_last)  # type: ignore[no-any-return]


@cache
def pretrained(model: str, shape: Shape) -> tuple[dict[str, Tensor], Tensor, Tensor]:
    """The published weights, and the mean and the deviation that they expect of each channel."""
    try:
        with torch.random.fork_rng([]):
            module: Any = _from_timm(model, shape, True)
    except GrowmlError:
        raise
    except Exception as error:  # the hub's client has errors of its own
        cause = " ".join(str(error).split())[:200]
        raise GrowmlError(
            f"Cannot get the weights of {model}: {cause} Check the name and the network."
        ) from error
    mean, std = (torch.tensor(module.pretrained_cfg[key]) for key in ("mean", "std"))
    if shape.channels != len(mean):
        mean, std = mean.mean().expand(shape.channels), std.mean().expand(shape.channels)
    return module.state_dict(), mean, std


@cache
def measure(model: str, shape: Shape) -> Measures:
    from torch.utils.flop_counter import FlopCounterMode  # slow to import

    with torch.device("meta"):
        module = build(model, shape).eval()
        try:
            with FlopCounterMode(display=False) as counter:
                features = module(torch.empty(1, *shape)).shape[1]
        except (RuntimeError, AssertionError) as error:
            raise GrowmlError(
                f"{model} cannot take images of {shape.width}x{shape.height}. Raise the image size."
            ) from error
    widths = [
        [layer.out_channels for layer in part.modules() if isinstance(layer, nn.Conv2d)]
        for part in module.children()
    ]
    params = sum(parameter.numel() for parameter in module.parameters())
    return Measures(features, params, counter.get_total_flops() // 2, list(filter(None, widths)))


def _resnet(model: str, shape: Shape) -> Any:
    import torchvision  # slow to import

    if model not in TORCHVISION:
        raise ValueError(f"there is no backbone called '{model}'")
    resnet = getattr(torchvision.models, model)()
    resnet.fc = nn.Identity()
    if shape.channels != 3:
        resnet.conv1 = nn.Conv2d(shape.channels, 64, 7, stride=2, padding=3, bias=False)
    return resnet


def _from_timm(model: str, shape: Shape, with_weights: bool) -> Any:
    try:
        import timm
    except ImportError:
        raise GrowmlError(f"{model} needs timm. Install growml's 'pretrained' extra.") from None
    name = model.removeprefix(TIMM)
    # timm also takes addresses as names, and a model's description must not lead to one.
    if name not in _timm_names():
        close = get_close_matches(name, _timm_names(), n=3) or ["resnet18.a1_in1k"]
        raise GrowmlError(f"timm has no pretrained model '{name}'. Try {', '.join(close)}.")
    fixed = getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False)
    size: dict[str, Any] = {"img_size": tuple(shape[1:])} if fixed else {}
    return timm.create_model(name, with_weights, num_classes=0, in_chans=shape.channels, **size)


@cache
def _timm_names() -> frozenset[str]:
    import timm

    names = timm.list_pretrained()
    return frozenset([*names, *(name.partition(".")[0] for name in names)])
