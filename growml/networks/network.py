"""The torch module that an architecture describes."""

from collections.abc import Container
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from growml.data.images import Shape
from growml.networks import winograd
from growml.networks.architecture import INPUT, Architecture, Layer

# Keeps whitening from blowing up the directions in which patches hardly vary.
WHITENING_FLOOR = 5e-4


class Unit(nn.Module):
    """One layer's weights and BatchNorm."""

    def __init__(self, layer: Layer, fan_in: int) -> None:
        super().__init__()
        self.layer = layer
        kernel = () if layer.kind == "linear" else (layer.kernel, layer.kernel)
        weight = torch.empty(layer.width, fan_in // layer.kernel ** len(kernel), *kernel)
        if kernel:
            weight = weight.contiguous(memory_format=torch.channels_last)
        self.weight = nn.Parameter(nn.init.kaiming_normal_(weight), layer.kind != "whiten")
        norm = nn.BatchNorm2d if kernel else nn.BatchNorm1d
        self.norm = None if layer.kind == "whiten" else norm(layer.width, momentum=0.2)

    def forward(self, x: Tensor, skip: Tensor | None = None) -> Tensor:
        x = self._weigh(_pool(x) if self.layer.pool else x)
        if self.norm is not None:
            x = self.norm(x)
        if skip is not None:
            x = x.add_(skip)
        return x if self.layer.kind == "shortcut" else x.relu_()

    def _weigh(self, x: Tensor) -> Tensor:
        layer = self.layer
        if layer.kind == "linear":
            return F.linear(x.flatten(1), self.weight)
        # Evaluation keeps to plain convolutions, which every exporter and runtime knows.
        usual = self.training and (layer.kernel, layer.stride) == (3, 1)
        if usual and winograd.pays_off(x, self.weight):
            return winograd.conv3x3(x, self.weight)
        return F.conv2d(x, self.weight, stride=layer.stride, padding=layer.padding)


class Network(nn.Module):
    """Takes images with values from 0 to 1 and gives a score for each class."""

    mean: Tensor
    std: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.register_buffer("mean", torch.zeros(architecture.input.channels, 1, 1))
        self.register_buffer("std", torch.ones(architecture.input.channels, 1, 1))
        self.units = nn.ModuleDict(
            {layer.name: Unit(layer, architecture.fan_in(layer)) for layer in architecture.layers}
        )
        self.head = nn.Linear(architecture.features, architecture.classes)

    def unit(self, name: str) -> Unit:
        unit = self.units[name]
        assert isinstance(unit, Unit)
        return unit

    def forward(self, images: Tensor, bypass: Container[str] = ()) -> Tensor:
        """Layers named in `bypass` hand their input on unchanged."""
        layers = self.architecture.layers
        last_reader = {name: each for each in layers for name in (each.source, each.skip)}
        outputs: dict[str | None, Tensor] = {INPUT: (images - self.mean) / self.std}
        for layer in layers:
            x = outputs[layer.source]
            if layer.name not in bypass:
                x = self.units[layer.name](x, outputs.get(layer.skip))
            outputs = {name: y for name, y in outputs.items() if last_reader[name] is not layer}
            outputs[layer.name] = x
        scores: Tensor = self.head(self._features(x))
        return scores

    def _features(self, x: Tensor) -> Tensor:
        if x.ndim == 2:
            return x
        if self.architecture.head == "mean":
            return x.mean((2, 3))
        pooled = F.max_pool2d(x, x.shape[2:]) if self.architecture.head == "max" else _pool(x)
        return pooled.flatten(1)

    def carried_to(self, shape: Shape, keep_head: bool) -> "Network":
        """A copy for images of another size. Weights whose shape depends on it start afresh."""
        copy = Network(replace(self.architecture, input=shape)).to(self.mean.device)
        fresh = copy.state_dict()
        kept = {
            name: tensor
            for name, tensor in self.state_dict().items()
            if tensor.shape == fresh[name].shape and (keep_head or not name.startswith("head"))
        }
        copy.load_state_dict(fresh | kept)
        return copy

    @torch.no_grad()
    def adapt_to(self, images: Tensor) -> None:
        """Takes the normalisation and the whitening filters from a sample of training images."""
        std, mean = torch.std_mean(images, (0, 2, 3), correction=0)
        self.mean.copy_(mean[:, None, None])
        self.std.copy_(std[:, None, None].clamp(min=1e-2))
        first = self.architecture.layers[0]
        if first.kind == "whiten":
            weight = self.unit(first.name).weight
            filters = _whitening_filters((images - self.mean) / self.std, first)
            # Both signs, so that the ReLU loses nothing.
            weight.copy_(torch.cat([filters, -filters]).view(weight.shape))


def _whitening_filters(images: Tensor, layer: Layer) -> Tensor:
    """The patches' strongest principal directions, scaled to unit variance (as in airbench)."""
    patches = F.unfold(images, layer.kernel, padding=layer.padding, stride=layer.stride)
    patches = patches.transpose(1, 2).flatten(0, 1)
    variances, directions = torch.linalg.eigh((patches.T @ patches / len(patches)).cpu())
    filters: Tensor = directions.T / (variances[:, None].clamp(min=0) + WHITENING_FLOOR).sqrt()
    return filters[-(layer.width // 2) :]


def _pool(x: Tensor) -> Tensor:
    return F.max_pool2d(x, 2, ceil_mode=True)
