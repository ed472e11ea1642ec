"""Finds out what kind of data the user gave, and which part of it a command may read."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import cast

from numpy.typing import ArrayLike

from growml.data.arrays import array_pictures, list_arrays, sample_splits
from growml.data.folders import folder_splits, image_files
from growml.data.images import Picture
from growml.data.listing import Listing, Splits, is_visible
from growml.errors import GrowmlError

# A folder or a Parquet file, a pair of images and labels, or None for the bundled sample.
Source = str | PathLike[str] | tuple[ArrayLike, ArrayLike] | None
# Images to classify: files and folders, or uint8 pixels.
Inputs = str | PathLike[str] | Sequence[str | PathLike[str]] | ArrayLike

IN_MEMORY = "(arrays)"


def list_for_training(source: Source) -> tuple[Listing, Listing | None]:
    """The training images, and the validation images if the source has its own."""
    splits = _splits(source)
    train, validation = splits.get("train") or splits.get(None), splits.get("validation")
    if train is None:
        raise GrowmlError(f"{source} has no train split. Add one, or name one split's own path.")
    return train(), validation() if validation else None


def list_for_testing(source: Source) -> Listing:
    """The test split, or everything if the source has no splits."""
    splits = _splits(source)
    if "test" in splits:
        return splits["test"]()
    if list(splits) == [None]:
        return splits[None]()
    raise GrowmlError(f"{source} has no test split. To score another split, name its own path.")


def unlabelled_pictures(inputs: Inputs) -> Iterator[Picture]:
    items = inputs if isinstance(inputs, list | tuple) else [inputs]
    paths = [Path(item) for item in items if isinstance(item, str | PathLike)]
    if not paths or len(paths) < len(items):
        yield from array_pictures(cast(ArrayLike, inputs))
        return
    for path in paths:
        if not path.exists():
            raise GrowmlError(f"{path} does not exist.")
        if path.is_dir() and not any(image_files(path)):
            raise GrowmlError(f"There are no images in {path}.")
    for path in paths:
        for file in image_files(path) if path.is_dir() else [path]:
            yield Picture(str(file), file)


def lasting_name(source: Source) -> str | None:
    """What to store so that `stored_source` finds the data again from any folder."""
    if source is None:
        return None
    return IN_MEMORY if isinstance(source, tuple) else str(Path(source).absolute())


def stored_source(given: Source, stored: str | None) -> Source:
    if given is None and stored == IN_MEMORY:
        raise GrowmlError("The data was given as arrays. Pass them again as `data`.")
    return stored if given is None else given


def _splits(source: Source) -> Splits:
    if source is None:
        return sample_splits()
    if isinstance(source, tuple):
        return {None: lambda: list_arrays(*source)}
    path = Path(source)
    if not path.exists():
        raise GrowmlError(f"{path} does not exist. Give a folder of classes or Parquet files.")
    if files := _parquet_files(path):
        from growml.data.parquet import parquet_splits  # pyarrow is slow to import

        return parquet_splits(path, files)
    if not path.is_dir():
        raise GrowmlError(f"{path} is neither a folder of classes nor a .parquet file.")
    return folder_splits(path)


def _parquet_files(path: Path) -> list[Path]:
    """The Parquet files at the shallowest level that has any: a hub's clone has them in data/."""
    if path.is_file():
        return [path] if path.suffix.lower() == ".parquet" else []
    for folders in ("", "*/", "*/*/"):
        found = sorted(path.glob(f"{folders}*.[pP][aA][rR][qQ][uU][eE][tT]"))
        if files := [f for f in found if all(map(is_visible, f.relative_to(path).parts))]:
            return files
    return []
