"""Counts and durations as people write them: 500k, 1.2M, 90s, 1h30m."""

import re
from collections.abc import Sequence

from growml.errors import GrowmlError

_NUMBER = r"\d+\.?\d*(?:e\d)?|\.\d+"
_COUNTS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def parse_count(value: str | int) -> int:
    match = re.fullmatch(rf"({_NUMBER})\s*([kmg]?)", str(value).strip().lower())
    count = round(float(match[1]) * _COUNTS[match[2]]) if match else 0
    if count < 1:
        raise GrowmlError(f"'{value}' is not a positive count. Write it like 20000, 500k or 1.2M.")
    return count


def parse_seconds(value: str | float) -> float:
    text = str(value).strip().lower()
    part = rf"({_NUMBER})\s*(sec|min|us|ms|[smhd])\s*"
    if re.fullmatch(_NUMBER, text):
        text += "s"
    parts = [] if re.sub(part, "", text) else re.findall(part, text)
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    if seconds <= 0:
        raise GrowmlError(
            f"'{value}' is not a positive duration. Write it like 2ms, 45s, 2m or 1h30m."
        )
    return seconds


def format_count(count: int) -> str:
    if count >= 10**6:
        return f"{count / 10**6:.2f}M"
    return f"{count / 1000:.1f}k" if count >= 1000 else str(count)


def format_widths(members: Sequence[Sequence[Sequence[int]]]) -> str:
    """Bars separate the stages, and plus signs the members of an ensemble."""
    return " + ".join(" | ".join(" ".join(map(str, s)) for s in stages) for stages in members)
