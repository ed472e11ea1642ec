"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from growml.errors import GrowmlError

DATA_HELP = "A folder of classes or Parquet files. Without it, the bundled sample."

Arch = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The seed network: fast, plain, plain16, residual, residual18, shallow1 to 3, "
        "or torchvision's resnet18, resnet50 or resnet101. "
        "NAME:32,64x2,128x3 sets each stage's width and depth.",
    ),
]
Device = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.")]
Epochs = Annotated[
    float | None,
    Option(metavar="N", help="Train for this many epochs instead of a time, repeatably."),
]
ImageSize = Annotated[
    int | None,
    Option(metavar="PIXELS", help="The longer side to train at. By default at most 64."),
]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]
MaxParams = Annotated[
    str | None, Option(metavar="N", help="The most parameters of the saved model, such as 500k.")
]
MovedData = Annotated[
    Path | None, Option(metavar="PATH", help="Where the study's data is now, if it has moved.")
]
Recipe = Annotated[
    str | None,
    Option(metavar="NAME", help="fast (the default), or paper for the methods as published."),
]
Seed = Annotated[
    int | None,
    Option(metavar="N", help="Seeds the validation split and the training. By default 0."),
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Pin a setting, such as splitlbi.tau=0.4."),
]
Storage = Annotated[
    str | None,
    Option(
        metavar="URL",
        envvar="GROWML_STORAGE",
        help="sqlite:///FILE or postgresql://HOST/DATABASE. By default growml-studies/studies.db.",
    ),
]


def parse_assignments(assignments: list[str] | None) -> dict[str, str]:
    pairs = [assignment.partition("=") for assignment in assignments or []]
    for key, equals, _ in pairs:
        if not equals:
            raise GrowmlError(f"--set takes KEY=VALUE, as in splitlbi.tau=0.4, not '{key}'.")
    return {key.strip(): value for key, _, value in pairs}
