"""`evaluate`, `predict` and `export`."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import growml
from growml import files
from growml.cli import options
from growml.cli.output import print_json, print_table, say_if_cut
from growml.errors import GrowmlError

app = Typer()

ModelFolder = Annotated[Path, Argument(help="A folder that `fit` or `study export` wrote.")]
MOST_CLASSES_PRINTED = 30


@app.command()
def evaluate(
    model: ModelFolder,
    data: options.Data = None,
    picture: Annotated[
        Path, Option(metavar="FILE.png", help="Where to save the confusion matrix.")
    ] = Path("growml-confusion.png"),
    device: options.Device = "auto",
    json: options.Json = False,
) -> None:
    """Score a model on the test split, or on all of DATA if it has no splits."""
    result = growml.load(model, device).evaluate(data)
    result.save_confusion(picture)
    if json:
        facts = {key: value for key, value in vars(result).items() if key != "confusion"}
        mistakes = [asdict(mistake) for mistake in result.worst_mistakes]
        print_json(facts | {"worst_mistakes": mistakes, "confusion_picture": str(picture)})
        return
    low, high = result.interval
    print(
        f"Accuracy {result.accuracy:.2%} (95% interval {low:.1%} to {high:.1%}) "
        f"on {result.images:,} images, with {result.params:,} parameters."
    )
    weakest = sorted(result.recall.items(), key=lambda item: item[1])[:MOST_CLASSES_PRINTED]
    print_table(("class, weakest first", "recall"), ((name, f"{r:.1%}") for name, r in weakest))
    say_if_cut(result.recall, MOST_CLASSES_PRINTED)
    if result.worst_mistakes:
        print("The mistakes that it was surest of:")
        rows = (
            (m.label, m.predicted, f"{m.confidence:.1%}", m.path) for m in result.worst_mistakes
        )
        print_table(("label", "predicted", "confidence", "image"), rows)
    print(f"The confusion matrix is in {picture}.")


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
        files.write_csv(out, growml.Prediction._fields, rows)
    if json:
        print_json([prediction._asdict() for prediction in kept])
    elif not out:
        files.print_csv(sys.stdout, growml.Prediction._fields, rows)


@app.command()
def export(
    model: ModelFolder,
    file: Annotated[Path, Argument(metavar="FILE.onnx")],
    check_on: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Also check the file on these images.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
    json: options.Json = False,
) -> None:
    """Write a model as one ONNX file, once onnxruntime agrees with torch."""
    if file.exists() and not force:
        raise GrowmlError(f"{file} exists. Choose another name, or add --force.")
    difference = growml.load(model, "cpu").export(file, check_on or None)
    if json:
        print_json({"file": str(file), "bytes": file.stat().st_size, "difference": difference})
    else:
        print(f"Wrote {file}. Its probabilities are within {difference:.0e} of torch's.")
