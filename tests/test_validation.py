"""Validation images measure a model before it trains on them, and only those that are spare."""

from pathlib import Path

import numpy as np
import pytest
import torch

import growml
from growml.data.catalogue import Catalogue
from growml.testing import interrupt_at
from growml.training.batches import Batches
from samples import write_folders

# A network can know the labels of noise only for the images that it has seen.
NOISE = np.random.default_rng(0).integers(0, 255, (80, 8, 8, 3), np.uint8), np.arange(80) % 4
OPTIONS = {"plugins": "fixed", "arch": "fast:32,64", "epochs": 150}


@pytest.fixture
def shown(monkeypatch):
    """For each batch, how many validation images were in it."""
    counts, draw = [], Batches.draw

    def counting(*arguments):
        batch = draw(*arguments)
        counts.append(len(batch.joined))
        return batch

    monkeypatch.setattr(Batches, "draw", counting)
    return counts


def test_the_model_learns_the_held_out_images_after_they_have_measured_it(shown):
    model = growml.fit(NOISE, **OPTIONS)
    held_out = Catalogue(NOISE).load(seed=0).validation
    learned = model.evaluate((held_out.pixels.numpy(), held_out.labels.numpy())).accuracy
    assert model.run.val_accuracy <= 0.5 < 0.7 < learned
    assert np.flatnonzero(shown)[0] / len(shown) == pytest.approx(0.9, abs=0.01)


@pytest.mark.parametrize("options", [{"recipe": "paper"}, {"plugins": "ecnn"}, {"epochs": 2}])
def test_runs_that_keep_the_validation_images_out(shown, options):
    growml.fit(NOISE, **{"epochs": 8} | options)
    assert set(shown) == {0}


def test_a_users_own_split_and_a_studys_are_never_trained_on(shown):
    labels = NOISE[1].astype(str)
    write_folders(Path("set/train"), NOISE[0][:48], labels[:48])
    write_folders(Path("set/val"), NOISE[0][48:], labels[48:])
    growml.fit("set", epochs=8)
    growml.create_study("tuning", data=NOISE, trials=1, epochs=8, workers=1)
    assert set(shown) == {0}


def test_resuming_keeps_the_figure_from_before_they_joined():
    options = OPTIONS | {"device": "cpu", "epochs": 60}
    whole = growml.fit(NOISE, **options)
    with pytest.raises(growml.Interrupted) as interruption:
        growml.fit(NOISE, out="model", report=interrupt_at(0.96), **options)
    resumed = growml.fit(NOISE, out="model", resume=True)
    figures = {model.run.val_accuracy for model in (whole, interruption.value.result, resumed)}
    assert len(figures) == 1
    torch.testing.assert_close(resumed.module.state_dict(), whole.module.state_dict())
