"""The folder that a model is saved in. This needs no torch, so a study's export is quick."""

import os
from collections.abc import Mapping
from pathlib import Path

from growml.errors import GrowmlError
from growml.files import replacing

DESCRIPTION = "model.json"
WEIGHTS = "weights.safetensors"


def check_free(folder: Path) -> None:
    """Fails unless a model can be saved there without replacing anything."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise GrowmlError(f"{folder} already exists and is not an empty folder. Choose another.")
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise GrowmlError(f"Cannot save to {folder}: {nearest} is not a writable folder.")


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    # The description lands last, so a folder that has one is whole.
    with replacing(folder / DESCRIPTION) as description, replacing(folder / WEIGHTS) as weights:
        description.write_bytes(files[DESCRIPTION])
        weights.write_bytes(files[WEIGHTS])
