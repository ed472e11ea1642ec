"""Growth follows need, and each setting matters."""

import numpy as np
from harness import Results, arguments, fit_and_test

import growml
from growml.data.catalogue import Catalogue

options = arguments(__doc__)
results = Results(options, "growth")
cifar10 = options.shared / "data/cifar10"


def summary(model):
    return {"params": model.params, "val_accuracy": model.run.val_accuracy, "widths": model.widths}


def trivial():
    """CIFAR-10's images, of which every other one is made brighter."""
    images = Catalogue(cifar10).load(seed=0).train.pixels.numpy()
    bright = (np.arange(len(images)) % 2).astype(np.uint8)
    data = images // 2 + 120 * bright[:, None, None, None], bright
    return summary(growml.fit(data, time="20s", max_params="500k"))


def on_sample(keywords):
    return summary(growml.fit(epochs=3, max_params="500k", **keywords))


results.row({"run": "CIFAR-10, 20s"}, fit_and_test, cifar10, "--time=20s", "--max-params=500k")
results.row({"run": "trivial, 20s"}, trivial)
results.row({"run": "defaults"}, on_sample, {})
results.row({"run": "oversized first stage"}, on_sample, {"arch": "fast:128,8,32"})
for key, value in [
    ("splitlbi.tau", 0.9),
    ("splitlbi.J", "12%"),
    ("splitlbi.nu", 5),
    ("gtlayers.epsilon", 0.1),
]:
    results.row({"run": f"{key}={value}"}, on_sample, {"settings": {key: value}})
print(*results.rows, sep="\n")
