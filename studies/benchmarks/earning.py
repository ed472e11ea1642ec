"""Whether growth earns its place on CIFAR-10: against its own result and naive rules."""

from harness import Results, arguments, fit_and_test

FIRST = {
    "default, 500k": ("--max-params=500k",),
    "random": ("--max-params=500k", "--plugins=random"),
    "order": ("--max-params=500k", "--plugins=order"),
}

options = arguments(__doc__)
results = Results(options, "earning")


def measure(runs):
    """The rows of runs that are given, like the result, by their name and seed."""
    cifar10 = options.shared / "data/cifar10"
    jobs = (
        ({"run": name, "seed": seed}, fit_and_test, cifar10, "--time=40s", f"--seed={seed}", *words)
        for (name, seed), words in runs.items()
    )
    return {(row["run"], row["seed"]): row for row in results.rows_side_by_side(jobs)}


def following(name, seed, row):
    """The runs, if any, that this one's result sets up."""
    if name == "default, 500k":
        stages = ",".join(f"{stage[0]}x{len(stage)}" for stage in row["widths"][0])
        # Growing again at the same moment keeps the machine's drift out of the comparison.
        return {
            ("its result, from scratch", seed): ("--plugins=fixed", f"--arch=fast:{stages}"),
            ("default, beside that", seed): FIRST[name],
        }
    if name in ("random", "order"):
        half = f"--max-params={row['params'] // 2}"
        return {(f"splitlbi, half of {name}", seed): ("--plugins=splitlbi", half)}
    return {}


first = measure({(name, seed): words for seed in range(5) for name, words in FIRST.items()})
second = {}
for (name, seed), row in first.items():
    second |= following(name, seed, row) if "params" in row else {}
measure(second)
results.show("run", ["accuracy", "params", "epochs"])
