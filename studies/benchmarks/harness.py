"""What the benchmarks share: running commands, and a results file that grows row by row.

A benchmark skips the rows that its file already has. Delete the file to measure afresh.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pandas as pd

PROJECT = Path(__file__).resolve().parents[2]
GROWML = str(Path(sys.executable).with_name("growml"))


def arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("shared", type=Path, help="holds yardstick.py, data/cifar10, data/trashnet")
    parser.add_argument("--results", type=Path, default=PROJECT / "studies/results")
    parser.add_argument("--only", default="", help="measure only rows whose key matches this")
    parser.add_argument("--scale", type=float, default=1, help="multiplies yardstick_ratio's times")
    parsed = parser.parse_args()
    parsed.shared = parsed.shared.resolve()
    parsed.results.mkdir(parents=True, exist_ok=True)
    return parsed


def timed(action, *values):
    started = time.perf_counter()
    action(*values)
    return time.perf_counter() - started


def measured(*command, cwd=None):
    """A command's standard output, its wall seconds and its peak memory in MB.

    Linux counts this process's own memory as a floor under that peak.
    """
    started = time.monotonic()
    with tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(
            list(map(str, command)), stdout=subprocess.PIPE, stderr=errors, text=True, cwd=cwd
        )
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            errors.seek(0)
            sys.exit(f"{command} failed:\n{errors.read()}")
    return output, round(time.monotonic() - started, 2), usage.ru_maxrss // 1024


def fit_and_test(data, *options, growml=(GROWML,)):
    """Runs `growml fit`, and then scores the model once on the test split."""
    with tempfile.TemporaryDirectory() as model:
        output, seconds, memory = measured(*growml, "fit", data, *options, "--out", model, "--json")
        fitted = json.loads(output)
        tested = json.loads(measured(*growml, "evaluate", model, data, "--json", cwd=model)[0])
    return {
        "accuracy": tested["accuracy"],
        "val_accuracy": fitted["val_accuracy"],
        "params": fitted["params"],
        "epochs": round(fitted["epochs"], 2),
        "seconds": seconds,
        "memory_mb": memory,
        "widths": [member["widths"] for member in fitted["members"]],
        "learners": fitted["learners"],
    }


class Results:
    def __init__(self, options, name):
        self._file, self._only = options.results / f"{name}.jsonl", options.only
        lines = self._file.read_text().splitlines() if self._file.exists() else []
        self.rows = [json.loads(line) for line in lines]

    def row(self, key, measure, *arguments):
        """The row with this key, which `measure(*arguments)` fills in if it is not there yet."""
        for row in self.rows:
            if key.items() <= row.items():
                return row
        if not re.search(self._only, json.dumps(key)):
            return key
        row = key | measure(*arguments)
        self.rows.append(row)
        with self._file.open("a") as file:
            file.write(json.dumps(row) + "\n")
        return row

    def rows_side_by_side(self, jobs):
        """Each job holds the arguments of `row`. Two run at once, their commands on a core each."""
        jobs = list(jobs)  # whatever makes them must not compete with the first for the cores
        with mock.patch.dict(os.environ, OMP_NUM_THREADS="1"), ThreadPoolExecutor(2) as pool:
            return list(pool.map(lambda job: self.row(*job), jobs))

    def show(self, by, columns):
        """Prints the mean and the standard deviation over seeds."""
        table = pd.DataFrame(self.rows).groupby(by, sort=False)[columns].agg(["mean", "std"])
        print(table.round(4).to_string())
