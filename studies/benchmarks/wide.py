"""The defaults on data that they were not chosen on, beside `fixed` at a hand-picked size."""

import tempfile

import made_sets
from harness import Results, arguments, fit_and_test

# The data, the parameter budget and the size that a person might pick for them.
CHECKS = {
    "Fashion-MNIST": (made_sets.fashion, "500k", "fast:32,64,128"),
    "100 classes": (made_sets.hundred_classes, "500k", "fast:32,64,128"),
    "500 images": (made_sets.five_hundred, "500k", "fast:32,64,128"),
    "128 pixels": (made_sets.large, "500k", "fast:32,64,128"),
    "One channel": (made_sets.grey, "500k", "fast:32,64,128"),
    "20k parameters": (made_sets.fashion, "20k", "fast:16,24,40"),
}

options = arguments(__doc__)
results = Results(options, "wide")

with tempfile.TemporaryDirectory() as folder:
    jobs = []
    for seed in range(5):
        for name, (make, params, by_hand) in CHECKS.items():
            data = made_sets.saved(make, options.shared, folder)
            words = (data, "--time=40s", f"--max-params={params}", f"--seed={seed}")
            for run, more in (("grown", ()), ("fixed", ("--plugins=fixed", f"--arch={by_hand}"))):
                jobs.append(({"data": name, "run": run, "seed": seed}, fit_and_test, *words, *more))
    results.rows_side_by_side(jobs)
results.show(["data", "run"], ["accuracy", "params", "epochs"])
