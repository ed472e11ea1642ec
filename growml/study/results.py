"""What a study found. Reading it does not import torch."""

from dataclasses import dataclass
from typing import Any

import optuna
from optuna.trial import FrozenTrial

from growml.errors import GrowmlError, unknown
from growml.study.storage import opened

FORMAT = 1
# The user attribute under which a study keeps its format and its options.
KEY = "growml"


@dataclass(frozen=True)
class TrialResult:
    number: int
    # "complete", "fail", "running" or "waiting".
    state: str
    plugins: str | None
    settings: dict[str, float]
    # The keys of the settings that the study chose.
    tuned: list[str]
    val_accuracy: float | None
    params: int | None
    widths: list[list[list[int]]] | None
    seconds: float | None
    error: str | None


@dataclass(frozen=True)
class StudyResult:
    name: str
    options: dict[str, Any]
    trials: list[TrialResult]
    # The trials that no other beats in both accuracy and size, the smallest first.
    pareto: list[TrialResult]
    # Holds a model for each trial on the Pareto front, in a folder called trial-NUMBER.
    models: str


def load_study(name: str, storage: str | None = None) -> StudyResult:
    """Reads a study from `storage`, by default the SQLite file under the working directory."""
    with opened(storage, create=False) as database:
        names = optuna.get_all_study_names(database)
        if name not in names:
            raise unknown("study", name, names)
        return summarise(optuna.load_study(study_name=name, storage=database))


def summarise(study: optuna.Study) -> StudyResult:
    stored = study.user_attrs.get(KEY)
    if stored is None:
        raise GrowmlError(f"The study '{study.study_name}' was not made by growml.")
    if stored["format"] != FORMAT:
        raise GrowmlError(
            f"The study '{study.study_name}' has format {stored['format']}, and this growml "
            f"reads {FORMAT}. Upgrade growml."
        )
    front = sorted(study.best_trials, key=lambda trial: trial.values[1])
    return StudyResult(
        study.study_name,
        stored["options"],
        [_result(trial) for trial in study.get_trials(deepcopy=False)],
        [_result(trial) for trial in front],
        stored["models"],
    )


def _result(trial: FrozenTrial) -> TrialResult:
    attributes = trial.user_attrs
    return TrialResult(
        number=trial.number,
        state=trial.state.name.lower(),
        plugins=attributes.get("plugins"),
        settings=attributes.get("settings", {}),
        tuned=list(trial.params),
        val_accuracy=trial.values[0] if trial.values else None,
        params=int(trial.values[1]) if trial.values else None,
        widths=attributes.get("widths"),
        seconds=trial.duration.total_seconds() if trial.duration else None,
        error=attributes.get("error"),
    )
