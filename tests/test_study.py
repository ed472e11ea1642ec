import sqlite3
from pathlib import Path

import optuna
import pytest

import growml
from growml import GrowmlError, Plugin, hookimpl, setting
from samples import shapes

DATA = shapes(90)
QUICK = {"data": DATA, "epochs": 6, "max_params": "60k"}
TUNED = {"splitlbi.tau", "splitlbi.J", "splitlbi.nu", "gtlayers.epsilon"}


class Fragile(Plugin):
    luck: float = setting("Fails above a half.", 0.1, search=(0, 1))

    @hookimpl
    def select_features(self, state):
        if self.luck > 0.5:
            raise GrowmlError("Out of luck.")


def test_a_study_tunes_the_settings_for_two_objectives():
    result = growml.create_study(trials=8, **QUICK)
    assert result == growml.load_study("study-1")

    study = optuna.load_study(study_name="study-1", storage="sqlite:///growml-studies/studies.db")
    assert [direction.name for direction in study.directions] == ["MAXIMIZE", "MINIMIZE"]
    assert study.metric_names == ["val_accuracy", "params"]
    assert all(trial.params.keys() == TUNED for trial in study.trials)
    assert len({trial.params["splitlbi.nu"] for trial in study.trials}) == 8
    assert study.trials[0].params["splitlbi.tau"] == 0.4

    points = {trial.number: (-trial.val_accuracy, trial.params) for trial in result.trials}
    unbeaten = {
        number
        for number, point in points.items()
        if not any(p != point and p[0] <= point[0] and p[1] <= point[1] for p in points.values())
    }
    assert {trial.number for trial in result.pareto} == unbeaten
    assert {f.name for f in Path(result.models).iterdir()} == {f"trial-{n}" for n in unbeaten}


def test_a_trial_is_the_fit_with_its_settings():
    result = growml.create_study(trials=3, seed=4, **QUICK)
    best = result.pareto[-1]
    stored = growml.load(Path(result.models, f"trial-{best.number}"))
    refit = growml.fit(settings=best.settings, seed=4, **QUICK)
    assert (stored.params, stored.run.val_accuracy) == (best.params, best.val_accuracy)
    assert stored.predict_proba(DATA[0]) == pytest.approx(refit.predict_proba(DATA[0]), abs=1e-4)


def test_pinned_settings_are_not_tuned_and_strategies_take_turns():
    settings = {"splitlbi.tau": "0.7"}
    result = growml.create_study(
        plugins=["splitlbi", "fixed"], trials=2, settings=settings, **QUICK
    )
    assert [trial.plugins for trial in result.trials] == ["splitlbi", "fixed"] * 2
    for trial in result.trials[::2]:
        assert trial.settings["splitlbi.tau"] == 0.7
        assert set(trial.tuned) == {"splitlbi.J", "splitlbi.nu"}


def test_a_name_is_never_reused():
    assert growml.create_study("mine", trials=0, **QUICK).trials == []
    assert [growml.create_study(trials=0, **QUICK).name for _ in "ab"] == ["study-1", "study-2"]
    for name, cause in [("mine", "taken"), ("../up", "cannot name a study")]:
        with pytest.raises(GrowmlError, match=cause):
            growml.create_study(name, trials=0, **QUICK)


def test_failed_trials_are_recorded_and_a_hopeless_study_stops(install):
    install(fragile=Fragile)
    result = growml.create_study(plugins="fragile", trials=6, data=DATA, epochs=1)
    outcomes = {(trial.state, trial.error) for trial in result.trials}
    assert outcomes == {("complete", None), ("fail", "Out of luck.")}
    with pytest.raises(GrowmlError, match=r"Every trial .* Out of luck"):
        growml.create_study("doomed", plugins="fragile", settings={"fragile.luck": 1}, **QUICK)
    assert len(growml.load_study("doomed").trials) == 3


def test_a_study_of_format_1_still_opens():
    with sqlite3.connect("old.db") as database:
        database.executescript((Path(__file__).parent / "stored/study-format-1.sql").read_text())
    result = growml.load_study("stored", "sqlite:///old.db")
    assert [trial.state for trial in result.trials] == ["complete"] * 2
    assert set(result.pareto[0].tuned) == TUNED


def test_storage_errors_name_the_cause_and_hide_the_password():
    Path("text.db").write_text("not a database, but long enough to be read as one" * 9)
    causes = {
        None: "no studies",
        "studies.db": "must be a URL",
        "sqlite:///text.db": "not a database",
        "nosuch://user:secret@/db": "Cannot open",
    }
    for url, cause in causes.items():
        with pytest.raises(GrowmlError, match=cause) as refusal:
            growml.load_study("any", url)
        assert "secret" not in str(refusal.value)
    assert not Path("growml-studies").exists()
