"""What studies found. Workers import this, so it keeps clear of the database's libraries."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from growml.defaults import DEFAULT_TIME
from growml.errors import GrowmlError
from growml.study.spec import StudySpec
from growml.units import parse_count, parse_seconds

TrialState = Literal["waiting", "running", "complete", "pruned", "fail"]
# Retraining a trial's settings takes at least this many times as long as the trial did.
RETRAINING_FACTOR = 4


@dataclass(frozen=True, kw_only=True)
class TrialResult:
    number: int
    state: TrialState
    strategy: str
    settings: dict[str, int | float]
    # Those of a pruned trial are from the moment that it was stopped.
    val_accuracy: float | None = None
    params: int | None = None
    widths: list[list[list[int]]] | None = None
    seconds: float | None = None
    # The first learner's validation accuracy and parameters midway, which later trials must match.
    midway: tuple[float, int] | None = None
    # Why it failed or was pruned.
    reason: str | None = None

    @property
    def finished(self) -> bool:
        return self.state not in ("waiting", "running")

    @property
    def point(self) -> tuple[int, float]:
        """Its parameters and its accuracy."""
        return self.params or 0, self.val_accuracy or 0.0


def pareto_front(trials: Iterable[TrialResult]) -> list[TrialResult]:
    """The trials that no other beats, the smallest first. Of equal ones, the earliest."""
    complete = (trial for trial in trials if trial.state == "complete")
    front: list[TrialResult] = []
    for trial in sorted(complete, key=lambda t: (t.point[0], -t.point[1], t.number)):
        if not front or trial.point[1] > front[-1].point[1]:
            front.append(trial)
    return front


@dataclass(frozen=True)
class StudyResult:
    name: str
    spec: StudySpec
    trials: list[TrialResult]
    pareto: list[TrialResult] = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "pareto", pareto_front(self.trials))

    def of(self, strategy: str) -> list[TrialResult]:
        return [trial for trial in self.trials if trial.strategy == strategy]

    def best(self, max_params: int | str | None = None) -> TrialResult:
        """The most accurate trial within the parameters."""
        if not self.pareto:
            raise GrowmlError(f"No trial of '{self.name}' has finished. Run 'growml study resume'.")
        if max_params is None:
            return self.pareto[-1]
        fitting = [trial for trial in self.pareto if trial.point[0] <= parse_count(max_params)]
        if not fitting:
            raise GrowmlError(
                f"No model of '{self.name}' fits in {max_params} parameters. "
                f"The smallest has {self.pareto[0].params:,}."
            )
        return fitting[-1]

    def fit_options(self, max_params: int | str | None = None) -> dict[str, Any]:
        """The arguments with which `fit` retrains the best trial's settings for longer."""
        trial = self.best(max_params)
        strategy = self.spec.strategy(trial.strategy)
        settings: dict[str, float | str] = dict(trial.settings)
        for key, epochs in strategy.shares_of.items():
            settings[key] = f"{100 * trial.settings[key] / epochs:.4f}%"
        return {
            "data": self.spec.data,
            "plugins": strategy.findable,
            "arch": strategy.arch,
            "recipe": self.spec.recipe,
            "max_params": max_params or self.spec.max_params,
            "max_macs": self.spec.max_macs,
            "max_latency": self.spec.max_latency,
            "settings": settings | strategy.pinned,
            "seed": self.spec.seed,
            "image_size": self.spec.image_size,
            "time": max(parse_seconds(DEFAULT_TIME), RETRAINING_FACTOR * (trial.seconds or 0)),
        }
