"""`growml data`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import growml
from growml.cli import options
from growml.cli.output import print_json, print_table, say_if_cut

if TYPE_CHECKING:
    from growml.data.survey import Survey

MOST_LINES, MOST_CLASSES = 20, 100


def data(
    data: options.Data = None,
    image_size: options.ImageSize = None,
    sheet: Annotated[
        Path, Option(metavar="FILE.png", help="Where to save the contact sheet.")
    ] = Path("growml-contact-sheet.png"),
    json: options.Json = False,
) -> None:
    """Report classes, sizes, bad files and duplicates, and draw what the network will see."""
    from growml.cli.progress import showing_progress

    with showing_progress() as report:
        survey = growml.survey_data(data, image_size=image_size, report=report)
    survey.save_contact_sheet(sheet)
    if json:
        facts = {key: value for key, value in vars(survey).items() if key != "examples"}
        across = survey.duplicates_across_splits
        print_json(facts | {"duplicates_across_splits": across, "contact_sheet": str(sheet)})
        return
    _print_survey(survey)
    channels, height, width = survey.shape
    print(f"A contact sheet at {width}x{height}x{channels} is in {sheet}.")


def _print_survey(survey: "Survey") -> None:
    counts = survey.counts.values()
    print(
        f"{sum(sum(split.values()) for split in counts):,} images of {len(survey.classes)} classes."
    )
    rows = [(name, *(str(split.get(name, 0)) for split in counts)) for name in survey.classes]
    print_table(("class", *survey.counts), rows[:MOST_CLASSES])
    say_if_cut(rows, MOST_CLASSES)
    sizes = [f"{size} ({count:,})" for size, count in list(survey.sizes.items())[:5]]
    print(f"Sizes: {', '.join(sizes)}{', and others' if len(survey.sizes) > 5 else ''}.")
    across = survey.duplicates_across_splits
    within = [group for group in survey.duplicates if len({each[0] for each in group}) == 1]
    for title, lines in {
        "Unreadable": survey.unreadable,
        "Duplicates across splits": [" = ".join(name for _, name, _ in g[:4]) for g in across],
        "Duplicates within a split": [" = ".join(name for _, name, _ in g[:4]) for g in within],
    }.items():
        print(
            f"{title}: {len(lines) or 'none'}",
            *(f"  {line}" for line in lines[:MOST_LINES]),
            sep="\n",
        )
        say_if_cut(lines, MOST_LINES)
