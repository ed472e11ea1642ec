"""`fit`: from labelled images and budgets to a model."""

import math
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from random import Random
from time import monotonic

from growml import engine
from growml.budget import Budget, Deadline
from growml.data.sources import Source
from growml.defaults import DEFAULT_PLUGINS, DEFAULT_TIME
from growml.device import seeded
from growml.errors import GrowmlError
from growml.events import Report, ignore
from growml.model.calibration import calibrating_scale
from growml.model.ensemble import Ensemble, Member
from growml.model.model import Model
from growml.model.record import RunRecord
from growml.model.storage import check_free
from growml.plugin.strategy import Strategy, parse_settings
from growml.state import State
from growml.task import Task, TaskOptions
from growml.training.learner import accuracy
from growml.units import parse_count, parse_seconds
from growml.watch import Watch


def fit(
    data: Source = None,
    *,
    plugins: str | Sequence[str] = DEFAULT_PLUGINS,
    arch: str | None = None,
    recipe: str = "fast",
    max_params: int | str | None = None,
    time: float | str | None = None,
    epochs: float | None = None,
    settings: Mapping[str, float | str] | None = None,
    seed: int = 0,
    device: str = "auto",
    image_size: int | None = None,
    out: str | PathLike[str] | None = None,
    report: Report = ignore,
    started: float | None = None,
) -> Model:
    """Grows and trains the most accurate model that it can within the budgets.

    `data` is a folder of classes, Parquet files, a pair of uint8 images and their labels, or None
    for the bundled sample. Give `time` (two minutes by default) or `epochs`. The time covers the
    whole call, saving to `out` included, and counts from `started` on `time.monotonic()` if given.
    The other arguments are the options of `growml fit`.
    """
    started = monotonic() if started is None else started
    check_length(time, epochs)
    time = DEFAULT_TIME if time is None else time
    deadline = None if epochs else Deadline(started, parse_seconds(time))
    strategy = Strategy(plugins)
    given = parse_settings(settings or {}, [strategy])
    if out is not None:
        check_free(Path(out))
    options = TaskOptions(
        data=data,
        arch=arch,
        recipe=recipe,
        max_params=None if max_params is None else parse_count(max_params),
        seed=seed,
        device=device,
        image_size=image_size,
    )
    task = Task(options, deadline, report)
    if deadline:
        deadline.require(task.shortest_run(), "read the images and train")
    planned_epochs = epochs or task.planned_epochs(deadline.seconds_left if deadline else 0)
    values = strategy.resolve(given, recipe, planned_epochs)
    seconds = deadline.seconds_left if deadline else None
    model = train_model(task, strategy, values, planned_epochs, seconds, report, started)
    if out is not None:
        model.save(out)
    return model


def check_length(time: float | str | None, epochs: float | None) -> None:
    if epochs is not None and time is not None:
        raise GrowmlError("Give either a time or a number of epochs for a run, not both.")
    if epochs is not None and not 0 < epochs < math.inf:
        raise GrowmlError(f"The number of epochs must be above 0, not {epochs:g}.")


def train_model(
    task: Task,
    strategy: Strategy,
    settings: Mapping[str, float],
    planned_epochs: float,
    seconds: float | None,
    report: Report,
    started: float,
) -> Model:
    """One run of the engine, for `seconds` or else for exactly `planned_epochs`."""
    data, options = task.data, task.options
    if seconds is None:
        budget = Budget(None, planned_epochs * len(data.train), options.max_params)
    else:
        budget = Budget(monotonic() + seconds, None, options.max_params)
    state = State(task.recipe.name, data, options.max_params, planned_epochs, Random(options.seed))
    watch = Watch(state, report)
    with seeded(options.seed, task.device):
        stopped = engine.run(task, state, strategy.instantiate(settings), budget, watch)

    scores = state.ensemble_scores()
    scale = calibrating_scale(scores, data.validation.labels)
    members = [
        Member(learner.network, learner.subgrid, scale * coefficient)
        for learner, coefficient in zip(state.learners, state.coefficients, strict=True)
        if coefficient
    ]
    record = RunRecord(
        plugins=tuple(strategy.plugins),
        recipe=task.recipe.name,
        arch=task.arch,
        settings=dict(settings),
        seed=options.seed,
        val_accuracy=accuracy(scores, data.validation.labels),
        epochs=sum(learner.epochs for learner in state.learners),
        seconds=monotonic() - started,
        stopped=stopped,
        history=watch.history,
    )
    return Model(Ensemble(members), data.classes, data.shape, record)
