"""Turns a request into a study's specification: its budgets, strategies and search ranges."""

import math
from collections import Counter
from collections.abc import Mapping
from uuid import uuid4

from growml.budget import Deadline
from growml.defaults import DEFAULT_TRIAL_SECONDS, DEFAULT_TRIALS
from growml.errors import GrowmlError
from growml.fitting import check_length
from growml.plugin.settings import Number, OfBudget
from growml.plugin.strategy import Strategy, find_all, parse_settings
from growml.study.request import Request, StrategyRequest
from growml.study.spec import Range, StrategySpec, StudySpec
from growml.task import Task

# Choosing a trial's settings and storing its result.
BOOKKEEPING_SECONDS = 0.2
# A worker process imports torch before its first trial.
WORKER_START_SECONDS = 3.0

# A study's strategies, by the names that it gives them.
Strategies = dict[str, Strategy]


class Design:
    def __init__(self, request: Request, scale: float) -> None:
        """Checks all that needs no data. `scale` multiplies the length of every trial."""
        check_length(request.trial_time, request.epochs)
        if not 0 < scale < math.inf:
            raise GrowmlError(f"The scale must be above 0, not {scale:g}.")
        self._request, self._scale = request, scale
        strategies = [Strategy(find_all(each.plugins)) for each in request.strategy]
        parse_settings(request.set, strategies)
        _parse_ranges(request.search, strategies)
        self._strategies = [
            _StrategyDesign(request, asked, strategy, scale)
            for asked, strategy in zip(request.strategy, strategies, strict=True)
        ]
        name, count = Counter(each.name for each in self._strategies).most_common(1)[0]
        if count > 1:
            raise GrowmlError(f"Two strategies are called '{name}'. Drop one, or name them apart.")
        self.strategies = {each.name: each.strategy for each in self._strategies}
        self.archs = [each.arch for each in self._strategies]
        timed = request.time and (request.trial_time or request.epochs)
        self.trials = DEFAULT_TRIALS if request.trials is None and not timed else request.trials

    @property
    def rough_trial_seconds(self) -> float | None:
        """Enough to choose the image size by, before there is data to time."""
        request = self._request
        if request.epochs:
            return None
        if request.time and self.trials and not request.trial_time:
            return request.time / (self.trials * len(self._strategies))
        return self._scale * (request.trial_time or DEFAULT_TRIAL_SECONDS)

    def spec(
        self, task: Task, data: str | None, workers: int, deadline: Deadline | None
    ) -> StudySpec:
        request = self._request
        tasks = {arch: task.for_trial(arch) for arch in self.archs}
        seconds = None
        if not request.epochs:
            shortest = max(each.shortest_run() for each in tasks.values())
            seconds = self._trial_seconds(shortest, workers, deadline)
        return StudySpec(
            id=uuid4().hex,
            data=data,
            fingerprint=task.data.fingerprint,
            validation_images=len(task.data.validation),
            recipe=request.recipe,
            max_params=request.max_params,
            max_macs=request.max_macs,
            max_latency=request.max_latency,
            seed=request.seed,
            image_size=max(task.data.shape[1:]),
            strategies=[
                each.spec(tasks[each.arch].planned_epochs(seconds) if seconds else each.epochs)
                for each in self._strategies
            ],
            trials=self.trials,
            time=request.time,
            trial_seconds=seconds,
            workers=workers,
        )

    def _trial_seconds(self, shortest: float, workers: int, deadline: Deadline | None) -> float:
        asked = self._request.trial_time
        starting = WORKER_START_SECONDS * (workers > 1)
        if asked is None and deadline and self.trials:
            total = self.trials * len(self._strategies)
            rounds = math.ceil(total / workers)
            needed = starting + rounds * (shortest + BOOKKEEPING_SECONDS)
            deadline.require(needed, f"run {total} trials")
            return (deadline.seconds_left - starting) / rounds - BOOKKEEPING_SECONDS
        if asked is None:
            return max(DEFAULT_TRIAL_SECONDS * self._scale, 2 * shortest)
        if (asked := asked * self._scale) < shortest:
            raise GrowmlError(
                f"A trial of {asked:g}s is too short for this data. "
                f"Allow at least {2 * shortest:.1f}s."
            )
        if deadline:
            deadline.require(starting + asked + BOOKKEEPING_SECONDS, f"run a trial of {asked:g}s")
        return asked


class _StrategyDesign:
    def __init__(
        self, request: Request, asked: StrategyRequest, strategy: Strategy, scale: float
    ) -> None:
        if asked.epochs and not request.epochs:
            raise GrowmlError("A strategy can have its own epochs only if the study has epochs.")
        # Instances of one plugin with different settings are different strategies.
        made_with = "".join(f" {key}={value}" for key, value in strategy.pinned.items())
        self.name = asked.name or strategy.name + made_with
        self.arch = asked.arch or request.arch
        self.epochs = scale * (asked.epochs or request.epochs or 0)
        self.strategy, self._recipe, self._scale = strategy, request.recipe, scale

        own = strategy.settings.keys()
        shared = {key: request.set[key] for key in request.set if key in own - asked.search.keys()}
        self._given = strategy.pinned | shared | asked.set
        parsed = parse_settings(self._given, [strategy])
        self._pinned = {key: self._scaled(key, value) for key, value in parsed.items()}
        ranges = {key: ends for key, ends in request.search.items() if key in own} | asked.search
        self._ranges = _parse_ranges(ranges, [strategy])

    def spec(self, planned_epochs: float) -> StrategySpec:
        strategy = self.strategy
        settings = strategy.resolve(self._pinned, self._recipe, planned_epochs)
        epochs = strategy.learner_epochs(self._pinned, self._recipe, planned_epochs)
        search = {}
        for key, setting in strategy.settings.items():
            declared = setting.values(self._recipe).search
            if key in self._pinned or not (key in self._ranges or declared):
                continue
            # A declared range takes in the default, so that the first trial can use it.
            ends = [self._scaled(key, end) for end in self._ranges.get(key, ())]
            ends = ends or [*(declared or ()), settings[key]]
            low, *_, high = sorted(setting.resolve(end, epochs) for end in ends)
            search[key] = Range(low, high, setting.log and low > 0, setting.whole)
            settings[key] = min(max(settings[key], low), high)
        return StrategySpec(
            name=self.name,
            plugins=strategy.name,
            versions=strategy.versions,
            arch=self.arch,
            settings=settings,
            pinned={
                key: self._given[key] if isinstance(value, OfBudget) else value
                for key, value in self._pinned.items()
            },
            search=search,
            planned_epochs=planned_epochs,
            shares_of={key: epochs for key, each in strategy.settings.items() if each.in_epochs},
            sources=strategy.sources,
        )

    def _scaled(self, key: str, value: Number) -> Number:
        if isinstance(value, OfBudget) or not self.strategy.settings[key].in_epochs:
            return value
        return value * self._scale


def _parse_ranges(
    ranges: Mapping[str, tuple[float | str, float | str]], strategies: list[Strategy]
) -> dict[str, list[Number]]:
    return {
        key: [parse_settings({key: end}, strategies)[key] for end in ends]
        for key, ends in ranges.items()
    }
