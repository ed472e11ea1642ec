"""Ending a process of growml's own promptly."""

import gc
import sys


def skip_last_collection() -> None:
    """The collector would spend most of a second on torch's objects as the interpreter exits."""
    # Triton, which parts of torch import, prints a long report of leaks unless it is collected.
    if "triton" not in sys.modules:
        gc.freeze()
