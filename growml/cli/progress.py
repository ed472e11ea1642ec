"""Progress on standard error: a live bar on a terminal, and plain lines in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from growml import events
from growml.cli.output import format_widths
from growml.units import format_count

SECONDS_BETWEEN_LOG_LINES = 10


@contextmanager
def showing_progress() -> Iterator[events.Report]:
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    bar = progress.Progress(
        progress.BarColumn(bar_width=16),
        progress.TextColumn("{task.description}", markup=False),
        console=console,
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
        disable=not console.is_interactive,
    )
    bar.start()
    try:
        yield _Display(bar).show
    finally:
        if console.is_interactive:
            bar.stop()


class _Display:
    def __init__(self, bar: progress.Progress) -> None:
        self._bar = bar
        self._task = bar.add_task("Starting", total=1)
        self._print = bar.console.print
        self._trial: events.TrialStarted | None = None
        self._started: float | None = None
        self._logged = time.monotonic()

    def show(self, event: events.Event) -> None:
        match event:
            case events.Progress():
                self._show_progress(event)
            case events.TrialStarted():
                self._trial, self._logged = event, time.monotonic()
            case events.TrialFinished():
                self._print(f"Trial {event.number}: {event.summary}")
            case events.Note():
                self._print(event.text)
            case events.Grew() if self._trial is None:
                self._print(
                    f"Epoch {event.epochs:.2f}: {event.change}; "
                    f"{format_widths(event.widths)}; {format_count(event.params)} parameters"
                )
            case events.LearnerFinished() if self._trial is None and event.learner:
                self._print(
                    f"Learner {event.learner + 1}: {event.val_accuracy:.1%} on validation, "
                    f"and the ensemble {event.ensemble_val_accuracy:.1%}"
                )

    def _show_progress(self, event: events.Progress) -> None:
        now = time.monotonic()
        self._started = self._started or now
        done, parts = event.done, []
        if self._trial:
            parts.append(f"trial {self._trial.number}")
        if self._trial and self._trial.trials:
            done = (self._trial.number + done) / self._trial.trials
        if done > 0.01:
            minutes, seconds = divmod(round((now - self._started) * (1 - done) / done), 60)
            parts.append(f"{minutes}:{seconds:02} left")
        parts.append(f"epoch {event.epochs:.1f}")
        parts.append(f"train {event.train_accuracy:.1%}")
        parts.append(f"{format_count(event.params)} parameters")
        line = ", ".join(parts)
        if self._bar.console.is_interactive:
            self._bar.update(self._task, completed=done, description=line, refresh=True)
        elif now - self._logged >= SECONDS_BETWEEN_LOG_LINES:
            self._logged = now
            self._print(line)
