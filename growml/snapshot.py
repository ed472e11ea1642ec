"""A run in mid-training as plain values and tensors, and the way back."""

import dataclasses
import time
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import torch
from pydantic import TypeAdapter
from torch import Tensor

from growml.budget import Budget
from growml.data.augment import Subgrid
from growml.errors import GrowmlError
from growml.events import History
from growml.networks.architecture import Architecture, Deepen, Shorten, Widen
from growml.networks.network import Network
from growml.plugin.hooks import Hooks
from growml.plugin.settings import Plugin
from growml.state import State
from growml.task import Task
from growml.training.learner import Check, Learner
from growml.training.trainer import Trainer
from growml.watch import Watch

Snapshot = dict[str, Any]

PROPOSALS = {"Widen": Widen, "Deepen": Deepen, "Shorten": Shorten}
LEARNER_ARGUMENTS = (
    *("batch_size", "grows_until", "planned_epochs", "epochs", "progress", "pace"),
    *("growing", "finished", "flips"),
)


def take(state: State, hooks: Hooks, trainer: Trainer, watch: Watch) -> Snapshot:
    """Times are kept relative to now, so the budget stands still until the run resumes."""
    now, left = time.monotonic(), trainer.left
    return {
        "learners": [_plain_learner(learner) for learner in state.learners],
        "validation_scores": state.validation_scores,
        "coefficients": state.coefficients,
        "maps": state.maps,
        "plugins": {name: _plugin_state(name, plugin) for name, plugin in hooks.plugins.items()},
        "trainer": trainer.state(),
        "left": asdict(replace(left, deadline=left.deadline and left.deadline - now)),
        "learner_seconds": now - trainer.clock.started,
        "seconds": watch.seconds,
        "history": asdict(watch.history),
        "random": state.random.getstate(),
        "torch_random": [each.get_rng_state() for each in _generators(state)],
    }


def restore(snapshot: Snapshot, task: Task, state: State, hooks: Hooks, watch: Watch) -> Trainer:
    *finished, learner = (_built_learner(each, task) for each in snapshot["learners"])
    state.learners, state.maps = finished, snapshot["maps"]
    state.validation_scores = snapshot["validation_scores"]
    state.coefficients = snapshot["coefficients"]
    # The plan and the update rule hold functions, so the plugins are asked for them again.
    _set_plugin_states(hooks.plugins, snapshot["plugins"])
    state.plan = hooks.plan_learner()
    state.learners.append(learner)

    now, left = time.monotonic(), TypeAdapter(Budget).validate_python(snapshot["left"])
    left = replace(left, deadline=left.deadline and left.deadline + now)
    started = now - snapshot["learner_seconds"]
    trainer = Trainer(learner, task.recipe, state.plan, state.loss, left, started)
    trainer.load_state(snapshot["trainer"])
    hooks.equip(trainer)
    _set_plugin_states(hooks.plugins, snapshot["plugins"])

    watch.started = now - snapshot["seconds"]
    watch.history = TypeAdapter(History).validate_python(snapshot["history"])
    state.random.setstate(snapshot["random"])
    for generator, saved in zip(_generators(state), snapshot["torch_random"], strict=True):
        generator.set_rng_state(saved)
    return trainer


def _generators(state: State) -> list[Any]:
    """The modules that hold the random state of the processor and of the device."""
    kind = state.data.train.labels.device.type
    return [torch] if kind == "cpu" else [torch, torch.get_device_module(kind)]


def _plain_learner(learner: Learner) -> Snapshot:
    return {name: getattr(learner, name) for name in LEARNER_ARGUMENTS} | {
        "architecture": TypeAdapter(Architecture).dump_json(learner.architecture).decode(),
        "weights": dict(learner.network.state_dict()),
        "subgrid": asdict(learner.subgrid),
        "slots": learner.slots.tensors,
        "confidence": learner.confidence,
        "checks": [
            (c.epochs, c.train_accuracy, [(type(step).__name__, asdict(step)) for step in c.growth])
            for c in learner.checks
        ],
    }


def _built_learner(plain: Snapshot, task: Task) -> Learner:
    network = Network(TypeAdapter(Architecture).validate_json(plain["architecture"]))
    network.to(task.device).train(not plain["finished"]).load_state_dict(plain["weights"])
    arguments = {name: plain[name] for name in LEARNER_ARGUMENTS}
    learner = Learner(network, Subgrid(**plain["subgrid"]), task.data, **arguments)
    learner.slots.tensors, learner.confidence = plain["slots"], plain["confidence"]
    learner.checks = [
        Check(epochs, accuracy, tuple(PROPOSALS[kind](**fields) for kind, fields in growth))
        for epochs, accuracy, growth in plain["checks"]
    ]
    return learner


def _plugin_state(name: str, plugin: Plugin) -> Snapshot:
    fields = {field.name: getattr(plugin, field.name) for field in dataclasses.fields(plugin)}
    for field, value in fields.items():
        if not _is_plain(value):
            raise GrowmlError(
                f"The field '{field}' of plugin '{name}' cannot go in a checkpoint. Fields may "
                "hold numbers, text and tensors, and lists, tuples, sets and dicts of them."
            )
    return fields


def _set_plugin_states(plugins: Mapping[str, Plugin], states: Mapping[str, Snapshot]) -> None:
    for name, plugin in plugins.items():
        vars(plugin).update(states[name])


def _is_plain(value: Any) -> bool:
    if type(value) is dict:
        return _is_plain(list(value.items()))
    if type(value) in (list, tuple, set):
        return all(map(_is_plain, value))
    return value is None or type(value) in (bool, int, float, str) or isinstance(value, Tensor)
