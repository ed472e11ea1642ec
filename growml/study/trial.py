"""The trial function. It runs alike in this process, in a worker process and on a cluster."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from growml import checkpoint
from growml.engine import INTERRUPTED
from growml.errors import GrowmlError
from growml.events import History, Report
from growml.files import WriteError
from growml.plugin.checks import described
from growml.plugin.strategy import Strategy
from growml.run import Run, Supervision, train_model
from growml.state import State
from growml.study.results import TrialResult
from growml.task import Task
from growml.training.learner import accuracy

MIDWAY = 0.55
MIDWAY_IMAGES = 1000
# A trial is hopeless this far behind, beyond the noise of the images that it is measured on.
HOPELESS_MARGIN = 0.04


@dataclass(frozen=True)
class Job:
    trial: TrialResult
    strategy: Strategy
    arch: str | None
    run: Run
    # The `midway` of the same strategy's complete trials.
    rivals: Sequence[tuple[float, int]] = ()
    # When it must end to be recorded in the study's time, on the coordinator's `time.monotonic()`.
    due: float | None = None


@dataclass(frozen=True)
class Outcome:
    # Its state is "waiting" if it was interrupted.
    trial: TrialResult
    history: History | None = None
    model: dict[str, bytes] | None = None


class Hopeless(Exception):
    pass


def trial_folder(work: Path, number: int) -> Path:
    return work / f"trial-{number}"


def run_trial(
    task: Task,
    job: Job,
    store: checkpoint.Store | None,
    report: Report,
    interrupted: Callable[[], bool],
) -> Outcome:
    """Whatever goes wrong in training is the trial's outcome. Only a full disk is raised."""
    started, judge = time.monotonic(), _Judge(job.rivals)
    try:
        saved = checkpoint.read(store, task.device) if store else None
        # One from another kind of device has the wrong random state.
        snapshot = saved[1] if saved and saved[0]["device"] == task.device.type else None
        about = {"device": task.device.type}
        checkpoints = checkpoint.Checkpoints(store, about, at_once=False) if store else None
        supervision = Supervision(report, interrupted, checkpoints, snapshot, judge.inspect)
        task = task.for_trial(job.arch)
        model = train_model(task, job.strategy, job.run, supervision, started)
    except WriteError:
        raise
    except Exception as error:
        trial = replace(job.trial, state="fail", seconds=time.monotonic() - started)
        if isinstance(error, Hopeless) and judge.midway:
            trial = replace(
                trial, state="pruned", val_accuracy=judge.midway[0], params=judge.midway[1]
            )
        return Outcome(replace(trial, reason=_reason(error)))
    trial = replace(
        job.trial,
        state="waiting" if model.run.stopped == INTERRUPTED else "complete",
        val_accuracy=model.run.val_accuracy,
        params=model.params,
        widths=model.widths,
        seconds=model.run.seconds,
        midway=judge.midway,
    )
    return Outcome(trial, model.run.history, model.files())


def _reason(error: Exception) -> str:
    text = str(error) if isinstance(error, GrowmlError | Hopeless) else described(error, "")
    exhausted = isinstance(error, MemoryError) or "allocate" in text
    return f"Out of memory. {text}" if exhausted else text


class _Judge:
    """Looks once, after growth has ended, and compares only with networks that were no larger."""

    def __init__(self, rivals: Sequence[tuple[float, int]]) -> None:
        self.midway: tuple[float, int] | None = None
        self._rivals = rivals

    def inspect(self, state: State) -> None:
        learner = state.learners[0]
        due = max(MIDWAY, learner.grows_until + 0.05)
        # A run that resumes past the point would look better than it was.
        if self.midway or learner.finished or not due <= learner.progress < due + 0.05:
            return
        sample = state.data.validation.sample(MIDWAY_IMAGES)
        score = accuracy(learner.scores(sample), sample.labels)
        params = learner.architecture.params
        self.midway = score, params
        best = max((rival for rival, size in self._rivals if size <= params), default=0.0)
        noise = 2 * math.sqrt((score * (1 - score) + best * (1 - best)) / len(sample))
        if best - score > HOPELESS_MARGIN + noise:
            raise Hopeless(f"Midway it had {score:.1%}, where a network no larger had {best:.1%}.")
