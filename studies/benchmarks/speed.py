"""The time of each command and its Python call, and prediction beside torch and onnxruntime."""

import tempfile
from pathlib import Path

import made_sets
import numpy as np
import onnxruntime
import torch
from harness import GROWML, Results, arguments, measured, timed

import growml

options = arguments(__doc__)
results = Results(options, "speed")
trashnet, cifar10 = (options.shared / "data" / name for name in ("trashnet", "cifar10"))


def commands(folder, data, photos):
    """Seconds from the command line, and then from Python once growml is imported."""
    model, storage = folder / "model", f"sqlite:///{folder}/studies.db"
    budget = {"time": "15s", "max_params": "500k"}
    words = ("--time=15s", "--max-params=500k")
    both = {
        "data": (("data", data), lambda: growml.survey_data(data)),
        "fit": (("fit", data, *words, "--out", model), lambda: growml.fit(data, **budget)),
        "evaluate": (("evaluate", model, data), lambda: growml.load(model).evaluate(data)),
        "predict": (("predict", model, photos), lambda: growml.load(model).predict(photos)),
        "export": (
            ("export", model, folder / "a.onnx"),
            lambda: growml.load(model).export(folder / "b.onnx"),
        ),
        "study create": (
            ("study", "create", "a", "--data", data, *words, "--trials=2", "--storage", storage),
            lambda: growml.create_study("b", data=data, trials=2, storage=storage, **budget),
        ),
    }
    return {
        name: (measured(GROWML, *command, cwd=folder)[1], round(timed(call), 2))
        for name, (command, call) in both.items()
    }


def start_up(folder):
    return {words: measured(GROWML, *words.split())[1] for words in ("--help", "plugins list")}


def prediction(folder):
    """Images a second, for the size that a minute grows on CIFAR-10."""
    images, labels = made_sets.cifar10(options.shared, "test")
    model = growml.fit((images, labels), plugins="fixed", arch="fast:48,64,144", epochs=0.1)
    model.export(folder / "model.onnx")
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    ways = {
        "growml": model.predict_proba,
        "torch": torch.no_grad()(
            lambda batch: model.module(torch.from_numpy(batch).permute(0, 3, 1, 2) / 255).softmax(1)
        ),
        "onnxruntime": lambda batch: session.run(None, {"images": batch}),
    }

    def rate(predict, count, size):
        batches = np.split(images[:count], count // size)
        return round(count / min(timed(lambda: list(map(predict, batches))) for _ in range(3)))

    return {
        f"{name}, {size} at once": rate(predict, count, size)
        for count, size in ((300, 1), (2560, 256))
        for name, predict in ways.items()
    }


for name, measure, *values in [
    ("start-up", start_up),
    ("TrashNet", commands, trashnet, next((trashnet / "test/glass").iterdir())),
    ("CIFAR-10", commands, cifar10, trashnet / "train"),
    ("prediction", prediction),
]:
    with tempfile.TemporaryDirectory() as folder:
        print(results.row({"run": name}, measure, Path(folder), *values))
