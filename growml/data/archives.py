"""Files of whole arrays: NumPy's NPZ, and the IDX files of MNIST and its kin."""

import gzip
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from growml.data.arrays import list_arrays
from growml.data.listing import Listing, Split, Splits, split_in
from growml.errors import GrowmlError

IDX_NAME = re.compile(r"[-.]idx\d-ubyte(\.gz)?$", re.I)
ROLES = {
    "images": {"x", "image", "images", "img", "imgs", "data"},
    "labels": {"y", "label", "labels", "target", "targets"},
}
IDX_OF_BYTES = b"\0\0\x08"


def npz_splits(file: Path) -> Splits:
    """Reads names such as x and y, x_train and y_train, or test_images and test_labels."""

    def read(name: str) -> NDArray[Any]:
        with _reading(file), np.load(file) as arrays:
            return np.asarray(arrays[name])

    with _reading(file), zipfile.ZipFile(file) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
    return _paired(names, read, [file], file)


def idx_splits(folder: Path, files: Sequence[Path]) -> Splits:
    # torchvision keeps each file both packed and unpacked.
    by_name = {file.name.removesuffix(".gz"): file for file in sorted(files, reverse=True)}
    return _paired(by_name, lambda name: _read_idx(by_name[name]), files, folder)


def _paired(
    names: Iterable[str], read: Callable[[str], NDArray[Any]], files: Sequence[Path], where: Path
) -> Splits:
    found: dict[Split | None, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in names:
        words = re.findall("[a-z0-9]+", name.lower())
        for role in (role for role, usual in ROLES.items() if usual.intersection(words)):
            found[split_in(words)][role].append(name)
    if not found or any(len(each[role]) != 1 for each in found.values() for role in ROLES):
        raise GrowmlError(
            f"{where} must hold one array of images and one of labels for each split, named like "
            f"train_images and train_labels, or x and y. It holds: {', '.join(names)}."
        )

    def listed(images: str, labels: str) -> Listing:
        return list_arrays(read(images), read(labels), files, part=images)

    return {
        split: partial(listed, *each["images"], *each["labels"]) for split, each in found.items()
    }


def _read_idx(file: Path) -> NDArray[Any]:
    with _reading(file):
        content = file.read_bytes()
        content = gzip.decompress(content) if file.suffix.lower() == ".gz" else content
        if not content.startswith(IDX_OF_BYTES):
            raise ValueError("it is not an IDX file of bytes")
        shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
        return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape.tolist())


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, IndexError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise GrowmlError(f"Cannot read {file}: {error}") from error
