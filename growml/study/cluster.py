"""Trials on a Dask cluster. Data, checkpoints and models all travel through its scheduler."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import torch
from distributed import Client, Future, KilledWorker, WorkerPlugin, get_client, get_worker, wait

from growml.data.dataset import Dataset
from growml.errors import GrowmlError
from growml.events import ignore
from growml.study.trial import Job, Outcome, run_trial
from growml.study.workers import POLL_SECONDS, OnProgress
from growml.task import Task, TaskOptions

CONNECT_SECONDS = 10
# Torch's random state and thread pool belong to the process, so it runs one trial at a time.
_ONE_AT_A_TIME = threading.Lock()


class _StudyData(WorkerPlugin):
    """The scheduler sends this to every worker, and to those that join later."""

    def __init__(self, options: TaskOptions, data: Dataset) -> None:
        self.options, self.data = options, data
        self.ended = False

    def teardown(self, worker: Any) -> None:
        self.ended = True


@dataclass(frozen=True)
class _SchedulerStore:
    key: list[str]

    def read(self) -> bytes | None:
        content: bytes | None = get_client().get_metadata(self.key, None)
        return content

    def write(self, content: bytes) -> None:
        get_client().set_metadata(self.key, content)


def _run_on_worker(name: str, job: Job) -> Outcome:
    worker = get_worker()
    study = worker.plugins[name]
    assert isinstance(study, _StudyData)
    store = _SchedulerStore([name, str(job.trial.number)])
    with _ONE_AT_A_TIME:
        torch.set_num_threads(worker.state.nthreads)
        return run_trial(Task(study.options, study.data), job, store, ignore, lambda: study.ended)


def connect(address: str) -> Client:
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        client.wait_for_workers(1, timeout=6 * CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise GrowmlError(
            f"Cannot reach a Dask scheduler with workers at {address}: {error}"
        ) from None
    return client


class Cluster:
    def __init__(self, client: Client, task: Task, study_id: str) -> None:
        self._client, self._name = client, f"growml-{study_id}"
        self._jobs: dict[Future[Outcome], Job] = {}
        data = task.data.to(torch.device("cpu"))
        try:
            client.register_plugin(_StudyData(task.options, data), name=self._name)
        except ImportError as error:
            raise GrowmlError(f"Install growml on the cluster's machines: {error}.") from None

    @property
    def capacity(self) -> int:
        return max(1, len(self._client.nthreads()))

    def submit(self, job: Job) -> None:
        self._jobs[self._client.submit(_run_on_worker, self._name, job, pure=False)] = job

    def collect(self, interrupted: Callable[[], bool], on_progress: OnProgress) -> list[Outcome]:
        with suppress(TimeoutError), self._client.as_current():
            wait(list(self._jobs), POLL_SECONDS, return_when="FIRST_COMPLETED")
        done = [future for future in self._jobs if future.done() or interrupted()]
        return [self._outcome(future, self._jobs.pop(future)) for future in done]

    def close(self) -> None:
        """Running trials see this, and leave a checkpoint with the scheduler."""
        if self._client.status == "running":
            self._client.unregister_worker_plugin(self._name)

    def _outcome(self, future: "Future[Outcome]", job: Job) -> Outcome:
        if not future.done():
            return Outcome(replace(job.trial, state="waiting"))
        try:
            outcome: Outcome = future.result()
        except KilledWorker:
            reason = "It killed several of the cluster's workers. Memory may have run out."
            outcome = Outcome(replace(job.trial, state="fail", reason=reason))
        except Exception as error:
            raise GrowmlError(f"The cluster failed: {error!r}. Resume the study.") from error
        self._client.set_metadata([self._name, str(job.trial.number)], None)
        return outcome
