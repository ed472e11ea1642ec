"""Creating, searching and managing studies in one process."""

import json
import shlex
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import optuna
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import Engine, event

import growml
from growml import GrowmlError, Plugin, TrialResult, hookimpl, setting
from growml.study.results import pareto_front
from growml.study.workers import InProcess
from growml.testing import shapes
from samples import STORED

DATA = shapes(90)
QUICK = {"data": DATA, "epochs": 6, "max_params": "60k", "workers": 1}
TUNED = {"splitlbi.tau", "splitlbi.J", "splitlbi.nu", "gtlayers.epsilon"}


class Fragile(Plugin):
    luck: float = setting("Fails above a quarter, each quarter in its own way.", 0.1, search=(0, 1))

    @hookimpl
    def update_rule(self, state, default):
        if self.luck > 0.75:
            raise KeyError("no luck")
        if self.luck > 0.5:
            torch.empty(1 << 60, dtype=torch.uint8)
        if self.luck > 0.25:
            return lambda learner: learner.network.head.weight.fill_(torch.nan)
        return None


class Idle(Plugin):
    """Trains only at its default setting."""

    drag: float = setting("Above zero, nothing is learned.", 0.0, search=(0, 1))
    width: int = setting("Of the last stage, when it does train.", 16)

    @hookimpl
    def update_rule(self, state, default):
        return (lambda learner: None) if self.drag else None

    @hookimpl
    def propose_growth(self, state):
        return [] if self.drag else [growml.Widen("conv1_0", self.width)]


def artifacts():
    """What kind each stored file is."""
    files = Path("growml-studies/studies-files/artifacts").iterdir()
    kinds = {b"P": "model", b"<": "picture", b"{": "history"}
    return [kinds[file.read_bytes()[:1]] for file in files]


def test_a_study_tunes_the_settings_for_two_objectives(request):
    result = growml.create_study(trials=8, **QUICK)
    assert result == growml.load_study("study-1")

    storage = optuna.storages.RDBStorage("sqlite:///growml-studies/studies.db")
    request.addfinalizer(storage.engine.dispose)
    study = optuna.load_study(study_name="study-1", storage=storage)
    assert [direction.name for direction in study.directions] == ["MAXIMIZE", "MINIMIZE"]
    assert study.metric_names == ["val_accuracy", "params"]
    assert all(trial.params.keys() == TUNED for trial in study.trials)
    assert len({trial.params["splitlbi.nu"] for trial in study.trials}) == 8
    assert study.trials[0].params["splitlbi.tau"] == 0.4
    assert {t.point[::-1] for t in result.pareto} == {tuple(t.values) for t in study.best_trials}
    assert artifacts().count("model") == artifacts().count("history") == len(result.pareto)
    assert not list(Path("growml-studies").glob("*/work/*"))


@given(points=st.lists(st.tuples(st.integers(1, 6), st.integers(0, 5)), max_size=12))
def test_the_front_is_the_unbeaten_points(points):
    trials = [
        TrialResult(number=n, state="complete", strategy="", settings={}, params=p, val_accuracy=a)
        for n, (p, a) in enumerate(points)
    ]
    unbeaten = {
        (p, a) for p, a in points if not any(q <= p and b >= a for q, b in set(points) - {(p, a)})
    }
    assert [trial.point for trial in pareto_front(trials)] == sorted(unbeaten)


def test_an_exported_model_is_the_fit_with_its_settings(monkeypatch):
    result = growml.create_study("mine", trials=4, seed=4, **QUICK)
    for index, trial in enumerate(result.pareto):
        assert growml.export_best("mine", f"m{index}", max_params=trial.params) == trial
    stored = growml.load(f"m{index}")
    # A trial leaves its validation images to the study.
    monkeypatch.setattr("growml.training.recipes.FastRecipe.learns_validation", False)
    refit = growml.fit(DATA, epochs=6, max_params="60k", settings=trial.settings, seed=4)
    assert (stored.params, stored.run.val_accuracy) == trial.point
    assert stored.predict_proba(DATA[0]) == pytest.approx(refit.predict_proba(DATA[0]), abs=1e-4)
    with pytest.raises(GrowmlError, match="already exists"):
        growml.export_best("mine", "m0")
    with pytest.raises(GrowmlError, match="The smallest has"):
        growml.export_best("mine", "other", max_params=10)


def test_pinned_settings_are_not_tuned_and_strategies_take_turns():
    settings = {"splitlbi.tau": "0.7"}
    result = growml.create_study(
        plugins=["splitlbi", "order"], trials=2, settings=settings, **QUICK
    )
    assert [trial.strategy for trial in result.trials] == ["splitlbi", "order"] * 2
    assert [trial.settings["splitlbi.tau"] for trial in result.trials[::2]] == [0.7] * 2
    assert result.spec.strategy("splitlbi").search.keys() == {"splitlbi.J", "splitlbi.nu"}
    assert (result.trials[0].settings["splitlbi.J"], result.trials[1].settings["order.J"]) == (
        0.06,
        0.18,
    )


def test_a_name_is_never_reused():
    assert growml.create_study("mine", trials=0, **QUICK).trials == []
    assert [growml.create_study(trials=0, **QUICK).name for _ in "ab"] == ["study-1", "study-2"]
    for name, cause in [("mine", "study resume mine"), ("../up", "cannot name a study")]:
        with pytest.raises(GrowmlError, match=cause):
            growml.create_study(name, trials=0, **QUICK)


def test_resuming_adds_new_trials_and_refuses_other_data():
    first = growml.create_study("mine", trials=3, **QUICK)
    with pytest.raises(GrowmlError, match="images or labels differ"):
        growml.resume_study("mine", data=(DATA[0], DATA[1][::-1]), trials=9)
    assert growml.resume_study("mine", data=DATA) == first
    more = growml.resume_study("mine", data=DATA, trials=5)
    assert more.trials[:3] == first.trials
    assert len({trial.settings["splitlbi.nu"] for trial in more.trials}) == 5


def test_failed_trials_are_recorded_and_a_doomed_study_stops(install, cli):
    install(fragile=Fragile)
    result = growml.create_study(plugins="fragile", trials=14, **QUICK | {"epochs": 1})
    reasons = {(trial.reason or "")[:13] for trial in result.trials}
    assert reasons == {"", "Plugin 'fragi", "Out of memory", "Training dive"}
    assert {trial.state for trial in result.trials} == {"complete", "fail"}

    doomed = cli(
        "study", "create", "doomed", "--plugins=fragile", "--set=fragile.luck=1", "--workers=1"
    )
    assert doomed.returncode == 2
    assert "Every trial of 'doomed' has failed. Plugin 'fragile' failed in" in doomed.stderr
    assert len(growml.load_study("doomed").trials) == 3


@pytest.mark.parametrize(("width", "later"), [(16, "pruned"), (32, "complete")])
def test_a_hopeless_trial_stops_early_unless_it_is_smaller(install, width, later):
    install(idle=Idle)
    options = QUICK | {"data": shapes(600), "settings": {"idle.width": width}}
    result = growml.create_study(plugins="idle", trials=2, **options)
    assert [trial.state for trial in result.trials] == ["complete", later]


@pytest.mark.usefixtures("fake_clock")
def test_the_time_is_shared_among_the_trials(monkeypatch):
    monkeypatch.setattr("growml.study.search.monotonic", time.monotonic)
    result = growml.create_study(data=DATA, plugins="fixed", trials=4, time=6, workers=1)
    assert [trial.seconds for trial in result.trials] == pytest.approx([1.1] * 4, abs=0.1)
    assert time.monotonic() < 6
    result = growml.create_study(data=DATA, plugins="fixed", trial_time=1, time=4, workers=1)
    assert len(result.trials) == 3


@pytest.mark.usefixtures("fake_clock")
def test_a_worker_that_is_slow_to_start_shortens_its_trial(monkeypatch):
    computing, submit, waited = time.monotonic, InProcess.submit, []
    for name in ("time.monotonic", "growml.study.search.monotonic"):
        monkeypatch.setattr(name, lambda: computing() + sum(waited))
    monkeypatch.setattr(InProcess, "submit", lambda *given: (waited.append(2), submit(*given)))
    result = growml.create_study(data=DATA, plugins="fixed", trials=1, time=8, workers=1)
    assert [trial.state for trial in result.trials] == ["complete"]
    assert 7 < time.monotonic() < 8

    result = growml.create_study(data=DATA, plugins="fixed", trials=2, time=12, workers=1)
    assert [trial.state for trial in result.trials] == ["complete"] * 2
    assert time.monotonic() < 8 + 12


def test_the_life_of_a_study_on_the_command_line(cli, photos):
    shutil.copytree(photos, "photos")
    options = ("--trials=2", "--epochs=4", "--max-params=30k", "--workers=1")
    created = cli("study", "create", "--data=photos", *options)
    assert "2 complete" in created.stdout
    assert "Pareto front" in created.stdout
    assert "Trial 1" in created.stderr
    assert cli("study", "show", "study-1").stdout == created.stdout
    assert "Did you mean 'study-1'" in cli("study", "show", "study1").stderr
    best = json.loads(cli("study", "show", "study-1", "--json").stdout)["pareto"][-1]

    _, *command = shlex.split(created.stdout.splitlines()[-1].split(": ")[1])
    refit = json.loads(cli(*command, "--epochs=8", "--json").stdout)
    doubled = best["settings"] | {"splitlbi.J": 2 * best["settings"]["splitlbi.J"]}
    assert refit["settings"] == pytest.approx(doubled, rel=0.01)
    assert refit["params"] <= 30_000

    Path("photos").rename("moved")
    assert "does not exist" in cli("study", "resume", "study-1", "--trials=3").stderr
    assert cli("study", "resume", "study-1", "--trials=3", "--data=moved").returncode == 0
    (listed,) = json.loads(cli("study", "list", "--json").stdout)
    assert (listed["name"], sum(listed["trials"].values())) == ("study-1", 3)
    assert listed["best_val_accuracy"] >= best["val_accuracy"]

    assert cli("study", "export", "study-1", "--out=best").returncode == 0
    assert growml.load("best").run.val_accuracy == listed["best_val_accuracy"]
    assert cli("study", "delete", "study-1", "--yes").returncode == 0
    assert "no studies" in cli("study", "list").stdout
    assert artifacts() == []


@pytest.mark.parametrize("version", [1, 2])
def test_a_stored_study_still_opens_and_resumes(version):
    stored = STORED / f"study-format-{version}"
    shutil.copytree(stored / "files", "old-files/artifacts")
    with closing(sqlite3.connect("old.db")) as database:
        database.executescript((stored / "studies.sql").read_text())
    storage = "sqlite:///old.db"
    trial = growml.export_best("stored", "model", storage=storage)
    assert growml.load("model").params == trial.params
    assert growml.compare_studies("stored", storage=storage).entries[0].history.growth
    result = growml.resume_study("stored", data=DATA, trials=3, storage=storage)
    assert [trial.finished for trial in result.trials] == [True] * 3


def test_storage_errors_name_the_cause_and_hide_the_password():
    Path("text.db").write_text("not a database, but long enough to be read as one" * 9)
    causes = {
        None: "no studies",
        "studies.db": "must be a URL",
        "sqlite://": "must be sqlite:///FILE",
        "sqlite:///text.db": "not a database",
        "nosuch://user:secret@/db": "must be sqlite:///FILE",
        "postgresql://user:my@secret@/db": "as %40",
    }
    for url, cause in causes.items():
        with pytest.raises(GrowmlError, match=cause) as refusal:
            growml.load_study("any", url)
        assert "secret" not in str(refusal.value)
    assert not Path("growml-studies").exists()


def test_a_full_database_is_a_clear_error_and_the_study_resumes():
    growml.create_study("mine", trials=1, **QUICK)

    def cap(connection, record):
        connection.execute("PRAGMA max_page_count=1")  # as large as it is now

    event.listen(Engine, "connect", cap)
    try:
        with pytest.raises(GrowmlError, match="disk is full"):
            growml.resume_study("mine", data=DATA, trials=99)
    finally:
        event.remove(Engine, "connect", cap)
    count = len(growml.load_study("mine").trials) + 1
    resumed = growml.resume_study("mine", data=DATA, trials=count)
    assert [trial.finished for trial in resumed.trials] == [True] * count
