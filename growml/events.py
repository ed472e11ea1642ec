"""What a run reports as it goes. Pass any callable as `report` to receive these."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Progress:
    """Sent a few times a second."""

    # The share of the whole run that is done.
    done: float
    epochs: float
    train_accuracy: float
    params: int


@dataclass(frozen=True)
class Grew:
    learner: int
    epochs: float
    change: str
    widths: list[list[int]]
    params: int


@dataclass(frozen=True)
class LearnerFinished:
    learner: int
    seconds: float
    epochs: float
    # The learner's own, and that of the ensemble so far.
    val_accuracy: float
    ensemble_val_accuracy: float


@dataclass(frozen=True)
class TrialStarted:
    number: int
    # None when only the study's time limits them.
    trials: int | None


@dataclass(frozen=True)
class TrialFinished:
    number: int
    summary: str


Event = Note | Progress | Grew | LearnerFinished | TrialStarted | TrialFinished
Report = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The default `report`."""
