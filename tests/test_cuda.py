"""What only a CUDA device does. Where there is one, the other tests also train on it."""

import gc

import pytest
import torch

import growml
from growml import LearnerPlan, Plugin, hookimpl
from growml.testing import shapes
from growml.training.recording import OnceSteady, Recording
from growml.training.trainer import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DATA = shapes(600)


class Meddler(Plugin):
    """Reaches the weights through its loss, replaces gradients, and freezes a layer half way."""

    @hookimpl
    def plan_learner(self, state):
        def loss(scores, index):
            fit = torch.nn.functional.cross_entropy(scores, state.data.train.labels[index])
            return fit + state.learner.network.head.weight.square().sum()

        return LearnerPlan(loss=loss)

    @hookimpl
    def update_rule(self, state, default):
        def update(learner):
            head = learner.network.head.weight
            head.grad = head.grad.clamp(-0.01, 0.01)
            default(learner)
            learner.network.unit("conv0_0").weight.requires_grad_(learner.progress < 0.5)

        return update


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"plugins": [Meddler]},
        {"plugins": "splitlbi,subgrid,mcboost"},
        {"recipe": "paper", "arch": "residual"},
    ],
    ids=["default", "meddling", "boosted", "paper"],
)
def test_graphs_train_to_the_same_weights_as_single_kernels(options, monkeypatch):
    replays, replay = [], Recording.__call__
    monkeypatch.setattr(Recording, "__call__", lambda self: replays.append(1) or replay(self))
    replayed = growml.fit(DATA, epochs=12, max_params="400k", **options)
    assert len(replays) > 50
    monkeypatch.setattr(OnceSteady, "get", lambda *_: None)
    launched = growml.fit(DATA, epochs=12, max_params="400k", **options)
    torch.testing.assert_close(
        replayed.module.state_dict(), launched.module.state_dict(), rtol=0, atol=0
    )


def test_a_step_within_a_pass_reads_nothing_back(monkeypatch):
    step, watched = Trainer.step, []

    def strict(trainer):
        watched.append(trainer.clock.images > 500 and len(trainer._batches.waiting) > 256)
        steady = watched[-1] and not trainer.learner.growing and trainer.learner.progress > 0.5
        torch.cuda.set_sync_debug_mode("error" if steady else "default")
        try:
            step(trainer)
        finally:
            torch.cuda.set_sync_debug_mode("default")

    monkeypatch.setattr(Trainer, "step", strict)
    growml.fit(DATA, epochs=12, max_params="60k")
    assert sum(watched[len(watched) // 2 :]) > 20


def test_a_finished_run_holds_no_graphs():
    gc.collect()
    gc.disable()
    try:
        growml.fit(DATA, epochs=4, max_params="60k")
        assert not [each for each in gc.get_objects() if type(each) is Recording]
    finally:
        gc.enable()


def test_a_model_from_the_gpu_predicts_alike_on_the_cpu_and_exports():
    model = growml.fit(DATA, epochs=8, max_params="60k", device="cuda", out="m")
    assert growml.load("m", "cpu").predict(DATA[0]) == model.predict(DATA[0])
    assert model.export("m.onnx", check_on=DATA[0]) < 1e-4
