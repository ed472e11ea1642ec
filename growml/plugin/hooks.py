"""A typed face on pluggy. It fills in each hook's default, and names the plugin behind a fault."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import wraps
from types import SimpleNamespace
from typing import Any

import pluggy

from growml import hookspecs
from growml.data.augment import Subgrid
from growml.errors import GrowmlError
from growml.networks.architecture import Deepen, Proposal, Shorten, Widen
from growml.networks.new_units import NewUnits
from growml.plugin.answers import CHECKS
from growml.plugin.checks import described, hook_name, hooks_of
from growml.plugin.settings import Plugin
from growml.state import State, Stop
from growml.training.learner import LearnerPlan
from growml.training.trainer import Trainer

DEFAULT_CHECKS = 20


class Hooks:
    def __init__(self, plugins: Mapping[str, Plugin], state: State) -> None:
        self.plugins = plugins
        self._state = state
        manager = pluggy.PluginManager("growml")
        manager.add_hookspecs(hookspecs)
        for name in reversed(list(plugins)):  # pluggy calls the last one first
            methods = hooks_of(plugins[name]).items()
            guarded = {key: self._guarded(name, hook_name(key, m), m) for key, m in methods}
            manager.register(SimpleNamespace(**guarded), name)
        self._callers = manager.hook

    def select_features(self) -> Subgrid:
        return self._ask("select_features") or Subgrid.full(self._state.data.shape)

    def plan_learner(self) -> LearnerPlan:
        return self._ask("plan_learner") or LearnerPlan()

    def equip(self, trainer: Trainer) -> None:
        """Gives the newest learner's trainer its update rule and its interval between checks."""
        trainer.update = self._ask("update_rule", default=trainer.update) or trainer.update
        interval = self._ask("check_interval")
        trainer.interval = interval or trainer.learner.planned_epochs / DEFAULT_CHECKS

    def stop_criterion(self, scope: str) -> str:
        """The reasons to stop, or an empty string."""
        stops: list[Stop] = self._ask("stop_criterion")
        return "; ".join(stop.reason for stop in stops if stop.scope == scope)

    def propose_growth(self) -> list[Proposal]:
        answers: list[Sequence[Proposal]] = self._ask("propose_growth")
        proposals = [proposal for answer in answers for proposal in answer]
        return sorted(proposals, key=lambda each: (Shorten, Widen, Deepen).index(type(each)))

    def initialise_units(self, new: NewUnits) -> None:
        self._ask("initialise_units", new=new)

    def combine_learners(self) -> list[float]:
        count = len(self._state.learners)
        return self._ask("combine_learners") or [1 / count] * count

    def _ask(self, hook: str, **arguments: Any) -> Any:
        caller = getattr(self._callers, hook)
        answer = caller(state=self._state, **arguments)
        outermost = caller.get_hookimpls()[-1:]
        if not any(each.wrapper or each.hookwrapper for each in outermost):
            return answer
        # A wrapper may have changed the answers since they were checked.
        name = outermost[0].plugin_name
        if caller.spec.opts["firstresult"]:
            return self._checked(name, hook, answer)
        return [self._checked(name, hook, each) for each in answer or () if each is not None]

    def _checked(self, name: str, hook: str, answer: Any) -> Any:
        try:
            return None if answer is None else CHECKS[hook](answer, self._state)
        except (ValueError, TypeError) as error:
            raise GrowmlError(f"Plugin '{name}': {hook} {error}.") from error

    def _guarded(self, name: str, hook: str, method: Any) -> Any:
        if method.growml_impl["wrapper"] or method.growml_impl["hookwrapper"]:
            return method

        @wraps(method)
        def call(*arguments: Any) -> Any:
            with _blaming(name, hook, method.__module__):
                answer = method(*arguments)
                if inspect.isgenerator(answer):
                    answer = list(answer)
            answer = self._checked(name, hook, answer)
            if hook == "update_rule" and answer:
                return _blaming(name, "its update rule", method.__module__)(answer)
            return answer

        return call


@contextmanager
def _blaming(name: str, where: str, module: str) -> Iterator[None]:
    try:
        yield
    except (GrowmlError, MemoryError):
        raise
    except Exception as error:
        message = f"Plugin '{name}' failed in {where}: {described(error, module)}."
        raise GrowmlError(message) from error
