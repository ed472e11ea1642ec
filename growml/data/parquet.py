"""Parquet files as Hugging Face `datasets` writes them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from growml.data.images import Picture
from growml.data.listing import PREVIEW, Listing, Split, Splits, split_in
from growml.errors import GrowmlError

ROWS_AT_ONCE = 256


def parquet_splits(root: Path, files: Sequence[Path]) -> Splits:
    shards: dict[Split | None, list[Path]] = defaultdict(list)
    for file in files:
        shards[_split_of(file, root)].append(file)
    return {split: partial(_list_shards, group) for split, group in shards.items()}


def _split_of(file: Path, root: Path) -> Split | None:
    """Reads names like train-00000-of-00003.parquet and train/0000.parquet.

    Only the part below `root` counts: a split that the user names outright is taken as it is.
    """
    return split_in(re.findall("[a-z]+", str(file.relative_to(root)).lower())[::-1])


def _list_shards(files: Sequence[Path]) -> Listing:
    def pictures() -> Iterator[Picture]:
        for file in files:
            yield from _pictures(file)

    labels = [label for file in files for label in _labels(file)]
    if not labels:
        raise GrowmlError(f"{files[0]} has no rows.")
    return Listing(labels, pictures, lambda: islice(pictures(), PREVIEW), files)


def _labels(file: Path) -> list[str]:
    with _opened(file) as table:
        schema = table.schema_arrow
        class_names = _class_names(schema)
        named = [name for name in schema.names if name.lower() in ("label", "labels")]
        column = _only(named or list(class_names), "label", file, schema)
        values = table.read([column]).column(0).to_pylist()
    names = class_names.get(column)
    labels = dict(enumerate(names)) if names else None
    for row, value in enumerate(values):
        if not isinstance(value, int | str) or (labels and value not in labels):
            raise GrowmlError(f"Row {row} of {file} has no class: its '{column}' is {value}.")
    return [str(labels[value] if labels else value) for value in values]


def _pictures(file: Path) -> Iterator[Picture]:
    with _opened(file) as table:
        schema = table.schema_arrow
        column = _only([f.name for f in schema if _holds_images(f.type)], "image", file, schema)
        batches = table.iter_batches(ROWS_AT_ONCE, columns=[column])
        for row, cell in enumerate(c for batch in batches for c in batch.column(0).to_pylist()):
            name = f"row {row} of {file}"
            content = cell["bytes"] if isinstance(cell, dict) else cell
            if content is None:
                raise GrowmlError(f"There is no image in {name}. Embed the images' bytes.")
            yield Picture(name, content)


def _class_names(schema: pa.Schema) -> dict[str, list[Any]]:
    metadata = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = metadata.get("info", {}).get("features", {})
    return {name: feature["names"] for name, feature in features.items() if "names" in feature}


def _holds_images(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return "bytes" in kind.names
    return kind in (pa.binary(), pa.large_binary())


def _only(candidates: list[str], role: str, file: Path, schema: pa.Schema) -> str:
    if len(candidates) != 1:
        raise GrowmlError(
            f"{file} needs exactly one {role} column and has {len(candidates)} among "
            f"{', '.join(schema.names)}. Keep one column of images and one called 'label'."
        )
    return candidates[0]


@contextmanager
def _opened(file: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False) as table:
            yield table
    except (pa.ArrowException, OSError) as error:
        raise GrowmlError(f"Cannot read {file} as Parquet: {error}") from error
