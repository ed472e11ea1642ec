"""Creates a study and runs its trials."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import count
from os import fspath
from time import monotonic

import optuna
from optuna.exceptions import ExperimentalWarning
from optuna.storages import RDBStorage

from growml.budget import Deadline
from growml.data.sources import Source
from growml.defaults import DEFAULT_PLUGINS, DEFAULT_TRIAL_SECONDS, DEFAULT_TRIALS
from growml.errors import GrowmlError
from growml.events import Note, Report, ignore
from growml.fitting import check_length
from growml.plugin.settings import OfBudget
from growml.plugin.strategy import Strategy, parse_settings
from growml.study.objective import Objective
from growml.study.results import FORMAT, KEY, StudyResult, summarise
from growml.study.storage import free_name, models_folder, opened
from growml.task import Task, TaskOptions
from growml.units import parse_count, parse_seconds

# Trials at random settings before the sampler starts to model the results.
RANDOM_TRIALS = 6
# Choosing a trial's settings and storing its result.
BOOKKEEPING_SECONDS = 0.15
FAILURES_TO_GIVE_UP = 3


def create_study(
    name: str | None = None,
    *,
    plugins: str | Sequence[str] = DEFAULT_PLUGINS,
    data: Source = None,
    trials: int | None = None,
    time: float | str | None = None,
    trial_time: float | str | None = None,
    epochs: float | None = None,
    max_params: int | str | None = None,
    arch: str | None = None,
    recipe: str = "fast",
    settings: Mapping[str, float | str] | None = None,
    seed: int = 0,
    device: str = "auto",
    image_size: int | None = None,
    storage: str | None = None,
    report: Report = ignore,
    started: float | None = None,
) -> StudyResult:
    """Tunes strategies for validation accuracy and for few parameters.

    Each item of `plugins` is one strategy, such as "splitlbi,gtlayers", and gets `trials` trials.
    `time` limits the whole call, and `trial_time` or `epochs` each trial. `settings` are pinned.
    The other arguments are those of `fit`.
    """
    started = monotonic() if started is None else started
    check_length(trial_time, epochs)
    if trials is not None and trials < 0:
        raise GrowmlError(f"The number of trials cannot be negative, as {trials} is.")
    deadline = None if time is None else Deadline(started, parse_seconds(time))
    trial_seconds = None if trial_time is None else parse_seconds(trial_time)
    strategies = [Strategy(each) for each in ([plugins] if isinstance(plugins, str) else plugins)]
    pinned = parse_settings(settings or {}, strategies)
    if trials is None and not (deadline and (trial_seconds or epochs)):
        trials = DEFAULT_TRIALS
    total = None if trials is None else trials * len(strategies)
    options = TaskOptions(
        data=data,
        arch=arch,
        recipe=recipe,
        max_params=None if max_params is None else parse_count(max_params),
        seed=seed,
        device=device,
        image_size=image_size,
    )

    with opened(storage, create=True) as database:
        name = free_name(name, database)
        task = Task(options, deadline, report)
        if not epochs:
            trial_seconds = _trial_seconds(task, trial_seconds, deadline, total)
        planned_epochs = epochs or task.planned_epochs(trial_seconds or 0)
        models = models_folder(name)
        objective = Objective(
            task, strategies, pinned, planned_epochs, trial_seconds, total, models, report
        )
        study = _new_study(name, database, objective)
        _run_trials(study, objective, deadline)
        return summarise(study)


def _trial_seconds(
    task: Task, asked: float | None, deadline: Deadline | None, trials: int | None
) -> float:
    shortest = task.shortest_run()
    if asked is None and deadline and trials:
        deadline.require(trials * (shortest + BOOKKEEPING_SECONDS), f"run {trials} trials")
        return (deadline.seconds_left - BOOKKEEPING_SECONDS) / trials - BOOKKEEPING_SECONDS
    if asked is None:
        return max(DEFAULT_TRIAL_SECONDS, 2 * shortest)
    if asked < shortest:
        raise GrowmlError(
            f"A trial of {asked:g}s is too short for this data. Allow at least {2 * shortest:.1f}s."
        )
    if deadline:
        deadline.require(asked + BOOKKEEPING_SECONDS, f"run a trial of {asked:g}s")
    return asked


def _new_study(name: str, database: RDBStorage, objective: Objective) -> optuna.Study:
    options = objective.task.options
    sampler = optuna.samplers.TPESampler(seed=options.seed, n_startup_trials=RANDOM_TRIALS)
    study = optuna.create_study(
        study_name=name, storage=database, sampler=sampler, directions=["maximize", "minimize"]
    )
    with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
        study.set_metric_names(["val_accuracy", "params"])
    data = options.data
    stored = asdict(replace(options, data=None)) | {
        "data": "arrays" if isinstance(data, tuple) else data and fspath(data),
        "strategies": [strategy.name for strategy in objective.strategies],
        "pinned": dict(objective.pinned),
        "in_epochs": [
            key
            for strategy in objective.strategies
            for key, setting in strategy.settings.items()
            if isinstance(setting.fast.default, OfBudget)
        ],
        "trials": objective.trials,
        "trial_seconds": objective.trial_seconds,
        "planned_epochs": objective.planned_epochs,
    }
    models = str(objective.models)
    study.set_user_attr(KEY, {"format": FORMAT, "options": stored, "models": models})
    return study


def _run_trials(study: optuna.Study, objective: Objective, deadline: Deadline | None) -> None:
    longest = objective.trial_seconds or 0.0
    succeeded = False
    for number in count() if objective.trials is None else range(objective.trials):
        if deadline and number and deadline.seconds_left < 0.9 * longest:
            objective.report(Note("The study's time is up."))
            break
        if deadline and objective.trial_seconds:
            left = deadline.seconds_left - BOOKKEEPING_SECONDS
            objective = replace(objective, trial_seconds=min(objective.trial_seconds, left))
        began = monotonic()
        succeeded |= objective.run_trial(study, number)
        longest = objective.trial_seconds or max(longest, monotonic() - began)
        if not succeeded and number + 1 in (FAILURES_TO_GIVE_UP, objective.trials):
            reason = study.trials[-1].user_attrs["error"]
            raise GrowmlError(f"Every trial of '{study.study_name}' has failed. {reason}")
