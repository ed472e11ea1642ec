"""A typed face on pluggy, which fills in each hook's default and checks the answers."""

import math
from collections.abc import Mapping, Sequence

import pluggy

from growml import hookspecs
from growml.data.augment import Subgrid
from growml.errors import GrowmlError
from growml.networks.architecture import Deepen, Proposal, Shorten, Widen
from growml.plugin.settings import Plugin
from growml.state import State, Stop
from growml.training.learner import LearnerPlan
from growml.training.trainer import Trainer

DEFAULT_CHECKS = 20


class Hooks:
    def __init__(self, plugins: Mapping[str, Plugin], state: State) -> None:
        manager = pluggy.PluginManager("growml")
        manager.add_hookspecs(hookspecs)
        try:
            for name in reversed(list(plugins)):  # pluggy calls the last one first
                manager.register(plugins[name], name)
            manager.check_pending()
        except pluggy.PluginValidationError as error:
            raise GrowmlError(f"A plugin does not match growml.hookspecs: {error}") from error
        self.plugins = plugins
        self._call = manager.hook
        self._state = state

    def select_features(self) -> Subgrid:
        full = Subgrid.full(self._state.data.shape)
        subgrid: Subgrid = self._call.select_features(state=self._state) or full
        for lines, known in ((subgrid.rows, full.rows), (subgrid.columns, full.columns)):
            if not lines or list(lines) != sorted(set(lines) & set(known)):
                raise GrowmlError(
                    f"select_features must give ascending lines from 0 to {known[-1]}, not {lines}."
                )
        return subgrid

    def plan_learner(self) -> LearnerPlan:
        plan: LearnerPlan = self._call.plan_learner(state=self._state) or LearnerPlan()
        chance, images = plan.keep_chance, len(self._state.data.train)
        if plan.learners_left < 1 or not 0 < (plan.share or 0.5) < 1:
            raise GrowmlError("plan_learner must leave 1 learner or more, and a share below 1.")
        if chance is not None and not (chance.shape == (images,) and chance.max() > 0):
            raise GrowmlError(f"plan_learner must give {images} keep chances, not all zero.")
        return plan

    def equip(self, trainer: Trainer) -> None:
        """Gives the newest learner's trainer its update rule and its interval between checks."""
        state, default = self._state, trainer.update
        trainer.update = self._call.update_rule(state=state, default=default) or default
        interval = self._call.check_interval(state=state)
        trainer.interval = interval or state.learner.planned_epochs / DEFAULT_CHECKS

    def stop_criterion(self, scope: str) -> str:
        """The reasons to stop, or an empty string."""
        stops: list[Stop] = self._call.stop_criterion(state=self._state)
        return "; ".join(stop.reason for stop in stops if stop.scope == scope)

    def propose_growth(self) -> list[Proposal]:
        answers: list[Sequence[Proposal]] = self._call.propose_growth(state=self._state)
        proposals = [proposal for answer in answers for proposal in answer]
        for proposal in proposals:
            try:
                self._state.learner.architecture.grown(proposal)
            except ValueError as error:
                raise GrowmlError(f"A plugin proposed {proposal}, but {error}.") from error
        return sorted(proposals, key=lambda each: (Shorten, Widen, Deepen).index(type(each)))

    def combine_learners(self) -> list[float]:
        count = len(self._state.learners)
        answer = self._call.combine_learners(state=self._state)
        weights = [1 / count] * count if answer is None else [float(each) for each in answer]
        if len(weights) != count or not all(map(math.isfinite, weights)) or not any(weights):
            raise GrowmlError(
                f"combine_learners must give {count} finite numbers, not all zero: {answer}."
            )
        return weights
