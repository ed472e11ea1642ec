"""The torch module that an architecture describes."""

from collections.abc import Container
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from growml.data.images import Shape
from growml.networks import backbones, mirroring, winograd
from growml.networks.architecture import HEAD, INPUT, Architecture, Layer

# Keeps whitening from blowing up the directions in which patches hardly vary.
WHITENING_FLOOR = 5e-4


class Unit(nn.Module):
    """One layer's weights and BatchNorm."""

    twins: Tensor | None

    def __init__(self, layer: Layer, architecture: Architecture) -> None:
        super().__init__()
        self.layer = layer
        kernel = () if layer.kind == "linear" else (layer.kernel, layer.kernel)
        inputs = architecture.fan_in(layer) // layer.kernel ** len(kernel)
        # A mirrored layer must be told the twins of channels that do not come in pairs.
        told = layer.mirrored and (layer.source == INPUT or not architecture[layer.source].mirrored)
        self.register_buffer("twins", torch.arange(inputs) if told else None)
        weight = torch.empty(layer.stored_filters, inputs, *kernel)
        if kernel:
            weight = weight.contiguous(memory_format=torch.channels_last)
        self.weight = nn.Parameter(nn.init.kaiming_normal_(weight), layer.kind != "whiten")
        norm = nn.BatchNorm2d if kernel else nn.BatchNorm1d
        self.norm = None if layer.kind == "whiten" else norm(layer.width, momentum=0.2)
        # A place for hooks that want to see what the weights produce.
        self.weighed = nn.Identity()

    def forward(self, x: Tensor, skip: Tensor | None) -> Tensor:
        layer = self.layer
        x = self.weighed(self._weigh(pooled(x) if layer.pool == "before" else x))
        if layer.pool == "after":
            x = pooled(x)
        if self.norm is not None:
            x = self.norm(x)
        if skip is not None:
            x = x.add_(skip)
        return x if layer.kind == "shortcut" else x.relu_()

    def filters(self, dtype: torch.dtype | None = None) -> Tensor:
        """As they run, with a row for each channel that the layer puts out."""
        weight = self.weight.to(dtype)
        return mirroring.paired(weight, self.twins) if self.layer.mirrored else weight

    def _weigh(self, x: Tensor) -> Tensor:
        layer, filters = self.layer, self.filters(x.dtype)
        if layer.kind == "linear":
            return F.linear(x.flatten(1), filters)
        if (layer.kernel, layer.stride) == (3, 1) and winograd.pays_off(x, filters):
            return winograd.conv3x3(x, filters)
        x, stride = safely_strided(x, layer)
        return F.conv2d(x, filters, stride=stride, padding=layer.padding)


class Network(nn.Module):
    """Takes images with values from 0 to 1 and gives a score for each class."""

    mean: Tensor
    std: Tensor

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.register_buffer("mean", torch.zeros(architecture.input.channels, 1, 1))
        self.register_buffer("std", torch.ones(architecture.input.channels, 1, 1))
        self.units = nn.ModuleDict()
        for layer in architecture.layers:
            self.units[layer.name] = (
                backbones.build(layer.model, architecture.input)
                if layer.model
                else Unit(layer, architecture)
            )
        self.head = nn.Linear(architecture.features, architecture.classes)

    def unit(self, name: str) -> Unit:
        unit = self.units[name]
        assert isinstance(unit, Unit)
        return unit

    def weights(self, name: str) -> Tensor:
        return self.head.weight if name == HEAD else self.unit(name).filters()

    def copy_of_weights(self, name: str) -> Tensor:
        return self.weights(name).detach().clone(memory_format=torch.contiguous_format)

    def set_weights(self, name: str, weights: Tensor) -> None:
        """A mirrored layer takes the first filter of each pair."""
        stored = self.head.weight if name == HEAD else self.unit(name).weight
        stored.copy_(weights[:: len(weights) // len(stored)])

    def forward(self, images: Tensor, bypass: Container[str] = ()) -> Tensor:
        """Layers named in `bypass` hand their input on unchanged."""
        layers = self.architecture.layers
        last_reader = {name: each for each in layers for name in (each.source, each.skip)}
        outputs: dict[str | None, Tensor] = {INPUT: (images - self.mean) / self.std}
        for layer in layers:
            x = outputs[layer.source]
            if layer.model:
                x = self.units[layer.name](x)
            elif layer.name not in bypass:
                x = self.units[layer.name](x, outputs.get(layer.skip))
            outputs = {name: y for name, y in outputs.items() if last_reader[name] is not layer}
            outputs[layer.name] = x
        scores: Tensor = self.head(self.features(x))
        return scores

    def features(self, x: Tensor) -> Tensor:
        """What the head reads of the last layer's output."""
        if x.ndim == 2:
            return x
        if self.architecture.head == "mean":
            return x.mean((2, 3))
        if self.architecture.head == "flatten":
            return pooled(x).flatten(1)
        largest = F.max_pool2d(x, x.shape[2:]).flatten(1)
        return largest if self.architecture.head == "max" else x.mean((2, 3)) + largest / 2

    @torch.no_grad()
    def ignore_mirroring(self) -> None:
        """Has the head weigh mirrored twins alike, so that it learns from both at once."""
        if self.architecture.layers[-1].mirrored and self.architecture.head != "flatten":
            pairs = self.head.weight.unflatten(1, (-1, 2))
            pairs.copy_(pairs.mean(2, keepdim=True))

    @torch.no_grad()
    def carried_to(self, shape: Shape, classifier: "Network | None") -> "Network":
        """A copy of the features for images of another size, under another network's classifier.

        The classifier is the head and the linear layers. It ignores features that were grown
        since, and starts afresh if it is None or reads a map of another size.
        """
        copy = Network(replace(self.architecture, input=shape)).to(self.mean.device)
        linear = (layer.name for layer in self.architecture.layers if layer.kind == "linear")
        prefixes = ("head.", *(f"units.{name}." for name in linear))
        fits = classifier is not None and classifier._map_read() == copy._map_read()
        features, top = self.state_dict(), classifier.state_dict() if classifier else {}
        for name, tensor in copy.state_dict().items():
            if not name.startswith(prefixes):
                # Only a transformer's position embedding depends on the size of the image.
                if tensor.shape == features[name].shape:
                    tensor.copy_(features[name])
            elif fits:
                corner(tensor.zero_(), top[name]).copy_(top[name])
        return copy

    def _map_read(self) -> tuple[int, ...]:
        """The size of the map that the classifier flattens, if it does."""
        architecture = self.architecture
        if architecture.head != "flatten":
            return ()
        last = [layer for layer in architecture.layers if layer.kind != "linear"][-1]
        return tuple((side + 1) // 2 for side in architecture.shapes[last.name][1:])

    @torch.no_grad()
    def adapt_to(self, images: Tensor) -> None:
        """Takes the normalisation and the whitening filters from a sample of training images.

        A pretrained backbone gets its published weights and normalisation instead.
        """
        first = self.architecture.layers[0]
        std, mean = torch.std_mean(images, (0, 2, 3), correction=0)
        if backbones.is_pretrained(first.model):
            weights, mean, std = backbones.pretrained(first.model, self.architecture.input)
            self.units[first.name].load_state_dict(weights)
        self.mean.copy_(mean[:, None, None])
        self.std.copy_(std[:, None, None].clamp(min=1e-2))
        if first.kind == "whiten":
            weight = self.unit(first.name).weight
            filters = _whitening_filters((images - self.mean) / self.std, first)
            # Both signs, so that the ReLU loses nothing.
            weight.copy_(torch.cat([filters, -filters]).view(weight.shape))
            for layer in self.architecture.layers:
                if (
                    layer.source == first.name
                    and (twins := self.unit(layer.name).twins) is not None
                ):
                    twins.copy_(mirroring.twins_among(weight))


def corner(new: Tensor, old: Tensor) -> Tensor:
    """Flattening puts channels first, so even a linear layer's old weights lie in this corner."""
    return new[tuple(slice(size) for size in old.shape)]


def _whitening_filters(images: Tensor, layer: Layer) -> Tensor:
    """The patches' strongest principal directions, scaled to unit variance (as in airbench)."""
    patches = F.unfold(images, layer.kernel, padding=layer.padding, stride=layer.stride)
    patches = patches.transpose(1, 2).reshape(-1, layer.kernel)
    # With their mirror images among them, every direction is its own or its opposite's twin.
    patches = torch.cat([patches, patches.flip(1)]).view(-1, images.shape[1] * layer.kernel**2)
    variances, directions = torch.linalg.eigh((patches.T @ patches / len(patches)).cpu())
    filters: Tensor = directions.T / (variances[:, None].clamp(min=0) + WHITENING_FLOOR).sqrt()
    return filters[-(layer.width // 2) :]


def safely_strided(x: Tensor, layer: Layer) -> tuple[Tensor, int]:
    """An input and a stride that give the layer's convolution.

    With AVX2, oneDNN's gradient of a strided 1x1 convolution of under 8 channels writes past its
    buffer (seen in torch 2.16), so such a layer reads a thinned map.
    """
    stride = layer.stride
    return (x[:, :, ::stride, ::stride], 1) if layer.kernel == 1 else (x, stride)


def pooled(x: Tensor) -> Tensor:
    return F.max_pool2d(x, 2, ceil_mode=True)
