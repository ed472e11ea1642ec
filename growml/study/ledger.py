"""Records a study's trials, in an order that is safe to cut off at any point.

One process holds the study's claim and does all of its writing, so a trial that it finds
unfinished belongs to no one and is simply run again under the same number.
"""

import json
import mimetypes
import shutil
from dataclasses import asdict, replace
from typing import Any

import optuna
from optuna.artifacts import ArtifactMeta
from optuna.storages import RDBStorage
from optuna.trial import TrialState
from optuna_dashboard import save_plotly_graph_object

from growml import files
from growml.study.artifacts import HISTORY, MODEL, PICTURE, Artifacts
from growml.study.database import Database
from growml.study.figures import fronts_figure
from growml.study.picture import growth_picture
from growml.study.reading import read_study
from growml.study.results import TrialResult, pareto_front
from growml.study.sampling import distributions
from growml.study.spec import KEY
from growml.study.trial import Outcome, trial_folder
from growml.units import format_widths


class Ledger:
    def __init__(self, database: Database, storage: RDBStorage, name: str) -> None:
        found = read_study(database, name)
        self.name, self.spec = name, found.spec
        self.trials = {trial.number: trial for trial in found.trials}
        self.artifacts = Artifacts(database, found.spec)
        self._storage = storage
        self._study = optuna.load_study(study_name=name, storage=storage)
        self._id = storage.get_study_id_from_name(name)
        self._fronts = {
            each.name: pareto_front(found.of(each.name)) for each in self.spec.strategies
        }
        for trial in found.trials:
            self._tidy(trial)

    def start(self, strategy: str, settings: dict[str, float]) -> TrialResult:
        """A new trial appears with its settings in one transaction."""
        trial = TrialResult(number=-1, state="running", strategy=strategy, settings=settings)
        space = distributions(self.spec.strategy(strategy))
        template = optuna.trial.create_trial(
            state=TrialState.RUNNING,
            params={key: settings[key] for key in space},
            distributions=space,
            user_attrs={"strategy": strategy},
            system_attrs={KEY: _record(trial)},
        )
        trial_id = self._storage.create_new_trial(self._id, template)
        trial = replace(trial, number=self._storage.get_trial_number_from_id(trial_id))
        self.trials[trial.number] = trial
        return trial

    def set_running(self, number: int, running: bool) -> None:
        state = TrialState.RUNNING if running else TrialState.WAITING
        self._storage.set_trial_state_values(self._trial_id(number), state)

    def finish(self, outcome: Outcome) -> None:
        """The files go first and the state last, so a finished trial always has all its parts."""
        trial, trial_id = outcome.trial, self._trial_id(outcome.trial.number)
        before = self._fronts[trial.strategy]
        front = self._fronts[trial.strategy] = pareto_front([*before, trial])
        overall = self._overall_front()
        if outcome.history:
            picture = growth_picture(outcome.history).encode()
            files.write_bytes(self.artifacts.path(trial.number, PICTURE), picture)
            key, meta = self._listing(trial.number, PICTURE)
            self._storage.set_trial_system_attr(trial_id, f"artifacts:{key}", meta)
        if outcome.history and trial in front:
            self.artifacts.write_history(trial.number, outcome.history)
        if outcome.model and trial in overall:
            self.artifacts.write_model(trial.number, outcome.model)
            self._list_model(trial.number, listed=True)

        shown = {
            "architecture": trial.widths and format_widths(trial.widths),
            "reason": trial.reason,
        }
        for key, value in shown.items():
            if value:
                self._storage.set_trial_user_attr(trial_id, key, value)
        self._storage.set_trial_system_attr(trial_id, KEY, _record(trial))
        values = trial.point[::-1] if trial.state == "complete" else None
        self._storage.set_trial_state_values(trial_id, TrialState[trial.state.upper()], values)
        self.trials[trial.number] = trial

        for each in (trial, *before, *(other for f in self._fronts.values() for other in f)):
            self._tidy(each)
        if front != before:
            self.draw_fronts()

    def draw_fronts(self) -> None:
        figure = fronts_figure(self._fronts)
        save_plotly_graph_object(self._study, figure, graph_object_id="pareto-fronts")

    def _tidy(self, trial: TrialResult) -> None:
        """A trial that has left a front never returns to it, so its large files can go."""
        if not trial.finished:
            return
        shutil.rmtree(trial_folder(self.artifacts.work, trial.number), ignore_errors=True)
        if trial not in self._fronts[trial.strategy]:
            self.artifacts.path(trial.number, HISTORY).unlink(missing_ok=True)
        model = self.artifacts.path(trial.number, MODEL)
        if model.exists() and trial not in self._overall_front():
            self._list_model(trial.number, listed=False)
            model.unlink()

    def _overall_front(self) -> list[TrialResult]:
        return pareto_front(trial for front in self._fronts.values() for trial in front)

    def _list_model(self, number: int, listed: bool) -> None:
        """The dashboard also looks among the study's attributes, which can still change later."""
        key, meta = self._listing(number, MODEL)
        name = f"dashboard:artifacts:{self._trial_id(number)}:{key}"
        self._storage.set_study_system_attr(self._id, name, meta if listed else "null")

    def _listing(self, number: int, name: str) -> tuple[str, str]:
        key = self.artifacts.path(number, name).name
        meta = ArtifactMeta(key, name, mimetypes.types_map[name[name.rindex(".") :]], None)
        return key, json.dumps(asdict(meta))

    def _trial_id(self, number: int) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._id, number)


def _record(trial: TrialResult) -> dict[str, Any]:
    return {key: value for key, value in asdict(trial).items() if key not in ("number", "state")}
