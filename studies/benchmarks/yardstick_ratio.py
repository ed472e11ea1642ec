"""The default `growml fit` on CIFAR-10 beside the hand-sized yardstick, taking turns.

The times suit a processor on which the yardstick trains 7 epochs in two minutes. `--scale`
multiplies them for a slower one.
"""

import json
import sys

import pandas as pd
from harness import PROJECT, Results, arguments, fit_and_test, measured
from matplotlib import pyplot

# Minutes and parameters. The long budgets have their number of seeds.
SHORT = [(1, "500k"), (1, "20M"), (2, "500k"), (2, "100k")]
LONG = {(5, "450k"): 3, (15, "1.15M"): 1, (60, "2M"): 1}
# The growth paper's Tables 2, 5 and 6, after hundreds of epochs.
PAPER = {0.90e6: 0.9182, 2.30e6: 0.9341, 15.33e6: 0.9511}

options = arguments(__doc__)
data = options.shared / "data/cifar10"
results = Results(options, "yardstick")


def yardstick(seed):
    script, seconds = options.shared / "yardstick.py", 120 * options.scale
    output, _, memory = measured(sys.executable, script, data, "--seconds", seconds, "--seed", seed)
    return json.loads(output) | {"memory_mb": memory}


def draw():
    figure, axes = pyplot.subplots(figsize=(7, 3.8), layout="constrained")
    rows = pd.DataFrame(results.rows)
    # The loose budget would hide the tight one.
    rows = rows[(rows.scale == options.scale) & ~rows.run.str.endswith("20M")]
    means = rows.groupby("run")[["params", "accuracy"]].mean()
    for name, marker in (("growml", "o"), ("yardstick", "s")):
        points = means[means.index.str.startswith(name)]
        axes.plot(points.params, 100 * points.accuracy, marker, label=f"{name}, on two cores")
        for run, point in points.iterrows():
            place = point.params, 100 * point.accuracy
            axes.annotate(run.split()[1].rstrip(","), place, (6, -3), textcoords="offset points")
    axes.plot(list(PAPER), [100 * each for each in PAPER.values()], "^", label="the growth paper")
    axes.set(xscale="log", xlabel="Parameters", ylabel="CIFAR-10 test accuracy (%)")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(PROJECT / "docs/images/accuracy.png", dpi=90)


def key(run, seed):
    return {"run": run, "seed": seed, "scale": options.scale}


def growml(minutes, params, seed):
    budgets = ("--time", f"{minutes * options.scale:g}m", "--max-params", params, "--seed", seed)
    results.row(key(f"growml {minutes}m, {params}", seed), fit_and_test, data, *budgets)


fit_and_test(data, "--epochs", 0.01)  # fills the cache
for seed in range(3):
    results.row(key("yardstick 2m", seed), yardstick, seed)
    for budget in SHORT:
        growml(*budget, seed)
for budget, seeds in LONG.items():
    for seed in range(seeds):
        growml(*budget, seed)
results.show(["scale", "run"], ["accuracy", "params", "epochs", "seconds", "memory_mb"])
draw()
