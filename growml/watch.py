"""Turns what the engine does into events."""

import time

from growml.events import Grew, LearnerFinished, Note, Progress, Report
from growml.networks.architecture import Deepen, Proposal, Widen
from growml.state import State
from growml.training.learner import accuracy
from growml.training.trainer import Trainer

SECONDS_BETWEEN_PROGRESS = 0.2


class Watch:
    def __init__(self, state: State, report: Report) -> None:
        self._state = state
        self._report = report
        self._started = self._next_progress = time.monotonic()

    def step(self, trainer: Trainer) -> None:
        # Reading the accuracy waits for the device, so it is not done at every step.
        if (now := time.monotonic()) < self._next_progress:
            return
        self._next_progress = now + SECONDS_BETWEEN_PROGRESS
        learners = self._state.learners
        before = len(learners) - 1
        done = (before + trainer.learner.progress) / (before + trainer.learners_left)
        epochs = sum(learner.epochs for learner in learners)
        params = sum(learner.architecture.params for learner in learners)
        self._report(Progress(done, epochs, float(trainer.batch_accuracy), params))

    def grew(self, proposal: Proposal) -> None:
        if isinstance(proposal, Widen):
            change = f"widened {proposal.layer} to {proposal.width}"
        else:
            verb = "deepened" if isinstance(proposal, Deepen) else "shortened"
            change = f"{verb} stage {proposal.stage}"
        learner = self._state.learner
        grown = learner.architecture
        self._report(Grew(self._number, learner.epochs, change, grown.widths, grown.params))

    def growth_stopped(self, reason: str) -> None:
        self._report(Note(f"Growth stopped: {reason}."))

    def learner_finished(self) -> None:
        state = self._state
        alone, together = (
            accuracy(scores, state.data.validation.labels)
            for scores in (state.validation_scores[-1], state.ensemble_scores())
        )
        seconds = time.monotonic() - self._started
        self._report(LearnerFinished(self._number, seconds, state.learner.epochs, alone, together))

    @property
    def _number(self) -> int:
        return len(self._state.learners) - 1
