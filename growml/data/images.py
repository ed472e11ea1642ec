"""The one way an image becomes pixels, in training and in prediction."""

import io
import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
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
LARGEST_IMAGE_SIZE = 2048
# Phone cameras reach 200 million.
MOST_PIXELS = 250_000_000
RESIZE_RULE = (
    "Turn upright by EXIF, lay any transparency on white, convert to the mode, "
    "and stretch to the width and the height with Pillow's bilinear filter."
)
# Not those that Pillow reads by running another program.
FORMATS = ("AVIF", "BMP", "GIF", "HEIF", "JPEG", "JPEG2000", "PNG", "PPM", "TIFF", "WEBP")
CHUNK = 256
CHUNK_PIXELS = 1 << 24
# On smaller files the decoder is quicker than passing the interpreter lock between threads.
THREADED_FROM_BYTES = 8192

# Pillow would warn from 89 million, and refuse from twice that.
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, 2 * MOST_PIXELS)


class Shape(NamedTuple):
    channels: int
    height: int
    width: int

    @property
    def side(self) -> int:
        """The longer side, or that of a 4:3 image of as many pixels if this is more elongated."""
        return min(max(self.height, self.width), math.isqrt(self.height * self.width * 4 // 3))


@dataclass(frozen=True)
class Picture:
    """An image as it was given: a file, its bytes, an image or pixels (height, width, channels)."""

    name: str
    content: Path | bytes | Image.Image | Pixels


class _Unreadable(GrowmlError):
    def __init__(self, name: str, cause: object) -> None:
        super().__init__(f"Cannot read {name}: {cause}. Replace or remove it.")
        self.brief = f"{name} ({cause})"


def check_image_size(size: int | None) -> None:
    if size is not None and not 1 <= size <= LARGEST_IMAGE_SIZE:
        raise GrowmlError(f"The image size must be from 1 to {LARGEST_IMAGE_SIZE} pixels.")


def choose_shape(
    pictures: Iterable[Picture],
    longest_side: int | None = None,
    at_most: int = DEFAULT_LONGEST_SIDE,
) -> Shape:
    """The pictures' median shape, scaled to `longest_side` or else to a side of `at_most`."""
    shapes, errors = [], []
    for picture in pictures:
        try:
            shapes.append(native_shape(picture))
        except GrowmlError as error:  # decoding will name them all
            errors.append(error)
    if not shapes:
        raise errors[0]
    channels, height, width = (median_low(values) for values in zip(*shapes, strict=True))
    if longest_side:
        scale = longest_side / max(height, width)
    else:
        scale = min(1, at_most / Shape(channels, height, width).side)
    return Shape(channels, max(1, round(height * scale)), max(1, round(width * scale)))


def decode_chunks(
    pictures: Iterable[Picture], shape: Shape, faults: dict[int, str] | None = None
) -> Iterator[Tensor]:
    """The pictures in order, as uint8 tensors of (images, height, width, channels).

    An unreadable one is an error, or else is entered in `faults` under its position.
    """

    def attempt(numbered: tuple[int, Picture]) -> Pixels:
        try:
            return decode(numbered[1], shape)
        except _Unreadable as error:
            if faults is None:
                raise
            faults[numbered[0]] = error.brief
            return np.zeros((shape.height, shape.width, shape.channels), np.uint8)

    remaining = enumerate(pictures)
    at_once = max(1, min(CHUNK, CHUNK_PIXELS // (shape.height * shape.width)))
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        while chunk := list(islice(remaining, at_once)):
            apply = map if _is_small(chunk[0][1]) else pool.map
            yield torch.from_numpy(np.ascontiguousarray(np.stack(list(apply(attempt, chunk)))))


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
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM"):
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


def native_shape(picture: Picture) -> Shape:
    if isinstance(picture.content, np.ndarray):
        height, width, channels = picture.content.shape
        return Shape(channels, height, width)
    with _opened(picture.name, picture.content) as image:
        # PNG's own method would decode all the pixels, in case a tag lies behind them.
        on_its_side = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        return Shape(3, *(image.size if on_its_side else image.size[::-1]))


def _is_small(picture: Picture) -> bool:
    content = picture.content
    if isinstance(content, Path):
        return content.is_file() and content.stat().st_size < THREADED_FROM_BYTES
    if isinstance(content, Image.Image):
        return False
    return (len(content) if isinstance(content, bytes) else content.size) < THREADED_FROM_BYTES


@contextmanager
def _opened(name: str, content: Path | bytes | Image.Image) -> Iterator[Image.Image]:
    try:
        if isinstance(content, Image.Image):
            yield content.copy()  # the caller's own must not be turned
            return
        file = io.BytesIO(content) if isinstance(content, bytes) else content
        with Image.open(file, formats=_formats()) as image:
            if image.width * image.height > MOST_PIXELS:
                raise ValueError(f"it has over {MOST_PIXELS // 10**6} million pixels")
            yield image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        unknown = isinstance(error, UnidentifiedImageError)
        cause = (
            "not an image, or a kind such as HEIC that Pillow does not read" if unknown else error
        )
        raise _Unreadable(name, getattr(error, "strerror", None) or cause) from error


@cache
def _formats() -> list[str]:
    Image.init()
    return [name for name in Image.ID if name in FORMATS]
