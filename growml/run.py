"""One run of the engine, from a task and a strategy's settings to a model."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from growml import engine, snapshot
from growml.budget import Budget
from growml.checkpoint import Checkpoints
from growml.device import seeded
from growml.events import Report
from growml.model.calibration import calibrating_scale
from growml.model.ensemble import Ensemble, Member
from growml.model.model import Model
from growml.model.record import RunRecord
from growml.networks.limits import latency
from growml.plugin.hooks import Hooks
from growml.plugin.strategy import Strategy
from growml.state import State
from growml.task import Task
from growml.training.learner import accuracy
from growml.training.trainer import Trainer
from growml.watch import Watch


@dataclass(frozen=True)
class Run:
    """All that sets one run apart from another on the same task, with the same plugins."""

    settings: dict[str, int | float]
    seed: int
    planned_epochs: float
    # None trains for exactly `planned_epochs`.
    seconds: float | None


@dataclass(frozen=True)
class Supervision:
    report: Report
    interrupted: Callable[[], bool]
    checkpoints: Checkpoints | None = None
    resume_from: snapshot.Snapshot | None = None
    # Sees the state after every step, and may raise to abandon the run.
    inspect: Callable[[State], None] = lambda state: None


def train_model(
    task: Task, strategy: Strategy, run: Run, supervision: Supervision, started: float
) -> Model:
    """`started` is when the model's recorded seconds count from."""
    data, limits, checkpoints = task.data, task.limits, supervision.checkpoints
    start: Budget | Trainer
    if run.seconds is None:
        start = Budget(None, run.planned_epochs * len(data.train), limits)
    else:
        start = Budget(time.monotonic() + run.seconds, None, limits)
    state = task.new_state(run.planned_epochs, run.seed)
    watch = Watch(state, supervision.report)

    def should_stop(trainer: Trainer) -> bool:
        supervision.inspect(state)
        stop = supervision.interrupted()
        if checkpoints and (stop or checkpoints.due):
            checkpoints.save(snapshot.take(state, hooks, trainer, watch))
        return stop

    with seeded(run.seed, task.device):
        hooks = Hooks(strategy.instantiate(run.settings), state)
        if supervision.resume_from:
            start = snapshot.restore(supervision.resume_from, task, state, hooks, watch)
            started -= watch.seconds
        stopped = engine.run(task, state, hooks, watch, start, should_stop)

    scores = state.ensemble_scores()
    scale = calibrating_scale(scores, data.validation.labels)
    members = [
        Member(learner.network, learner.subgrid, scale * coefficient)
        for learner, coefficient in zip(state.learners, state.coefficients, strict=True)
        if coefficient
    ]
    ensemble = Ensemble(members).eval()
    record = RunRecord(
        plugins=tuple(hooks.plugins),
        recipe=task.recipe.name,
        arch=task.arch,
        settings=run.settings,
        seed=run.seed,
        val_accuracy=accuracy(scores, data.validation.labels),
        epochs=sum(learner.epochs for learner in state.learners),
        seconds=time.monotonic() - started,
        stopped=stopped,
        latency=None if limits.latency is None else latency(ensemble, data.shape),
        history=watch.history,
    )
    return Model(ensemble, data.classes, data.shape, record)
