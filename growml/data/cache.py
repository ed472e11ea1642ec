"""Images are decoded once, into a file that is mapped and need not fit in memory."""

import hashlib
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np
import platformdirs
import torch
from numpy.typing import NDArray
from torch import Tensor

from growml import files
from growml.data.images import Shape, decode_chunks
from growml.data.listing import Listing

# Raise it whenever decoding gives other pixels.
FORMAT = 1
# The entries used longest ago make way when the cache is larger than this.
MOST_BYTES = 20 << 30
# An entry this fresh may belong to a study that is running.
IN_USE_SECONDS = 24 * 3600
HASH_BYTES = 8
ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class Decoded:
    # uint8: images, height, width, channels. One channel if every image is grey.
    pixels: Tensor
    # Equal for images with equal pixels.
    hashes: NDArray[np.uint64]
    # The file that the pixels are mapped from, if it has a name.
    file: Path | None
    # Why each unreadable image is so, by its position. Its pixels mean nothing.
    faults: dict[int, str]


def cache_folder() -> Path:
    return Path(os.environ.get("GROWML_CACHE") or platformdirs.user_cache_path("growml"))


def decoded(listing: Listing, shape: Shape, on_decoded: Callable[[int], None]) -> Decoded:
    """An entry holds all the images' pixels, and then their hashes."""
    stamp, count = listing.stamp(), len(listing.labels)
    key = hashlib.sha256(repr((FORMAT, stamp, tuple(shape))).encode()).hexdigest()[:32]
    entry = cache_folder() / "images" / key
    if stamp and entry.exists():
        with suppress(OSError, ValueError), entry.open("rb") as file:  # a damaged one is replaced
            found = _opened(file, count, shape, entry, {})
            entry.touch()
            on_decoded(count)
            return found
    faults: dict[int, str] = {}
    with _new_entry(entry if stamp else None) as (file, kept):
        _write(file, listing, shape, faults, on_decoded)
        if faults and kept:
            file.seek(0, os.SEEK_END)
            file.write(b"?")  # which makes its size wrong, so it is never taken for a whole one
        return _opened(file, count, shape, None if faults else kept, faults)


def mapped(file: Path | BinaryIO, shape: tuple[int, ...]) -> Tensor:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # that it is read-only
        return torch.from_numpy(np.memmap(file, np.uint8, "r", shape=shape))


@contextmanager
def _new_entry(entry: Path | None) -> Iterator[tuple[BinaryIO, Path | None]]:
    """Images without files of their own, or without a cache to go in, get a nameless file."""
    if entry:
        with suppress(OSError):
            entry.parent.mkdir(0o700, parents=True, exist_ok=True)
    if entry and os.access(entry.parent, os.W_OK):
        _make_room(entry.parent)
        with files.replacing(entry) as draft, draft.open("wb+") as file:
            yield file, entry
    else:
        with tempfile.TemporaryFile() as file:
            yield file, None


def _write(
    file: BinaryIO,
    listing: Listing,
    shape: Shape,
    faults: dict[int, str],
    on_decoded: Callable[[int], None],
) -> None:
    hashes, grey = bytearray(), shape.channels == 3
    for chunk in decode_chunks(listing.pictures(), shape, faults):
        pixels = chunk.numpy()
        file.write(pixels.data)
        hashes += b"".join(hashlib.sha1(image).digest()[:HASH_BYTES] for image in pixels)
        grey = grey and bool((pixels == pixels[..., :1]).all())
        on_decoded(len(chunk))
    if grey:
        _keep_first_channel(file, 3 * shape.height * shape.width)
    file.write(hashes)
    file.truncate()
    file.flush()


def _keep_first_channel(file: BinaryIO, image_bytes: int) -> None:
    size = file.tell()
    for start in range(0, size, ROWS_AT_ONCE * image_bytes):
        file.seek(start)
        block = file.read(ROWS_AT_ONCE * image_bytes)
        file.seek(start // 3)
        file.write(block[::3])


def _opened(
    file: BinaryIO, count: int, shape: Shape, name: Path | None, faults: dict[int, str]
) -> Decoded:
    size = file.seek(0, os.SEEK_END)
    channels, rest = divmod(size - count * HASH_BYTES, count * shape.height * shape.width)
    if channels not in (1, shape.channels) or (rest and not faults):
        raise ValueError("the entry has the wrong size")
    pixels = mapped(file, (count, shape.height, shape.width, channels))
    file.seek(pixels.numel())
    return Decoded(pixels, np.frombuffer(file.read(count * HASH_BYTES), np.uint64), name, faults)


def _make_room(folder: Path) -> None:
    with suppress(OSError):  # another process may be doing the same
        entries = sorted((file.stat().st_mtime, file) for file in folder.iterdir())
        total = sum(file.stat().st_size for _, file in entries)
        for used, file in entries:
            abandoned = file.name.startswith(".")
            if (abandoned or total > MOST_BYTES) and time.time() - used > IN_USE_SECONDS:
                total -= file.stat().st_size
                file.unlink()
