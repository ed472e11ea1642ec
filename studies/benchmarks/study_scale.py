"""Studies under kills and at scale: what is lost, the overhead, the memory and the workers."""

import json
import os
import random
import signal
import subprocess
import tempfile
import time
import urllib.request
from contextlib import chdir
from dataclasses import replace

import psutil
from harness import GROWML, Results, arguments, measured

import growml
from growml.events import TrialFinished
from growml.study.database import connected
from growml.study.ledger import Ledger
from growml.study.storage import optuna_storage
from growml.study.trial import Outcome

KILLS = 20

options = arguments(__doc__)
results = Results(options, "study_scale")


def kills():
    """Kills every process, the coordinator alone or one worker, while the dashboard is read."""
    chance, seen, errors, reads = random.Random(0), [], "", 0
    growml.create_study("kills", trials=0, epochs=0.3, max_params="50k", workers=2)
    dashboard = subprocess.Popen(
        [GROWML, "dashboard", "--port=0"], stdout=subprocess.PIPE, text=True
    )
    url = next(word for word in dashboard.stdout.readline().split() if word.startswith("http"))
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def read_dashboard_for(seconds):
        nonlocal reads
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            json.load(direct.open(f"{url}api/studies/1"))
            reads += 1
            time.sleep(0.1)

    command = [GROWML, "study", "resume", "kills", "--trials=999"]
    mid_trial = 0
    for kill in range(KILLS):
        process = subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, start_new_session=True
        )
        read_dashboard_for(chance.uniform(3, 10))
        workers = [c for c in psutil.Process(process.pid).children() if "Loky" in str(c.cmdline())]
        if kill % 3 == 2 and workers:
            workers[0].kill()
            read_dashboard_for(chance.uniform(0, 1))
        (os.kill if kill % 3 == 1 else os.killpg)(process.pid, signal.SIGKILL)
        errors += process.communicate()[1]
        trials = growml.load_study("kills").trials
        mid_trial += any(trial.state == "running" for trial in trials)
        seen += [trial for trial in trials if trial.finished and trial not in seen]
    wanted = len(trials) + 2
    measured(GROWML, "study", "resume", "kills", "--trials", wanted)
    dashboard.terminate()
    study = growml.load_study("kills")
    for trial in study.pareto:
        growml.export_best("kills", f"model-{trial.number}", max_params=trial.params)
        growml.load(f"model-{trial.number}")
    return {
        "kills": KILLS,
        "kills_with_a_running_trial": mid_trial,
        "dashboard_reads": reads,
        "trials_asked": wanted,
        "trials_finished": sum(trial.finished for trial in study.trials),
        "failed": sum(trial.state == "fail" for trial in study.trials),
        "lost_or_changed": sum(trial not in study.trials for trial in seen),
        "duplicated": len(study.trials) - len({str(trial.settings) for trial in study.trials}),
        "errors": [line for line in errors.splitlines() if "lock" in line or "Error" in line],
    }


def overhead():
    """Time outside the trials' own, and resident memory, over 200 short trials."""
    marks = []

    def report(event):
        if isinstance(event, TrialFinished):
            marks.append((time.monotonic(), psutil.Process().memory_info().rss >> 20))

    study = growml.create_study(
        "many", trials=200, epochs=0.1, max_params="50k", workers=1, report=report
    )
    outside = [
        after - before - trial.seconds
        for (before, _), (after, _), trial in zip(marks, marks[1:], study.trials[1:], strict=False)
    ]
    files = subprocess.check_output(["du", "-sk", "growml-studies"], text=True)
    return {
        "mean_overhead": round(sum(outside) / len(outside), 3),
        "worst_overhead": round(max(outside), 3),
        "memory_mb": {count: marks[count - 1][1] for count in (10, 50, 100, 150, 200)},
        "disk_kb": int(files.split()[0]),
    }


def reading():
    """One real trial, recorded again and again with other results until there are 2,000."""
    (first,) = growml.create_study("large", trials=1, epochs=0.1).trials
    chance = random.Random(0)
    with connected(None) as database, optuna_storage(database) as storage:
        ledger = Ledger(database, storage, "large")
        for _ in range(1999):
            number = ledger.start(first.strategy, first.settings).number
            result = {"val_accuracy": chance.random(), "params": chance.randrange(10**4, 10**6)}
            ledger.finish(Outcome(replace(first, number=number, **result)))
    commands = {"show": ["show", "large"], "list": ["list"], "compare": ["compare", "large"]}
    return {name: measured(GROWML, "study", *words)[1] for name, words in commands.items()}


def workers(count):
    """Trials of a fixed number of epochs, so that each is the same work."""
    words = ["--plugins=fixed", "--arch=fast:32,48,64", "--epochs=2", "--trials=8"]
    seconds = measured(GROWML, "study", "create", *words, "--workers", count)[1]
    return {"seconds": seconds, "trials_per_minute": round(8 * 60 / seconds, 1)}


def demo(*data):
    output, seconds, _ = measured(
        GROWML, "study", "create", "--plugins=splitlbi,gtlayers", *data, "--json"
    )
    study = json.loads(output)
    return {
        "seconds": seconds,
        "states": [trial["state"] for trial in study["trials"]],
        "front": [(trial["params"], trial["val_accuracy"]) for trial in study["pareto"]],
    }


def in_empty_folder(measure, *values):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        return measure(*values)


for name, *call in [
    ("1 worker", workers, 1),
    ("2 workers", workers, 2),
    ("demo", demo),
    ("demo on CIFAR-10", demo, "--data", options.shared / "data/cifar10"),
    ("overhead", overhead),
    ("reading", reading),
    ("kills", kills),
]:
    print(results.row({"run": name}, in_empty_folder, *call))
