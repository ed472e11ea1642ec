"""The one way an image becomes pixels, in training and in prediction."""

import io
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError
from torch import Tensor

from growml.errors import GrowmlError

Pixels = NDArray[np.uint8]

DEFAULT_LONGEST_SIDE = 64
CHUNK = 256
# On smaller files the decoder is quicker than passing the interpreter lock between threads.
THREADED_FROM_BYTES = 8192


class Shape(NamedTuple):
    channels: int
    height: int
    width: int


@dataclass(frozen=True)
class Picture:
    """An image as it was given: a file, a file's bytes, or pixels (height, width, channels)."""

    name: str
    content: Path | bytes | Pixels


def choose_shape(pictures: Iterable[Picture], longest_side: int | None = None) -> Shape:
    """The pictures' median shape, scaled to `longest_side` or else down to the default one."""
    shapes = [_native_shape(picture) for picture in pictures]
    channels, height, width = (median_low(values) for values in zip(*shapes, strict=True))
    native = max(height, width)
    scale = (longest_side or min(native, DEFAULT_LONGEST_SIDE)) / native
    return Shape(channels, max(1, round(height * scale)), max(1, round(width * scale)))


def decode_chunks(pictures: Iterable[Picture], shape: Shape) -> Iterator[Tensor]:
    """The pictures in order, as uint8 tensors of (images, height, width, channels)."""
    remaining = iter(pictures)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        while chunk := list(islice(remaining, CHUNK)):
            apply = map if _is_small(chunk[0]) else pool.map
            yield torch.from_numpy(np.stack(list(apply(lambda p: decode(p, shape), chunk))))


def decode(picture: Picture, shape: Shape) -> Pixels:
    """Turns the picture upright, lays it on white and stretches it to `shape`."""
    if isinstance(picture.content, np.ndarray):
        return _fit_array(picture.name, picture.content, shape)
    with _opened(picture.name, picture.content) as image:
        # JPEG can skip most of its work when a much smaller image will do.
        image.draft(None, (2 * max(shape.height, shape.width),) * 2)
        ImageOps.exif_transpose(image, in_place=True)
        return _fit_image(image, shape)


def _fit_image(image: Image.Image, shape: Shape) -> Pixels:
    if shape.channels not in (1, 3):
        raise GrowmlError(f"The model takes {shape.channels} channels: pass arrays, not files.")
    if image.mode.startswith("I;16"):
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    elif image.mode in ("I", "F"):
        raise ValueError("its 32-bit pixels have no fixed range; save it with 8 or 16 bits")
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    mode, size = "L" if shape.channels == 1 else "RGB", (shape.width, shape.height)
    if image.mode != mode:
        image = image.convert(mode)
    if image.size != size:
        image = image.resize(size, Image.Resampling.BILINEAR)
    return np.asarray(image).reshape(shape.height, shape.width, shape.channels)


def _fit_array(name: str, pixels: Pixels, shape: Shape) -> Pixels:
    height, width, channels = pixels.shape
    if (channels, height, width) == shape:
        return pixels
    if {channels, shape.channels} <= {1, 3}:
        return _fit_image(Image.fromarray(pixels[..., 0] if channels == 1 else pixels), shape)
    if channels != shape.channels:
        raise GrowmlError(f"{name} has {channels} channels where {shape.channels} are needed.")
    plane = shape._replace(channels=1)
    return np.dstack([_fit_image(Image.fromarray(p), plane) for p in pixels.transpose(2, 0, 1)])


def _native_shape(picture: Picture) -> Shape:
    if isinstance(picture.content, np.ndarray):
        height, width, channels = picture.content.shape
        return Shape(channels, height, width)
    with _opened(picture.name, picture.content) as image:
        on_its_side = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return Shape(3, *(image.size if on_its_side else image.size[::-1]))


def _is_small(picture: Picture) -> bool:
    content = picture.content
    if isinstance(content, Path):
        return content.is_file() and content.stat().st_size < THREADED_FROM_BYTES
    return (len(content) if isinstance(content, bytes) else content.size) < THREADED_FROM_BYTES


@contextmanager
def _opened(name: str, content: Path | bytes) -> Iterator[Image.Image]:
    try:
        with Image.open(io.BytesIO(content) if isinstance(content, bytes) else content) as image:
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = "not an image" if isinstance(error, UnidentifiedImageError) else error
        raise GrowmlError(f"Cannot read {name}: {cause}. Replace or remove it.") from error
