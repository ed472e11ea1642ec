"""Chooses settings. Each strategy learns from its own trials, so none is starved by another."""

from collections.abc import Sequence

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

from growml.study.results import TrialResult
from growml.study.spec import StrategySpec

# Trials at random settings before the sampler starts to model the results.
RANDOM_TRIALS = 6


def distributions(strategy: StrategySpec) -> dict[str, BaseDistribution]:
    return {
        key: IntDistribution(int(span.low), int(span.high), log=span.log)
        if span.whole
        else FloatDistribution(span.low, span.high, log=span.log)
        for key, span in strategy.search.items()
    }


class Sampler:
    def __init__(self, strategy: StrategySpec, trials: Sequence[TrialResult], seed: int) -> None:
        self.started = len(trials)
        self._strategy = strategy
        self._space = distributions(strategy)
        # The same seed would repeat the first trials after a resume.
        seed = (seed + 1000 * self.started) % 2**32
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_TRIALS)
        self._study = optuna.create_study(sampler=sampler, directions=["maximize", "minimize"])
        for trial in trials:
            self.learn(trial)

    def choose(self) -> dict[str, float]:
        """The defaults come first."""
        self.started += 1
        if self.started == 1 or not self._space:
            return self._strategy.settings
        asked = self._study.ask(self._space)
        self._study.tell(asked, state=TrialState.FAIL)  # `learn` adds its result
        return self._strategy.settings | asked.params

    def learn(self, trial: TrialResult) -> None:
        if trial.state in ("complete", "pruned"):
            params = {key: trial.settings[key] for key in self._space}
            self._study.add_trial(
                optuna.trial.create_trial(
                    params=params, distributions=self._space, values=trial.point[::-1]
                )
            )
