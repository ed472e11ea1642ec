"""The one loop. A single network is an ensemble of one, so growth and boosting compose."""

from collections.abc import Mapping

from growml.budget import Budget
from growml.events import Report
from growml.plugin.hooks import Hooks
from growml.plugin.settings import Plugin
from growml.state import State
from growml.task import Task
from growml.training.trainer import Trainer
from growml.watch import Watch


def run(
    task: Task, state: State, plugins: Mapping[str, Plugin], budget: Budget, report: Report
) -> str:
    """Trains the learners into `state`, and returns why it stopped."""
    hooks = Hooks(plugins, state)
    watch = Watch(state, report)
    validation = state.data.validation
    while True:
        subgrid = hooks.select_features()
        plan = hooks.plan_learner()
        trainer = task.start_learner(state, subgrid, plan, budget)
        state.learners.append(trainer.learner)
        _train(trainer, hooks, watch)

        state.validation_scores.append(trainer.learner.scores(validation.pixels))
        state.coefficients = hooks.combine_learners()
        watch.learner_finished()
        budget = budget.less(trainer.clock.images, trainer.learner.architecture.params)

        if reason := hooks.stop_criterion("ensemble"):
            return reason
        if plan.learners_left == 1:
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
