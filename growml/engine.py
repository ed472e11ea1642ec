"""The one loop. A single network is an ensemble of one, so growth and boosting compose."""

import time
from collections.abc import Callable

from growml.budget import Budget
from growml.plugin.hooks import Hooks
from growml.state import State
from growml.task import Task
from growml.training.learner import accuracy
from growml.training.trainer import Trainer
from growml.watch import Watch

INTERRUPTED = "interrupted"


def run(
    task: Task,
    state: State,
    hooks: Hooks,
    watch: Watch,
    start: Budget | Trainer,
    should_stop: Callable[[Trainer], bool],
) -> str:
    """Trains the learners into `state`, and returns why it stopped.

    It starts from a budget, or goes on with a restored trainer. `should_stop` is asked after every
    step, when the state is fit for a checkpoint.
    """
    state.deadline = (start.left if isinstance(start, Trainer) else start).deadline
    while True:
        planning_from = time.monotonic()
        trainer = start if isinstance(start, Trainer) else _begin(task, state, hooks, watch, start)
        for _ in trainer.steps():
            watch.step(trainer)
            if trainer.start_check():
                _check(trainer, hooks, watch)
            if should_stop(trainer):
                trainer.ending = INTERRUPTED
                break
        trainer.finish()

        state.validation_scores.append(trainer.validate())
        proposed = hooks.combine_learners()
        state.coefficients = _best_of(proposed, state) if task.recipe.drops_learners else proposed
        watch.learner_finished()

        if trainer.ending == INTERRUPTED:
            return INTERRUPTED
        if reason := hooks.stop_criterion("ensemble"):
            return reason
        planning = max(0.0, trainer.clock.started - planning_from)
        if state.plan.learners_left == 1 or not trainer.leaves_time(planning):
            return trainer.ending
        start = trainer.budget_left()


def _begin(task: Task, state: State, hooks: Hooks, watch: Watch, left: Budget) -> Trainer:
    state.plan = hooks.plan_learner()
    trainer = task.start_learner(state, hooks.select_features(), left)
    state.learners.append(trainer.learner)
    hooks.equip(trainer)
    watch.learner_started()
    return trainer


def _check(trainer: Trainer, hooks: Hooks, watch: Watch) -> None:
    if reason := hooks.stop_criterion("growth"):
        watch.growth_stopped(reason)
        trainer.end_growth()
        return
    for proposal in hooks.propose_growth():
        if applied := trainer.grow(proposal, hooks.initialise_units):
            watch.grew(applied)


def _best_of(proposed: list[float], state: State) -> list[float]:
    """Drops the newest learner, or all the others, unless the ensemble is better with both."""
    if not state.coefficients:
        return proposed
    without, alone = [*state.coefficients, 0.0], [0.0] * len(state.coefficients) + [1.0]
    labels = state.data.validation.labels
    return max(without, alone, proposed, key=lambda c: accuracy(state.ensemble_scores(c), labels))
