"""GD-MCBoost: Eqs. 2 to 9 of the boosting paper, computed so that nothing overflows.

`scores` are f(x), a row for each image and a column for each class.
"""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

# Mislabelled images would come to hold all the weight, so this share of images ties for the most.
CAPPED_SHARE = 0.05
GOLDEN = (math.sqrt(5) - 1) / 2
SEARCH_STEPS = 24

Risk = Callable[[Tensor], float]


def exponents(scores: Tensor, labels: Tensor) -> Tensor:
    """The logarithms of the terms of L(z, f(x)). The right class has no term."""
    halved = (scores - scores.gather(1, labels[:, None])) / 2
    return halved.scatter(1, labels[:, None], -math.inf)


def log_risk(scores: Tensor, labels: Tensor) -> float:
    """The logarithm of Eq. 4."""
    return float(exponents(scores.double(), labels).logsumexp((0, 1))) - math.log(len(labels))


def weights(scores: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 6, as w = exp(log_size) * direction. The direction is 1 at the right class."""
    logs = exponents(scores, labels)
    return logs.logsumexp(1), (-logs.softmax(1)).scatter(1, labels[:, None], 1.0)


def targets(scores: Tensor, labels: Tensor) -> Tensor:
    """Eq. 7: βw, with the largest weights capped and the β that gives a mean square size of 1."""
    log_size, direction = weights(scores, labels)
    size = (log_size - top(log_size, CAPPED_SHARE)).clamp(max=0).exp()
    return direction * (size / size.square().mean().sqrt())[:, None]


def squared_loss(targets: Tensor, outputs: Tensor, index: Tensor) -> Tensor:
    """Eqs. 2 and 8, as a mean over the batch."""
    return (outputs - targets[index]).square().sum(1).mean()


def log_loss(scores: Tensor, labels: Tensor) -> float:
    """The fast recipe's risk. It grows only linearly with a wrong label's margin."""
    # Allowing for one unseen mistake gives a faultless learner a finite best scale.
    return float(F.cross_entropy(scores, labels, label_smoothing=1 / (len(labels) + 1)))


def line_search(risk: Risk, start: Tensor, direction: Tensor, most: float) -> float:
    """Eq. 9: the α from 0 to `most` that minimises a convex risk(start + α direction)."""

    def at(alpha: float) -> tuple[float, float]:
        return risk(start.add(direction, alpha=alpha)), alpha

    low, high = 0.0, most
    left, right = at(high - GOLDEN * high), at(GOLDEN * high)
    for _ in range(SEARCH_STEPS):
        if left <= right:
            high, right = right[1], left
            left = at(high - GOLDEN * (high - low))
        else:
            low, left = left[1], right
            right = at(low + GOLDEN * (high - low))
    return min(left, right, at(0.0), at(most))[1]


def keep_chances(weight: Tensor, share: float, floor: float) -> Tensor:
    """Importance sampling: in proportion to weight, and certain for the heaviest `share`."""
    return (weight / top(weight, share).clamp(min=1e-12)).clamp(floor, 1)


def top(values: Tensor, share: float) -> Tensor:
    """The least value of the greatest `share`."""
    return torch.topk(values, max(1, round(share * len(values)))).values[-1]
