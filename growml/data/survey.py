"""`growml data`: what a source holds, what is wrong with it, and what a network will see."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from os import PathLike
from pathlib import Path

from PIL import Image

from growml.data.cache import Decoded, decoded
from growml.data.catalogue import class_names
from growml.data.images import Picture, Shape, check_image_size, choose_shape, native_shape
from growml.data.sources import Source, find_splits
from growml.errors import GrowmlError
from growml.events import Reading, Report, ignore
from growml.pictures import contact_sheet, save_picture

SHEET_CLASSES = 30
SHEET_COLUMNS = 12


@dataclass(frozen=True)
class Survey:
    classes: tuple[str, ...]
    # The images of each class in each split. A source without splits has one called "all".
    counts: dict[str, dict[str, int]]
    # How many images there are of each size, written as WIDTHxHEIGHT, the commonest first.
    sizes: dict[str, int]
    # What the network would see: channels, height and width.
    shape: Shape
    unreadable: list[str]
    # Groups of images with the same pixels. Each is a split, a name and a label.
    duplicates: list[list[tuple[str, str, str]]]
    examples: dict[str, list[Image.Image]] = field(repr=False)

    @property
    def duplicates_across_splits(self) -> list[list[tuple[str, str, str]]]:
        return [group for group in self.duplicates if len({split for split, _, _ in group}) > 1]

    def save_contact_sheet(self, path: str | PathLike[str]) -> None:
        save_picture(contact_sheet(self.examples), Path(path))


def survey_data(
    data: Source = None, *, image_size: int | None = None, report: Report = ignore
) -> Survey:
    """Reads every split. Unreadable images are listed, where training would refuse them."""
    check_image_size(image_size)
    found = find_splits(data)
    order = sorted(found, key=(None, "train", "validation", "test").index)
    listings = {split or "all": found[split]() for split in order}
    labels = list(chain.from_iterable(listing.labels for listing in listings.values()))
    classes, first = class_names(labels), next(iter(listings.values()))
    shape, done = choose_shape(first.preview(), image_size), 0

    def on_decoded(images: int) -> None:
        nonlocal done
        done += images
        report(Reading(done, len(labels)))

    parts = {split: decoded(listing, shape, on_decoded) for split, listing in listings.items()}
    copies = Counter(chain.from_iterable(part.hashes.tolist() for part in parts.values()))
    groups: dict[int, list[tuple[str, str, str]]] = defaultdict(list)
    sizes: Counter[str] = Counter()
    for split, listing in listings.items():
        rows = zip(listing.pictures(), listing.labels, parts[split].hashes.tolist(), strict=True)
        for index, (picture, label, key) in enumerate(rows):
            if index not in parts[split].faults:
                sizes.update(_size(picture))
                if copies[key] > 1:
                    groups[key].append((split, picture.name, label))

    shown = next(iter(parts.values()))
    return Survey(
        classes,
        {split: dict(Counter(listing.labels)) for split, listing in listings.items()},
        dict(sizes.most_common()),
        shape._replace(channels=shown.pixels.shape[3]),
        [fault for part in parts.values() for fault in part.faults.values()],
        [group for group in groups.values() if len(group) > 1],
        _examples(shown, first.labels, classes[:SHEET_CLASSES]),
    )


def _size(picture: Picture) -> Iterable[str]:
    with suppress(GrowmlError):
        shape = native_shape(picture)
        yield f"{shape.width}x{shape.height}"


def _examples(
    images: Decoded, labels: Iterable[str], classes: tuple[str, ...]
) -> dict[str, list[Image.Image]]:
    examples: dict[str, list[Image.Image]] = {name: [] for name in classes}
    for index, label in enumerate(labels):
        if (
            label in examples
            and len(examples[label]) < SHEET_COLUMNS
            and index not in images.faults
        ):
            pixels = images.pixels[index].numpy()
            shown = pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]
            examples[label].append(Image.fromarray(shown))
    return examples
