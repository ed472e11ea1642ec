"""The boosting paper's equations, against independent calculations."""

from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from growml_plugins import boosting
from growml_plugins.ensembles import adam

seeds = st.integers(0, 999)


def problem(seed, images=40, classes=5, spread=2.0):
    torch.manual_seed(seed)
    labels = torch.randint(classes, (images,))
    return spread * torch.randn(images, classes, dtype=torch.float64), labels


def risk(scores, labels):
    """Eq. 4, as printed."""
    terms = [
        torch.exp(-(row[label] - row[other]) / 2)
        for row, label in zip(scores, labels, strict=True)
        for other in range(len(row))
        if other != label
    ]
    return sum(terms) / len(labels)


@given(seed=seeds, classes=st.integers(2, 6))
def test_w_is_the_negative_gradient_of_the_risk(seed, classes):
    scores, labels = problem(seed, 8, classes)
    log_size, direction = boosting.weights(scores, labels)
    value = risk(scores.requires_grad_(), labels)
    (gradient,) = torch.autograd.grad(value, scores)
    torch.testing.assert_close(log_size.exp()[:, None] * direction, -2 * len(labels) * gradient)
    assert boosting.log_risk(scores.detach(), labels) == pytest.approx(value.log().item())


@given(seed=seeds)
def test_targets_are_w_in_proportion_below_the_cap(seed):
    scores, labels = problem(seed, 100)
    log_size, direction = boosting.weights(scores, labels)
    ratio = boosting.targets(scores, labels) / (log_size.exp()[:, None] * direction)
    by_weight = ratio[log_size.argsort()]
    torch.testing.assert_close(by_weight[:96], by_weight[0, 0].expand(96, 5))
    assert (by_weight[96:] < by_weight[0, 0]).all()


@pytest.mark.parametrize("measure", [boosting.log_risk, boosting.log_loss])
@given(seed=seeds, skill=st.floats(0, 3))
def test_the_line_search_agrees_with_brute_force(measure, seed, skill):
    scores, labels = problem(seed)
    direction = torch.randn_like(scores) + skill * torch.eye(5)[labels]
    grid = torch.linspace(0, 6, 201).tolist()
    best = min(grid, key=lambda alpha: measure(scores + alpha * direction, labels))
    found = boosting.line_search(partial(measure, labels=labels), scores, direction, 6)
    assert found == pytest.approx(best, abs=0.03)


def test_the_line_search_is_bounded_for_a_faultless_learner_and_zero_for_a_harmful_one():
    scores, labels = problem(0)
    search = partial(boosting.line_search, partial(boosting.log_risk, labels=labels), scores)
    assert search(torch.eye(5)[labels], 50) == 50
    assert search(-torch.eye(5)[labels], 50) == 0


@pytest.mark.parametrize("classes", [100, 1000])
@pytest.mark.parametrize("spread", [0, 1, 1e4])
def test_nothing_overflows(classes, spread):
    scores, labels = problem(0, 200, classes, spread)
    targets = boosting.targets(scores.float(), labels)
    assert targets.amax(1).square().mean().item() == pytest.approx(1)
    assert targets.sum(1).abs().max() < 1e-4
    assert abs(boosting.log_risk(scores.float(), labels)) < 1e5


def test_images_are_kept_in_proportion_to_their_weight():
    chances = boosting.keep_chances(torch.tensor([0, 1, 2, 4, 400.0]), share=0.4, floor=0.1)
    assert chances.tolist() == pytest.approx([0.1, 0.25, 0.5, 1, 1])


def test_adam_is_torchs(learner):
    weight = learner.network.head.weight
    twin = weight.detach().clone().requires_grad_()
    reference = torch.optim.Adam([twin], lr=1e-2, weight_decay=1e-4)
    for _ in range(20):
        weight.grad = twin.grad = torch.randn_like(weight)
        reference.step()
        with torch.no_grad():
            adam(1e-2, learner)
    torch.testing.assert_close(weight, twin)
