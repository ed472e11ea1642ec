"""The default `growml fit` on CIFAR-10 beside the hand-sized yardstick, taking turns."""

import json
import sys

from harness import Results, arguments, fit_and_test, measured

options = arguments(__doc__)
data = options.shared / "data/cifar10"
results = Results(options, "yardstick")


def yardstick(seed):
    script = options.shared / "yardstick.py"
    output, _, memory = measured(sys.executable, script, data, "--seconds", 120, "--seed", seed)
    return json.loads(output) | {"memory_mb": memory}


for seed in range(3):
    results.row({"run": "yardstick 2m", "seed": seed}, yardstick, seed)
    for time in ("2m", "1m"):
        budgets = ("--time", time, "--max-params", "500k", "--seed", seed)
        results.row({"run": f"growml {time}", "seed": seed}, fit_and_test, data, *budgets)
results.show("run", ["accuracy", "params", "epochs", "seconds", "memory_mb"])
