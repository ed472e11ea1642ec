"""Is this strategy better than that one, at my budget?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from statistics import fmean, stdev
from typing import TYPE_CHECKING

import pandas as pd

from growml import files
from growml.errors import GrowmlError
from growml.events import History, Report, ignore
from growml.study import measures
from growml.study.artifacts import Artifacts
from growml.study.database import connected
from growml.study.reading import read_study
from growml.study.results import StudyResult, TrialResult, pareto_front
from growml.units import parse_count

if TYPE_CHECKING:
    from growml.data.sources import Source
    from growml.plugin.strategy import Plugins


@dataclass(frozen=True)
class Entry:
    """One strategy of one study."""

    label: str
    study: StudyResult
    trials: list[TrialResult]
    front: list[TrialResult]
    # Its most accurate trial within the largest budget, and that trial's history.
    best: TrialResult | None
    history: History | None
    # The validation accuracies of the best trial's settings under other seeds.
    reruns: Sequence[float] = ()

    @property
    def accuracy(self) -> float:
        return fmean(self.reruns) if self.reruns else self.best.point[1] if self.best else math.nan


@dataclass(frozen=True)
class Comparison:
    # A row for each strategy. Accuracies are fractions, and NaN where no trial fits.
    table: pd.DataFrame
    # Which differences are within noise, and whatever makes the comparison unfair.
    verdicts: list[str]
    entries: list[Entry]

    def formatted(self) -> pd.DataFrame:
        """The table as text, for reading."""
        formats = {"trials": "{:.0f}", "hypervolume": "{:.4f}", "seconds per trial": "{:.1f}"}

        def as_text(column: "pd.Series[float]") -> "pd.Series[str]":
            return column.map(formats.get(str(column.name), "{:.2%}").format).where(
                column.notna(), "-"
            )

        return self.table.apply(as_text)

    def to_csv(self, path: str | PathLike[str]) -> None:
        cells = self.table.astype(object).where(self.table.notna(), "").itertuples()
        files.write_csv(Path(path), ["strategy", *self.table.columns], cells)

    def to_html(self, path: str | PathLike[str]) -> None:
        """One file that needs no network."""
        from growml.study.report import report_page

        histories = {entry.label: entry.history for entry in self.entries if entry.history}
        fronts = {entry.label: entry.front for entry in self.entries}
        page = report_page(self.formatted(), self.verdicts, fronts, histories)
        files.write_bytes(Path(path), page.encode())


def compare_studies(
    *names: str,
    max_params: Sequence[int | str] = (),
    seeds: int = 0,
    data: "Source" = None,
    plugins: "Plugins | None" = None,
    device: str = "auto",
    storage: str | None = None,
    report: Report = ignore,
) -> Comparison:
    """Compares all the strategies of the studies, within each of the budgets `max_params`.

    With `seeds`, each strategy's best settings within the largest budget are trained that many
    times more, and the verdicts rest on those runs. `data` and `plugins` are as in `resume_study`.
    """
    if seeds < 0 or seeds == 1:
        raise GrowmlError(f"A spread needs at least 2 seeds, not {seeds}.")
    with connected(storage) as database:
        studies = [read_study(database, name) for name in dict.fromkeys(names)]
        sizes = [trial.point[0] for s in studies for trial in s.trials if trial.state == "complete"]
        if not sizes:
            raise GrowmlError("There is no finished trial to compare. Run 'growml study resume'.")
        budgets = sorted(set(map(parse_count, max_params))) or _round_budgets(
            min(sizes), max(sizes)
        )
        entries = []
        for study in studies:
            prefix = f"{study.name}: " if len(studies) > 1 else ""
            found = _entries(study, prefix, budgets[-1], Artifacts(database, study.spec))
            if seeds:
                from growml.study.reruns import rerun  # imports torch

                best = [entry.best for entry in found if entry.best]
                runs = rerun(database, study, best, seeds, data, plugins, device, report)
                found = [replace(e, reruns=runs[e.best.number]) if e.best else e for e in found]
            entries += found

    # The range starts below the smallest model, so that its size counts for something.
    smallest = min(*sizes, budgets[-1]) / 2
    rows = {entry.label: _row(entry, budgets, smallest) for entry in entries}
    table = pd.DataFrame.from_dict(rows, orient="index")
    return Comparison(table, [*_caveats(studies), *_verdicts(entries, budgets[-1])], entries)


def _round_budgets(smallest: int, largest: int) -> list[int]:
    """Budgets such as 10k, 30k and 100k, from one that holds a model to one that holds all."""
    steps = (factor * 10**power for power in range(1, 12) for factor in (1, 3))
    holding = [step for step in steps if step >= smallest]
    return holding[: next(index for index, step in enumerate(holding) if step > largest) + 1]


def _entries(study: StudyResult, prefix: str, budget: int, artifacts: Artifacts) -> list[Entry]:
    entries = []
    for strategy in study.spec.strategies:
        trials = study.of(strategy.name)
        front = pareto_front(trials)
        best = next((trial for trial in reversed(front) if trial.point[0] <= budget), None)
        history = artifacts.read_history(best.number) if best else None
        entries.append(Entry(prefix + strategy.name, study, trials, front, best, history))
    return entries


def _row(entry: Entry, budgets: Sequence[int], smallest: float) -> dict[str, float]:
    points = [trial.point for trial in entry.front]
    row: dict[str, float] = {"trials": sum(trial.finished for trial in entry.trials)}
    for budget in budgets:
        fitting = (accuracy for params, accuracy in points if params <= budget)
        row[f"best within {budget:,}"] = max(fitting, default=math.nan)
    row["hypervolume"] = measures.hypervolume(points, smallest, budgets[-1])
    seconds = [trial.seconds or 0 for trial in entry.trials if trial.state == "complete"]
    row["seconds per trial"] = measures.mean_or_nan(seconds)
    if entry.reruns:
        row |= {"rerun mean": fmean(entry.reruns), "rerun sd": stdev(entry.reruns)}
    return row


def _caveats(studies: Sequence[StudyResult]) -> list[str]:
    specs = [study.spec for study in studies]
    aspects: dict[str, set[object]] = {
        "their data or its split": {spec.fingerprint for spec in specs},
        "their trials' budgets": {
            (
                s.max_params,
                (s.trial_seconds, s.workers) if s.trial_seconds else s.strategies[0].planned_epochs,
            )
            for s in specs
        },
    }
    return [
        f"Take care: the studies differ in {what}."
        for what, kinds in aspects.items()
        if len(kinds) > 1
    ]


def _verdicts(entries: Sequence[Entry], budget: int) -> list[str]:
    ranked = sorted((entry for entry in entries if entry.best), key=lambda entry: -entry.accuracy)
    if len(ranked) < 2:
        return []
    leader, *rest = ranked
    basis = (
        f"over {len(leader.reruns)} new seeds"
        if leader.reruns
        else "on one run each, which leaves out the noise between seeds (see --seeds)"
    )
    lines = [f"Within {budget:,} parameters, {basis}:"]
    for other in rest:
        if leader.reruns:
            images = leader.study.spec.validation_images
            # Seeds that happen to agree cannot show a difference of less than one image.
            noise = max(measures.seed_noise(leader.reruns, other.reruns), 1 / images)
        else:
            images = min(entry.study.spec.validation_images for entry in (leader, other))
            noise = measures.sampling_noise(leader.accuracy, other.accuracy, images)
        lead = leader.accuracy - other.accuracy
        lines.append(
            f"{leader.label} leads {other.label} by {100 * lead:.2f} points, which is "
            f"{'beyond' if lead > noise else 'within'} noise (±{100 * noise:.2f})."
        )
    return lines
