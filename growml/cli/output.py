"""Results on standard output. Users' text is never read as markup or as a formula."""

import csv
import json
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Plain aligned columns: no cell is cut short, however narrow the terminal."""
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  " + "  ".join(map(str.ljust, line, widths)).rstrip())


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        writer.writerow(f"'{cell}" if cell.startswith(FORMULA_STARTS) else cell for cell in row)


def format_widths(stages: Sequence[Sequence[int]]) -> str:
    return " | ".join(" ".join(map(str, stage)) for stage in stages)
