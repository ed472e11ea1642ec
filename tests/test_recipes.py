"""The fast recipe's guesses and regime, and the size and the steps that its time allows."""

from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from growml.budget import (
    SEED_OVERHEAD,
    SLOWING_POWER,
    Budget,
    Clock,
    expected_images,
    images_needed,
)
from growml.networks.limits import Limits
from growml.training import optimisers
from growml.training.guesses import KEPT_CLASSES, NEWEST_SHARE, Guesses
from growml.training.recipes import FastRecipe, FineTuningRecipe


def guessing(classes, seed, smoothing=0.2):
    """Guesses after some batches, and the same averages kept in full."""
    random = torch.Generator().manual_seed(seed)
    labels = torch.randint(classes, (12,), generator=random)
    guesses = Guesses(labels, classes, smoothing)
    full = (1 - smoothing) * F.one_hot(labels, classes) + smoothing / classes
    for _ in range(4):
        index = torch.randperm(12, generator=random)[:5]
        chances = (12 * torch.randn(5, classes, generator=random)).softmax(1)
        guesses.update(index, chances)
        full[index] = (1 - NEWEST_SHARE) * full[index] + NEWEST_SHARE * chances
    return guesses, full


@given(st.integers(2, KEPT_CLASSES), st.integers(0, 1000))
def test_guesses_are_moving_averages_that_start_at_the_smoothed_label(classes, seed):
    guesses, full = guessing(classes, seed)
    torch.testing.assert_close(guesses[torch.arange(12)], full, atol=1e-3, rtol=0)


def test_of_many_classes_the_likeliest_are_kept_in_the_same_memory():
    guesses, full = guessing(25_000, seed=0)
    kept = guesses[torch.arange(12)]
    torch.testing.assert_close(kept, full, atol=0.02, rtol=0)
    assert kept.sum(1).tolist() == pytest.approx([1] * 12, abs=1e-3)
    assert guesses.chances.shape == (12, KEPT_CLASSES)


def half_way(epochs, weights, images=10_000):
    return SimpleNamespace(
        architecture=SimpleNamespace(weights=weights),
        data=SimpleNamespace(train=range(images)),
        planned_epochs=epochs,
        progress=0.5,
    )


def regime(epochs, weights):
    return FastRecipe().regime(half_way(epochs, weights))


def test_the_rate_falls_with_the_root_of_the_images_seen_but_not_in_a_run_that_sees_few():
    paces = [FastRecipe().pace(half_way(20, 10**8, n), 0.5, None) for n in (500, 15_000, 60_000)]
    assert paces == pytest.approx([0.5, 0.5, 0.25])


def test_only_a_network_that_could_learn_its_images_by_heart_is_kept_from_it():
    short, small, long = regime(2, 10**6), regime(200, 5000), regime(200, 10**6)
    assert short == small
    assert (short.guessed, short.augmentation.cutout) == (0, 0)
    assert min(long.guessed, long.augmentation.cutout) > 0.3


def test_skipping_fades_out_in_a_long_run_unless_the_network_is_too_small_to_learn_by_heart():
    skipped = [regime(epochs, 10**6).skipped for epochs in (2, 16, 24, 36, 200)]
    assert skipped == pytest.approx([0.65, 0.4, 0.2, 0, 0])
    assert regime(200, 45_000).skipped == pytest.approx(0.4)


@pytest.mark.parametrize(
    ("epochs", "batch_size", "rate"), [(2, 64, 1), (50, 256, 1), (50, 64, 2**0.5)]
)
def test_a_long_run_in_small_batches_takes_longer_steps(monkeypatch, epochs, batch_size, rate):
    rates = []
    monkeypatch.setattr(optimisers, "muon", lambda _, body_rate: rates.append(body_rate))
    monkeypatch.setattr(optimisers, "level_norms", lambda _: None)
    learner = half_way(epochs, 10**6)
    learner.batch_size = batch_size
    FastRecipe().update(learner)
    assert rates == pytest.approx([rate])


@pytest.mark.parametrize(("recipe", "kept"), [(FastRecipe, 0.975), (FineTuningRecipe, 1)])
@torch.no_grad()
def test_norms_are_drawn_to_their_layers_mean_unless_they_are_pretrained(learner, recipe, kept):
    learner.pace, learner.network.head.bias.grad = 0.5, torch.zeros(3).double()
    values = list(learner.network.unit("conv0_0").norm.parameters())
    before = [each.normal_(1).clone() for each in values]
    recipe().update(learner)
    for new, old in zip(values, before, strict=True):
        torch.testing.assert_close(new - old.mean(), kept * (old - old.mean()))


@given(st.integers(10**6, 10**8), st.integers(100, 10**6))
def test_a_run_is_expected_to_see_the_images_that_its_last_size_needs(seed_images, images):
    seen = expected_images(seed_images, 10_000, float("inf"), images)
    weights = 10_000 * (SEED_OVERHEAD * seed_images / seen) ** (1 / SLOWING_POWER)
    assert seen == pytest.approx(images_needed(weights, images), rel=1e-3)


def test_one_slow_first_step_does_not_end_a_run(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    clock = Clock(Budget(10.0, None, Limits()), validation_images=2500, started=0.0)
    for seconds in (0.5, 0.01, 0.01, 0.01):
        clock.start_step()
        now[0] += seconds
        clock.finish_step(32)
        assert clock.progress(validated=False) < 0.1
    assert clock.seconds_per_image == pytest.approx(0.01 / 32)


def test_the_last_step_ends_before_the_deadline(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    clock = Clock(Budget(10.0, None, Limits()), validation_images=2500, started=0.0)
    while clock.progress(validated=True) < 1:
        clock.start_step()
        now[0] += 1.5
        clock.finish_step(32)
    assert now[0] == 9
