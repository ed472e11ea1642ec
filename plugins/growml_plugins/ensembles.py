"""What the ensemble plugins share, and the plain ensemble that boosting is measured against."""

from functools import partial

from growml import Learner, LearnerPlan, Plugin, State, UpdateRule, Values, hookimpl, setting

ENSEMBLE = "how an ensemble's learners start and are combined"
MOST_LEARNERS = 100
WEIGHT_DECAY = 1e-4


class EnsemblePlugin(Plugin):
    decides = (ENSEMBLE,)

    rate: float = setting("The paper recipe's learning rate for Adam.", 1e-4, limits=(1e-9, 1))
    _on_adam: bool = False

    @hookimpl(trylast=True)  # a growth plugin's own optimiser goes first
    def update_rule(self, state: State, default: UpdateRule) -> UpdateRule | None:
        self._on_adam = state.recipe == "paper"
        return partial(adam, self.rate) if self._on_adam else None


class ECNN(EnsemblePlugin):
    """Trains independent learners and averages them."""

    learners: int = setting(
        "The size of the ensemble.", 4, paper=Values(10), limits=(1, MOST_LEARNERS), divides=True
    )

    @hookimpl
    def plan_learner(self, state: State) -> LearnerPlan:
        return LearnerPlan(learners_left=self.learners - len(state.learners))

    @hookimpl
    def combine_learners(self, state: State) -> list[float]:
        members = [*(bool(coefficient) for coefficient in state.coefficients), True]
        return [member / sum(members) for member in members]


def adam(rate: float, learner: Learner) -> None:
    """Each weight counts its own steps, so that those added by growth start as the first did."""
    for name, weight in learner.network.named_parameters():
        if weight.grad is None:
            continue
        gradient = weight.grad.add(weight, alpha=WEIGHT_DECAY)
        mean, square, steps = (
            learner.slots.get(name, slot, weight) for slot in ("velocity", "square", "steps")
        )
        steps += 1
        mean.lerp_(gradient, 0.1 / (1 - 0.9**steps))
        square.lerp_(gradient.square(), 0.001 / (1 - 0.999**steps))
        weight.addcdiv_(mean, square.sqrt() + 1e-8, value=-rate * learner.pace)
