"""One pass of a batch through a copy of a network, with all that happened inside it."""

import copy
from collections.abc import Callable
from functools import cached_property, partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.grad import conv2d_weight

from growml.networks.architecture import HEAD
from growml.networks.network import Network, Unit, pooled, safely_strided


class Probe:
    """Tensors by the layer's name, in float32 and on the batch's own BatchNorm statistics."""

    def __init__(self, network: Network, images: Tensor, loss: Callable[[Tensor], Tensor]) -> None:
        self._network = copy.deepcopy(network).train()
        self._architecture = network.architecture
        # What each layer reads and what it hands on: images, channels, and rows and columns if any.
        self.inputs: dict[str, Tensor] = {}
        self.activations: dict[str, Tensor] = {}
        self._weighed: dict[str, Tensor] = {}
        for name, unit in self._network.units.items():
            unit.register_forward_hook(partial(self._keep, name))
            if isinstance(unit, Unit):
                unit.weighed.register_forward_hook(partial(self._keep_weighed, name))
        with torch.enable_grad():
            self._weighed[HEAD] = self._network(images)
            self._loss = loss(self._weighed[HEAD])
        self.scores = self._weighed[HEAD].detach()

    @property
    def loss(self) -> float:
        return float(self._loss.detach())

    @cached_property
    def gradients(self) -> dict[str, Tensor]:
        """Of the loss, in what each trained layer's weights produce, and in the scores ("head").

        The backward pass runs when this is first read.
        """
        trained = {name: each for name, each in self._weighed.items() if each.requires_grad}
        found = torch.autograd.grad(self._loss, list(trained.values()))
        return dict(zip(trained, found, strict=True))

    def patches(self, layer: str) -> Tensor:
        """What the layer's filters see, shaped like its activations with a channel for each weight.

        The channels are in the order of a flattened filter. Where the layer pools its results,
        these are the patches of each pool's first place.
        """
        described = self._architecture[layer]
        x = pooled(self.inputs[layer]) if described.pool == "before" else self.inputs[layer]
        if described.kind == "linear":
            return x.flatten(1)
        stride = 2 if described.pool == "after" else described.stride
        columns = F.unfold(x, described.kernel, padding=described.padding, stride=stride)
        return torch.unflatten(columns, 2, self.activations[layer].shape[2:])

    def gradient_for(self, reader: str, channels: Tensor) -> Tensor:
        """The gradient that a layer's weights, or the head's, would have on more input channels.

        It is shaped as its filters, then `channels`, then the weights that a filter has for each.
        """
        upstream = self.gradients[reader]
        layer = None if reader == HEAD else self._architecture[reader]
        if layer is None:
            channels_read = self._network.features(channels)
        else:
            channels_read = pooled(channels) if layer.pool == "before" else channels
        if layer is None or layer.kind == "linear":
            gradient = upstream.T @ channels_read.flatten(1)
        else:
            size = (layer.width, channels.shape[1], layer.kernel, layer.kernel)
            channels_read, stride = safely_strided(channels_read, layer)
            gradient = conv2d_weight(channels_read, size, upstream, stride, layer.padding)
        return gradient.reshape(len(gradient), channels.shape[1], -1)

    def _keep(self, name: str, _: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        self.inputs[name], self.activations[name] = inputs[0].detach(), output.detach()

    def _keep_weighed(self, name: str, _: nn.Module, inputs: object, output: Tensor) -> None:
        self._weighed[name] = output
