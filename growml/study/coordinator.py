"""Hands a study's trials to workers and records what comes back."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

from growml.budget import Deadline
from growml.errors import GrowmlError
from growml.events import Note, Progress, Report, StudyProgress, TrialFinished
from growml.model.folder import write_files
from growml.run import Run
from growml.study.design import BOOKKEEPING_SECONDS, WORKER_START_SECONDS, Strategies
from growml.study.ledger import Ledger
from growml.study.results import TrialResult
from growml.study.sampling import Sampler
from growml.study.spec import StudySpec
from growml.study.trial import Job, Outcome, trial_folder
from growml.study.workers import Workers
from growml.units import format_count

# A study gives up if this many trials, and one of each strategy, fail before any succeeds.
FAILURES_TO_GIVE_UP = 3
# The last trials may lose this share of their time to the study's deadline.
SHORTFALL = 0.05


def job_for(
    spec: StudySpec, strategies: Strategies, trial: TrialResult, seed: int, seconds: float | None
) -> Job:
    strategy = spec.strategy(trial.strategy)
    run = Run(trial.settings, seed, strategy.planned_epochs, seconds)
    return Job(trial, strategies[trial.strategy], strategy.arch, run)


class Coordinator:
    def __init__(
        self,
        ledger: Ledger,
        strategies: Strategies,
        workers: Workers,
        deadline: Deadline | None,
        report: Report,
    ) -> None:
        self._ledger, self._strategies, self._workers = ledger, strategies, workers
        self._deadline, self._report = deadline, report
        spec, trials = ledger.spec, list(ledger.trials.values())
        self._samplers = {
            each.name: Sampler(each, [t for t in trials if t.strategy == each.name], spec.seed)
            for each in spec.strategies
        }
        self._unfinished = [trial for trial in trials if not trial.finished]
        # How far each running trial is, by its number.
        self._running: dict[int, float] = {}
        self._finished = 0
        self._longest = spec.trial_seconds or max((t.seconds or 0 for t in trials), default=0)
        self._started = time.monotonic()

    @property
    def trials_left(self) -> float:
        """Those that are still to be handed out."""
        wanted = self._ledger.spec.trials
        if wanted is None:
            return math.inf if self._deadline else len(self._unfinished)
        return len(self._unfinished) + sum(
            max(0, wanted - s.started) for s in self._samplers.values()
        )

    def run(self, interrupted: Callable[[], bool]) -> None:
        while True:
            while self.trials_left and not interrupted() and self._has_room():
                self._submit()
            if not self._running:
                break
            for outcome in self._workers.collect(interrupted, self._on_progress):
                self._record(outcome)
        if self.trials_left and not interrupted():
            self._report(Note("The study's time is up."))

    def _has_room(self) -> bool:
        if self._deadline and self._deadline.seconds_left < self._least_seconds():
            return False
        return not self._is_doomed() and len(self._running) < self._workers.capacity

    def _least_seconds(self) -> float:
        """The time that must be left for another trial to start."""
        spec, spared = self._ledger.spec, SHORTFALL * self._longest
        if spec.trials and spec.trial_seconds:
            # Workers can take twice their planned time to start, which must not cost a trial.
            spared = max(spared, min(WORKER_START_SECONDS, self._longest / 2))
        return self._longest - spared

    def _submit(self) -> None:
        ledger = self._ledger
        if self._unfinished:
            trial = self._unfinished.pop(0)
            ledger.set_running(trial.number, True)
        else:
            # Taking turns keeps the comparison fair whenever the study ends.
            name = min(self._samplers, key=lambda name: self._samplers[name].started)
            trial = ledger.start(name, self._samplers[name].choose())
        seconds, due = ledger.spec.trial_seconds, None
        if seconds and self._deadline:
            left = self._deadline.seconds_left
            seconds, due = min(seconds, left), time.monotonic() + left - BOOKKEEPING_SECONDS
        job = job_for(ledger.spec, self._strategies, trial, ledger.spec.seed, seconds)
        rivals = [
            other.midway
            for other in ledger.trials.values()
            if other.midway and other.state == "complete" and other.strategy == trial.strategy
        ]
        self._running[trial.number] = 0.0
        self._workers.submit(replace(job, rivals=rivals, due=due))

    def _record(self, outcome: Outcome) -> None:
        ledger, trial = self._ledger, outcome.trial
        del self._running[trial.number]
        if not trial.finished:
            ledger.set_running(trial.number, False)
            if outcome.model:
                folder = trial_folder(ledger.artifacts.work, trial.number)
                write_files(folder, outcome.model)
                self._report(Note(f"Trial {trial.number} is paused. Its model so far: {folder}"))
            return
        ledger.finish(outcome)
        self._samplers[trial.strategy].learn(trial)
        self._finished += 1
        if not ledger.spec.trial_seconds:
            self._longest = max(self._longest, trial.seconds or 0)
        self._report(TrialFinished(trial.number, _summary(trial, len(self._samplers) > 1)))
        if not self._running and self._all_failed() and (self._is_doomed() or not self.trials_left):
            raise GrowmlError(f"Every trial of '{ledger.name}' has failed. {trial.reason}")

    def _all_failed(self) -> bool:
        return all(
            trial.state == "fail" for trial in self._ledger.trials.values() if trial.finished
        )

    def _is_doomed(self) -> bool:
        enough = max(FAILURES_TO_GIVE_UP, len(self._samplers))
        return self._finished >= enough and self._all_failed()

    def _on_progress(self, number: int, progress: Progress) -> None:
        self._running[number] = progress.done
        total = self._finished + len(self._running) + self.trials_left
        done = (self._finished + sum(self._running.values())) / total
        if self._deadline:
            spent = time.monotonic() - self._started
            done = max(done, spent / (spent + max(self._deadline.seconds_left, 0)))
        self._report(StudyProgress(done, number, progress))


def _summary(trial: TrialResult, with_strategy: bool) -> str:
    params, accuracy = trial.point
    text = {
        "complete": f"{accuracy:.1%} with {format_count(params)} parameters",
        "pruned": f"stopped early. {trial.reason}",
        "fail": f"failed. {trial.reason}",
    }[trial.state]
    return f"{trial.strategy}: {text}" if with_strategy else text
