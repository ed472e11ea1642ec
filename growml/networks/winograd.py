"""3x3 convolution with a quarter or less of the multiplications (Lavin and Gray's method).

Convolutions on a CPU already run at its peak rate, so only less arithmetic speeds them up.
Everything here is a matrix product, which autograd differentiates at the same saving.
"""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

# Rounding error grows quickly with the tile. These keep it to 3e-5 and 1.5% of the output.
LARGEST_TILE = {torch.float32: 8, torch.bfloat16: 4}
# In bfloat16 the products take a third of a direct convolution's time. Transforming a value in or
# out takes as long as this many multiply-accumulates, times the root of the map's side (on Zen 5).
PRODUCTS_SHARE, MACS_PER_TRANSFORM = 1 / 3, 108
# In float32 a direct convolution is slower, and this many pairs of channels repay the transforms.
FEWEST_FLOAT32_PAIRS = 2048
FEWEST_IMAGES = 32


class _Axis(NamedTuple):
    signal: Tensor  # (points * tiles, size): evaluates the padded tiles at the points
    kernel: Tensor  # (points, 3)
    output: Tensor  # (size, points * tiles)
    tiles: int


def relative_time(inputs: int, outputs: int, side: int) -> float:
    """As a share of a direct convolution's, between so many channels in bfloat16."""
    transforms = MACS_PER_TRANSFORM * math.sqrt(side) * (inputs + outputs)
    return PRODUCTS_SHARE + transforms / (9 * inputs * outputs)


def pays_off(x: Tensor, weight: Tensor) -> bool:
    # Exporters and compilers get plain convolutions, which every runtime knows.
    if torch.compiler.is_compiling() or torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        return False
    if x.device.type != "cpu" or len(x) < FEWEST_IMAGES:
        return False
    outputs, inputs = weight.shape[:2]
    if x.dtype == torch.bfloat16:
        return not _has_matrix_unit() and relative_time(inputs, outputs, max(x.shape[2:])) < 1
    return x.dtype == torch.float32 and inputs * outputs >= FEWEST_FLOAT32_PAIRS


@cache
def _has_matrix_unit() -> bool:
    """With Intel's AMX, bfloat16 products are so quick that the transforms would dominate."""
    return bool(torch.cpu._is_amx_tile_supported())


def conv3x3(x: Tensor, weight: Tensor) -> Tensor:
    """Equals conv2d(x, weight, padding=1)."""
    images, channels, height, width = x.shape
    down, across = _axis(height, x.dtype), _axis(width, x.dtype)
    weight = weight.to(x.dtype)
    bands = len(down.signal)

    if x.requires_grad:
        # BatchNorm's backward pass is ten times slower on a gradient in the transforms' layout.
        x.register_hook(lambda gradient: gradient.contiguous(memory_format=torch.channels_last))
    signal = down.signal @ x.permute(2, 3, 0, 1).reshape(height, -1)
    signal = torch.bmm(across.signal.expand(bands, -1, -1), signal.view(bands, width, -1))
    to_points = torch.kron(down.kernel.repeat_interleave(down.tiles, 0), across.kernel)
    kernel = to_points @ weight.permute(2, 3, 1, 0).reshape(9, -1)

    points = len(to_points)
    product = torch.bmm(signal.view(points, -1, channels), kernel.view(points, channels, -1))

    y = torch.bmm(across.output.expand(bands, -1, -1), product.view(bands, len(across.signal), -1))
    y = (down.output @ y.view(bands, -1)).view(height, width, images, -1)
    return y.permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)


@cache
@torch.inference_mode(False)  # the cached tensors must also serve autograd
def _axis(size: int, dtype: torch.dtype) -> _Axis:
    """Toom-Cook transforms for one axis, with the zero padding and the tiling folded in."""
    tiles = math.ceil(size / LARGEST_TILE[dtype])
    tile = math.ceil(size / tiles)
    points = tile + 2
    # Points spread evenly over the projective line keep the interpolation well conditioned.
    angles = torch.arange(points, dtype=torch.float64)[:, None] * math.pi / points

    def vandermonde(terms: int) -> Tensor:
        powers = torch.arange(terms)
        return angles.cos() ** (terms - 1 - powers) * angles.sin() ** powers

    signal = torch.zeros(points, tiles, tile * tiles + 2)
    output = torch.zeros(tile * tiles, points, tiles)
    for index in range(tiles):
        start = index * tile
        signal[:, index, start : start + points] = vandermonde(points).inverse().T
        output[start : start + tile, :, index] = vandermonde(tile).T
    signal = signal[..., 1 : size + 1].flatten(0, 1).contiguous()
    kernel, output = vandermonde(3), output[:size].flatten(1)
    return _Axis(_cleaned(signal, dtype), _cleaned(kernel, dtype), _cleaned(output, dtype), tiles)


def _cleaned(transform: Tensor, dtype: torch.dtype) -> Tensor:
    """Rounding error in place of a zero makes subnormal products, which Intel's CPUs stall on."""
    return transform.hardshrink(1e-9).to(dtype)
