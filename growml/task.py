"""A task: the data, seed network, recipe and device that one or many runs share."""

import math
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from random import Random

from growml.budget import FORWARD_SHARE, Budget, Deadline, expected_images
from growml.data.augment import Subgrid, to_inputs
from growml.data.dataset import Catalogue, Dataset
from growml.data.images import Shape
from growml.data.sources import Source
from growml.device import has_fast_bf16, keep_freed_memory, pick_device, seeded
from growml.errors import GrowmlError
from growml.events import Note, Report
from growml.networks.architecture import Architecture
from growml.networks.families import seed_architecture
from growml.networks.network import Network
from growml.state import State
from growml.training.learner import Learner
from growml.training.recipes import find_recipe
from growml.training.trainer import Trainer

# With fewer, no schedule can be said to have run.
FEWEST_STEPS = 20
STATISTICS_PIXELS = 1 << 19
LARGEST_IMAGE_SIZE = 2048


@dataclass(frozen=True, kw_only=True)
class TaskOptions:
    arch: str | None
    recipe: str
    max_params: int | None
    seed: int
    device: str
    image_size: int | None


class Task:
    def __init__(self, options: TaskOptions, data: Dataset) -> None:
        self.options = options
        self.recipe = find_recipe(options.recipe)
        self.arch = options.arch or self.recipe.default_arch
        self.device = pick_device(options.device)
        self.data = data.to(self.device)
        keep_freed_memory()

    def with_arch(self, arch: str | None) -> "Task":
        return Task(replace(self.options, arch=arch), self.data)

    def planned_epochs(self, seconds: float) -> float:
        """About how many epochs a run of this length will train."""
        params, rate = self._seed_speed
        images = expected_images(seconds, self.options.max_params, params, rate)
        return images / len(self.data.train)

    def shortest_run(self) -> float:
        """The seconds below which a run cannot train and validate even the seed network."""
        images = FEWEST_STEPS * self.recipe.batch_size(1)
        return (images + FORWARD_SHARE * len(self.data.validation)) / self._seed_speed[1]

    def start_learner(self, state: State, subgrid: Subgrid, left: Budget) -> Trainer:
        plan, count = state.plan, len(self.data.train)
        sharing = 1 if plan.handed_on else len(state.learners) + plan.learners_left
        epochs = state.planned_epochs / sharing
        learner = Learner(
            self._first_network(state, subgrid, left.max_params),
            subgrid,
            self.data,
            batch_size=max(2, min(self.recipe.batch_size(epochs * count), count)),
            grows_until=self.recipe.growth_window,
            planned_epochs=epochs,
        )
        if state.learners:
            learner.mirrors = state.learner.mirrors
        if state.learners and plan.start == "last":
            learner.confidence.copy_(state.learner.confidence)
        return Trainer(learner, self.recipe, plan, left, time.monotonic())

    def _first_network(self, state: State, subgrid: Subgrid, max_params: int | None) -> Network:
        plan, shape = state.plan, subgrid.shape(self.data.shape.channels)
        if state.learners and plan.start != "seed":
            last = state.learner.network
            network = last.carried_to(shape, classifier=last if plan.start == "last" else None)
            _check_fit(network.architecture, self.arch, max_params, plan.learners_left)
            return network
        seed = _seed(self.arch, shape, len(self.data.classes), max_params, plan.learners_left)
        network = Network(replace(seed, coarse=self.recipe.tuned_growth)).to(self.device)
        pixels = self.data.train.pixels
        sample = pixels[:: pixels[..., 0].numel() // STATISTICS_PIXELS + 1]
        network.adapt_to(subgrid.cut(to_inputs(sample)))
        return network

    @cached_property
    def _seed_speed(self) -> tuple[int, float]:
        """The seed network's parameters, and the images that it trains each second."""
        state = State(self.recipe.name, self.data, None, 1.0, Random(0))
        budget = Budget(None, math.inf, self.options.max_params)
        with seeded(0, self.device):
            trainer = self.start_learner(state, Subgrid.full(self.data.shape), budget)
            trainer.learner.batch_size = min(128, len(self.data.train))
            for _ in range(5):
                trainer.step()
        return trainer.learner.architecture.params, 1 / trainer.clock.seconds_per_image


def open_task(
    source: Source,
    options: TaskOptions,
    deadline: Deadline | None,
    report: Report,
    archs: Iterable[str | None] = (),
) -> Task:
    """Checks all that it can before it decodes the images. `archs` replace the options' own."""
    if not 0 <= options.seed < 2**32:
        raise GrowmlError(f"The seed must be from 0 to {2**32 - 1}, not {options.seed}.")
    if options.image_size is not None and not 1 <= options.image_size <= LARGEST_IMAGE_SIZE:
        raise GrowmlError(f"The image size must be from 1 to {LARGEST_IMAGE_SIZE} pixels.")
    recipe, device = find_recipe(options.recipe), pick_device(options.device)
    catalogue = Catalogue(source, options.image_size)
    classes = len(catalogue.classes)
    for arch in archs or [options.arch]:
        _seed(arch or recipe.default_arch, catalogue.shape, classes, options.max_params, 1)

    report(Note(f"Reading {len(catalogue):,} images of {classes} classes."))
    data = _load(catalogue, options.seed, deadline)
    channels, height, width = data.shape
    precision = "bfloat16" if has_fast_bf16(device) else "float32"
    report(
        Note(
            f"Training on {len(data.train):,} and validating on {len(data.validation):,}, "
            f"at {width}x{height}x{channels}, on {device} in {precision}."
        )
    )
    return Task(options, data)


def _seed(
    arch: str, shape: Shape, classes: int, max_params: int | None, learners: int
) -> Architecture:
    share = None if max_params is None else max_params // learners
    architecture = seed_architecture(arch, shape, classes, share)
    _check_fit(architecture, arch, max_params, learners)
    return architecture


def _check_fit(
    architecture: Architecture, name: str, max_params: int | None, learners: int
) -> None:
    if max_params is not None and (needed := architecture.params * learners) > max_params:
        subject = f"'{name}'" if learners == 1 else f"{learners} learners of '{name}'"
        raise GrowmlError(
            f"A budget of {max_params:,} parameters cannot hold {subject} on this data. "
            f"Allow at least {needed:,}."
        )


def _load(catalogue: Catalogue, seed: int, deadline: Deadline | None) -> Dataset:
    """Gives up as soon as the rate of decoding shows that it would outlast the deadline."""
    started, done = time.monotonic(), 0

    def on_decoded(images: int) -> None:
        nonlocal done
        done += images
        # The first moments say little about the rate.
        if deadline and (spent := time.monotonic() - started) > 1:
            deadline.require(spent * (len(catalogue) / done - 1), "read the images")

    return catalogue.load(seed, on_decoded)
