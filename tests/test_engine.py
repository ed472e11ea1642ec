"""The loop and its hooks, driven by small plugins written against the public API."""

import time

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import growml
from growml import (
    Deepen,
    GrowmlError,
    LearnerPlan,
    Plugin,
    Stop,
    Subgrid,
    Widen,
    events,
    hookimpl,
    setting,
)
from growml.budget import CLOSING_SECONDS, images_needed
from growml.data.images import Shape
from growml.networks.families import FAMILIES, seed_architecture
from growml.testing import shapes
from growml.training.affording import affordable_part

DATA = shapes(120)


class Greedy(Plugin):
    @hookimpl
    def propose_growth(self, state):
        architecture = state.learner.architecture
        widen = [Widen(group[0].name, 4 * group[0].width) for group in architecture.groups]
        return widen + [Deepen(stage) for stage in architecture.deepenable]


class Three(Plugin):
    """Three learners, each on fewer rows."""

    stop_after: int = setting("Learners.", 3)

    @hookimpl
    def select_features(self, state):
        return Subgrid(tuple(range(len(state.learners), 12)), tuple(range(12)))

    @hookimpl
    def plan_learner(self, state):
        return LearnerPlan(learners_left=3 - len(state.learners), start="features")

    @hookimpl
    def stop_criterion(self, state):
        enough = state.learner.finished and len(state.learners) == self.stop_after < 3
        return Stop("enough", "ensemble") if enough else None


def test_another_seed_gives_another_model():
    one, other = (growml.fit(DATA, epochs=2, seed=seed).predict_proba(DATA[0]) for seed in (1, 2))
    assert not np.array_equal(one, other)


@pytest.mark.parametrize("recipe", ["fast", "paper"])
@pytest.mark.parametrize("arch", FAMILIES)
def test_no_plugin_can_break_the_parameter_budget(install, arch, recipe):
    install(greedy=Greedy)
    budget = 2 * seed_architecture(arch, Shape(3, 12, 12), 3).params
    model = growml.fit(
        DATA, plugins="greedy", arch=arch, recipe=recipe, epochs=10, max_params=budget
    )
    assert 0.7 * budget < model.params <= budget


@pytest.mark.parametrize("shape", [(7, 19, 1), (24, 6, 2), (6, 6, 7)])
def test_any_channel_count_and_shape(shape):
    images, labels = shapes(90, *shape)
    model = growml.fit((images, labels), epochs=20, max_params="40k")
    assert model.shape == (shape[2], *shape[:2])
    assert model.evaluate((images, labels)).accuracy > 0.8


def test_two_images_of_each_class_are_enough():
    model = growml.fit(tuple(part[:6] for part in DATA), epochs=5)
    assert model.predict_proba(DATA[0]).shape == (120, 3)


def test_a_small_budget_narrows_the_seed_and_an_impossible_one_says_what_would_work():
    with pytest.raises(GrowmlError, match=r"Allow at least (\d+)") as refusal:
        growml.fit(DATA, max_params=10, epochs=1)
    least = int(str(refusal.value).split()[-1].strip("."))
    assert growml.fit(DATA, max_params=least, epochs=1).params <= least


@given(width=st.integers(17, 400), step=st.sampled_from([1, 8, 16]), most=st.integers(1, 300_000))
def test_a_proposal_is_cut_to_the_widest_step_that_fits(width, step, most):
    seed = seed_architecture("fast", Shape(3, 32, 32), 10)
    part = affordable_part(seed, Widen("conv1_0", width), step, lambda a: a.params <= most)
    options = [Widen("conv1_0", w) for w in range(17, width + step) if w % step == 0]
    fitting = [option for option in options if seed.grown(option).params <= most]
    assert part == (fitting[-1] if fitting else None)


@pytest.mark.usefixtures("fake_clock")
def test_once_growth_ends_the_plan_is_what_the_measured_speed_allows(install, monkeypatch):
    plans = []

    class Watcher(Plugin):
        @hookimpl
        def stop_criterion(self, state):
            plans.append((state.learner.planned_epochs, state.learner.epochs))

    install(greedy=Greedy, watcher=Watcher)
    monkeypatch.setattr("growml.task.Task.planned_epochs", lambda *_: 0.5)
    growml.fit(DATA, plugins="greedy,watcher", time=10)
    (first, _), (last, trained) = plans[0], plans[-1]
    assert first == 0.5 < trained / 4
    assert last == pytest.approx(trained, rel=0.1)


@pytest.mark.usefixtures("fake_clock")
def test_time_ends_the_run_annealed_and_limits_growth(install):
    paces, times = [], []

    class Watcher(Plugin):
        @hookimpl
        def update_rule(self, state, default):
            def update(learner):
                paces.append(learner.pace)
                times.append(time.monotonic())
                default(learner)

            return update

    install(greedy=Greedy, watcher=Watcher)
    sizes = []
    for seconds in (5, 40):
        started = time.monotonic()
        model = growml.fit(DATA, plugins="greedy,watcher", time=seconds)
        unused = started + seconds - CLOSING_SECONDS - time.monotonic()
        assert 0 <= unused < 0.1 + times[-1] - times[-2]
        assert paces[-1] < 0.02 * max(paces)
        assert model.run.stopped == "time budget"
        weights = model.module.members[0].network.architecture.weights
        assert model.run.epochs * 108 > images_needed(weights, 108)
        sizes.append(model.params)
    assert sizes[1] > 2 * sizes[0]


@pytest.mark.usefixtures("fake_clock")
def test_too_little_time_says_what_would_work():
    with pytest.raises(GrowmlError, match=r"0.75s is too short.* at least \d+s") as refusal:
        growml.fit(DATA, time=0.75)
    assert growml.fit(DATA, time=str(refusal.value).split()[-1].strip(".")).run.epochs > 1


def test_the_paper_schedule_is_70_and_30_epochs_after_growth(install):
    paces = []

    class Done(Plugin):
        @hookimpl
        def check_interval(self, state):
            return 5

        @hookimpl
        def stop_criterion(self, state):
            return Stop("grown", "growth")

        @hookimpl
        def update_rule(self, state, default):
            return lambda learner: paces.append(learner.pace)

    install(done=Done)
    model = growml.fit(DATA, plugins="done", recipe="paper", arch="shallow1", epochs=1000)
    assert paces == [1] * 5 + [0.1] * 70 + [0.01] * 30
    assert model.run.stopped == "schedule complete"


def test_learners_share_the_budgets_and_keep_their_subgrids(install):
    install(three=Three, greedy=Greedy)
    seen = []
    options = {"recipe": "paper", "arch": "fast", "epochs": 90, "max_params": "90k"}
    model = growml.fit(DATA, plugins="three,greedy", report=seen.append, out="m", **options)
    assert [len(member.subgrid.rows) for member in model.module.members] == [12, 11, 10]
    assert 60_000 < model.params <= 90_000
    assert model.run.epochs == pytest.approx(90, abs=1)
    finished = [event for event in seen if isinstance(event, events.LearnerFinished)]
    assert finished[-1].ensemble_val_accuracy == model.run.val_accuracy > 0.8
    np.testing.assert_allclose(
        growml.load("m", "cpu").predict_proba(DATA[0]), model.predict_proba(DATA[0]), atol=1e-4
    )


def test_a_plugin_can_end_the_ensemble(install):
    install(three=Three)
    model = growml.fit(DATA, plugins="three", epochs=3, settings={"three.stop_after": 2})
    assert (len(model.run.history.learners), model.run.stopped) == (2, "enough")


def test_divergence_is_an_error_and_not_a_model():
    with pytest.raises(GrowmlError, match="diverged"):
        growml.fit(
            DATA, recipe="paper", arch="shallow1", epochs=120, settings={"splitlbi.nu": 1e-3}
        )


def test_a_run_leaves_the_callers_random_state_alone():
    before = torch.get_rng_state()
    growml.fit(DATA, epochs=1)
    assert torch.equal(torch.get_rng_state(), before)


def test_bfloat16_training_learns(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    notes = []
    model = growml.fit(DATA, epochs=15, max_params="30k", device="cpu", report=notes.append)
    assert any("bfloat16" in getattr(note, "text", "") for note in notes)
    assert model.evaluate(DATA).accuracy > 0.9
