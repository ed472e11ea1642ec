"""`fit`, `evaluate` and `predict`."""

import shlex
import sys
import time as clock
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import growml
from growml.cli import STARTED, options
from growml.cli.output import format_widths, print_json, write_csv
from growml.defaults import DEFAULT_PLUGINS, DEFAULT_TIME
from growml.files import replacing

app = Typer()

Data = Annotated[Path | None, Argument(help=options.DATA_HELP, show_default=False)]
ModelFolder = Annotated[Path, Argument(help="A folder that `fit` or a study wrote.")]


@app.command()
def fit(
    data: Data = None,
    plugins: Annotated[str, Option(metavar="A,B", help="The strategy.")] = DEFAULT_PLUGINS,
    arch: options.Arch = None,
    recipe: options.Recipe = "fast",
    max_params: options.MaxParams = None,
    time: Annotated[
        str | None,
        Option(metavar="DURATION", help=f"For the whole command. By default {DEFAULT_TIME}."),
    ] = None,
    epochs: options.Epochs = None,
    settings: options.Settings = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    image_size: options.ImageSize = None,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="A new or empty folder. By default growml-model, numbered."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Grow and train a model, and save it."""
    from growml.cli.progress import showing_progress

    with _model_folder(out) as folder, showing_progress() as report:
        model = growml.fit(
            data,
            plugins=plugins,
            arch=arch,
            recipe=recipe,
            max_params=max_params,
            time=time,
            epochs=epochs,
            settings=options.parse_assignments(settings),
            seed=seed,
            device=device,
            image_size=image_size,
            out=folder,
            report=report,
            started=STARTED,
        )
    seconds = clock.monotonic() - STARTED
    if json:
        members = [{"widths": widths} for widths in model.widths]
        outcome = {"params": model.params, "seconds": seconds, "members": members}
        record = asdict(model.run)
        learners = record.pop("history")["learners"]
        print_json(record | outcome | {"learners": learners, "model": str(folder)})
        return
    print(
        f"Validation accuracy {model.run.val_accuracy:.1%} with {model.params:,} parameters, "
        f"in {seconds:.1f}s ({model.run.stopped})."
    )
    for widths in model.widths:
        print(f"Widths: {format_widths(widths)}")
    print(f"Saved to {folder}. Next: growml predict {shlex.quote(str(folder))} IMAGE...")


@app.command()
def evaluate(
    model: ModelFolder,
    data: Data = None,
    device: options.Device = "auto",
    json: options.Json = False,
) -> None:
    """Score a model on the test split, or on all of DATA if it has no splits."""
    result = growml.load(model, device).evaluate(data)
    if json:
        print_json(asdict(result))
    else:
        print(
            f"Accuracy {result.accuracy:.2%} on {result.images:,} images, "
            f"with {result.params:,} parameters."
        )


@app.command()
def predict(
    model: ModelFolder,
    paths: Annotated[list[Path], Argument(help="Images, or folders of them.")],
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write here instead of printing.")
    ] = None,
    device: options.Device = "auto",
    json: options.Json = False,
) -> None:
    """Classify images, as CSV with the columns path, label and confidence."""
    streamed = growml.load(model, device).predictions(paths)
    kept = list(streamed) if json else []
    rows = ((path, label, f"{confidence:.4f}") for path, label, confidence in kept or streamed)
    if out:
        with (
            replacing(out) as draft,
            draft.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
        ):
            write_csv(file, growml.Prediction._fields, rows)
    if json:
        print_json([prediction._asdict() for prediction in kept])
    elif not out:
        write_csv(sys.stdout, growml.Prediction._fields, rows)


@contextmanager
def _model_folder(wanted: Path | None) -> Iterator[Path]:
    """Claims a default name at the start, so that runs side by side get different ones."""
    if wanted:
        yield wanted
        return
    for number in count(1):
        folder = Path("growml-model" if number == 1 else f"growml-model-{number}")
        with suppress(FileExistsError):
            folder.mkdir()
            break
    try:
        yield folder
    finally:
        with suppress(OSError):  # it stays if it holds anything
            folder.rmdir()
