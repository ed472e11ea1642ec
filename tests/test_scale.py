"""Worker processes, kills, PostgreSQL and Dask."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

import psutil
import pytest

import growml
from growml import GrowmlError, events
from growml.study.database import connected
from growml.testing import shapes
from services import PASSWORD, free_port

DATA = shapes(150)


def wait_until(condition, process=None):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        assert process is None or process.poll() is None, process.communicate()
        time.sleep(0.1)


def finished(name="mine"):
    return [trial for trial in growml.load_study(name).trials if trial.finished]


def once_past(done, action):
    acted = []

    def report(event):
        if isinstance(event, events.StudyProgress) and event.trial.done > done and not acted:
            acted.append(action())

    return report


def our_workers():
    living = (c for c in psutil.Process().children() if c.status() != psutil.STATUS_ZOMBIE)
    return [child for child in living if "LokyProcess" in str(child.cmdline())]


def test_kills_lose_and_repeat_no_trial(executable, photos):
    growml.create_study("mine", data=photos, trials=0, epochs=6, max_params="30k", workers=2)
    command = [executable, "study", "resume", "mine", "--trials=14"]
    seen, chance = [], random.Random(0)
    for kill in (os.killpg, os.kill):  # all the processes, and then the coordinator alone
        with subprocess.Popen(command, stderr=subprocess.PIPE, start_new_session=True) as process:
            wait_until(lambda: len(finished()) > len(seen), process)  # noqa: B023
            with pytest.raises(GrowmlError, match="being run by another process"):
                growml.delete_study("mine")
            time.sleep(chance.uniform(0, 0.1))
            kill(process.pid, signal.SIGKILL)
            process.communicate(timeout=60)  # returns once the workers have gone too
        assert all(trial in finished() for trial in seen)
        seen = finished()
    assert len(seen) < 14
    study = growml.resume_study("mine", workers=1)
    assert [(trial.number, trial.finished) for trial in study.trials] == [
        (n, True) for n in range(14)
    ]
    assert all(trial in study.trials for trial in seen)
    assert growml.export_best("mine", "best") == study.best()


@pytest.mark.parametrize("workers", [1, 2])
def test_an_interrupted_trial_goes_on_from_its_checkpoint(workers):
    options = {"data": DATA, "trials": 1, "epochs": 60, "max_params": "30k", "workers": workers}
    stop = once_past(0.5, lambda: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(growml.Interrupted, match="study resume mine") as interruption:
        growml.create_study("mine", report=stop, **options)
    assert [trial.state for trial in interruption.value.result.trials] == ["waiting"]
    (paused,) = Path("growml-studies").glob("*/work/*/trial-0")
    assert growml.load(paused).evaluate(DATA).accuracy > 0.8
    assert not our_workers()

    seen = []
    (trial,) = growml.resume_study("mine", data=DATA, workers=1, report=seen.append).trials
    assert next(e.trial.done for e in seen if isinstance(e, events.StudyProgress)) > 0.5
    assert trial.state == "complete"
    assert not paused.exists()


def test_a_dead_worker_is_replaced():
    def kill():
        assert len(our_workers()) == 2
        for worker in our_workers():
            worker.kill()

    options = {"data": DATA, "epochs": 30, "max_params": "30k", "plugins": "fixed"}
    study = growml.create_study(trials=3, workers=2, report=once_past(0.1, kill), **options)
    assert [trial.state for trial in study.trials] == ["complete"] * 3
    assert len({trial.point for trial in study.trials}) == 1


def test_postgresql(cli, photos, postgres):
    def run(*arguments):
        result = cli("study", *arguments, "--storage", postgres)
        assert "s3cret" not in result.stdout + result.stderr
        return result

    created = run("create", "pg", "--data", photos, "--trials=2", "--epochs=3", "--workers=1")
    assert "2 complete" in created.stdout
    assert "grower:***@" in created.stdout
    with connected(postgres) as database, database.claimed("pg"):
        assert "another process" in run("resume", "pg").stderr
        assert "s3cret" not in str(database.rows("SELECT * FROM study_system_attributes"))
    assert run("resume", "pg", "--trials=3").returncode == 0
    assert len(growml.load_study("pg", postgres).trials) == 3
    assert "pg" in run("list").stdout
    assert "hypervolume" in run("compare", "pg").stdout
    assert run("export", "pg", "--out=best").returncode == 0
    assert not [f for f in Path().rglob("*") if f.is_file() and b"s3cret" in f.read_bytes()]
    assert run("delete", "pg", "--yes").returncode == 0
    assert growml.list_studies(postgres) == []

    for wrong in (
        postgres.replace(PASSWORD, "s3cret"),
        postgres.rpartition(":")[0] + f":{free_port()}/x",
    ):
        refused = cli("study", "create", "--storage", wrong)
        assert (refused.returncode, "s3cret" in refused.stderr) == (2, False)
        assert "Cannot use the storage" in refused.stderr


def test_dask_survives_a_worker_killed_in_mid_trial(tmp_path):
    from distributed import Client, LocalCluster

    (tmp_path / "remote").mkdir()
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        client.run(os.chdir, tmp_path / "remote")
        processes, killed = client.run(os.getpid), []

        def kill_a_busy_worker(event):
            if isinstance(event, events.TrialFinished) and not killed:
                # The other worker's trial is longer, so it is still running.
                wait_until(lambda: any(client.processing().values()))
                killed.append(next(w for w, keys in client.processing().items() if keys))
                os.kill(processes[killed[0]], signal.SIGKILL)

        Path("study.toml").write_text(
            'epochs = 5\nstrategy = [{plugins = "splitlbi"}, {plugins = "fixed", epochs = 80}]'
        )
        study = growml.create_study(
            "mine",
            config="study.toml",
            data=DATA,
            trials=1,
            cluster=cluster.scheduler_address,
            report=kill_a_busy_worker,
        )
        assert killed[0] not in client.nthreads()
        assert not any(
            name.startswith("growml")
            for names in client.run(lambda dask_worker: list(dask_worker.plugins)).values()
            for name in names
        )
    assert [trial.state for trial in study.trials] == ["complete"] * 2
    assert not any((tmp_path / "remote").iterdir())
    assert growml.export_best("mine", "best").params == growml.load("best").params
