"""Writing files so that a failure leaves no half of one."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from growml.errors import GrowmlError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a temporary path, which becomes `path` if the block succeeds."""
    draft = path.parent / f".{path.name}.{uuid4().hex[:8]}"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise GrowmlError(f"Cannot write {path}: {error.strerror}.") from error
