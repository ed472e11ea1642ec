"""Ending a process of growml's own promptly."""

import gc
import os
import sys


def skip_last_collection() -> None:
    """The collector would spend about a second on torch's objects as the interpreter exits."""
    gc.freeze()
    # Triton, which parts of torch import, then ends by reporting its objects as leaks.
    if "triton" in sys.modules:
        sys.stderr.flush()
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
