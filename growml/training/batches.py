"""Which training images go into each batch, and whether they may be mirrored."""

from collections.abc import Iterator

import torch
from torch import Tensor

from growml.training.learner import Learner

MIRROR_TEST_IMAGES = 1000
SKIP = 0


def batch_indices(learner: Learner, keep_chance: Tensor | None) -> Iterator[Tensor]:
    """Endless full batches. A pass that ends within a batch runs on into the next."""
    count, device = len(learner.data.train), learner.confidence.device
    waiting = torch.empty(0, dtype=torch.int64, device=device)
    while True:
        order = torch.randperm(count, device=device)
        if keep_chance is not None:
            order = order[torch.rand(count, device=device) < keep_chance[order]]
        elif SKIP and learner.progress > 0.3 and learner.epochs > 1:
            c = learner.confidence[order]
            order = order[(c < c.quantile(1 - SKIP)) | (torch.rand(count) < 0.15)]
        *full, waiting = torch.cat([waiting, order]).split(learner.batch_size)
        yield from full


def mirroring_is_harmless(learner: Learner) -> bool:
    """Whether a network that has never seen a mirrored image does about as well on them.

    It does not where orientation carries the label, as with digits and arrows.
    """
    validation = learner.data.validation
    sample = validation[:: len(validation) // MIRROR_TEST_IMAGES + 1]
    right, right_mirrored = (
        learner.scores(pixels).argmax(1) == sample.labels
        for pixels in (sample.pixels, sample.pixels.flip(2))
    )
    lost, gained = int((right & ~right_mirrored).sum()), int((~right & right_mirrored).sum())
    # Without an effect, images are lost and gained alike: this is McNemar's test.
    return bool(lost - gained <= min(3 * (lost + gained) ** 0.5, len(sample) / 4))
