"""One trial: choose the settings, train a model and record it."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution

from growml.errors import GrowmlError
from growml.events import Report, TrialFinished, TrialStarted
from growml.fitting import train_model
from growml.plugin.strategy import Strategy
from growml.task import Task
from growml.units import format_count


@dataclass(frozen=True)
class Objective:
    task: Task
    strategies: Sequence[Strategy]
    pinned: Mapping[str, float]
    planned_epochs: float
    # None under an epoch budget.
    trial_seconds: float | None
    trials: int | None
    models: Path
    report: Report

    def search_space(self, strategy: Strategy) -> dict[str, BaseDistribution]:
        space: dict[str, BaseDistribution] = {}
        epochs = strategy.learner_epochs(self.pinned, self.task.recipe.name, self.planned_epochs)
        for key, setting in strategy.settings.items():
            values = setting.values(self.task.recipe.name)
            if values.search and key not in self.pinned:
                # Taking in the default lets the first trial use it at any budget.
                ends = (*values.search, values.default)
                low, *_, high = sorted(setting.resolve(end, epochs) for end in ends)
                space[key] = (
                    IntDistribution(int(low), int(high), log=setting.log)
                    if setting.whole
                    else FloatDistribution(low, high, log=setting.log)
                )
        return space

    def run_trial(self, study: optuna.Study, number: int) -> bool:
        """Strategies take turns, each starting with its defaults. Returns whether it succeeded."""
        started = monotonic()
        strategy = self.strategies[number % len(self.strategies)]
        space = self.search_space(strategy)
        settings = strategy.resolve(self.pinned, self.task.recipe.name, self.planned_epochs)
        if number < len(self.strategies):
            study.enqueue_trial({key: settings[key] for key in space})
        trial = study.ask(space)
        try:
            settings |= trial.params
            trial.set_user_attr("plugins", strategy.name)
            trial.set_user_attr("settings", settings)
            self.report(TrialStarted(trial.number, self.trials))
            model = train_model(
                self.task,
                strategy,
                settings,
                self.planned_epochs,
                self.trial_seconds,
                self.report,
                started,
            )
            model.save(self._folder(trial.number))
        except BaseException as error:
            trial.set_user_attr("error", str(error) or type(error).__name__)
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            if not isinstance(error, GrowmlError):
                raise
            self.report(TrialFinished(trial.number, f"failed. {error}"))
            return False
        trial.set_user_attr("widths", model.widths)
        study.tell(trial, (model.run.val_accuracy, model.params))
        self._drop_beaten_models(study)
        summary = f"{model.run.val_accuracy:.1%} with {format_count(model.params)} parameters"
        self.report(TrialFinished(trial.number, summary))
        return True

    def _folder(self, number: int) -> Path:
        return self.models / f"trial-{number}"

    def _drop_beaten_models(self, study: optuna.Study) -> None:
        """A trial that has left the Pareto front never returns to it."""
        front = {trial.number for trial in study.best_trials}
        for trial in study.get_trials(deepcopy=False):
            if trial.values and trial.number not in front:
                shutil.rmtree(self._folder(trial.number), ignore_errors=True)
