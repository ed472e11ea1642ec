"""The one loop. A single network is an ensemble of one, so growth and boosting compose."""

from collections.abc import Mapping

from growml.budget import Budget
from growml.plugin.hooks import Hooks
from growml.plugin.settings import Plugin
from growml.state import State
from growml.task import Task
from growml.training.learner import accuracy
from growml.training.trainer import Trainer
from growml.watch import Watch


def run(
    task: Task, state: State, plugins: Mapping[str, Plugin], budget: Budget, watch: Watch
) -> str:
    """Trains the learners into `state`, and returns why it stopped."""
    hooks = Hooks(plugins, state)
    validation = state.data.validation
    while True:
        state.plan = hooks.plan_learner()
        trainer = task.start_learner(state, hooks.select_features(), budget)
        state.learners.append(trainer.learner)
        watch.learner_started()
        _train(trainer, hooks, watch)

        state.validation_scores.append(trainer.learner.exact_scores(validation.pixels))
        proposed = hooks.combine_learners()
        state.coefficients = _best_of(proposed, state) if task.recipe.drops_learners else proposed
        watch.learner_finished()
        budget = trainer.budget_left()

        if reason := hooks.stop_criterion("ensemble"):
            return reason
        if state.plan.learners_left == 1:
            return trainer.ending


def _train(trainer: Trainer, hooks: Hooks, watch: Watch) -> None:
    trainer.update = hooks.update_rule(trainer.update)
    interval = hooks.check_interval()
    for _ in trainer.steps():
        watch.step(trainer)
        if not (trainer.learner.growing and trainer.start_check(interval)):
            continue
        if reason := hooks.stop_criterion("growth"):
            watch.growth_stopped(reason)
            trainer.end_growth()
            continue
        for proposal in hooks.propose_growth():
            if applied := trainer.grow(proposal):
                watch.grew(applied)
    trainer.finish()


def _best_of(proposed: list[float], state: State) -> list[float]:
    """Drops the newest learner, or all the others, unless the ensemble is better with both."""
    if not state.coefficients:
        return proposed
    without, alone = [*state.coefficients, 0.0], [0.0] * len(state.coefficients) + [1.0]
    labels = state.data.validation.labels
    return max(without, alone, proposed, key=lambda c: accuracy(state.ensemble_scores(c), labels))
