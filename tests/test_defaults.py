"""Defaults fit the data, and every kind of budget holds."""

import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

import growml
from growml import GrowmlError, Plugin, hookimpl
from growml.data.augment import Augmentation, Subgrid, augmented
from growml.data.dataset import Images
from growml.data.images import Shape
from growml.events import ignore
from growml.networks import backbones, limits
from growml.networks.limits import Limits
from growml.opening import SUGGESTED, open_task
from growml.task import TaskOptions
from growml.testing import shapes
from growml.training.flips import harmless_flips
from services import lacking

DATA = shapes(120)


@pytest.fixture
def flips(install):
    """Fits, and gives the flips that the learner settled on."""
    seen = []

    class Spy(Plugin):
        @hookimpl
        def combine_learners(self, state):
            seen.append(state.learner.flips)

    install(spy=Spy)
    return lambda data: (growml.fit(data, plugins="spy", epochs=8).run.val_accuracy, seen[-1])


def with_arrows(turned, others=0):
    """Classes 0 and 1 are hooks that differ only by a flip. The others are symmetric."""
    count = 200 * (2 + others)
    images = np.random.default_rng(0).integers(0, 90, (count, 12, 12, 1), dtype=np.uint8)
    labels = np.arange(count) % (2 + others)
    images[labels < 2, 3:9, 5:7] += 160
    images[labels == 0, 5:7, 2:5] += 160
    images[labels == 1, 5:7, 7:10] += 160
    for other in range(others):
        images[labels == 2 + other, 5 - other : 7 + other, 5 - other : 7 + other] += 160
    return images.swapaxes(1, 2) if turned else images, labels


@pytest.mark.parametrize(("turned", "others"), [(False, 0), (True, 0), (False, 4)])
def test_a_flip_that_changes_the_label_is_left_out(flips, turned, others):
    assert flips(with_arrows(turned, others)) == (1, (turned, not turned))


def test_harmless_flips_are_used(flips):
    assert flips(shapes(600))[1] == (True, True)


@pytest.mark.parametrize(("images", "turned"), [(50, False), (1000, True)])
def test_turning_over_needs_enough_images_to_show_that_it_is_harmless(images, turned):
    """It costs 16% of what the network knows, and much more or less from one image to the next."""
    pixels = torch.zeros(images, 2, 1, 1, dtype=torch.uint8)
    pixels[:, 0], pixels[::2, 1], pixels[1::2, 1] = 75, 91, 51
    validation = Images.of(pixels, torch.zeros(images, dtype=torch.long))

    def scores(shown):
        chance = shown.pixels[:, 0, 0] / 100
        return torch.cat([chance, 1 - chance], 1).log()

    data = SimpleNamespace(validation=validation, classes="ab")
    learner = SimpleNamespace(data=data, scores=scores)
    assert harmless_flips(learner, last_chance=True) == (True, turned)


def test_cutout_blanks_one_rectangle_and_leaves_the_source_alone():
    pixels, shape = torch.zeros(50, 20, 30, 3, dtype=torch.uint8), Shape(3, 20, 30)
    still = torch.zeros(2, 50, dtype=torch.bool)
    blank = augmented(pixels, Subgrid.full(shape), Augmentation(0, 0.4), still)[:, 0] > 0
    assert torch.equal(blank.sum((1, 2)), blank.any(1).sum(1) * blank.any(2).sum(1))
    assert (blank.sum((1, 2)).max(), pixels.max()) == (8 * 12, 0)


def test_the_resolution_follows_the_images_and_the_budget():
    def side(data, seconds, image_size=None):
        fixed = {"arch": None, "recipe": "fast", "limits": Limits(), "seed": 0, "device": "cpu"}
        task = open_task(data, TaskOptions(image_size=image_size, **fixed), ignore, None, seconds)
        return task.data.shape[1:]

    large = shapes(100, 150, 200)
    assert [side(large, seconds) for seconds in (0.1, 5, 600)] == [(24, 32), (36, 48), (96, 128)]
    assert (side(DATA, 600), side(large, 5, image_size=40)) == ((12, 12), (30, 40))
    assert side(shapes(100, 32, 256), 0.1) == (10, 79)  # as many pixels as 24x32


def test_rare_and_unequal_classes():
    images, labels = shapes(400)
    keep = (labels == "bar") | (labels == "box") & (np.arange(400) < 60) | (np.arange(400) == 2)
    model = growml.fit((images[keep], labels[keep]), epochs=30, max_params="30k")
    assert model.classes == ("bar", "box", "pole")
    recall = model.evaluate(shapes(90, seed=3)).recall
    assert min(recall["bar"], recall["box"]) > 0.7


@pytest.mark.parametrize("plugins", ["splitlbi,gtlayers", "splitlbi,ecnn"])
def test_the_macs_budget_holds(plugins):
    free = growml.fit(DATA, plugins=plugins, epochs=40, recipe="fast")
    limit = int(0.7 * max(member.network.architecture.macs for member in free.module.members))
    limit *= len(free.run.history.learners)
    model = growml.fit(DATA, plugins=plugins, epochs=40, max_macs=limit)
    assert (
        max(m.network.architecture.macs for m in model.module.members)
        * len(free.run.history.learners)
        <= limit
    )
    with pytest.raises(GrowmlError, match=r"100 MACs .* Lower the image size"):
        growml.fit(DATA, plugins=plugins, max_macs=100)


@pytest.mark.usefixtures("fake_clock")
def test_the_latency_budget_holds(monkeypatch):
    monkeypatch.setattr("time.perf_counter", lambda: limits.time.monotonic())
    limits._measured.cache_clear()
    free, limited = (growml.fit(DATA, epochs=40, max_latency=limit) for limit in ("1s", "0.36ms"))
    assert 0.00018 < limited.run.latency <= 0.00036 < free.run.latency
    with pytest.raises(GrowmlError, match=r"0.001ms .* allow at least"):
        growml.fit(DATA, max_latency="1us")
    limits._measured.cache_clear()


def test_small_data_gets_a_hint_if_the_budget_allows_it():
    def hinted(**options):
        seen = []
        growml.fit(shapes(12, 40, 40), epochs=1, report=seen.append, **options)
        return any(SUGGESTED in getattr(event, "text", "") for event in seen)

    assert [hinted(), hinted(max_params="1M"), hinted(arch="fast")] == [True, False, False]


def test_a_pretrained_first_learner(monkeypatch):
    import timm

    try:
        published = timm.create_model("resnet18.a1_in1k", pretrained=True)
    except Exception as error:
        lacking(f"the model hub cannot be reached: {error}")
    data = shapes(45, 32, 32)
    options = {"plugins": "subgrid,mcboost", "settings": {"mcboost.learners": 2}, "epochs": 25}
    model = growml.fit(data, arch="timm:resnet18.a1_in1k", out="model", **options)
    network = model.module.members[0].network
    assert torch.equal(network.units["backbone"].conv1.weight, published.conv1.weight)
    assert network.mean.flatten().tolist() == pytest.approx(published.pretrained_cfg["mean"])
    assert model.evaluate(data).accuracy > 0.7

    monkeypatch.delattr(backbones, "pretrained")  # a saved model needs no download
    assert growml.load("model").predict(data[0]) == model.predict(data[0])
    model.export("model.onnx")
    with pytest.raises(GrowmlError, match=r"no pretrained model 'resnet18.a1'. Try resnet18"):
        growml.fit(data, arch="timm:resnet18.a1")


def test_the_data_command(cli, photos):
    shutil.copytree(photos, "set")
    shutil.copy("set/train/bar/0000.png", "set/test/box/leak.png")
    shutil.copy("set/train/box/0001.png", "set/train/box/twin.png")
    Path("set/train/pole/broken.jpg").write_text("not an image")
    Image.new("CMYK", (30, 20)).save("set/test/pole/other.tif")
    report = json.loads(cli("data", "set", "--json").stdout)
    assert report["counts"]["train"] == {"bar": 50, "box": 51, "pole": 51}
    assert report["sizes"] == {"12x12": 182, "30x20": 1}
    assert [fault.split()[0] for fault in report["unreadable"]] == ["set/train/pole/broken.jpg"]
    assert len(report["duplicates"]) == 2
    assert report["duplicates_across_splits"] == [
        [["train", "set/train/bar/0000.png", "bar"], ["test", "set/test/box/leak.png", "box"]]
    ]
    assert Image.open(report["contact_sheet"]).height == 3 * 84
    assert "Duplicates across splits: 1" in cli("data", "set").stdout


def test_tables_say_how_many_classes_they_leave_out(cli):
    np.savez("many.npz", x=shapes(309)[0], y=np.arange(309) % 103)
    assert "and 3 more, which --json lists" in cli("data", "many.npz").stdout
    cli("fit", "many.npz", "--epochs=1", "--plugins=fixed", "--out=model")
    assert "and 73 more, which --json lists" in cli("evaluate", "model", "many.npz").stdout
