"""When and where a run's snapshots are kept."""

import io
import math
import pickle
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import torch

from growml import files
from growml.errors import GrowmlError, require_format
from growml.snapshot import Snapshot

# Earlier formats read as they are. Before format 3 the learner's guesses start afresh, and a
# "coarse" network of format 1 stops striding at once and not after growth.
FORMAT = 4
SECONDS_BETWEEN = 5.0
# Large networks are saved less often, to keep saving to this share of the time.
SHARE_OF_TIME = 0.005


class Store(Protocol):
    def read(self) -> bytes | None: ...

    def write(self, content: bytes) -> None: ...


@dataclass(frozen=True)
class FileStore:
    path: Path

    def read(self) -> bytes | None:
        return self.path.read_bytes() if self.path.is_file() else None

    def write(self, content: bytes) -> None:
        files.write_bytes(self.path, content)

    def __str__(self) -> str:
        return str(self.path)


class Checkpoints:
    def __init__(self, store: Store, about: dict[str, Any], at_once: bool) -> None:
        """`about` is stored with each snapshot. The first is due `at_once` or after a while."""
        self._store = store
        self._about = about
        self._due = -math.inf if at_once else time.monotonic() + SECONDS_BETWEEN

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, snapshot: Snapshot) -> None:
        started, buffer = time.monotonic(), io.BytesIO()
        torch.save({"format": FORMAT, "about": self._about, "snapshot": snapshot}, buffer)
        self._store.write(buffer.getvalue())
        now = time.monotonic()
        self._due = now + max(SECONDS_BETWEEN, (now - started) / SHARE_OF_TIME)


def read(store: Store, device: torch.device) -> tuple[dict[str, Any], Snapshot] | None:
    """What the last checkpoint is about, and its snapshot."""
    if (content := store.read()) is None:
        return None

    def place(storage: Any, saved_on: str) -> Any:
        return storage if saved_on == "cpu" else storage.to(device=device)

    try:
        # `weights_only` builds tensors and plain values, and cannot run code.
        document = torch.load(io.BytesIO(content), place, weights_only=True)
        require_format(store, "checkpoint", document["format"], FORMAT)
        return document["about"], document["snapshot"]
    except torch.OutOfMemoryError as error:
        raise GrowmlError(f"{device} has no room for {store}. Free some of its memory.") from error
    except (pickle.UnpicklingError, RuntimeError, LookupError, EOFError, ValueError) as error:
        raise GrowmlError(f"The checkpoint {store} is damaged. Delete it to start over.") from error
