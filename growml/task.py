"""A task: the data, seed network, recipe and device that one or many runs share."""

import math
import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from random import Random

from growml.budget import FEWEST_TIMED_STEPS, FORWARD_SHARE, Budget, expected_images
from growml.data.augment import Subgrid
from growml.data.dataset import Dataset
from growml.data.images import Shape
from growml.device import keep_freed_memory, pick_device, seeded
from growml.networks.architecture import Architecture
from growml.networks.backbones import is_pretrained
from growml.networks.families import Family, seed_architecture
from growml.networks.limits import Limits
from growml.networks.network import Network
from growml.state import State
from growml.training.learner import Learner
from growml.training.recipes import find_recipe
from growml.training.trainer import Trainer

# With fewer, no schedule can be said to have run.
FEWEST_STEPS = 20
STATISTICS_PIXELS = 1 << 19
SPEED_TEST_SECONDS = 0.5
# Batches of larger images are cut down to this many pixels, to bound their memory.
MOST_BATCH_PIXELS = 1 << 21


@dataclass(frozen=True, kw_only=True)
class TaskOptions:
    arch: str | None
    recipe: str
    limits: Limits
    seed: int
    device: str
    image_size: int | None
    # Those that the plugins add.
    families: dict[str, Family] = field(default_factory=dict)


class Task:
    def __init__(self, options: TaskOptions, data: Dataset) -> None:
        self.options = options
        self.recipe = find_recipe(options.recipe, is_pretrained(options.arch))
        self.arch = options.arch or self.recipe.default_arch
        self.device = pick_device(options.device)
        self.data = data.to(self.device)
        self.limits = replace(options.limits, device=str(self.device))
        keep_freed_memory()

    def for_trial(self, arch: str | None) -> "Task":
        """In a study, the validation images go on to choose among the trials."""
        return Task(replace(self.options, arch=arch), replace(self.data, spares_validation=False))

    def planned_epochs(self, seconds: float) -> float:
        """About how many epochs a run of this length will train."""
        seed, rate = self._seed_speed
        most = (self.limits.params or math.inf) * seed.weights / seed.params
        count, images = len(self.data.train), seconds * rate
        if seed.groups:
            images = expected_images(images, seed.weights, most, count)
        return images / count

    def shortest_run(self) -> float:
        """The seconds below which a run cannot train and validate even the seed network."""
        images = FEWEST_STEPS * self.recipe.batch_size(1, 1)
        return (images + FORWARD_SHARE * len(self.data.validation)) / self._seed_speed[1]

    def new_state(self, planned_epochs: float, seed: int) -> State:
        return State(
            self.recipe.name,
            self.data,
            self.limits.params,
            planned_epochs,
            Random(seed),
            max_macs=self.limits.macs,
            label_smoothing=self.recipe.label_smoothing,
        )

    def start_learner(self, state: State, subgrid: Subgrid, left: Budget) -> Trainer:
        plan, count = state.plan, len(self.data.train)
        sharing = 1 if plan.handed_on else len(state.learners) + plan.learners_left
        epochs = state.planned_epochs / sharing
        fitting = MOST_BATCH_PIXELS // (len(subgrid.rows) * len(subgrid.columns))
        network = self._first_network(state, subgrid, left.limits)
        for weight in network.head.parameters() if plan.silent else ():
            weight.detach().zero_()
        learner = Learner(
            network,
            subgrid,
            self.data,
            batch_size=max(2, min(self.recipe.batch_size(count, epochs), count, fitting)),
            grows_until=self.recipe.growth_window,
            planned_epochs=epochs,
        )
        if state.learners:
            learner.flips = state.learner.flips
        if state.learners and plan.start == "last":
            learner.confidence.copy_(state.learner.confidence)
        return Trainer(learner, self.recipe, plan, state.loss, left, time.monotonic())

    def _first_network(self, state: State, subgrid: Subgrid, limits: Limits) -> Network:
        plan, shape = state.plan, subgrid.shape(self.data.shape.channels)
        if state.learners and plan.start != "seed":
            last = state.learner.network
            network = last.carried_to(shape, classifier=last if plan.start == "last" else None)
            limits.require(network.architecture, self.arch, plan.learners_left)
            return network
        # Laid out for the whole image, so that every learner has the same stages and stride.
        options = replace(self.options, arch=self.arch, limits=limits)
        seed = fitting_seed(options, self.data.shape, len(self.data.classes), plan.learners_left)
        seed = replace(seed, input=shape)
        network = Network(seed).to(self.device)
        sample = self.data.train.sample(STATISTICS_PIXELS // (shape.height * shape.width))
        network.adapt_to(subgrid.cut(sample.inputs()))
        return network

    @cached_property
    def _seed_speed(self) -> tuple[Architecture, float]:
        """The seed network, and the images that it trains each second."""
        state = self.new_state(planned_epochs=1, seed=0)
        with seeded(0, self.device):
            full, budget = Subgrid.full(self.data.shape), Budget(None, math.inf, self.limits)
            trainer = self.start_learner(state, full, budget)
            seed, spent = trainer.learner.architecture, 0.0
            if seed.groups:
                trainer.learner.batch_size = min(128, len(self.data.train))
            for steps in range(5):
                if steps < FEWEST_TIMED_STEPS or spent < SPEED_TEST_SECONDS:
                    trainer.step()
                    spent = time.monotonic() - trainer.clock.started
        return seed, 1 / trainer.clock.seconds_per_image


def fitting_seed(options: TaskOptions, shape: Shape, classes: int, learners: int) -> Architecture:
    arch, limits = options.arch, options.limits
    assert arch is not None
    fits = limits.part(learners).allow
    architecture = seed_architecture(arch, shape, classes, fits, options.families)
    limits.require(architecture, arch, learners)
    return architecture
