"""Thin commands over the Python API. They import it only when run, to keep `--help` quick."""

import time

# `--time` covers the whole command, so its clock starts before the slow imports.
STARTED = time.monotonic()
