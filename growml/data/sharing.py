"""Hands a data set to other processes on this machine, which then map the same pages."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from growml import files
from growml.data.cache import mapped
from growml.data.dataset import Dataset, Images

PARTS = ("train", "validation")
# A file of pixels and its shape, and a file of the rows and labels to take from it.
Part = tuple[Path, tuple[int, ...], Path]


def shared(data: Dataset, folder: Path) -> Callable[[], Dataset]:
    """A function whose pickle is tiny: a larger one would hold up the start of each process.

    What is in no file yet goes into `folder`.
    """
    train, validation = (_in_file(getattr(data, name), folder / name) for name in PARTS)
    return partial(_opened, train, validation, data.classes, data.fingerprint)


def unshare(folder: Path) -> None:
    for name in PARTS:
        files.remove(folder / name)
        files.remove(folder / f"{name}.npy")


def _in_file(images: Images, spare: Path) -> Part:
    shape = tuple(images.store.shape)
    if images.file is None:
        with files.replacing(spare) as draft, draft.open("wb") as file:
            for part in images.parts():
                file.write(part.pixels.cpu().numpy().tobytes())
        images = replace(images, rows=torch.arange(len(images)))
        shape = (len(images), *shape[1:])
    index = spare.with_suffix(".npy")
    with files.replacing(index) as draft, draft.open("wb") as file:
        np.save(file, np.stack([images.rows.cpu(), images.labels.cpu()]))
    return images.file or spare, shape, index


def _opened(train: Part, validation: Part, classes: tuple[str, ...], fingerprint: str) -> Dataset:
    return Dataset(_images(*train), _images(*validation), classes, fingerprint)


def _images(file: Path, shape: tuple[int, ...], index: Path) -> Images:
    rows, labels = torch.from_numpy(np.load(index))
    return Images(mapped(file, shape), rows, labels, file)
