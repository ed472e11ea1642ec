"""Where trials run on this machine: in this process, or in several that share the data."""

import signal
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection, wait
from pathlib import Path
from pickle import PicklingError
from typing import Any, Protocol

import cloudpickle
import torch
from loky.backend import get_context

from growml import checkpoint
from growml.data.dataset import Dataset
from growml.data.sharing import shared, unshare
from growml.defaults import CHECKPOINT
from growml.errors import GrowmlError
from growml.events import Event, Progress
from growml.exiting import skip_last_collection
from growml.study.trial import Job, Outcome, run_trial, trial_folder
from growml.task import Task, TaskOptions

# Told a trial's number and its progress.
OnProgress = Callable[[int, Progress], None]
POLL_SECONDS = 0.2
# A trial whose worker dies more often than this is taken to be the cause.
MOST_DEATHS = 2
# Two trials side by side get more done than one on all the cores (see the benchmarks).
CPU_WORKERS = 2


class Workers(Protocol):
    @property
    def capacity(self) -> int:
        """How many trials can run at once."""

    def submit(self, job: Job) -> None: ...

    def collect(self, interrupted: Callable[[], bool], on_progress: OnProgress) -> list[Outcome]:
        """Waits a moment, or for a trial. Once `interrupted`, trials come back as waiting."""

    def close(self) -> None: ...


def default_workers(device: torch.device) -> int:
    if device.type == "cuda" and device.index is None:
        return torch.cuda.device_count()
    return min(CPU_WORKERS, torch.get_num_threads()) if device.type == "cpu" else 1


@contextmanager
def one_workers_threads(workers: int) -> Iterator[int]:
    """Limits this process to the cores that each of so many workers gets."""
    cores = torch.get_num_threads()
    torch.set_num_threads(max(1, cores // workers))
    try:
        yield torch.get_num_threads()
    finally:
        torch.set_num_threads(cores)


def _run(
    task: Task, job: Job, work: Path, interrupted: Callable[[], bool], on_progress: OnProgress
) -> Outcome:
    def report(event: Event) -> None:
        if isinstance(event, Progress):
            on_progress(job.trial.number, event)

    if job.due and (seconds := job.run.seconds):
        # A worker may have been slow to start. Much less than the time asked would be no trial.
        seconds = max(seconds / 2, min(seconds, job.due - time.monotonic()))
        job = replace(job, run=replace(job.run, seconds=seconds))
    store = checkpoint.FileStore(trial_folder(work, job.trial.number) / CHECKPOINT)
    return run_trial(task, job, store, report, interrupted)


class InProcess:
    capacity = 1

    def __init__(self, task: Task, work: Path) -> None:
        self._task, self._work = task, work
        self._jobs: list[Job] = []

    def submit(self, job: Job) -> None:
        self._jobs.append(job)

    def collect(self, interrupted: Callable[[], bool], on_progress: OnProgress) -> list[Outcome]:
        return [_run(self._task, self._jobs.pop(), self._work, interrupted, on_progress)]

    def close(self) -> None:
        pass


@dataclass(eq=False)
class _Worker:
    process: Any
    pipe: Connection
    job: Job | None = None
    told_to_stop: bool = False


class Processes:
    def __init__(self, task: Task, work: Path, count: int) -> None:
        self.capacity = count
        self._task, self._work = task, work
        self._deaths: Counter[int] = Counter()
        self._open_data = shared(task.data, work)
        self._workers = [self._start(index) for index in range(count)]

    def submit(self, job: Job) -> None:
        worker = next(worker for worker in self._workers if worker.job is None)
        try:
            message = cloudpickle.dumps(job)  # by value, as a plugin may not be importable
        except (TypeError, PicklingError) as error:
            raise GrowmlError(
                f"The plugins '{job.strategy.name}' cannot be sent to a worker: {error}. "
                "Install them as a package, or use one worker."
            ) from error
        worker.job = job
        with suppress(OSError):  # `collect` will find that it has died
            worker.pipe.send_bytes(message)

    def collect(self, interrupted: Callable[[], bool], on_progress: OnProgress) -> list[Outcome]:
        busy = [worker for worker in self._workers if worker.job]
        for worker in busy:
            if interrupted() and not worker.told_to_stop:
                worker.told_to_stop = True
                with suppress(OSError):
                    worker.pipe.send(None)
        ready = wait([worker.pipe for worker in busy], POLL_SECONDS)
        outcomes = []
        for worker in (worker for worker in busy if worker.pipe in ready):
            try:
                message = worker.pipe.recv()
            except (EOFError, OSError):
                outcomes += self._replace(worker)
                continue
            if isinstance(message, GrowmlError):
                raise message
            if isinstance(message, Outcome):
                worker.job = None
                outcomes.append(message)
            else:
                on_progress(*message)
        return outcomes

    def close(self) -> None:
        for worker in self._workers:
            worker.pipe.close()
        for worker in self._workers:
            worker.process.join()
        unshare(self._work)

    def _start(self, index: int) -> _Worker:
        device = self._task.device
        if device.type == "cuda" and device.index is None:
            device = torch.device("cuda", index % torch.cuda.device_count())
        options = replace(self._task.options, device=str(device))
        # Unlike multiprocessing's, loky's processes do not run the user's script again.
        context = get_context("loky")
        ours, theirs = context.Pipe()
        with one_workers_threads(self.capacity) as threads:
            process = context.Process(
                target=_serve, args=(theirs, options, self._open_data, self._work, threads)
            )
        process.start()
        theirs.close()
        return _Worker(process, ours)

    def _replace(self, dead: _Worker) -> list[Outcome]:
        """A new worker takes the trial up from its checkpoint."""
        job, index = dead.job, self._workers.index(dead)
        assert job is not None
        dead.process.join()
        dead.pipe.close()
        self._workers[index] = self._start(index)
        self._deaths[job.trial.number] += 1
        if dead.told_to_stop:
            return [Outcome(replace(job.trial, state="waiting"))]
        if self._deaths[job.trial.number] <= MOST_DEATHS:
            self.submit(job)
            return []
        reason = (
            f"Its worker kept dying (exit code {dead.process.exitcode}). Memory may have run out."
        )
        return [Outcome(replace(job.trial, state="fail", reason=reason))]


def _serve(
    pipe: Connection,
    options: TaskOptions,
    open_data: Callable[[], Dataset],
    work: Path,
    threads: int,
) -> None:
    """A worker's life. A message in mid-trial, or the end of the pipe, interrupts the trial."""
    for number in (signal.SIGINT, signal.SIGTERM):  # the coordinator passes these on
        signal.signal(number, signal.SIG_IGN)
    torch.set_num_threads(threads)

    def send(*message: object) -> None:
        with suppress(OSError):  # the coordinator has died, which the next poll shows
            pipe.send(message if len(message) > 1 else message[0])

    with suppress(EOFError, OSError):
        task = Task(options, open_data())
        if task.device.type == "cuda":
            torch.cuda.set_device(task.device)
        while job := pipe.recv():
            try:
                send(_run(task, job, work, pipe.poll, send))
            except GrowmlError as error:
                send(error)
    skip_last_collection()  # the coordinator waits for this process
