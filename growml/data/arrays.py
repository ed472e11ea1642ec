"""Images that are already in memory: arrays, tensors, Pillow images and torch datasets."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from growml.data.images import Picture, Pixels
from growml.data.listing import Listing, label_name
from growml.errors import GrowmlError

USUAL_CHANNELS = (1, 3, 4)


def list_arrays(images: Any, labels: Any, files: Sequence[Path] = (), part: str = "") -> Listing:
    """`images` is one array of them all, or a sequence of arrays, Pillow images or paths."""
    values = _as_array(labels)
    values = values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values
    images = _as_batch(images)
    if values.shape != (len(images),):
        raise GrowmlError(f"{len(images)} images need as many labels, not shape {values.shape}.")
    names = [label_name(value, f"Image {index}") for index, value in enumerate(values.tolist())]
    return Listing.of(lambda index: as_picture(images[index], index), names, files, part)


def list_dataset(dataset: Any) -> Listing:
    """A torch dataset of (image, label) pairs. Its `classes`, if it has any, name the labels."""
    if not hasattr(dataset, "__len__") or isinstance(dataset, torch.utils.data.IterableDataset):
        dataset = list(dataset)
    if not len(dataset) or not isinstance(dataset[0], tuple | list) or len(dataset[0]) != 2:
        raise GrowmlError("A dataset must give pairs of an image and its label, and not be empty.")
    targets = getattr(dataset, "targets", None)
    if targets is None or getattr(dataset, "target_transform", None):
        targets = [dataset[index][1] for index in range(len(dataset))]
    classes = dict(enumerate(getattr(dataset, "classes", ())))
    values = (_as_array(target).item() for target in targets)
    names = [label_name(classes.get(v, v), f"Image {index}") for index, v in enumerate(values)]
    return Listing.of(lambda index: as_picture(dataset[index][0], index), names)


def array_pictures(images: Any) -> Iterator[Picture]:
    return (as_picture(image, index) for index, image in enumerate(_as_batch(images)))


def as_picture(image: Any, index: int) -> Picture:
    name = f"image {index}"
    if isinstance(image, str | PathLike):
        return Picture(str(image), Path(image))
    if isinstance(image, bytes | Image.Image):
        return Picture(name, image)
    pixels = _as_array(image)
    if pixels.ndim not in (2, 3) or not pixels.size or pixels.dtype.kind not in "buif":
        raise GrowmlError(f"{name} is no image: it is {pixels.dtype}, shaped {pixels.shape}.")
    if pixels.ndim == 3 and _has_channels_first(pixels.shape, isinstance(image, torch.Tensor)):
        pixels = pixels.transpose(1, 2, 0)
    return Picture(name, np.atleast_3d(_as_bytes(pixels, name)))


def _has_channels_first(shape: tuple[int, ...], from_torch: bool) -> bool:
    first, last = shape[0] in USUAL_CHANNELS, shape[2] in USUAL_CHANNELS
    return first if first != last else from_torch


def _as_bytes(pixels: NDArray[Any], name: str) -> Pixels:
    """The type alone sets the range: a dark image cannot be told from one on another scale."""
    if pixels.dtype == np.uint8:
        return pixels
    if pixels.dtype == np.uint16:
        return np.asarray(pixels >> 8, np.uint8)
    top = 255 if pixels.dtype.kind in "ui" else 1
    if not 0 <= pixels.min() <= pixels.max() <= top:
        raise GrowmlError(
            f"{name} has values from {pixels.min():g} to {pixels.max():g}. Give whole numbers from "
            "0 to 255, or floats from 0 to 1 that have not been normalised."
        )
    scaled: Pixels = np.rint(pixels * (255 / top)).astype(np.uint8)
    return scaled


def _as_batch(images: Any) -> Any:
    if not isinstance(images, np.ndarray | torch.Tensor):
        images = list(images)
    elif images.ndim not in (3, 4) and str(images.dtype)[:2] not in ("ob", "<U"):
        raise GrowmlError(
            f"An array of images has 3 or 4 axes. This is shaped {tuple(images.shape)}."
        )
    if not len(images):
        raise GrowmlError("There are no images.")
    return images


def _as_array(values: Any) -> NDArray[Any]:
    if isinstance(values, torch.Tensor):
        values = (values.float() if values.is_floating_point() else values).numpy(force=True)
    return np.asarray(values)
