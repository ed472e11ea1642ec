import copy

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from growml.data.augment import Subgrid
from growml.data.dataset import Dataset, Images
from growml.data.images import Shape
from growml.networks.architecture import Widen
from growml.networks.families import seed_architecture
from growml.networks.network import Network
from growml.state import State
from growml.training.learner import Learner
from growml_plugins import lbi
from growml_plugins.splitlbi import SplitLBI, _worth, filter_need

SHAPE = Shape(3, 8, 8)


def numpy_step(w, v, z, gamma, gradient, alpha, kappa, nu):
    v = 0.9 * v + gradient
    new_w = w - kappa * alpha * (v + (w - gamma) / nu)
    z = z + alpha / nu * (w - gamma)
    gamma = np.array([kappa * max(0, 1 - 1 / np.linalg.norm(each)) * each for each in z])
    return new_w, v, z, gamma


@given(alpha=st.floats(0.05, 0.2), kappa=st.floats(0.3, 1), nu=st.floats(0.3, 1))
def test_the_paper_update_matches_numpy(alpha, kappa, nu):
    torch.manual_seed(0)
    network = Network(seed_architecture("shallow2", SHAPE, 3)).double()
    part = Images.of(torch.empty(0), torch.zeros(1))
    data = Dataset(part, part, (), "")
    learner = Learner(network, Subgrid.full(SHAPE), data, 8, 1, 1, pace=1.0)
    plugin = SplitLBI(tau=0.4, J=1, nu=nu, step=1, alpha=alpha, kappa=kappa)
    update = plugin.update_rule(State("paper", data, None, 1, None), None)

    name = "units.conv0_0.weight"
    weight = network.get_parameter(name)
    expected = (weight.detach().numpy().copy(), *np.zeros((3, *weight.shape)))
    for _ in range(25):
        weight.grad = 0.1 * torch.randn_like(weight)
        expected = numpy_step(*expected, weight.grad.numpy(), alpha, kappa, nu)
        with torch.no_grad():
            update(learner)
    slots = [learner.slots.tensors[name, slot] for slot in ("velocity", "z", "gamma")]
    for actual, wanted in zip([weight.detach(), *slots], expected, strict=True):
        np.testing.assert_allclose(actual.numpy(), wanted, atol=1e-10)
    assert np.any(expected[-1]), "the test must reach the part of the path where Γ is not zero"


@given(kappa=st.floats(0.1, 10), nu=st.floats(0.1, 100))
def test_the_coupling_only_moves_mass_between_w_and_z(kappa, nu):
    torch.manual_seed(0)
    w, v, z, gamma = torch.randn(4, 6, 5, dtype=torch.float64)
    before = w + kappa * z
    lbi.step(w, v, z, gamma, 0.01, kappa, nu)
    torch.testing.assert_close(w + kappa * z - before, -kappa * 0.01 * v)


@pytest.mark.parametrize("seed", range(3))
def test_sparse_regression_finds_the_true_support_first(seed):
    torch.manual_seed(seed)
    x, truth = torch.randn(120, 50), torch.zeros(50)
    relevant = torch.randperm(50)[:6]
    truth[relevant] = torch.tensor([2.0, -2, 1.5, -1.5, 1, -1])
    y = x @ truth + 0.5 * torch.randn(120)
    w, v, z, gamma = torch.zeros(4, 50)
    entered = torch.full((50,), torch.inf)
    for step in range(6000):
        v.mul_(lbi.MOMENTUM).add_(x.T @ (x @ w - y) / len(y))
        lbi.step(w, v, z, gamma, alpha=0.02, kappa=1, nu=2)
        entered[lbi.support(gamma) & entered.isinf()] = step
    false_entries = entered[truth == 0]
    assert false_entries.isfinite().any(), "the path must run on until noise enters"
    assert entered[relevant].max() < false_entries.min()


@given(nu=st.floats(1, 1e4), start=st.floats(0, 2))
def test_a_gate_is_selected_when_its_need_exceeds_the_coupling(nu, start):
    need = torch.tensor([0, 0.5, 0.9, 1.1, 2, 100]) / nu
    z = torch.full((6,), start)
    gamma = lbi.prox(z)
    for _ in range(60):
        lbi.gate_step(need, z, gamma, nu, clock=0.3)
    assert lbi.support(gamma).tolist() == [False] * 3 + [True] * 3


def test_need_comes_from_the_gradient_of_a_gate_on_the_filter():
    torch.manual_seed(0)
    network = Network(seed_architecture("shallow2", SHAPE, 3))
    norm = network.unit("conv0_0").norm
    torch.nn.init.normal_(norm.bias)
    images, labels = torch.rand(16, *SHAPE), torch.arange(16) % 3

    gated, gate = copy.deepcopy(network), torch.ones(8, 1, 1, requires_grad=True)
    gated.unit("conv0_0").register_forward_hook(lambda _, __, output: output * gate)
    for each in (network, gated):
        F.cross_entropy(each(images), labels).backward()
    expected = 16 * gate.grad.flatten() ** 2
    torch.testing.assert_close(filter_need(norm.weight, norm.bias, 16), expected)


def test_a_coarse_step_is_judged_by_its_last_filter():
    architecture = seed_architecture("fast:16,128", SHAPE, 3)
    part = Images.of(torch.empty(0), torch.zeros(1))
    data = Dataset(part, part, (), "")
    learner = Learner(Network(architecture), Subgrid.full(SHAPE), data, 8, 1, 1)
    state = State("fast", data, None, 1, None, [learner])
    plugin = SplitLBI(tau=0.4, J=1, nu=1, step=0.01, alpha=1, kappa=1)
    for group in architecture.groups:
        names = [f"units.{layer.name}.norm.weight" for layer in group]
        needs = [
            learner.slots.get(name, "lasting_need", torch.ones(group[0].width)) for name in names
        ]
        for name, need in zip(names, needs, strict=True):
            learner.slots.get(name, "gamma", need.fill_(1)).fill_(1)
        # One more filter is then worth the same in both layers.
        worth = _worth(state, group, Widen(group[0].name, group[0].width + 2))
        for need in needs:
            need /= worth

    learner.width_step = 2
    assert {widen.width for widen in plugin.propose_growth(state)} == {18, 130}
    learner.width_step = 16
    assert [widen.width for widen in plugin.propose_growth(state)] == [144]
