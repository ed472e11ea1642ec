"""Tables of images and labels: CSV and TSV files as spreadsheets save them, and DataFrames."""

import csv
import io
import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

from growml.data.arrays import list_arrays
from growml.data.folders import IMAGE_NAME
from growml.data.listing import SPLIT_NAMES, Listing, Split, Splits, few, label_name
from growml.errors import GrowmlError

SEPARATORS = ",;\t|"
# A title, notes and empty rows may come before the header.
MOST_ROWS_BEFORE_HEADER = 50
COLUMN_NAMES = {
    "image": {"path", "file", "filename", "filepath", "image", "img", "imagepath", "imagename"},
    "label": {"label", "labels", "class", "classname", "category", "target"},
    "split": {"split", "subset", "set"},
}

# A row's name for messages, and its cells.
Row = tuple[str, Sequence[Any]]


def table_splits(file: Path) -> Splits:
    try:
        text = file.read_text(encoding="utf-8-sig")
        header, rows = _parsed(text, file)
    except UnicodeError as error:
        raise GrowmlError(f"{file} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    except csv.Error as error:
        raise GrowmlError(f"Cannot read {file}: {error}. Check its quotation marks.") from error

    def listed(images: Sequence[str], labels: Sequence[str]) -> Listing:
        names = cache(lambda folder: os.listdir(folder))  # noqa: PTH208
        files = [_located(file.parent, image, names) for image in images]
        if missing := [image for image, found in zip(images, files, strict=True) if not found]:
            raise GrowmlError(
                f"{file} lists images that do not exist: {few(missing)}. "
                f"Paths are read from the table's own folder, {file.absolute().parent}."
            )
        return Listing.of_files(files, labels)

    return _splits(header, rows, str(file), listed)


def frame_splits(frame: Any) -> Splits:
    """Its images may be paths, encoded bytes, arrays or Pillow images."""
    cells = frame.astype(object).where(frame.notna(), None).itertuples()
    rows = [(f"Row {index} of the DataFrame", row) for index, *row in cells]
    return _splits([str(name) for name in frame.columns], rows, "The DataFrame", list_arrays)


def _parsed(text: str, file: Path) -> tuple[list[str], list[Row]]:
    """The separator is the one under which a row names the columns, or else lists an image."""

    def rows(separator: str) -> Any:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        stripped = ([cell.strip() for cell in row] for row in reader)
        return ((f"Line {reader.line_num} of {file}", row) for row in stripped if any(row))

    for separator in SEPARATORS:
        for index, (_, row) in enumerate(islice(rows(separator), MOST_ROWS_BEFORE_HEADER)):
            if len(list(filter(None, row))) > 1 and _columns(row, "image"):
                return row, [
                    each for each in islice(rows(separator), index + 1, None) if each[1] != row
                ]
    for separator in SEPARATORS:
        for index, (_, row) in enumerate(islice(rows(separator), MOST_ROWS_BEFORE_HEADER)):
            is_image = [bool(IMAGE_NAME.search(cell)) for cell in row]
            if len(row) == 2 and sum(is_image) == 1:
                header = ["path" if each else "label" for each in is_image]
                return header, list(islice(rows(separator), index, None))
    raise GrowmlError(f"{file} needs a header with the columns 'path' and 'label'.")


def _splits(
    header: Sequence[str],
    rows: Sequence[Row],
    where: str,
    listed: Callable[[Sequence[Any], Sequence[str]], Listing],
) -> Splits:
    images, splits = _columns(header, "image"), _columns(header, "split")
    others = [index for index, name in enumerate(header) if name and index not in images + splits]
    labels = _columns(header, "label") or others
    if (len(images), len(labels)) != (1, 1) or len(splits) > 1:
        raise GrowmlError(
            f"{where} needs one column called 'path' and one called 'label'. "
            f"It has {few([name for name in header if name])}."
        )
    parts: dict[Split | None, tuple[list[Any], list[str]]] = defaultdict(lambda: ([], []))
    spellings: dict[str, str] = {}
    for name, row in rows:
        if any(row[len(header) :]):
            raise GrowmlError(f"{name} has more cells than the header. Quote any with a separator.")
        image, label, *split = (row[i] if i < len(row) else "" for i in images + labels + splits)
        if image is None or (isinstance(image, str) and not image):
            raise GrowmlError(f"{name} names no image.")
        label = label_name(label, name)
        if (first := spellings.setdefault(label.casefold(), label)) != label and len(label) > 1:
            raise GrowmlError(
                f"{name} has the label '{label}', and an earlier one '{first}'. Spell them alike, "
                "or name them further apart if they are two classes."
            )
        if split and str(split[0]).lower() not in SPLIT_NAMES:
            raise GrowmlError(f"{name} has the split '{split[0]}'. Use train, validation or test.")
        part = parts[SPLIT_NAMES[str(split[0]).lower()] if split else None]
        part[0].append(image)
        part[1].append(label)
    if not parts:
        raise GrowmlError(f"{where} lists no images.")
    return {split: partial(listed, *part) for split, part in parts.items()}


def _columns(header: Sequence[str], role: str) -> list[int]:
    plain = (re.sub("[^a-z]", "", name.lower()) for name in header)
    return [index for index, name in enumerate(plain) if name in COLUMN_NAMES[role]]


def _located(folder: Path, written: str, names: Callable[[Path], list[str]]) -> str:
    """The file that a path means, also if it was written on Windows. Empty if there is none."""
    path = folder / written.replace("\\", "/")
    if path.is_file():
        return str(path)
    found = Path()
    for part in path.parts:
        if not (found / part).exists():
            alike = [n for n in names(found) if n.lower() == part.lower()] if found.is_dir() else []
            if len(alike) != 1:
                return ""
            part = alike[0]
        found /= part
    return str(found) if found.is_file() else ""
