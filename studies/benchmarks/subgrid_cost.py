"""What a subgrid saves in each training step, and what choosing it costs."""

import math
import time
from statistics import median

from harness import Results, arguments

import growml
from growml.budget import Budget
from growml.events import ignore
from growml.networks.limits import Limits
from growml.opening import open_task
from growml.task import TaskOptions
from growml_plugins import subgrid

SIGMAS = (1, 0.9, 0.75)
SETS = {"cifar10": (32, "fast:32,64,128"), "trashnet": (128, "fast:32,64,128")}

options = arguments(__doc__)
results = Results(options, "subgrid_cost")


def savings(name, size, arch):
    """The learners take turns, so that a drift in the machine's speed hits them alike."""
    fixed = TaskOptions(
        arch=arch, recipe="fast", limits=Limits(), seed=0, device="cpu", image_size=size
    )
    task = open_task(options.shared / "data" / name, fixed, ignore)
    trainers = []
    for sigma in SIGMAS:
        lines = (tuple(range(round(sigma * side))) for side in task.data.shape[1:])
        state = task.new_state(planned_epochs=30, seed=0)
        trainer = task.start_learner(
            state, growml.Subgrid(*lines), Budget(None, math.inf, Limits())
        )
        trainers.append(trainer)
    seconds = [[] for _ in SIGMAS]
    for _ in range(25):
        for trainer, times in zip(trainers, seconds, strict=True):
            started = time.perf_counter()
            trainer.step()
            times.append(time.perf_counter() - started)
    full, *cut = map(median, seconds)
    return {f"saved at {s}": round(1 - t / full, 3) for s, t in zip(SIGMAS[1:], cut, strict=True)}


def importance_share(name, size):
    spent, original = [], subgrid.pixel_importance

    def timed(state):
        started = time.perf_counter()
        importance = original(state)
        spent.append(time.perf_counter() - started)
        return importance

    subgrid.pixel_importance = timed
    budgets = {"time": "30s", "max_params": "1.2M", "image_size": size}
    model = growml.fit(
        options.shared / "data" / name, plugins="splitlbi,subgrid,mcboost", **budgets
    )
    subgrid.pixel_importance = original
    return {"share": round(sum(spent) / model.run.seconds, 4)}


for name, (size, arch) in SETS.items():
    print(results.row({"run": "savings", "data": name}, savings, name, size, arch))
    print(results.row({"run": "importance", "data": name}, importance_share, name, size))
