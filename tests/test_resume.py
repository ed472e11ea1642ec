"""An interrupted `fit` loses nothing."""

import errno
import json
import signal
import subprocess
import time
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch

import growml
from growml import GrowmlError, Plugin, hookimpl
from growml.testing import interrupt_at, shapes
from samples import STORED

DATA = shapes(150)


def interrupted(done=0.5, data=DATA, out="model", **options):
    with pytest.raises(growml.Interrupted) as interruption:
        growml.fit(data, out=out, report=interrupt_at(done), **options)
    return interruption.value.result


def test_a_resumed_run_has_the_whole_history_and_leaves_no_checkpoint():
    options = {"plugins": "splitlbi,gtlayers,subgrid,mcboost", "epochs": 24, "device": "cpu"}
    options["max_params"] = "150k"
    whole = growml.fit(DATA, **options)
    interrupted(0.1, **options)
    for done in (0.3, 0.88):
        interrupted(done, resume=True)
    resumed = growml.fit(DATA, out="model", resume=True, **options)
    np.testing.assert_array_equal(resumed.predict_proba(DATA[0]), whole.predict_proba(DATA[0]))
    changes = [[step.change for step in model.run.history.growth] for model in (whole, resumed)]
    assert changes[0] == changes[1]
    assert growml.load("model").run == resumed.run
    assert {file.name for file in Path("model").iterdir()} == {"model.json", "weights.safetensors"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_a_usable_model(number):
    before = signal.getsignal(number)
    with pytest.raises(growml.Interrupted, match="are in model"):
        growml.fit(DATA, epochs=30, out="model", report=interrupt_at(0.7, number))
    model = growml.load("model")
    assert model.run.stopped == "interrupted"
    assert model.evaluate(DATA).accuracy > 0.8
    assert signal.getsignal(number) is before


@pytest.mark.usefixtures("fake_clock")
def test_the_time_already_spent_counts():
    interrupted(0.6, time=20, max_params="30k")
    started = time.monotonic()
    model = growml.fit(DATA, out="model", resume=True)
    assert time.monotonic() - started == pytest.approx(0.4 * 19, abs=0.5)
    assert model.run.seconds == pytest.approx(19, abs=0.5)


def test_sigkill_and_resume_from_the_command_line(cli, executable, photos):
    command = [executable, "fit", photos, "--epochs=60", "--max-params=30k"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not Path("growml-model/checkpoint.pt").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert "Add --resume" in cli("fit", photos, "--out=growml-model").stderr
    resumed = cli("fit", "--resume", "--json")
    assert json.loads(resumed.stdout)["epochs"] == pytest.approx(60, abs=0.5)
    assert "Resuming" in resumed.stderr
    assert "has finished" in cli("fit", "--resume", "--out=growml-model").stderr


def test_resuming_refuses_other_data_or_options():
    interrupted(epochs=6, seed=3)
    with pytest.raises(GrowmlError, match="has seed 3, not 4"):
        growml.fit(DATA, out="model", resume=True, seed=4)
    with pytest.raises(GrowmlError, match="images or labels differ"):
        growml.fit(shapes(150, seed=1), out="model", resume=True)
    with pytest.raises(GrowmlError, match="Pass them again"):
        growml.fit(out="model", resume=True)
    file = Path("model/checkpoint.pt")
    file.write_bytes(file.read_bytes()[:-99])
    with pytest.raises(GrowmlError, match="damaged"):
        growml.fit(DATA, out="model", resume=True)


def test_a_checkpoint_is_not_called_damaged_when_the_device_is_full(monkeypatch):
    interrupted(epochs=6)
    monkeypatch.setattr("torch.load", Mock(side_effect=torch.OutOfMemoryError))
    with pytest.raises(GrowmlError, match="no room for model/checkpoint"):
        growml.fit(DATA, out="model", resume=True)


def test_a_full_disk_is_a_clear_error_and_keeps_the_last_checkpoint(monkeypatch):
    interrupted(epochs=6)
    before = {file: file.read_bytes() for file in Path("model").iterdir()}

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        with pytest.raises(GrowmlError, match=r"Cannot write .*checkpoint.pt: No space left"):
            growml.fit(DATA, out="model", resume=True)
    assert {file: file.read_bytes() for file in Path("model").iterdir()} == before
    assert growml.fit(DATA, out="model", resume=True).run.stopped == "epoch budget"


def test_plugin_state_that_cannot_be_stored_is_named(install):
    class Hoarder(Plugin):
        kept: object = None

        @hookimpl
        def select_features(self, state):
            self.kept = state

    install(hoarder=Hoarder)
    with pytest.raises(GrowmlError, match="field 'kept' of plugin 'hoarder'"):
        growml.fit(DATA, plugins="hoarder", epochs=1, out="model")


@pytest.mark.parametrize(("version", "epochs", "learners"), [(1, 40, 2), (2, 30, 1), (3, 30, 1)])
def test_a_stored_checkpoint_still_resumes(version, epochs, learners):
    Path("model").mkdir()
    stored = STORED / f"checkpoint-format-{version}.pt"
    Path("model/checkpoint.pt").write_bytes(stored.read_bytes())
    model = growml.fit(DATA, out="model", resume=True, device="cpu")
    assert model.run.epochs == pytest.approx(epochs, abs=1)
    assert len(model.run.history.learners) == learners
    assert model.evaluate(DATA).accuracy > 0.8
