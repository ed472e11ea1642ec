"""The ensemble plugins, through `fit` and studies."""

import numpy as np
import pytest
import torch

import growml
from growml import Plugin, events, hookimpl
from growml.testing import shapes

DATA, UNSEEN = shapes(300), shapes(150, seed=7)
METHODS = ["ecnn", "subgrid,ecnn", "mcboost", "subgrid,mcboost"]


def fit(plugins, data=DATA, learners=3, settings=None, **options):
    owner = "ecnn" if "ecnn" in plugins else "mcboost"
    settings = {f"{owner}.learners": learners} | (settings or {})
    if options.get("recipe") == "paper":
        settings[f"{owner}.rate"] = 0.01
    options = {"epochs": 18, "max_params": "90k", "arch": "fast", "device": "cpu"} | options
    return growml.fit(data, plugins=plugins, settings=settings, **options)


@pytest.fixture
def states(install):
    """Adds the plugin 'spy', which notes each run's state and its learners' first weights."""
    seen = []

    class Spy(Plugin):
        @hookimpl(tryfirst=True)
        def update_rule(self, state, default):
            state.learner.first = {
                k: v.clone() for k, v in state.learner.network.state_dict().items()
            }
            seen[:] = [state]

    install(spy=Spy)
    return seen


@pytest.mark.parametrize("recipe", ["fast", "paper"])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_within_the_budgets_and_is_saved_whole(method, recipe):
    growth = "splitlbi,gtlayers" if recipe == "fast" else "fixed"
    model = fit(f"{growth},{method}", recipe=recipe, epochs=30, out="model")
    assert model.evaluate(UNSEEN).accuracy > 0.75
    assert model.params <= 90_000
    assert model.run.epochs == pytest.approx(30, abs=1)
    assert len(model.run.history.learners) == 3
    np.testing.assert_allclose(
        growml.load("model", "cpu").predict_proba(UNSEEN[0]),
        model.predict_proba(UNSEEN[0]),
        atol=1e-4,
    )


def test_each_learner_grows_within_its_part_of_the_budget():
    growth = fit("splitlbi,ecnn").run.history.growth
    assert {step.learner for step in growth if step.change != "started"} == {0, 1, 2}
    assert max(step.params for step in growth if step.learner == 0) <= 30_000


def test_the_paper_recipe_hands_on_features_and_stores_the_shrunken_step(states):
    def coefficients(nu):
        fit("spy,subgrid,mcboost", learners=2, recipe="paper", settings={"mcboost.nu": nu})
        return states[0].coefficients

    full, shrunken = coefficients(1), coefficients(0.02)
    assert full[1] > 0
    assert shrunken == [2, pytest.approx(0.02 * full[1])]
    first, second = states[0].learners
    for name, tensor in first.network.state_dict().items():
        assert torch.equal(second.first[name], tensor) != name.startswith("head")


def test_the_subgrid_keeps_the_rows_and_columns_that_hold_the_signal(states):
    random = np.random.default_rng(0)
    images, labels = random.integers(0, 120, (600, 16, 20, 1), dtype=np.uint8), np.arange(600) % 2
    images[labels == 1, 2:5, 12:17] += 100
    for method in ("mcboost", "ecnn"):
        for recipe, arch in (("fast", "fast"), ("paper", "shallow1:4")):
            options = {"recipe": recipe, "arch": arch, "settings": {"subgrid.sigma": 0.5}}
            model = fit(f"spy,subgrid,{method}", (images, labels), learners=2, epochs=10, **options)
            first, second = (learner.subgrid for learner in states[0].learners)
            assert (len(first.rows), len(first.columns)) == (16, 20)
            assert (len(second.rows), len(second.columns)) == (8, 10)
            assert set(range(2, 5)) <= set(second.rows)
            assert set(range(12, 17)) <= set(second.columns)
            assert np.shape(model.run.history.maps["Importance for learner 2"]) == (16, 20)


@pytest.mark.parametrize("method", ["ecnn", "mcboost"])
@pytest.mark.parametrize("sigma", [0.01, 0.6])
def test_a_small_subgrid_keeps_the_networks_stages(states, method, sigma):
    options = {"arch": "fast:8,8,8", "epochs": 2, "settings": {"subgrid.sigma": sigma}}
    fit(f"spy,subgrid,{method}", shapes(30, 32, 32), learners=2, **options)
    first, second = (learner.architecture for learner in states[0].learners)
    assert first.layers == second.layers
    assert second.input.height == max(2, round(32 * sigma))


def test_a_dropped_pixel_keeps_its_importance(states):
    fit("spy,subgrid,mcboost", settings={"subgrid.sigma": 0.75})
    before, after = states[0].maps.values()
    seen = states[0].learners[1].subgrid
    was_seen = torch.zeros(12, 12, dtype=torch.bool)
    was_seen[torch.tensor(seen.rows)[:, None], torch.tensor(seen.columns)] = True
    assert torch.equal(before != after, was_seen)


def test_a_learner_that_does_not_help_is_dropped(install):
    class Saboteur(Plugin):
        @hookimpl
        def update_rule(self, state, default):
            return (lambda learner: None) if len(state.learners) != 2 else None

    install(saboteur=Saboteur)
    seen = []
    model = fit("saboteur,ecnn", report=seen.append, epochs=45)
    alone = [event.val_accuracy for event in seen if isinstance(event, events.LearnerFinished)]
    assert model.run.val_accuracy == alone[1] > max(alone[0], alone[2])
    assert len(model.widths) == 1


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_a_fifth_of_wrong_labels_does_not_collapse_boosting(recipe):
    images, labels = shapes(600)
    labels[::10], labels[5::10] = np.roll(labels, 1)[::10], np.roll(labels, 2)[5::10]
    model = fit("subgrid,mcboost", (images, labels), recipe=recipe, learners=4, epochs=16)
    assert model.evaluate(UNSEEN).accuracy > 0.75


@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_a_thousand_classes(recipe):
    images = np.random.default_rng(0).integers(0, 256, (3000, 6, 6, 3), dtype=np.uint8)
    data = images, np.arange(1000).repeat(3)
    model = fit("subgrid,mcboost", data, recipe=recipe, epochs=3, max_params=None)
    assert np.isfinite(model.predict_proba(images)).all()
    assert all(np.isfinite(member.coefficient) for member in model.module.members)


@pytest.mark.usefixtures("fake_clock")
@pytest.mark.parametrize("recipe", ["fast", "paper"])
def test_too_many_learners_do_not_outlast_the_time(recipe):
    model = fit(
        "subgrid,mcboost", learners=100, recipe=recipe, epochs=None, time=5, max_params=None
    )
    assert model.run.seconds < 5
    assert 1 < len(model.run.history.learners) < 100


def test_torchvision_resnets_boost():
    data = tuple(part[:60] for part in shapes(60, 16, 16, channels=1))
    options = {"arch": "resnet18", "recipe": "paper", "max_params": None, "out": "model"}
    model = fit("splitlbi,gtlayers,subgrid,mcboost", data, learners=2, epochs=2, **options)
    assert model.widths[0][1:] == [[64] * 4, [128] * 5, [256] * 5, [512] * 5]
    assert growml.load("model").predict(data[0]) == model.predict(data[0])


def test_a_study_tunes_sigma_and_the_boosting_nu():
    study = growml.create_study(
        plugins="splitlbi,subgrid,mcboost",
        data=DATA,
        trials=2,
        epochs=4,
        max_params="90k",
        workers=1,
    )
    assert [trial.state for trial in study.trials] == ["complete"] * 2
    assert {"subgrid.sigma", "mcboost.nu", "splitlbi.nu"} <= study.spec.strategies[0].search.keys()
    assert study.trials[1].settings["subgrid.sigma"] != study.trials[0].settings["subgrid.sigma"]
