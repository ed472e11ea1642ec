"""Creating and resuming studies."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from os import PathLike
from time import monotonic
from typing import TYPE_CHECKING

from growml.budget import Deadline
from growml.data.sources import Source, lasting_name
from growml.defaults import DEFAULT_TRIALS
from growml.errors import GrowmlError, unknown
from growml.events import Note, Report, ignore
from growml.interrupts import Interrupted, deferring_signals
from growml.networks.limits import Limits
from growml.opening import open_task
from growml.plugin.finding import Given
from growml.plugin.strategy import Plugins, Strategy, families_of, find_all
from growml.study.coordinator import Coordinator
from growml.study.database import Database, connected
from growml.study.design import Design, Strategies
from growml.study.ledger import Ledger
from growml.study.reading import read_study
from growml.study.request import Request, gather
from growml.study.results import StudyResult
from growml.study.spec import StudySpec
from growml.study.storage import add_study, free_name, optuna_storage, store_spec
from growml.study.workers import InProcess, Processes, Workers, default_workers, one_workers_threads
from growml.task import Task, TaskOptions
from growml.units import parse_seconds

if TYPE_CHECKING:
    from distributed import Client

MOST_WORKERS = 256


def create_study(
    name: str | None = None,
    *,
    config: str | PathLike[str] | None = None,
    plugins: Given | Sequence[Plugins] | None = None,
    data: Source = None,
    trials: int | None = None,
    time: float | str | None = None,
    trial_time: float | str | None = None,
    epochs: float | None = None,
    scale: float = 1.0,
    max_params: int | str | None = None,
    max_macs: int | str | None = None,
    max_latency: float | str | None = None,
    arch: str | None = None,
    recipe: str | None = None,
    settings: Mapping[str, float | str] | None = None,
    seed: int | None = None,
    image_size: int | None = None,
    device: str = "auto",
    workers: int | None = None,
    cluster: str | None = None,
    storage: str | None = None,
    report: Report = ignore,
    started: float | None = None,
) -> StudyResult:
    """Tunes strategies for validation accuracy and for few parameters.

    Each item of `plugins` is one strategy, such as "splitlbi,gtlayers" or [MyRule, "gtlayers"], and
    gets `trials` trials. `time` limits the whole call, and `trial_time` or `epochs` each trial.
    `settings` are pinned. Arguments that are not None override the TOML file `config`. Ctrl-C and
    SIGTERM raise `Interrupted`, and `resume_study` goes on from there.
    """
    started = monotonic() if started is None else started
    lengths = {"trials": trials, "time": time, "trial_time": trial_time, "epochs": epochs}
    model = {"max_params": max_params, "max_macs": max_macs, "max_latency": max_latency}
    model |= {"arch": arch, "recipe": recipe, "image_size": image_size}
    request = gather(
        config, plugins, settings or {}, lengths | model | {"name": name, "seed": seed}
    )
    design = Design(request, scale)
    deadline = None if request.time is None else Deadline(started, request.time)
    data = request.data if data is None else data
    options = _task_options(request, design.strategies, device)
    with connected(storage) as database, _cluster(cluster, workers) as client:
        free_name(database, request.name)
        task = open_task(data, options, report, deadline, design.rough_trial_seconds, design.archs)
        if workers is None:
            total = None if design.trials is None else design.trials * len(design.archs)
            workers = min(default_workers(task.device), total or MOST_WORKERS)
        with one_workers_threads(1 if client else workers):
            at_once = len(client.nthreads()) if client else workers
            spec = replace(
                design.spec(task, lasting_name(data), at_once, deadline), workers=workers
            )
        with optuna_storage(database) as opened:
            name = add_study(database, opened, request.name, spec)
            with database.claimed(name):
                ledger = Ledger(database, opened, name)
                return _run(database, ledger, design.strategies, task, client, deadline, report)


def resume_study(
    name: str,
    *,
    data: Source = None,
    plugins: Plugins | None = None,
    trials: int | None = None,
    time: float | str | None = None,
    device: str = "auto",
    workers: int | None = None,
    cluster: str | None = None,
    storage: str | None = None,
    report: Report = ignore,
    started: float | None = None,
) -> StudyResult:
    """Runs the trials that a study still lacks, and takes up those that were cut off.

    `trials` is a new total for each strategy, and `time` limits this call. `data` and `plugins` are
    needed only if they have moved, or were given as arrays and objects.
    """
    started = monotonic() if started is None else started
    if trials is not None and trials < 0:
        raise GrowmlError(f"The number of trials cannot be negative, as {trials} is.")
    with connected(storage) as database, _cluster(cluster, workers) as client:
        read_study(database, name)  # fails before a claim leaves a folder behind
        with database.claimed(name), optuna_storage(database) as opened:
            study = read_study(database, name)
            spec = replace(study.spec, workers=workers or study.spec.workers)
            seconds = None if time is None else parse_seconds(time)
            if trials is not None or spec.trials == 0:
                spec = replace(spec, trials=DEFAULT_TRIALS if trials is None else trials)
            elif spec.trials is None and seconds is None:
                seconds = _seconds_left(study)
            task, strategies = reopen(study, data, plugins, device, report)
            store_spec(opened, name, replace(spec, data=lasting_name(data) or spec.data))
            # A study without a number of trials gets back the time that this start took.
            deadline = Deadline(started if time else monotonic(), seconds) if seconds else None
            ledger = Ledger(database, opened, name)
            return _run(database, ledger, strategies, task, client, deadline, report)


def reopen(
    study: StudyResult, data: Source, plugins: Plugins | None, device: str, report: Report
) -> tuple[Task, Strategies]:
    """What a study was created with, or an error if its data or plugins are gone."""
    spec, given = study.spec, find_all(plugins)
    used = {name for each in spec.strategies for name in each.versions}
    for name in {info.name for info in given} - used:
        raise unknown(f"plugin of '{study.name}'", name, used)
    strategies = {
        each.name: Strategy.reopened(each.plugins, each.sources, given) for each in spec.strategies
    }
    for strategy in spec.strategies:
        for plugin, now in strategies[strategy.name].versions.items():
            if now != (then := strategy.versions[plugin]):
                report(Note(f"The plugin '{plugin}' was from {then}, and is now from {now}."))
    options = _task_options(spec, strategies, device)
    archs = [strategy.arch for strategy in spec.strategies]
    task = open_task(spec.data if data is None else data, options, report, archs=archs)
    task.data.require(spec.fingerprint, f"the study '{study.name}'")
    return task, strategies


def _task_options(asked: Request | StudySpec, strategies: Strategies, device: str) -> TaskOptions:
    return TaskOptions(
        arch=None,  # each strategy has its own
        recipe=asked.recipe,
        limits=Limits(asked.max_params, asked.max_macs, asked.max_latency),
        seed=asked.seed,
        device=device,
        image_size=asked.image_size,
        families=families_of(info for each in strategies.values() for info in each.infos),
    )


def _seconds_left(study: StudyResult) -> float | None:
    """What is left of the study's time, and at least enough for the trials that were cut off."""
    spec = study.spec
    spent = [trial.seconds or 0 for trial in study.trials if trial.finished]
    left = (spec.time or 0) - sum(spent) / spec.workers
    return left if left > 2 * max(spec.trial_seconds or 0, *spent, 0) else None


@contextmanager
def _cluster(address: str | None, workers: int | None) -> Iterator["Client | None"]:
    if workers is not None and not 1 <= workers <= MOST_WORKERS:
        raise GrowmlError(f"The number of workers must be from 1 to {MOST_WORKERS}, not {workers}.")
    if address is None:
        yield None
        return
    if workers is not None:
        raise GrowmlError("A cluster has its own workers. Give --cluster or --workers, not both.")
    try:
        from growml.study.cluster import connect
    except ImportError:
        raise GrowmlError(
            "--cluster needs Dask. Install growml with its 'cluster' extra."
        ) from None
    with closing(connect(address)) as client:
        yield client


def _workers(spec: StudySpec, ledger: Ledger, task: Task, client: "Client | None") -> Workers:
    if client:
        from growml.study.cluster import Cluster

        return Cluster(client, task, spec.id)
    finished = sum(trial.finished for trial in ledger.trials.values())
    idle = spec.trials is not None and spec.trials * len(spec.strategies) <= finished
    if spec.workers == 1 or idle:
        return InProcess(task, ledger.artifacts.work)
    return Processes(task, ledger.artifacts.work, spec.workers)


def _run(
    database: Database,
    ledger: Ledger,
    strategies: Strategies,
    task: Task,
    client: "Client | None",
    deadline: Deadline | None,
    report: Report,
) -> StudyResult:
    with ExitStack() as stack:
        interrupted = stack.enter_context(deferring_signals())
        workers = stack.enter_context(closing(_workers(ledger.spec, ledger, task, client)))
        Coordinator(ledger, strategies, workers, deadline, report).run(interrupted)
    study = read_study(database, ledger.name)
    if all(trial.finished for trial in study.trials):
        shutil.rmtree(ledger.artifacts.work, ignore_errors=True)
    if interrupted():
        raise Interrupted(f"Interrupted. To go on, run 'growml study resume {study.name}'.", study)
    return study
