"""A network described as data: its size and cost are known before it is built."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from growml.data.images import Shape
from growml.networks import backbones, winograd

INPUT, HEAD = "input", "head"
# Normalising, rectifying and pooling a value is bound by memory, and takes about this long.
MACS_PER_ACTIVATION = 80

# What deepening appends: one layer, one layer with a skip connection, or two layers under one.
Block = Literal["plain", "residual", "basic"]


@dataclass(frozen=True)
class Layer:
    """Computes relu(norm(weights(source)) + skip), with a 2x2 pooling before or after the weights.

    A "shortcut" is a convolution without the ReLU. A "whiten" layer is a convolution without
    the norm, whose filters come from the data and are never trained. A "backbone" is a whole
    feature extractor from another library, named by `model`.
    """

    name: str
    source: str
    stage: int
    width: int
    kind: Literal["conv", "linear", "shortcut", "whiten", "backbone"] = "conv"
    kernel: int = 3
    stride: int = 1
    pool: Literal["before", "after"] | None = None
    skip: str | None = None
    growable: bool = True
    model: str = ""
    # Whether a convolution's filters come in mirrored pairs, of which it stores one.
    mirrored: bool = False

    def __post_init__(self) -> None:
        if self.mirrored:
            object.__setattr__(self, "width", self.width + self.width % 2)

    @property
    def padding(self) -> int:
        """An even kernel makes a map one smaller when it whitens, and otherwise one larger."""
        return (self.kernel - (self.kind == "whiten")) // 2

    @property
    def stored_filters(self) -> int:
        return self.width // 2 if self.mirrored else self.width


@dataclass(frozen=True)
class Widen:
    """Proposes that a layer, with those tied to it by skip connections, become `width` wide."""

    layer: str
    width: int


@dataclass(frozen=True)
class Deepen:
    """Proposes one more block at the end of a stage."""

    stage: int


@dataclass(frozen=True)
class Shorten:
    """Proposes to take back a stage's last block, whose output must be as wide as its input."""

    stage: int


Proposal = Widen | Deepen | Shorten


@dataclass(frozen=True)
class Architecture:
    """Layers in the order they run, and then a linear head on the last."""

    input: Shape
    classes: int
    layers: tuple[Layer, ...]
    block: Block
    # How a map of features becomes the head's vector. "flatten" follows a 2x2 pooling, and "blend"
    # adds half of each channel's maximum to its mean.
    head: Literal["max", "mean", "blend", "flatten"]

    def __getitem__(self, name: str) -> Layer:
        return {layer.name: layer for layer in self.layers}[name]

    @cached_property
    def shapes(self) -> dict[str, Shape]:
        """The output shape of each layer, and of the input."""
        shapes = {INPUT: self.input}
        for layer in self.layers:
            sides = _sides(layer, shapes[layer.source])
            shape = Shape(layer.width, *sides)
            shapes[layer.name] = _pooled(shape) if layer.pool == "after" else shape
        return shapes

    def fan_in(self, layer: Layer) -> int:
        """How many weights each of the layer's filters has."""
        source = self.shapes[layer.source]
        if layer.kind == "linear":
            return math.prod(_pooled(source) if layer.pool else source)
        return source.channels * layer.kernel**2

    @property
    def features(self) -> int:
        last = self.shapes[self.layers[-1].name]
        return math.prod(_pooled(last)) if self.head == "flatten" else last.channels

    @cached_property
    def params(self) -> int:
        return sum(map(self._params, self.layers)) + (self.features + 1) * self.classes

    @cached_property
    def weights(self) -> int:
        """The parameters that it would have if mirrored pairs did not share theirs."""
        shared = (each for each in self.layers if each.mirrored)
        return self.params + sum(each.stored_filters * self.fan_in(each) for each in shared)

    @cached_property
    def macs(self) -> int:
        """Multiply-accumulates for one image."""
        return sum(map(self._macs, self.layers)) + self.features * self.classes

    @cached_property
    def work(self) -> int:
        """The cost of training on one image, in the time of a multiply-accumulate."""
        activations = sum(map(self._activations, self.layers))
        return sum(map(self._work, self.layers)) + MACS_PER_ACTIVATION * activations

    @cached_property
    def stages(self) -> tuple[tuple[Layer, ...], ...]:
        """Each stage's layers, without shortcuts and whitening."""
        main = [layer for layer in self.layers if layer.kind in ("conv", "linear")]
        count = main[-1].stage + 1 if main else 0
        return tuple(tuple(each for each in main if each.stage == stage) for stage in range(count))

    @property
    def widths(self) -> list[list[int]]:
        if backbone := self.layers[0].model:
            return backbones.measure(backbone, self.input).widths
        return [[layer.width for layer in stage] for stage in self.stages]

    @cached_property
    def groups(self) -> tuple[tuple[Layer, ...], ...]:
        """The growable layers from the bottom up. Those that share a width share a group."""
        first: dict[str, str] = {}
        groups: dict[str, list[Layer]] = {}
        for layer in self.layers:
            first[layer.name] = first[layer.skip] if layer.skip else layer.name
            groups.setdefault(first[layer.name], []).append(layer)
        return tuple(tuple(g) for g in groups.values() if all(layer.growable for layer in g))

    @property
    def deepenable(self) -> list[int]:
        """The stages that can take another block."""
        return [s[-1].stage for s in self.stages if s[-1].kind == "conv" and s[-1].growable]

    def grown(self, proposal: Proposal) -> "Architecture":
        """Raises ValueError for a proposal that does not apply to this architecture."""
        if isinstance(proposal, Widen):
            return self._widened(proposal.layer, proposal.width)
        if proposal.stage not in self.deepenable:
            raise ValueError(f"only the depth of stages {self.deepenable} can change")
        if isinstance(proposal, Deepen):
            return self._deepened(proposal.stage)
        return self._shortened(proposal.stage)

    @cached_property
    def strides_over_one_pixel(self) -> bool:
        """Whether a convolution with a stride may read a map that is one pixel high or wide."""
        return any(
            min(self.shapes[layer.source][1:]) <= (backbones.LAST_STRIDE_AT if layer.model else 1)
            for layer in self.layers
            if layer.model or layer.stride > 1
        )

    def last_block(self, stage: int) -> tuple[Layer, ...]:
        return self.stages[stage][-2 if self.block == "basic" else -1 :]

    def _params(self, layer: Layer) -> int:
        if layer.model:
            return backbones.measure(layer.model, self.input).params
        norm = 0 if layer.kind == "whiten" else 2 * layer.width
        return layer.stored_filters * self.fan_in(layer) + norm

    def _macs(self, layer: Layer) -> int:
        if layer.model:
            return backbones.measure(layer.model, self.input).macs
        return self._activations(layer) * self.fan_in(layer)

    def _work(self, layer: Layer) -> int:
        macs = self._macs(layer)
        if layer.kind != "conv" or (layer.kernel, layer.stride) != (3, 1):
            return macs
        source = self.shapes[layer.source]
        side = max(_sides(layer, source))
        return round(macs * min(1, winograd.relative_time(source.channels, layer.width, side)))

    def _activations(self, layer: Layer) -> int:
        """How many values the layer's weights produce."""
        return layer.width * math.prod(_sides(layer, self.shapes[layer.source]))

    def _widened(self, name: str, width: int) -> "Architecture":
        tied = {layer.name: group for group in self.groups for layer in group}
        if name not in tied:
            raise ValueError(f"'{name}' is not a growable layer. These are: {', '.join(tied)}")
        if width < self[name].width:
            raise ValueError(f"'{name}' is {self[name].width} wide and cannot shrink to {width}")
        layers = (replace(old, width=width) if old in tied[name] else old for old in self.layers)
        return replace(self, layers=tuple(layers))

    def _deepened(self, stage: int) -> "Architecture":
        last, depth = self.stages[stage][-1], len(self.stages[stage])
        first = Layer(layer_name(stage, depth), last.name, stage, last.width)
        added = [replace(first, mirrored=last.mirrored)]
        if self.block == "basic":
            added.append(replace(added[0], name=layer_name(stage, depth + 1), source=first.name))
        if self.block != "plain":
            added[-1] = replace(added[-1], skip=last.name)
        cut = self.layers.index(last) + 1
        later = _rewired(self.layers[cut:], last.name, added[-1].name)
        return replace(self, layers=(*self.layers[:cut], *added, *later))

    def _shortened(self, stage: int) -> "Architecture":
        block = self.last_block(stage)
        source, last = block[0].source, block[-1].name
        if block[0].name == layer_name(stage, 0) or self.shapes[source] != self.shapes[last]:
            raise ValueError(f"stage {stage} has no block that it can do without")
        kept = [layer for layer in self.layers if layer not in block]
        return replace(self, layers=_rewired(kept, last, source))


def _rewired(layers: Sequence[Layer], old: str, new: str) -> tuple[Layer, ...]:
    """Makes the layers that read `old` read `new`."""
    return tuple(
        replace(
            layer,
            source=new if layer.source == old else layer.source,
            skip=new if layer.skip == old else layer.skip,
        )
        for layer in layers
    )


def layer_name(stage: int, position: int) -> str:
    return f"conv{stage}_{position}"


def _sides(layer: Layer, source: Shape) -> tuple[int, ...]:
    """The height and width of what the layer's weights produce."""
    if layer.kind in ("linear", "backbone"):
        return 1, 1
    reach = layer.kernel - 2 * layer.padding
    sides = (_pooled(source) if layer.pool == "before" else source)[1:]
    return tuple((side - reach) // layer.stride + 1 for side in sides)


def _pooled(shape: Shape) -> Shape:
    return Shape(shape.channels, math.ceil(shape.height / 2), math.ceil(shape.width / 2))
