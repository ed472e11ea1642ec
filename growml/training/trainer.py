"""Runs one learner's steps and growth. Only this class changes a learner."""

import math
import time
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from growml.budget import FEWEST_TIMED_STEPS, Budget, Clock, images_needed
from growml.data.augment import augmented
from growml.device import Queue
from growml.errors import GrowmlError
from growml.networks.architecture import Architecture, Proposal, Shorten
from growml.networks.growth import grow
from growml.networks.new_units import NewUnits, new_units
from growml.training.affording import affordable_part
from growml.training.batches import Batches
from growml.training.flips import TEST_AT, harmless_flips
from growml.training.learner import Check, Learner, LearnerPlan, Loss, UpdateRule
from growml.training.objective import Objective
from growml.training.recipes import Recipe
from growml.training.recording import OnceSteady, Passes

# The validation images join the training at this progress, in a run that repeats its own.
JOINS_AT, EPOCHS_BEFORE_JOINING = 0.9, 2


class Trainer:
    def __init__(
        self,
        learner: Learner,
        recipe: Recipe,
        plan: LearnerPlan,
        loss: Loss,
        left: Budget,
        started: float,
    ) -> None:
        """`left` is the budget, as of `started`, for this learner and all those after it."""
        self.learner = learner
        own = left.part(plan.learners_left, plan.share, started)
        self.clock = Clock(own, len(learner.data.validation), started)
        learner.width_step = own.limits.width_step if recipe.tuned_growth else 1
        # The epochs from one check to the next.
        self.interval = math.inf
        self.update: UpdateRule = recipe.update
        self.ending = "epoch budget" if left.deadline is None else "time budget"
        self.left = left
        # The learner's outputs on the validation images, from before it trained on any of them.
        self.validation_scores: Tensor | None = None
        self._recipe = recipe
        self._plan = plan
        self._horizon = (left if plan.handed_on else self.clock.budget).deadline
        self._growth_ended: tuple[float, float] | None = None
        self._batches = Batches(learner, plan.keep_chance)
        self._passes, self._queue = Passes(), Queue(learner.confidence.device)
        self._objective = Objective(loss, learner.data, recipe.label_smoothing)
        self._right = learner.confidence.new_zeros(())
        self._steps_since_check = self._flip_tests = 0
        self.batch_accuracy = learner.confidence.new_zeros(())

    @property
    def done(self) -> float:
        """The share of the whole run's budget that is spent."""
        return 1 - self.left.share + self.learner.progress * self.clock.budget.share

    def steps(self) -> Iterator[None]:
        """Trains one batch for each item, until the schedule ends."""
        learner = self.learner
        while (progress := self.clock.progress(self.validation_scores is not None)) < 1:
            learner.progress = progress
            if progress >= learner.grows_until:
                self.end_growth()
            learner.pace = self._recipe.pace(learner, self._scheduled, self._growth_ended)
            if learner.pace == 0:
                self.ending = "schedule complete"
                break
            self._test_flips()
            if self._validation_joins():
                self.validate()
            self.step()
            yield

    def step(self) -> None:
        learner = self.learner
        self.clock.start_step()
        regime = self._recipe.regime(learner)
        batch = self._batches.draw(regime.skipped, self.validation_scores is not None)
        inputs = augmented(batch.pixels, learner.subgrid, regime.augmentation, batch.flipped)
        scores = self._passes(learner.network, inputs)
        self._objective(scores, batch, 0 if self._plan.loss else regime.guessed).backward()
        with torch.no_grad():
            self.update(learner)
            self._record(scores[: len(batch.index)], batch.index)
        if learner.flips and learner.flips[0]:
            learner.network.ignore_mirroring()
        learner.network.zero_grad()
        self._queue.keep_up()
        self.clock.finish_step(len(inputs))
        learner.epochs = self.clock.images / len(learner.data.train)

    def start_check(self) -> bool:
        """Opens a check if the learner is growing, one is due, and its speed is known."""
        learner = self.learner
        last = learner.checks[-1].epochs if learner.checks else 0
        due = learner.growing and learner.epochs >= last + self.interval
        if not due or self._steps_since_check < FEWEST_TIMED_STEPS:
            return False
        self._refuse_divergence()
        learner.checks.append(Check(learner.epochs, float(self._right) / self._steps_since_check))
        self._right.zero_()
        self._steps_since_check = 0
        return True

    def grow(self, proposal: Proposal, initialise: Callable[[NewUnits], None]) -> Proposal | None:
        """Applies as much of the proposal as the budgets allow, and returns that part."""
        learner, tuned = self.learner, self._recipe.tuned_growth
        before = learner.architecture
        if (part := affordable_part(before, proposal, learner.width_step, self._fits)) is None:
            return None
        inputs = learner.subgrid.cut(learner.data.train.sample(64).inputs()) if tuned else None
        learner.network, learner.slots = grow(learner.network, learner.slots, part, inputs)
        learner.checks[-1] = replace(learner.checks[-1], growth=(*learner.checks[-1].growth, part))
        if not isinstance(part, Shorten):
            with new_units(learner.network, before, part) as new:
                initialise(new)
        self.clock.slow_down(learner.architecture.work / before.work)
        return part

    def end_growth(self) -> None:
        if self.learner.growing:
            self.learner.growing = False
            self._growth_ended = (self._scheduled, self.learner.epochs)
            self._plan_again()

    def validate(self) -> Tensor:
        """Scores the validation images, once. Any later steps also train on them."""
        if self.validation_scores is None:
            self.validation_scores = self.learner.exact_scores(self.learner.data.validation)
        return self.validation_scores

    def finish(self) -> None:
        self._refuse_divergence()
        self.end_growth()
        self.learner.network.eval()
        self.learner.slots.tensors.clear()
        self._passes, self.learner.recorded_update = Passes(), OnceSteady()
        self.learner.finished = True

    def state(self) -> dict[str, Any]:
        """What a checkpoint needs beside the learner."""
        return {
            "clock": (self.clock.images, self.clock.seconds_per_image),
            "batches": (self._batches.waiting, self._batches.mirror_next),
            "tally": (self._right, self._steps_since_check, self.batch_accuracy),
            "growth_ended": self._growth_ended,
            "flip_tests": self._flip_tests,
            "guesses": (self._objective.guesses.kept, self._objective.guesses.chances),
            "validated": (self.validation_scores, self._batches.waiting_to_join),
        }

    def load_state(self, state: dict[str, Any]) -> None:
        self.clock.images, self.clock.seconds_per_image = state["clock"]
        self._batches.waiting, self._batches.mirror_next = state["batches"]
        self._right, self._steps_since_check, self.batch_accuracy = state["tally"]
        self._growth_ended = state["growth_ended"]
        self._flip_tests = state["flip_tests"]
        if "guesses" in state:  # from format 3
            self._objective.guesses.kept, self._objective.guesses.chances = state["guesses"]
        if "validated" in state:  # from format 4
            self.validation_scores, self._batches.waiting_to_join = state["validated"]

    def leaves_time(self, planning_seconds: float) -> bool:
        """Whether there is still time to plan and validate another learner."""
        needed = planning_seconds + self.clock.validation_seconds
        return self.left.deadline is None or time.monotonic() + needed < self.left.deadline

    def budget_left(self) -> Budget:
        """For the learners after this one."""
        clock = self.clock
        return self.left.less(clock.images, self.learner.architecture, clock.budget.share)

    @property
    def _scheduled(self) -> float:
        """The progress through the learning rate's schedule."""
        start, end = self._plan.schedule
        return start + (end - start) * self.learner.progress

    def _fits(self, architecture: Architecture) -> bool:
        slowdown = architecture.work / self.learner.architecture.work
        horizon = self._horizon if self._recipe.tuned_growth else None
        images = images_needed(architecture.weights, len(self.learner.data.train))
        in_time = self.clock.can_show(images, slowdown, horizon)
        return in_time and self.clock.budget.limits.allow(architecture)

    def _plan_again(self) -> None:
        """The first plan had to guess the network's final size, and its speed at that size."""
        # Learners that hand their weights on keep to one plan.
        if not self._plan.handed_on and (images := self.clock.expected_images()):
            self.learner.planned_epochs = images / len(self.learner.data.train)

    def _test_flips(self) -> None:
        """Not before the second pass, as flipping adds nothing to an image's first showing."""
        learner, passed = self.learner, bisect_right(TEST_AT, self.learner.progress)
        if learner.flips is None and passed > self._flip_tests and learner.epochs >= 1:
            self._flip_tests = passed
            if flips := harmless_flips(learner, last_chance=passed == len(TEST_AT)):
                learner.flips = flips[0], flips[1] and self._recipe.turns_over

    def _validation_joins(self) -> bool:
        learner = self.learner
        # An ensemble still needs them for its coefficients, and a plugin's loss cannot take them.
        alone = self.clock.budget.share == 1 and self._plan.loss is None
        allowed = alone and self._recipe.learns_validation and learner.data.spares_validation
        return allowed and learner.progress >= JOINS_AT and learner.epochs >= EPOCHS_BEFORE_JOINING

    def _record(self, scores: Tensor, index: Tensor) -> None:
        labels = self.learner.data.train.labels[index]
        # Where two passes meet, an image can come twice, and a GPU would keep either result.
        probabilities = scores.softmax(1)[(index[:, None] == index).byte().argmax(1)]
        self._objective.guesses.update(index, probabilities)
        self.learner.confidence[index] = probabilities.gather(1, labels[:, None])[:, 0]
        right = (scores.argmax(1) == labels).float().mean()
        self._right += right
        self.batch_accuracy.lerp_(right, max(0.05, len(index) / (self.clock.images + len(index))))
        self._steps_since_check += 1

    def _refuse_divergence(self) -> None:
        if not all(weight.isfinite().all() for weight in self.learner.network.parameters()):
            raise GrowmlError(
                f"Training diverged by epoch {self.learner.epochs:.2f}: the weights are no longer "
                "finite. Move the plugins' settings closer to their defaults."
            )
