"""Subgrid selection: later learners see only the rows and columns that matter most."""

from dataclasses import field
from typing import ClassVar

import torch
from torch import Tensor

from growml import Plugin, State, Subgrid, hookimpl, setting
from growml_plugins.ensembles import ENSEMBLE

# Importance is a mean, and settles long before the whole training set has been seen.
MOST_IMAGES = 512
# Over the whole run, it looks at no more than this share of the images that training does.
SHARE_OF_TRAINING = 0.01
PIXELS_AT_ONCE = 1 << 17
# A first layer without padding needs this many.
FEWEST_LINES = 2


class SubgridSelection(Plugin):
    """Shows each learner after the first only the most important rows and columns."""

    decides = ("the pixels",)
    needs: ClassVar = {ENSEMBLE: "mcboost or ecnn"}

    sigma: float = setting(
        "The share of the rows, and of the columns, that is kept.",
        0.9,
        search=(0.6, 1),
        limits=(0.01, 1),
    )
    _importance: Tensor = field(default_factory=lambda: torch.zeros(()))

    @hookimpl
    def select_features(self, state: State) -> Subgrid | None:
        if not state.learners:
            return None
        fresh, seen = pixel_importance(state), state.learner.subgrid
        if len(state.learners) == 1:
            self._importance = fresh
        # A pixel that the last learner did not see keeps the importance that it had.
        places = torch.tensor(seen.rows)[:, None], torch.tensor(seen.columns)
        self._importance[places] = fresh[places]
        state.maps[f"Importance for learner {len(state.learners) + 1}"] = self._importance.clone()
        rows, columns = (top_lines(self._importance.mean(axis), self.sigma) for axis in (1, 0))
        return Subgrid(rows, columns)


def pixel_importance(state: State) -> Tensor:
    """Eq. 1: the mean size of the next learner's loss gradient at each pixel of the full image."""
    first, train = state.learners[0], state.data.train
    # An independent learner's features mean nothing to the first learner's classifier.
    features = first if state.plan.start == "seed" else state.learner
    network = features.network.carried_to(state.data.shape, classifier=first.network).eval()
    network.requires_grad_(False)

    learners = len(state.learners) + state.plan.learners_left
    affordable = SHARE_OF_TRAINING * state.planned_epochs * len(train) / learners
    sample = torch.randperm(len(train))[: round(min(MOST_IMAGES, max(16, affordable)))]
    _, height, width = state.data.shape
    total = torch.zeros(height, width)
    for index in sample.to(train.labels.device).split(max(1, PIXELS_AT_ONCE // (height * width))):
        images = train[index].inputs().requires_grad_()
        loss = state.loss(network(images), index) * len(index)
        total += torch.autograd.grad(loss, images)[0].abs().sum((0, 1)).cpu()
    return total / len(sample)


def top_lines(importance: Tensor, sigma: float) -> tuple[int, ...]:
    lines = len(importance)
    kept = importance.topk(max(round(sigma * lines), min(FEWEST_LINES, lines))).indices
    return tuple(sorted(kept.tolist()))
