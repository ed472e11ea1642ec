"""`fit`: from labelled images and budgets to a model."""

import math
from collections.abc import Mapping
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from time import monotonic
from typing import Any

from pydantic import TypeAdapter

from growml import checkpoint, files
from growml.budget import Deadline
from growml.data.sources import Source, lasting_name
from growml.defaults import CHECKPOINT, DEFAULT_PLUGINS, DEFAULT_TIME
from growml.device import pick_device
from growml.engine import INTERRUPTED
from growml.errors import GrowmlError
from growml.events import Note, Report, ignore
from growml.interrupts import Interrupted, deferring_signals
from growml.model.folder import DESCRIPTION, check_free, write_files
from growml.model.model import Model
from growml.networks.limits import Limits
from growml.opening import open_task
from growml.plugin.strategy import Plugins, Strategy, find_all, parse_settings
from growml.run import Run, Supervision, train_model
from growml.snapshot import Snapshot
from growml.task import Task, TaskOptions
from growml.units import parse_count, parse_seconds


def fit(
    data: Source = None,
    *,
    plugins: Plugins | None = None,
    arch: str | None = None,
    recipe: str | None = None,
    max_params: int | str | None = None,
    max_macs: int | str | None = None,
    max_latency: float | str | None = None,
    time: float | str | None = None,
    epochs: float | None = None,
    settings: Mapping[str, float | str] | None = None,
    seed: int | None = None,
    device: str = "auto",
    image_size: int | None = None,
    out: str | PathLike[str] | None = None,
    resume: bool = False,
    report: Report = ignore,
    started: float | None = None,
) -> Model:
    """Grows and trains the most accurate model that it can within the budgets.

    `data` is a path or a name as on the command line, a pair of images and labels, a DataFrame, a
    torch Dataset, or None for the bundled sample. Give `time` (two minutes by default) or `epochs`.
    The time covers the whole call, saving to `out` included, and counts from `started` on
    `time.monotonic()` if given. `plugins` are names, files, classes or instances. The other
    arguments are the options of `growml fit`, and None stands for their defaults.

    Ctrl-C and SIGTERM raise `Interrupted`, with the model so far. That model and a checkpoint are
    kept in `out`, from which `resume=True` goes on.
    """
    started = monotonic() if started is None else started
    check_length(time, epochs)
    folder = None if out is None else Path(out)
    strategy = None if plugins is None else Strategy(find_all(plugins))
    settings = {**(strategy.pinned if strategy else {}), **(settings or {})}
    asked = {
        "plugins": strategy and strategy.name,
        "arch": arch,
        "recipe": recipe,
        "max_params": None if max_params is None else parse_count(max_params),
        "max_macs": None if max_macs is None else parse_count(max_macs),
        "max_latency": None if max_latency is None else parse_seconds(max_latency),
        "time": None if time is None else parse_seconds(time),
        "epochs": None if epochs is None else float(epochs),
        "settings": {key: str(value) for key, value in settings.items()} if settings else None,
        "seed": seed,
        "image_size": image_size,
    }
    given = {name: value for name, value in asked.items() if value is not None}
    if resume:
        about, snapshot = _unfinished(folder, given, device)
        found = strategy.infos if strategy else []
        strategy = Strategy.reopened(about["request"]["plugins"], about.get("sources", {}), found)
        task = _reopened(data, about, strategy, device, report)
        task.data.require(about["fingerprint"], f"the run in {folder}")
        report(Note(f"Resuming after {snapshot['seconds']:.0f}s of training."))
    else:
        _check_unused(folder)
        strategy, snapshot = strategy or Strategy(find_all(DEFAULT_PLUGINS)), None
        task, about = _begun(data, strategy, given, device, report, started)
    about["sources"] = strategy.sources

    store = checkpoint.FileStore(folder / CHECKPOINT) if folder else None
    checkpoints = checkpoint.Checkpoints(store, about, at_once=True) if store else None
    with deferring_signals() as interrupted:
        supervision = Supervision(report, interrupted, checkpoints, snapshot)
        run = TypeAdapter(Run).validate_python(about["run"])
        model = train_model(task, strategy, run, supervision, started)
        if folder:
            write_files(folder, model.files())
    if model.run.stopped == INTERRUPTED:
        kept = f" The model so far and a checkpoint are in {folder}." if folder else ""
        raise Interrupted(f"Interrupted.{kept}", model)
    if store:
        files.remove(store.path)
    return model


def check_length(time: float | str | None, epochs: float | None) -> None:
    if epochs is not None and time is not None:
        raise GrowmlError("Give either a time or a number of epochs for a run, not both.")
    if epochs is not None and not 0 < epochs < math.inf:
        raise GrowmlError(f"The number of epochs must be above 0, not {epochs:g}.")


def _check_unused(folder: Path | None) -> None:
    if folder and (folder / CHECKPOINT).exists():
        raise GrowmlError(f"{folder} holds an unfinished run. Add --resume, or choose another.")
    if folder:
        check_free(folder)


def _begun(
    data: Source,
    strategy: Strategy,
    given: dict[str, Any],
    device: str,
    report: Report,
    started: float,
) -> tuple[Task, dict[str, Any]]:
    """The task of a new run, and what its checkpoints must say about it."""
    request: dict[str, Any] = {"plugins": strategy.name, "recipe": "fast", "seed": 0} | given
    if "epochs" not in request:
        request.setdefault("time", parse_seconds(DEFAULT_TIME))
    deadline = Deadline(started, request["time"]) if "time" in request else None
    pinned = parse_settings(request.get("settings", {}), [strategy])

    options = _options(request, strategy, device)
    task = open_task(data, options, report, deadline, request.get("time"))
    request["image_size"] = task.options.image_size
    if deadline:
        deadline.require(task.shortest_run(), "read the images and train")
    epochs = task.planned_epochs(deadline.seconds_left) if deadline else request["epochs"]
    about = {"request": request, "data": lasting_name(data), "device": task.device.type}
    about["fingerprint"] = task.data.fingerprint
    values = strategy.resolve(pinned, task.recipe.name, epochs)
    seconds = deadline.seconds_left if deadline else None
    return task, about | {"run": asdict(Run(values, request["seed"], epochs, seconds))}


def _unfinished(
    folder: Path | None, given: dict[str, Any], device: str
) -> tuple[dict[str, Any], Snapshot]:
    if folder is None:
        raise GrowmlError("To resume, name the unfinished run's folder with --out.")
    found = checkpoint.read(checkpoint.FileStore(folder / CHECKPOINT), pick_device(device))
    if found is None:
        cause = (
            "its run has finished" if (folder / DESCRIPTION).exists() else "it has no checkpoint"
        )
        raise GrowmlError(f"There is nothing to resume in {folder}: {cause}.")
    about, snapshot = found
    request = about["request"]
    for name, value in given.items():
        if value != request.get(name):
            raise GrowmlError(
                f"The run in {folder} has {name} {request.get(name)}, not {value}. "
                "Leave that option out to resume it."
            )
    return about, snapshot


def _reopened(
    data: Source, about: dict[str, Any], strategy: Strategy, device: str, report: Report
) -> Task:
    if pick_device(device).type != about["device"]:
        device = about["device"]
    options = _options(about["request"], strategy, device)
    return open_task(about["data"] if data is None else data, options, report)


def _options(request: Mapping[str, Any], strategy: Strategy, device: str) -> TaskOptions:
    return TaskOptions(
        arch=request.get("arch"),
        recipe=request["recipe"],
        limits=Limits(
            request.get("max_params"), request.get("max_macs"), request.get("max_latency")
        ),
        seed=request["seed"],
        device=device,
        image_size=request.get("image_size"),
        families=strategy.families,
    )
