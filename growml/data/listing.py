"""What every source gives: labels at once, and pictures on demand."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from growml.data.images import Picture

Split = Literal["train", "validation", "test"]

PREVIEW = 64
SPLIT_NAMES: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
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

    @classmethod
    def of(cls, pictures: Sequence[Picture], labels: Sequence[str]) -> "Listing":
        return cls(labels, lambda: pictures, lambda: pictures[:: len(pictures) // PREVIEW + 1])


# Splits are listed lazily, so that training never touches the test split. The key None holds
# the images of a source that has no splits.
Splits = dict[Split | None, Callable[[], Listing]]


def is_visible(name: str) -> bool:
    """False for hidden files and for what operating systems leave in folders."""
    return not name.startswith(".") and name.lower() not in _LITTER
