"""Finds out what kind of data the user gave, and which part of it a command may read."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

from PIL import Image

from growml.data.archives import IDX_NAME, idx_splits, npz_splits
from growml.data.arrays import array_pictures, list_arrays, list_dataset
from growml.data.folders import folder_splits, image_files
from growml.data.images import Picture
from growml.data.listing import Listing, Splits, is_visible
from growml.data.named import NAMED, named_splits
from growml.data.tables import frame_splits, table_splits
from growml.errors import GrowmlError

# A path or a data set's name, a pair of images and labels, a DataFrame, a torch Dataset, or None
# for the bundled sample.
Source = Any
# Images to classify: files and folders, Pillow images, or an array or tensor of them.
Inputs = Any

IN_MEMORY = "(in memory)"
SAMPLE = Path(__file__).parent / "sample/fashion-mnist.npz"
KINDS = "a folder of classes, a CSV or TSV of paths and labels, Parquet, NPZ or IDX files"


def list_for_training(source: Source) -> tuple[Listing, Listing | None]:
    """The training images, and the validation images if the source has its own."""
    splits = find_splits(source)
    train, validation = splits.get("train") or splits.get(None), splits.get("validation")
    if train is None:
        raise GrowmlError(
            f"{_called(source)} has no train split. Add one, or name one split's path."
        )
    return train(), validation() if validation else None


def list_for_testing(source: Source) -> Listing:
    """The test split, or everything if the source has no splits."""
    splits = find_splits(source)
    if "test" in splits:
        return splits["test"]()
    if list(splits) == [None]:
        return splits[None]()
    raise GrowmlError(f"{_called(source)} has no test split. To score another, name its own path.")


def unlabelled_pictures(inputs: Inputs) -> Iterator[Picture]:
    items = [inputs] if isinstance(inputs, str | PathLike | Image.Image) else inputs
    if not (isinstance(items, list | tuple) and items and all(map(_is_path, items))):
        yield from array_pictures(items)
        return
    paths = list(map(Path, items))
    for path in paths:
        if not path.exists():
            raise GrowmlError(f"{path} does not exist.")
        if path.is_dir() and not any(image_files(str(path))):
            raise GrowmlError(f"There are no images in {path}.")
    for path in paths:
        for file in image_files(str(path)) if path.is_dir() else [str(path)]:
            yield Picture(file, Path(file))


def lasting_name(source: Source) -> str | None:
    """What to store to find the data again from any folder."""
    if not _is_path(source):
        return None if source is None else IN_MEMORY
    return str(Path(source).absolute() if Path(source).exists() else source)


def find_splits(source: Source) -> Splits:
    if source is None or _is_path(source):
        return _splits_at(SAMPLE if source is None else Path(source))
    if isinstance(source, tuple) and len(source) == 2:
        return {None: lambda: list_arrays(*source)}
    if hasattr(source, "itertuples"):
        return frame_splits(source)
    if hasattr(source, "__getitem__") and not hasattr(source, "shape"):
        return {None: lambda: list_dataset(source)}
    raise GrowmlError(
        f"Cannot take labelled images from a {type(source).__name__}. Give a path, a pair of "
        "images and labels, a DataFrame or a torch Dataset."
    )


def _splits_at(path: Path) -> Splits:
    if str(path) == IN_MEMORY:
        raise GrowmlError("The images were given from Python. Pass them again as `data`.")
    if not path.exists():
        if (name := str(path).lower()) in NAMED:
            return named_splits(name)
        raise GrowmlError(f"{path} does not exist. Give {KINDS}, or one of {', '.join(NAMED)}.")
    if files := _parquet_files(path):
        from growml.data.parquet import parquet_splits  # pyarrow is slow to import

        return parquet_splits(path, files)
    if path.is_dir():
        idx = [
            file for file in path.iterdir() if is_visible(file.name) and IDX_NAME.search(file.name)
        ]
        return idx_splits(path, idx) if idx else folder_splits(path)
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        return table_splits(path)
    if path.suffix.lower() == ".npz":
        return npz_splits(path)
    raise GrowmlError(f"Cannot take labelled images from {path}. Give {KINDS} (by their folder).")


def _parquet_files(path: Path) -> list[Path]:
    """The Parquet files at the shallowest level that has any: a hub's clone has them in data/."""
    if path.is_file():
        return [path] if path.suffix.lower() == ".parquet" else []
    for folders in ("", "*/", "*/*/"):
        found = sorted(path.glob(f"{folders}*.[pP][aA][rR][qQ][uU][eE][tT]"))
        if files := [f for f in found if all(map(is_visible, f.relative_to(path).parts))]:
            return files
    return []


def _is_path(source: object) -> bool:
    return isinstance(source, str | PathLike)


def _called(source: Source) -> str:
    return str(source) if _is_path(source) else "The data"
