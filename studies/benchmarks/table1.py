"""The first CIFAR-10 row of the growth paper's Table 1, at 150 epochs in place of 1,000."""

from harness import Results, arguments, fit_and_test

# What one layer of 8 filters and its head take, so that growth stops where the paper's did.
EIGHT_FILTERS = 20_722

options = arguments(__doc__)
results = Results(options, "table1")
paper = (options.shared / "data/cifar10", "--recipe", "paper", "--plugins", "splitlbi")
paper += ("--epochs", 150, "--set", "splitlbi.J=10", "--max-params", EIGHT_FILTERS)
no_growth = ("--set", "splitlbi.tau=1")


def run(*words):
    result = fit_and_test(*paper, *words)
    return {key: result[key] for key in ("accuracy", "val_accuracy", "params", "epochs", "widths")}


grown = results.row({"run": "grown"}, run, "--arch", "shallow1")
[[[width]]] = grown["widths"]
results.row({"run": "scratch"}, run, *no_growth, "--arch", f"shallow1:{width}")
results.row({"run": "seed"}, run, *no_growth, "--arch", "shallow1")
results.show("run", ["accuracy", "params"])
