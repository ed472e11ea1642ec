"""What a run reports as it goes. Pass any callable as `report` to receive these."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Reading:
    done: int
    images: int


@dataclass(frozen=True)
class Progress:
    """Sent a few times a second."""

    # The share of the whole run that is done.
    done: float
    seconds: float
    epochs: float
    train_accuracy: float
    params: int


@dataclass(frozen=True)
class Grew:
    learner: int
    seconds: float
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
class History:
    """What a run keeps of its events, for reports. Seconds count from the start of training."""

    # About a hundred, evenly spread.
    progress: list[Progress] = field(default_factory=list)
    # Each learner's first entry is the network that it started as.
    growth: list[Grew] = field(default_factory=list)
    learners: list[LearnerFinished] = field(default_factory=list)
    # Pictures that plugins drew, such as the importance of each pixel.
    maps: dict[str, list[list[float]]] = field(default_factory=dict)


@dataclass(frozen=True)
class StudyProgress:
    # The share of this call's trials, or of its time, that is done.
    done: float
    # The trial that reported last, and its report.
    number: int
    trial: Progress


@dataclass(frozen=True)
class TrialFinished:
    number: int
    summary: str


Event = Note | Reading | Progress | Grew | LearnerFinished | StudyProgress | TrialFinished
Report = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The default `report`."""
