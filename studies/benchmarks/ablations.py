"""What each of the fast recipe's ideas gives: the default `growml fit` without it."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import made_sets
from harness import Results, arguments, fit_and_test

# A run of two or three epochs, and one of about ten. The ideas are those in ablated.py.
RUNS = {
    made_sets.most_of_cifar10: (
        *("nothing", "Muon", "mirrored pairs", "mean plus maximum"),
        *("skipping", "Winograd", "bfloat16"),
    ),
    made_sets.part_of_cifar10: (
        *("nothing", "own guesses", "stronger augmentation", "flips", "skipping"),
    ),
}

options = arguments(__doc__)
results = Results(options, "ablations")
ablated = Path(__file__).with_name("ablated.py")

with tempfile.TemporaryDirectory() as folder:
    results.rows_side_by_side(
        (
            {"data": make.__name__, "without": idea, "seed": seed},
            partial(fit_and_test, growml=(sys.executable, ablated, idea)),
            *(data, "--time=60s", "--max-params=500k", f"--seed={seed}"),
        )
        for make, data in [(each, made_sets.saved(each, options.shared, folder)) for each in RUNS]
        for seed in range(2)
        for idea in RUNS[make]
    )
results.show(["data", "without"], ["accuracy", "params", "epochs"])
