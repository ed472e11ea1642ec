"""What every source gives: labels at once, and pictures on demand."""

import hashlib
import os
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from growml.data.images import Picture
from growml.errors import GrowmlError

Split = Literal["train", "validation", "test"]

PREVIEW = 64
SPLIT_NAMES: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "dev": "validation",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "t10k": "test",
    "test": "test",
    "testing": "test",
}
_LITTER = {"__macosx", "@eadir", "__pycache__", "$recycle.bin", "system volume information"}


@dataclass(frozen=True)
class Listing:
    labels: Sequence[str]
    pictures: Callable[[], Iterable[Picture]]
    # A few pictures that stand for the rest, to choose the network's input size from.
    preview: Callable[[], Iterable[Picture]]
    # The files that the pictures come from. Pictures without any are not cached.
    files: Sequence[str | Path] = ()
    # Tells apart the listings that come from the same files.
    part: str = ""

    @classmethod
    def of(
        cls,
        picture: Callable[[int], Picture],
        labels: Sequence[str],
        files: Sequence[str | Path] = (),
        part: str = "",
    ) -> "Listing":
        """For a source that can give the picture at any position."""
        every = range(len(labels))
        some = every[:: len(labels) // PREVIEW + 1]
        return cls(labels, lambda: map(picture, every), lambda: map(picture, some), files, part)

    @classmethod
    def of_files(cls, files: Sequence[str], labels: Sequence[str]) -> "Listing":
        return cls.of(lambda index: Picture(files[index], Path(files[index])), labels, files)

    def stamp(self) -> str | None:
        """Changes when a file is added, removed, moved or written to."""
        digest = hashlib.sha256(self.part.encode())
        for file in self.files:
            try:
                found = os.stat(file)  # noqa: PTH116 - several times quicker than Path
            except OSError:
                return None  # decoding will name it
            facts = found.st_dev, found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
            digest.update(repr(facts).encode())
        return digest.hexdigest() if self.files else None


# Splits are listed lazily, so that training never touches the test split. The key None holds
# the images of a source that has no splits.
Splits = dict[Split | None, Callable[[], Listing]]


def is_visible(name: str) -> bool:
    """False for hidden files and for what operating systems leave in folders."""
    return not name.startswith(".") and name.lower() not in _LITTER


def split_in(words: Iterable[str]) -> Split | None:
    """The split that the first of the words to name one names."""
    return next((SPLIT_NAMES[word] for word in words if word in SPLIT_NAMES), None)


def few(names: Sequence[str], most: int = 10) -> str:
    more = f", and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def label_name(value: object, owner: str) -> str:
    """A label as text. Accents take one form, as macOS writes them in another."""
    if value is None or value != value or value == "":
        raise GrowmlError(f"{owner} has no label. Give it one, or leave it out.")
    whole = isinstance(value, float) and value.is_integer()
    return unicodedata.normalize("NFC", f"{value:.0f}" if whole else str(value))
