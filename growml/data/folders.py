"""Class folders: DATA/CLASS/IMAGE or DATA/SPLIT/CLASS/IMAGE."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from growml.data.listing import SPLIT_NAMES, Listing, Splits, is_visible, label_name
from growml.errors import GrowmlError

# HEIC is listed although Pillow needs a plugin for it: an error beats leaving photos out unsaid.
IMAGE_NAME = re.compile(r"\.(avif|bmp|gif|hei[cf]|jfif|jp(2|e|e?g)|p[bgp]m|png|tiff?|webp)$", re.I)


def folder_splits(root: Path) -> Splits:
    # A folder called "train" that holds only images is a class: one of "bus", "train", "tram".
    split_folders = [
        folder
        for folder in _subfolders(root)
        if folder.name.lower() in SPLIT_NAMES and _subfolders(folder)
    ]
    splits: Splits = {}
    for folder in split_folders:
        split = SPLIT_NAMES[folder.name.lower()]
        if split in splits:
            raise GrowmlError(f"{root} has two folders for its {split} split. Merge them.")
        splits[split] = partial(_list_classes, folder)
    return splits or {None: partial(_list_classes, root)}


def image_files(folder: str, _parents: frozenset[str] = frozenset()) -> Iterator[str]:
    """The images in a folder and below it, in order. Text is far lighter than Path objects."""
    real = os.path.realpath(folder)
    if real in _parents:  # a link back up the tree
        return
    with os.scandir(folder) as found:
        entries = sorted((entry.name, entry.is_dir()) for entry in found if is_visible(entry.name))
    for name, is_folder in entries:
        path = os.path.join(folder, name)  # noqa: PTH118
        if is_folder:
            yield from image_files(path, _parents | {real})
        elif IMAGE_NAME.search(name):
            yield path


def _subfolders(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if is_visible(entry.name) and entry.is_dir())


def _list_classes(root: Path) -> Listing:
    classes = [(label_name(folder.name, str(root)), str(folder)) for folder in _subfolders(root)]
    found = [(file, name) for name, folder in classes for file in image_files(folder)]
    if not found:
        raise GrowmlError(
            f"Found no labelled images in {root}. "
            "Give a folder with one subfolder of images for each class, or a CSV of labels."
        )
    return Listing.of_files([file for file, _ in found], [name for _, name in found])
