"""What each of the fast recipe's ideas gives: the default `growml fit` without it."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import made_sets
from harness import Results, arguments, fit_and_test

# Runs of about one epoch, three, twenty and thirty. The ideas are those in ablated.py.
RUNS = {
    (made_sets.most_of_cifar10, "30s"): (
        *("nothing", "Muon", "mirrored pairs", "mean plus maximum", "Winograd", "bfloat16"),
    ),
    (made_sets.most_of_cifar10, "40s"): ("nothing", "levelling", "the last filter's worth"),
    (made_sets.most_of_cifar10, "100s"): ("nothing", "skipping"),
    (made_sets.part_of_cifar10, "30s"): (
        *("nothing", "own guesses", "stronger augmentation", "flips"),
        *("skipping", "validation images"),
    ),
    (made_sets.part_of_cifar10, "100s"): ("nothing", "skipping's end", "longer steps"),
}

options = arguments(__doc__)
results = Results(options, "ablations")
ablated = Path(__file__).with_name("ablated.py")

with tempfile.TemporaryDirectory() as folder:
    results.rows_side_by_side(
        (
            {"data": make.__name__, "time": time, "without": idea, "seed": seed},
            partial(fit_and_test, growml=(sys.executable, ablated, idea)),
            *(data, f"--time={time}", "--max-params=500k", f"--seed={seed}"),
        )
        for seed in range(2)
        for (make, time), ideas in RUNS.items()
        for data in [made_sets.saved(make, options.shared, folder)]
        for idea in ideas
    )
results.show(["data", "time", "without"], ["accuracy", "params", "epochs"])
