"""Turns what the engine does into events, and keeps the run's history."""

import time

import torch.nn.functional as F

from growml.events import Grew, History, LearnerFinished, Note, Progress, Report
from growml.networks.architecture import Deepen, Proposal, Widen
from growml.state import State
from growml.training.learner import accuracy
from growml.training.trainer import Trainer

SECONDS_BETWEEN_PROGRESS = 0.2
KEPT_PROGRESS_STEP = 0.01
LARGEST_KEPT_MAP = 32


class Watch:
    def __init__(self, state: State, report: Report) -> None:
        self.history = History()
        self.started = self._next_progress = time.monotonic()
        self._state = state
        self._report = report

    def step(self, trainer: Trainer) -> None:
        kept = self.history.progress
        keep = not kept or trainer.done >= kept[-1].done + KEPT_PROGRESS_STEP
        # Reading the accuracy waits for the device, so it is not done at every step.
        if (now := time.monotonic()) < self._next_progress and not keep:
            return
        self._next_progress = now + SECONDS_BETWEEN_PROGRESS
        learners = self._state.learners
        epochs = sum(learner.epochs for learner in learners)
        params = sum(learner.architecture.params for learner in learners)
        event = Progress(trainer.done, self.seconds, epochs, float(trainer.batch_accuracy), params)
        if keep:
            kept.append(event)
        self._report(event)

    def learner_started(self) -> None:
        self._keep_growth("started")
        for title, values in self._state.maps.items():
            size = min(len(values), LARGEST_KEPT_MAP), min(values.shape[1], LARGEST_KEPT_MAP)
            rows = F.adaptive_avg_pool2d(values[None].float().cpu(), size)[0].tolist()
            self.history.maps[title] = [[float(f"{value:.3g}") for value in row] for row in rows]

    def grew(self, proposal: Proposal) -> None:
        if isinstance(proposal, Widen):
            change = f"widened {proposal.layer} to {proposal.width}"
        else:
            verb = "deepened" if isinstance(proposal, Deepen) else "shortened"
            change = f"{verb} stage {proposal.stage}"
        self._report(self._keep_growth(change))

    def growth_stopped(self, reason: str) -> None:
        self._report(Note(f"Growth stopped: {reason}."))

    def learner_finished(self) -> None:
        state = self._state
        alone, together = (
            accuracy(scores, state.data.validation.labels)
            for scores in (state.validation_scores[-1], state.ensemble_scores())
        )
        event = LearnerFinished(self._number, self.seconds, state.learner.epochs, alone, together)
        self.history.learners.append(event)
        self._report(event)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    @property
    def _number(self) -> int:
        return len(self._state.learners) - 1

    def _keep_growth(self, change: str) -> Grew:
        learner = self._state.learner
        now = learner.architecture
        event = Grew(self._number, self.seconds, learner.epochs, change, now.widths, now.params)
        self.history.growth.append(event)
        return event
