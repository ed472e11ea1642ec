"""The growth paper's two naive ways to add filters (its Table 2)."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from growml import Layer, OfBudget, Plugin, State, Stop, Values, Widen, hookimpl, setting


class Baseline(Plugin, ABC):
    decides = ("the widths",)

    J: float = setting(
        "Epochs between growth steps.",
        OfBudget(0.03),
        search=(OfBudget(0.01), OfBudget(0.12)),
        paper=Values(OfBudget(0.1, at_most=30), (OfBudget(0.05), OfBudget(0.2))),
        limits=(1e-4, 1e6),
        log=True,
    )
    gain: float = setting(
        "Growth stops when a step gains fewer points of validation accuracy.",
        1.0,
        limits=(-100, 100),
    )
    _accuracy_before: float = 0.0

    @abstractmethod
    def choose(self, layers: Sequence[Layer], state: State) -> Sequence[Layer]:
        """The layers to double now."""

    @hookimpl
    def check_interval(self, state: State) -> float:
        return self.J

    @hookimpl
    def stop_criterion(self, state: State) -> Stop | None:
        learner = state.learner
        if learner.finished:
            return None
        accuracy = learner.validation_accuracy()
        gain, self._accuracy_before = 100 * (accuracy - self._accuracy_before), accuracy
        if len(learner.checks) > 1 and gain < self.gain:
            return Stop(f"the last step gained {gain:.1f} points", "growth")
        return None

    @hookimpl
    def propose_growth(self, state: State) -> list[Widen]:
        layers = [group[0] for group in state.learner.architecture.groups]
        return [Widen(layer.name, 2 * layer.width) for layer in self.choose(layers, state)]


class Random(Baseline):
    """Doubles a random half of the layers every J epochs."""

    def choose(self, layers: Sequence[Layer], state: State) -> Sequence[Layer]:
        return state.random.sample(layers, (len(layers) + 1) // 2)


class Order(Baseline):
    """Doubles the lower and the upper half of the layers in turn, every J epochs."""

    def choose(self, layers: Sequence[Layer], state: State) -> Sequence[Layer]:
        middle = (len(layers) + 1) // 2
        lower, upper = layers[:middle], layers[middle:]
        return lower if len(state.learner.checks) % 2 or not upper else upper
