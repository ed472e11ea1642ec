"""How long the default `growml.fit` takes on a GPU to reach 94% on CIFAR-10.

As in airbench, the clock leaves out imports and a first run that loads the kernels.
"""

import sys
import time

import torch
from harness import Results, arguments

import growml

SECONDS = (5, 10, 20, 40)

options = arguments(__doc__)
if not torch.cuda.is_available():
    print("There is no CUDA device to measure.")
    sys.exit()
data = options.shared / "data/cifar10"
results = Results(options, "gpu")


def fit(seconds, seed):
    started = time.monotonic()
    model = growml.fit(data, time=f"{seconds}s", max_params="2M", seed=seed)
    return {
        "seconds": round(time.monotonic() - started, 2),
        "accuracy": model.evaluate(data).accuracy,
        "val_accuracy": model.run.val_accuracy,
        "params": model.params,
        "epochs": round(model.run.epochs, 2),
        "widths": model.widths,
        "device": torch.cuda.get_device_name(),
        "torch": torch.__version__,
    }


growml.fit(data, epochs=1)
for seed in range(3):
    for seconds in SECONDS:
        results.row({"run": f"{seconds}s", "seed": seed}, fit, seconds, seed)
results.show(["run"], ["accuracy", "params", "epochs", "seconds"])
