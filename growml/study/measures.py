"""The measures that compare strategies."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean, stdev

CONFIDENCE = 0.95


def hypervolume(front: Sequence[tuple[int, float]], smallest: float, largest: float) -> float:
    """The area under a front of (parameters, accuracy), with parameters on a log scale.

    As a share of the whole, it is the mean best accuracy over budgets from `smallest` to `largest`.
    """
    area = below = 0.0
    for params, accuracy in front:
        if params < largest:
            area += (accuracy - below) * math.log(largest / max(params, smallest))
            below = accuracy
    return area / math.log(largest / smallest)


def sampling_noise(first: float, second: float, images: int) -> float:
    """How far apart two accuracies on so many images can be by the choice of images alone."""
    variance = (first * (1 - first) + second * (1 - second)) / images
    return NormalDist().inv_cdf((1 + CONFIDENCE) / 2) * math.sqrt(variance)


def seed_noise(first: Sequence[float], second: Sequence[float]) -> float:
    """How far apart two means over seeds can be by chance, by Welch's t-test."""
    from scipy.stats import t  # slow to import

    variances = [(stdev(runs) ** 2 / len(runs), len(runs)) for runs in (first, second)]
    if not (total := sum(variance for variance, _ in variances)):
        return 0.0
    freedom = total**2 / sum(variance**2 / (runs - 1) for variance, runs in variances)
    return float(t.ppf((1 + CONFIDENCE) / 2, freedom)) * math.sqrt(total)


def mean_or_nan(values: Sequence[float]) -> float:
    return fmean(values) if values else math.nan
