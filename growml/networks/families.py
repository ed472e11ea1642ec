"""The seed networks that `--arch` names."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch

from growml.data.images import Shape
from growml.errors import GrowmlError, unknown
from growml.networks import backbones
from growml.networks.architecture import INPUT, Architecture, Deepen, Layer, layer_name
from growml.networks.network import Network

WHITENED_DIRECTIONS = 16
# The stem strides over larger images until their side is at most this.
LARGEST_MAP = 48


@dataclass(frozen=True)
class Family:
    """A kind of seed network."""

    # Takes the input shape, the class count and each stage's width. Stages are one block deep.
    build: Callable[[Shape, int, Sequence[int]], Architecture]
    # Each stage's width and depth in blocks, for an input shape.
    seed: Callable[[Shape], Sequence[tuple[int, int]]]
    # The plugin that added it, which growml fills in.
    plugin: str = ""


def seed_architecture(
    spec: str,
    shape: Shape,
    classes: int,
    fits: Callable[[Architecture], bool] = lambda _: True,
    added: Mapping[str, Family] | None = None,
) -> Architecture:
    """Builds `NAME`, narrowed if it must be to fit, or `NAME:32,64x2,128x2` as is.

    The result fails to fit only when nothing smaller can be built.
    """
    if spec in backbones.TORCHVISION or backbones.is_pretrained(spec):
        return _on_backbone(spec, shape, classes)
    families, name = {**FAMILIES, **(added or {})}, spec.partition(":")[0]
    if name not in families:
        raise unknown("architecture", spec, [*families, *backbones.TORCHVISION, "timm:NAME"])
    if not (plugin := families[name].plugin):
        return _seed(families[name], spec, shape, classes, fits)
    try:
        architecture = _seed(families[name], spec, shape, classes, fits)
        with torch.random.fork_rng([]), torch.no_grad():
            Network(architecture).eval()(torch.zeros(1, *shape))
    except GrowmlError:
        raise
    except Exception as error:
        raise GrowmlError(
            f"Plugin '{plugin}': the family '{name}' gives no working network: {error!r}. Its "
            "`build` must return an Architecture whose layers each read 'input' or an earlier one."
        ) from error
    return architecture


def _seed(
    family: Family, spec: str, shape: Shape, classes: int, fits: Callable[[Architecture], bool]
) -> Architecture:
    sizes = spec.partition(":")[2]
    stages = family.seed(shape)
    if sizes:
        return _build(family, shape, classes, _parse_stages(spec, sizes, stages))
    for halvings in range(5):
        narrowed = [(max(1, width >> halvings), depth) for width, depth in stages]
        architecture = _build(family, shape, classes, narrowed)
        if fits(architecture):
            break
    return architecture


def _build(
    family: Family, shape: Shape, classes: int, stages: Sequence[tuple[int, int]]
) -> Architecture:
    architecture = family.build(shape, classes, [width for width, _ in stages])
    for stage, (_, depth) in enumerate(stages):
        if depth > 1 and stage not in architecture.deepenable:
            raise GrowmlError(
                f"Stage {stage} of this architecture has a fixed depth. Drop its 'x'."
            )
        for _ in range(depth - 1):
            architecture = architecture.grown(Deepen(stage))
    return architecture


def _parse_stages(spec: str, sizes: str, seed: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    parts = [re.fullmatch(r"([1-9]\d*)(?:x([1-9]\d?))?", size.strip()) for size in sizes.split(",")]
    if len(parts) != len(seed) or not all(parts):
        example = ",".join(f"{width}x{depth}" for width, depth in seed)
        raise GrowmlError(
            f"Cannot build '{spec}': on these images it takes {len(seed)} stages, each a width "
            f"or WIDTHxDEPTH. Its seed is {spec.partition(':')[0]}:{example}."
        )
    return [(int(m[1]), int(m[2] or d)) for m, (_, d) in zip(parts, seed, strict=True) if m]


def _chain(layers: Sequence[Layer]) -> tuple[Layer, ...]:
    sources = [INPUT, *(layer.name for layer in layers)]
    return tuple(replace(layer, source=s) for layer, s in zip(layers, sources, strict=False))


def _opening(stage: int, width: int, kernel: int = 3) -> Layer:
    """A stage's first layer, which halves the resolution unless the stage is the first."""
    layer = Layer(layer_name(stage, 0), INPUT, stage, width, kernel=kernel)
    return replace(layer, pool="before") if stage else layer


def _on_backbone(model: str, shape: Shape, classes: int) -> Architecture:
    width = backbones.measure(model, shape).features
    layer = Layer("backbone", INPUT, 0, width, "backbone", growable=False, model=model)
    return Architecture(shape, classes, (layer,), "plain", "mean")


def _stem_stride(shape: Shape, side: int) -> int:
    return max(1, min(math.ceil(side / LARGEST_MAP), min(shape[1:]) // 4))


def _fast(shape: Shape, classes: int, widths: Sequence[int]) -> Architecture:
    stride = _stem_stride(shape, shape.side)
    # The smallest patches that cover the image and have several directions to whiten.
    kernel = stride + 2 if stride > 1 or shape.channels < 3 or min(shape[1:]) < 4 else 2
    directions = min(WHITENED_DIRECTIONS, shape.channels * kernel**2, widths[0])
    stem = Layer("stem", INPUT, 0, 2 * directions, "whiten", kernel, stride, growable=False)
    body = [
        replace(_opening(stage, width), pool="after", mirrored=True)
        for stage, width in enumerate(widths)
    ]
    # The largest map costs most, and two 2x2 kernels in a row see as far as one of 3x3.
    body[0] = replace(body[0], kernel=2 if kernel == 2 else 3)
    return Architecture(shape, classes, _chain([stem, *body]), "residual", "blend")


def _fast_seed(shape: Shape) -> list[tuple[int, int]]:
    """As many stages as bring the longer side down to about 4, were the stem to stride by it."""
    longer = max(shape[1:])
    halvings = max(2, round(math.log2(longer / _stem_stride(shape, longer) / 4.5)))
    return [(16, 1)] + [(16, 2)] * (halvings - 1)


def _plain(shape: Shape, classes: int, widths: Sequence[int]) -> Architecture:
    *convolutions, hidden = widths
    top = len(convolutions)
    layers = [
        Layer("stem", INPUT, 0, convolutions[0]),
        *(_opening(stage, width) for stage, width in enumerate(convolutions)),
        Layer("linear_0", INPUT, top, hidden, "linear", pool="before"),
        Layer("linear_1", INPUT, top, hidden, "linear"),
    ]
    return Architecture(shape, classes, _chain(layers), "plain", "flatten")


def _residual(shape: Shape, classes: int, widths: Sequence[int]) -> Architecture:
    layers = [Layer("stem", INPUT, 0, widths[0])]
    for stage, width in enumerate(widths):
        source = skip = layers[-1].name
        if stage:
            skip = f"shortcut{stage}"
            layers.append(Layer(skip, source, stage, width, "shortcut", kernel=1, stride=2))
        layers.append(Layer(layer_name(stage, 0), source, stage, width, stride=2 if stage else 1))
        layers.append(Layer(layer_name(stage, 1), layers[-1].name, stage, width, skip=skip))
    return Architecture(shape, classes, tuple(layers), "basic", "mean")


def _shallow(
    kernels: Sequence[int], shape: Shape, classes: int, widths: Sequence[int]
) -> Architecture:
    """Table 1 of the growth paper: only the last convolution grows."""
    layers = [
        replace(_opening(stage, width, kernel), growable=stage == len(kernels) - 1)
        for stage, (width, kernel) in enumerate(zip(widths, kernels, strict=True))
    ]
    return Architecture(shape, classes, _chain(layers), "plain", "flatten")


FAMILIES = {
    "fast": Family(_fast, _fast_seed),
    "plain": Family(_plain, lambda _: [(20, 1)] * 5 + [(100, 1)]),
    "plain16": Family(_plain, lambda _: [(20, 1), (20, 2), *[(20, 3)] * 3, (100, 1)]),
    "residual": Family(_residual, lambda _: [(20, 1)] * 4),
    "residual18": Family(_residual, lambda _: [(20, 2)] * 4),
    "shallow1": Family(partial(_shallow, [3]), lambda _: [(2, 1)]),
    "shallow2": Family(partial(_shallow, [5, 3]), lambda _: [(8, 1), (2, 1)]),
    "shallow3": Family(partial(_shallow, [5, 3, 3]), lambda _: [(8, 1), (8, 1), (2, 1)]),
}
