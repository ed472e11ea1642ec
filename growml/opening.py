"""Opens a task on the user's data, and checks all that it can before decoding the images."""

import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from growml.budget import Deadline
from growml.data.catalogue import Catalogue
from growml.data.dataset import Dataset
from growml.data.images import DEFAULT_LONGEST_SIDE, check_image_size
from growml.data.sources import Source
from growml.device import has_fast_bf16, pick_device
from growml.errors import GrowmlError
from growml.events import Note, Reading, Report
from growml.networks import backbones
from growml.task import Task, TaskOptions, fitting_seed
from growml.training.recipes import find_recipe

# The side to train at, from so many seconds of budget for each image.
SIDES = {0.0: 32, 0.004: 48, 0.25: 96, 1.0: 128}
# Fine-tuning gains more from pixels than from passes, down to about four passes.
PRETRAINED_SIDES = {0.0: 64, 0.005: 96, 0.02: 128, 0.04: 160, 0.07: 192, 0.12: 224}
# Up to this many photos, pretrained weights are likely to beat training from scratch.
FEW_IMAGES = 10_000
SUGGESTED, SUGGESTED_PARAMS = "timm:mobilenetv3_large_100.ra_in1k", 4_300_000


def open_task(
    source: Source,
    options: TaskOptions,
    report: Report,
    deadline: Deadline | None = None,
    run_seconds: float | None = None,
    archs: Sequence[str | None] = (),
) -> Task:
    """The task's options hold the image size that was chosen. `archs` replace the options' own."""
    if not 0 <= options.seed < 2**32:
        raise GrowmlError(f"The seed must be from 0 to {2**32 - 1}, not {options.seed}.")
    check_image_size(options.image_size)
    recipe, device = find_recipe(options.recipe), pick_device(options.device)
    names = [arch or recipe.default_arch for arch in archs or [options.arch]]
    pretrained = list(filter(backbones.is_pretrained, names))
    catalogue = Catalogue(
        source, options.image_size, partial(_largest_side, run_seconds, bool(pretrained))
    )
    shape, classes = catalogue.shape, len(catalogue.classes)
    limits = replace(options.limits, device=str(device))
    for name in names:
        fitting_seed(replace(options, arch=name, limits=limits), shape, classes, 1)

    report(Note(f"Reading {len(catalogue):,} images of {classes} classes."))
    data = _load(catalogue, options.seed, deadline, report)
    for name in pretrained:
        backbones.pretrained(name, data.shape)
    channels, height, width = data.shape
    precision = "bfloat16" if has_fast_bf16(device) else "float32"
    report(
        Note(
            f"Training on {len(data.train):,} and validating on {len(data.validation):,}, "
            f"at {width}x{height}x{channels}, on {device} in {precision}."
        )
    )
    if not any(archs or [options.arch]) and _suits_pretrained(data, options):
        report(
            Note(f"With so few images, --arch {SUGGESTED} (4M parameters) may be more accurate.")
        )
    return Task(replace(options, image_size=max(height, width)), data)


def _largest_side(seconds: float | None, pretrained: bool, images: int) -> int:
    sides = PRETRAINED_SIDES if pretrained else SIDES
    if seconds is None:
        return max(sides.values()) if pretrained else DEFAULT_LONGEST_SIDE
    return max(side for least, side in sides.items() if seconds / images >= least)


def _suits_pretrained(data: Dataset, options: TaskOptions) -> bool:
    limits = options.limits
    roomy = (limits.params or SUGGESTED_PARAMS) >= SUGGESTED_PARAMS
    photos = data.shape.channels == 3 and max(data.shape[1:]) >= min(SIDES.values())
    return (
        roomy and photos and not (limits.macs or limits.latency) and len(data.train) <= FEW_IMAGES
    )


def _load(catalogue: Catalogue, seed: int, deadline: Deadline | None, report: Report) -> Dataset:
    """Gives up as soon as the rate of decoding shows that it would outlast the deadline."""
    started, done = time.monotonic(), 0

    def on_decoded(images: int) -> None:
        nonlocal done
        done += images
        report(Reading(done, len(catalogue)))
        # The first moments say little about the rate.
        if deadline and (spent := time.monotonic() - started) > 1:
            deadline.require(spent * (len(catalogue) / done - 1), "read the images")

    return catalogue.load(seed, on_decoded)
