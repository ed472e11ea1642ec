"""Results on standard output. Users' text is never read as markup."""

import json
from collections.abc import Iterable, Sequence, Sized
from typing import Any


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Plain aligned columns: no cell is cut short, however narrow the terminal."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  " + "  ".join(map(str.ljust, line, widths)).rstrip())


def say_if_cut(lines: Sized, shown: int) -> None:
    if len(lines) > shown:
        print(f"  and {len(lines) - shown:,} more, which --json lists")
