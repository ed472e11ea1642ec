"""Writing files so that a failure leaves no half of one, and users' text stays text."""

import csv
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO
from uuid import uuid4

from growml.errors import GrowmlError

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class WriteError(GrowmlError):
    """The disk is full, or the place cannot be written."""


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a temporary path, which becomes `path` if the block succeeds."""
    draft = path.parent / f".{path.name}.{uuid4().hex[:8]}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())  # or a power cut could keep the name and lose the content
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError(f"Cannot write {path}: {error.strerror or error}.") from error


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def remove(path: Path) -> None:
    """Also removes the drafts of it that a killed process left."""
    for file in (path, *path.parent.glob(f".{path.name}.*")):
        file.unlink(missing_ok=True)


def print_csv(file: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """No cell can run as a spreadsheet formula."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        writer.writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
            for cell in row
        )


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        print_csv(file, header, rows)
