"""Progress on standard error: a live bar on a terminal, and plain lines in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress
from rich.console import Console

from growml import events
from growml.units import format_count, format_widths

SECONDS_BETWEEN_LOG_LINES = 10
SECONDS_BETWEEN_FRAMES = 0.1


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
        # The moment of the first report, and how much was done by then.
        self._first: tuple[float, float] | None = None
        self._logged = time.monotonic()

    def show(self, event: events.Event) -> None:
        match event:
            case events.Reading():
                self._show(event.done / event.images, f"read {event.done:,} of {event.images:,}")
            case events.Progress():
                self._show_progress(event.done, event, [])
            case events.StudyProgress():
                self._show_progress(event.done, event.trial, [f"trial {event.number}"])
            case events.TrialFinished():
                self._print(f"Trial {event.number}: {event.summary}")
            case events.Note():
                self._print(event.text)
            case events.Grew():
                self._print(
                    f"Epoch {event.epochs:.2f}: {event.change}; "
                    f"{format_widths([event.widths])}; {format_count(event.params)} parameters"
                )
            case events.LearnerFinished() if event.learner:
                self._print(
                    f"Learner {event.learner + 1}: {event.val_accuracy:.1%} on validation, "
                    f"and the ensemble {event.ensemble_val_accuracy:.1%}"
                )

    def _show_progress(self, done: float, event: events.Progress, parts: list[str]) -> None:
        now = time.monotonic()
        then, done_then = self._first = self._first or (now, done)
        if done > done_then + 0.01:
            minutes, seconds = divmod(round((now - then) * (1 - done) / (done - done_then)), 60)
            parts.append(f"{minutes}:{seconds:02} left")
        parts.append(f"epoch {event.epochs:.1f}")
        parts.append(f"train {event.train_accuracy:.1%}")
        parts.append(f"{format_count(event.params)} parameters")
        self._show(done, ", ".join(parts))

    def _show(self, done: float, line: str) -> None:
        now = time.monotonic()
        if self._bar.console.is_interactive:
            self._bar.update(self._task, completed=done, description=line)
            if now - self._logged >= SECONDS_BETWEEN_FRAMES or done == 1:
                self._logged = now
                self._bar.refresh()
        elif now - self._logged >= SECONDS_BETWEEN_LOG_LINES:
            self._logged = now
            self._print(line)
