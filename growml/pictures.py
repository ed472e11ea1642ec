"""The pictures that commands save: a contact sheet and a confusion matrix."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from growml.files import replacing

FONT_SIZE = 13
LABEL_WIDTH = 130
LONGEST_LABEL = 16
THUMBNAIL = 80
CELL = 44


def save_picture(picture: Image.Image, path: Path) -> None:
    with replacing(path) as draft:
        picture.save(draft, "PNG")


def contact_sheet(examples: Mapping[str, Sequence[Image.Image]]) -> Image.Image:
    """A row for each class, enlarged without smoothing so that the real pixels show."""
    step = THUMBNAIL + 4
    columns = max(map(len, examples.values()))
    sheet, draw = _canvas(LABEL_WIDTH + step * columns, step * len(examples))
    for row, (name, images) in enumerate(examples.items()):
        draw.text((LABEL_WIDTH - 8, step * (row + 0.5)), _short(name), "black", anchor="rm")
        for column, image in enumerate(images):
            thumbnail = ImageOps.contain(image, (THUMBNAIL, THUMBNAIL), Image.Resampling.NEAREST)
            top = step * row + (step - thumbnail.height) // 2
            sheet.paste(thumbnail, (LABEL_WIDTH + step * column, top))
    return sheet


def confusion_picture(classes: Sequence[str], counts: Sequence[Sequence[int]]) -> Image.Image:
    """Rows are true classes and columns predicted ones. A cell's shade is its share of the row."""
    side = LABEL_WIDTH + CELL * len(classes)
    across, draw = _canvas(side, side)
    for row, name in enumerate(classes):
        draw.text((8, LABEL_WIDTH + CELL * (row + 0.5)), _short(name), "black", anchor="lm")
    picture = across.transpose(Image.Transpose.ROTATE_90).transform(
        (side, side), Image.Transform.AFFINE, (1, 0, 0, 0, 1, side - LABEL_WIDTH), fillcolor="white"
    )
    draw = _pen(picture)
    draw.text((8, LABEL_WIDTH - 8), "Rows: true\nColumns: predicted", "grey", anchor="ld")
    for row, (name, cells) in enumerate(zip(classes, counts, strict=True)):
        top = LABEL_WIDTH + CELL * row
        draw.text((LABEL_WIDTH - 8, top + CELL / 2), _short(name), "black", anchor="rm")
        for column, count in enumerate(cells):
            share, left = count / max(sum(cells), 1), LABEL_WIDTH + CELL * column
            shade = tuple(round(255 - depth * share**0.5) for depth in (230, 170, 100))
            draw.rectangle((left, top, left + CELL - 1, top + CELL - 1), shade, "#dddddd")
            ink = "white" if share > 0.4 else "black"
            draw.text((left + CELL / 2, top + CELL / 2), str(count or ""), ink, anchor="mm")
    return picture


def _canvas(width: int, height: int) -> tuple[Image.Image, ImageDraw.ImageDraw]:
    picture = Image.new("RGB", (width, height), "white")
    return picture, _pen(picture)


def _pen(picture: Image.Image) -> ImageDraw.ImageDraw:
    draw = ImageDraw.Draw(picture)
    draw.font = ImageFont.load_default(FONT_SIZE)
    return draw


def _short(name: str) -> str:
    line = " ".join(name.split())
    return line if len(line) <= LONGEST_LABEL else f"{line[: LONGEST_LABEL - 2]}..."
