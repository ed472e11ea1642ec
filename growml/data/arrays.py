"""Images that are already pixels: the caller's arrays and the bundled sample."""

from functools import partial
from importlib.resources import files

import numpy as np
from numpy.typing import ArrayLike

from growml.data.images import Picture
from growml.data.listing import Listing, Splits
from growml.errors import GrowmlError


def array_pictures(images: ArrayLike) -> list[Picture]:
    pixels = np.asarray(images)
    if pixels.dtype != np.uint8 or pixels.ndim not in (3, 4) or not pixels.size:
        raise GrowmlError(
            "Images must be uint8, shaped (images, height, width) or (images, height, width, "
            f"channels), and not empty. These are {pixels.dtype}, shaped {pixels.shape}."
        )
    return [Picture(f"image {index}", np.atleast_3d(image)) for index, image in enumerate(pixels)]


def list_arrays(images: ArrayLike, labels: ArrayLike) -> Listing:
    pictures, values = array_pictures(images), np.asarray(labels)
    if values.shape != (len(pictures),):
        raise GrowmlError(f"{len(pictures)} images need as many labels, not shape {values.shape}.")
    return Listing.of(pictures, [str(value) for value in values])


def sample_splits() -> Splits:
    return {"train": partial(_list_sample, "train"), "test": partial(_list_sample, "test")}


def _list_sample(split: str) -> Listing:
    bundled = files("growml.data") / "sample/fashion-mnist.npz"
    with bundled.open("rb") as file, np.load(file) as arrays:
        return list_arrays(arrays[f"{split}_images"], arrays[f"{split}_labels"])
