"""Finds out from the data whether images may be mirrored, and whether turned upside down."""

from collections.abc import Callable

import torch
from torch import Tensor

from growml.data.dataset import Images
from growml.training.learner import Learner

TEST_IMAGES = 1000
# A learner that still confuses two classes may not have learned yet that orientation tells them
# apart, so the test is put off to the next of these points in its progress.
TEST_AT = (0.15, 0.3, 0.45)
CONFUSED_SHARE = 0.35
# Light from one side makes any photo a little harder when flipped. Where orientation carries the
# label, more than this share is lost of what the network knows beyond chance.
SPARED = 0.2
# Mirroring is harmless for most kinds of image, so its loss must also exceed zero by so many
# standard errors. Turning over is not, so its loss must stay so many below what is spared.
MIRRORING_DOUBT, TURNING_DOUBT = 2.0, 1.0
# Among many classes, one that suffers would not show in the mean. It must lose this share of its
# images, and so many standard errors.
CLASS_SPARED, CLASS_DOUBT = 0.4, 4.0


def harmless_flips(learner: Learner, last_chance: bool) -> tuple[bool, bool] | None:
    """Whether a network that has never seen flipped images does about as well on them.

    It does not where orientation carries the label, as with digits and arrows.
    """
    sample = learner.data.validation.sample(TEST_IMAGES)
    labels, classes = sample.labels.cpu(), len(learner.data.classes)

    def judged(images: Images) -> tuple[Tensor, Tensor]:
        """Each image's likeliest class, and the chance given to its own."""
        chances = learner.scores(images).softmax(1).cpu()
        return chances.argmax(1), chances.gather(1, labels[:, None])[:, 0]

    guesses, chances = judged(sample)
    if not last_chance and _confuses_two(labels, guesses):
        return None

    spared = SPARED * (float(chances.mean()) - 1 / classes)

    def harmless(axis: int, allowed: Callable[[float], float]) -> bool:
        """`allowed` gives the most that may be lost, from that loss's standard error."""
        new_guesses, new_chances = judged(Images.of(sample.pixels.flip(axis), sample.labels))
        spread, loss = torch.std_mean(chances - new_chances, correction=0)
        small = float(loss) <= allowed(float(spread) / len(labels) ** 0.5)
        return small and not _harms_a_class(labels, guesses, new_guesses)

    return (
        harmless(2, lambda error: max(spared, MIRRORING_DOUBT * error)),
        harmless(1, lambda error: spared - TURNING_DOUBT * error),
    )


def _harms_a_class(labels: Tensor, before: Tensor, after: Tensor) -> bool:
    """Without an effect, images are lost and gained alike: this is McNemar's test."""
    right, still = before == labels, after == labels
    lost, gained = (labels.bincount(mask.float()) for mask in (right & ~still, ~right & still))
    sizes = labels.bincount()
    spared = torch.maximum(CLASS_SPARED * sizes, CLASS_DOUBT * (lost + gained).sqrt())
    # Too few images for that test can still be nearly all lost.
    return bool(((lost - gained > spared) | ((lost >= 5) & (lost > 0.9 * sizes))).any())


def _confuses_two(labels: Tensor, guesses: Tensor) -> bool:
    """Whether some pair of classes takes a large share of each other's images."""
    wrong = labels != guesses
    if not wrong.any():
        return False
    pairs = torch.stack([labels, guesses])[:, wrong].sort(0).values
    pairs, counts = pairs.unique(dim=1, return_counts=True)
    sizes = labels.bincount(minlength=int(pairs.max()) + 1)[pairs].sum(0)
    return bool(((counts >= 5) & (counts > CONFUSED_SHARE * sizes)).any())
