"""Growth follows need, and every setting matters. Epoch budgets make these runs repeatable."""

from functools import cache

import numpy as np
import pytest

import growml
from growml import events
from growml.data.sources import list_for_training
from growml.testing import interrupt_at, shapes
from growml.training.recipes import FastRecipe


@cache
def clothes():
    """Every other image of the bundled sample."""
    listing, _ = list_for_training(None)
    return np.stack([p.content for p in listing.pictures()])[::2], listing.labels[::2]


def growth(data, **options):
    seen = []
    model = growml.fit(data, report=seen.append, device="cpu", **options)
    return model, [event for event in seen if isinstance(event, events.Grew)]


def until_grown(data, plugins="splitlbi", arch=None, **settings):
    """The model once growth has ended. Most of a run's time comes after that."""
    named = {key.replace("_", "."): value for key, value in settings.items()}
    options = {"epochs": 4, "max_params": "200k", "settings": {"splitlbi.J": 0.2} | named}
    stop = interrupt_at(FastRecipe.growth_window + 0.02)
    with pytest.raises(growml.Interrupted) as stopped:
        growml.fit(data, plugins=plugins, arch=arch, report=stop, device="cpu", **options)
    return stopped.value.result


@cache
def grown(*arguments, **options):
    return until_grown(clothes(), *arguments, **options)


def test_a_trivial_task_ends_far_smaller():
    images, _ = clothes()
    bright = np.arange(len(images)) % 2
    trivial = (images // 2 + 120 * bright[:, None, None, None].astype(np.uint8), bright)
    model = until_grown(trivial)
    assert model.run.val_accuracy == 1
    assert 3 * model.params <= grown().params


def test_a_starved_layer_widens_and_an_oversized_one_does_not():
    model = grown(arch="fast:8,32,32")
    assert model.widths[0][0][0] > 8
    model = grown(arch="fast:96,8,32")
    assert model.widths[0][0][0] == 96
    assert model.widths[0][1][0] > 8


@pytest.mark.parametrize("cautious", [{"splitlbi_tau": 1}, {"splitlbi_nu": 1}, {"splitlbi_J": 1}])
def test_each_setting_of_splitlbi_can_hold_growth_back(cautious):
    assert grown(**cautious).params < 0.6 * grown().params


def test_epsilon_decides_which_blocks_stay():
    def depth(epsilon):
        options = {"splitlbi_tau": 1, "splitlbi_J": 0.1, "gtlayers_epsilon": epsilon}
        model = grown("splitlbi,gtlayers", **options)
        assert any(step.change.startswith("deepened") for step in model.run.history.growth)
        return sum(map(len, model.widths[0]))

    assert depth(0) > depth(100) == 5


def test_gt_filters_as_published_doubles_once_gamma_is_selected():
    settings = {"splitlbi.nu": 0.5, "splitlbi.J": 5, "splitlbi.alpha": 0.02, "splitlbi.tau": 0.4}
    options = {"recipe": "paper", "arch": "shallow1", "plugins": "splitlbi", "epochs": 90}
    _, steps = growth(shapes(300), settings=settings, **options)
    assert [step.widths for step in steps[:2]] == [[[4]], [[8]]]
    assert steps[0].epochs > 5, "nothing is selected at the first check"
    assert not growth(shapes(300), settings=settings | {"splitlbi.nu": 1e4}, **options)[1]


@pytest.mark.parametrize(("epsilon", "stages"), [(100, [0, 1, 2, 3]), (0, [0] * 6)])
def test_gt_layers_as_published_works_from_the_bottom_up(epsilon, stages):
    settings = {"splitlbi.J": 3, "gtlayers.epsilon": epsilon}
    options = {"recipe": "paper", "arch": "residual:4,4,4,4", "epochs": 33, "settings": settings}
    _, steps = growth(shapes(60), **options)
    assert [step.change for step in steps] == [f"deepened stage {stage}" for stage in stages]


def test_order_doubles_the_halves_in_turn():
    settings = {"order.J": 1, "order.gain": -100}
    options = {"plugins": "order", "arch": "fast", "recipe": "paper", "settings": settings}
    _, steps = growth(shapes(450, 28, 28), epochs=3.5, **options)
    assert [step.change for step in steps] == [
        "widened conv0_0 to 32",
        "widened conv1_0 to 32",
        "widened conv2_0 to 32",
    ]


@pytest.mark.parametrize("plugin", ["random", "order"])
def test_baselines_stop_at_the_first_step_that_gains_too_little(plugin):
    settings = {f"{plugin}.J": 0.2, f"{plugin}.gain": 100}
    model, steps = growth(shapes(600, 28, 28), plugins=plugin, epochs=3, settings=settings)
    assert len(steps) == 2
    assert steps[0].epochs == steps[1].epochs
    assert model.run.epochs >= 3


def test_j_follows_the_budget():
    def interval(epochs, recipe):
        options = {"recipe": recipe, "epochs": epochs, "arch": "shallow1", "max_params": 400}
        return growml.fit(shapes(12), **options).run.settings["splitlbi.J"]

    assert (interval(5, "fast"), interval(50, "fast")) == (0.05, 0.5)
    assert (interval(30, "paper"), interval(400, "paper")) == (4, 40)
