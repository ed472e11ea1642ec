import pytest
import torch
import torch.nn.functional as F

import growml
from growml.testing import Conformance, shapes
from growml_gradmax import GradMax

# GradMax fills any budget.
SMALL = {"max_params": "30k"}


class TestGradMax(Conformance):
    plugins = GradMax
    options = SMALL


class OneStep(growml.Plugin):
    """Adds eight filters to one layer."""

    @growml.hookimpl
    def check_interval(self, state):
        return 1

    @growml.hookimpl
    def propose_growth(self, state):
        return [growml.Widen("conv1_0", 16)]


def first_gradient(plugin, arch, seed):
    """The norm of the gradient of the new filters, before they are first trained."""
    found = []

    class Measure(growml.Plugin):
        @growml.hookimpl
        def update_rule(self, state, default):
            def rule(learner):
                if learner.architecture["conv1_0"].width == 16 and not found:
                    found.append(learner)
                    raise KeyboardInterrupt
                default(learner)

            return rule

    data = shapes(70)
    with pytest.raises(KeyboardInterrupt):
        growml.fit(
            data, plugins=[OneStep, plugin, Measure], arch=arch, epochs=30, device="cpu", seed=seed
        )
    network, train = found[0].network, found[0].data.train
    network.zero_grad()
    F.cross_entropy(network(train.inputs()), train.labels, label_smoothing=0.2).backward()
    return network.unit("conv1_0").weight.grad[8:].norm().item()


class OnlyInitialises(GradMax):
    @growml.hookimpl
    def propose_growth(self, state):
        return []


class Shuffled(OnlyInitialises):
    @growml.hookimpl
    def initialise_units(self, state, new):
        super().initialise_units(state, new)
        for weights in new.outgoing.values():
            weights.copy_(weights.flatten()[torch.randperm(weights.numel())].view_as(weights))


@pytest.mark.parametrize("arch", ["shallow2:8,8", "plain:8,8,8,8,8,8", "residual:8,8,8,8"])
def test_new_filters_get_a_larger_gradient_than_from_random_weights_of_the_same_size(arch):
    aimed, shuffled = (
        sum(first_gradient(plugin, arch, seed) for seed in range(3))
        for plugin in (OnlyInitialises, Shuffled)
    )
    assert aimed > 1.5 * shuffled
