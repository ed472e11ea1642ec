"""A single network and four ensembles on CIFAR-10, at equal time and parameter budgets."""

import pandas as pd
from harness import PROJECT, Results, arguments, fit_and_test
from matplotlib import pyplot

METHODS = {
    "Single network": [],
    "e-CNN": ["ecnn"],
    "Subgrid e-CNN": ["subgrid", "ecnn"],
    "BoostCNN": ["mcboost"],
    "Subgrid BoostCNN": ["subgrid", "mcboost"],
}
# The published growth rule does not fire in two minutes, so those learners are sized by hand.
PAPER_LEARNER = "fast:32,64,128"

options = arguments(__doc__)
results = Results(options, "ensembles")


def run(recipe, plugins, seed):
    # As one learner of an e-CNN, the paper's single network gets the same Adam as the rest.
    learners = 4 if plugins else 1
    plugins = plugins or (["ecnn"] if recipe == "paper" else [])
    words = ["--recipe", recipe, "--time", "2m", "--max-params", "1.2M", "--seed", seed]
    words += ["--plugins", ",".join(["splitlbi" if recipe == "fast" else "fixed", *plugins])]
    words += ["--set", f"{plugins[-1]}.learners={learners}"] if plugins else []
    words += ["--arch", PAPER_LEARNER] if recipe == "paper" else []
    return fit_and_test(options.shared / "data/cifar10", *words)


def draw():
    figure, axes = pyplot.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
    points = pd.json_normalize(results.rows, "learners", ["recipe", "method"])
    means = points.groupby(["recipe", "method", "learner"]).mean()
    for recipe, axis in zip(("fast", "paper"), axes, strict=True):
        for method in METHODS:
            line = means.loc[recipe, method]
            style = "o-" if "Boost" in method else "s:" if "e-CNN" in method else "k*"
            axis.plot(line.seconds, 100 * line.ensemble_val_accuracy, style, label=method)
        axis.set(title=f"--recipe {recipe}", xlabel="Seconds", ylabel="Validation accuracy (%)")
        axis.set_xlim(0, 125)
        axis.grid(alpha=0.3)
    axes[0].legend()
    figure.savefig(PROJECT / "docs/images/ensembles.png", dpi=90)


for recipe in ("fast", "paper"):
    for seed in range(3):
        for method, plugins in METHODS.items():
            key = {"recipe": recipe, "method": method, "seed": seed}
            results.row(key, run, recipe, plugins, seed)
results.show(["recipe", "method"], ["accuracy", "params", "epochs", "seconds"])
draw()
