"""Hands a data set to other processes on this machine, which then map the same pages."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from growml import files
from growml.data.cache import mapped
from growml.data.dataset import Dataset, Images

PARTS = ("train", "validation")
# A file of pixels and its shape, and the rows and labels to take from it.
Part = tuple[Path, tuple[int, ...], NDArray[np.int64], NDArray[np.int64]]


def shared(data: Dataset, folder: Path) -> Callable[[], Dataset]:
    """A function that is cheap to pickle. Pixels that are in no file yet go into `folder`."""
    train, validation = (_in_file(getattr(data, name), folder / name) for name in PARTS)
    return partial(_opened, train, validation, data.classes, data.fingerprint)


def unshare(folder: Path) -> None:
    for name in PARTS:
        files.remove(folder / name)


def _in_file(images: Images, spare: Path) -> Part:
    shape = tuple(images.store.shape)
    if images.file is None:
        with files.replacing(spare) as draft, draft.open("wb") as file:
            for part in images.parts():
                file.write(part.pixels.cpu().numpy().tobytes())
        images = replace(images, rows=torch.arange(len(images)))
        shape = (len(images), *shape[1:])
    return images.file or spare, shape, images.rows.cpu().numpy(), images.labels.cpu().numpy()


def _opened(train: Part, validation: Part, classes: tuple[str, ...], fingerprint: str) -> Dataset:
    first, second = (
        Images(mapped(file, shape), torch.from_numpy(rows), torch.from_numpy(labels), file)
        for file, shape, rows, labels in (train, validation)
    )
    return Dataset(first, second, classes, fingerprint)
