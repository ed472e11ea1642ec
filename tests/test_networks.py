from unittest import mock

import pytest
import torch
import torch.nn.functional as F
import torchvision
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import FlopCounterMode

from growml import Deepen, GrowmlError, Shorten, Widen
from growml.data.augment import Subgrid
from growml.data.dataset import Dataset, Images
from growml.data.images import Shape
from growml.networks import winograd
from growml.networks.families import FAMILIES, seed_architecture
from growml.networks.growth import Slots, grow
from growml.networks.network import Network
from growml.training import optimisers
from growml.training.learner import Learner

each_family = pytest.mark.parametrize("family", FAMILIES)
# These examples are drawn again for each family.
few_examples = settings(max_examples=15)
shapes = st.builds(Shape, st.integers(1, 5), st.integers(1, 26), st.integers(1, 26))


def proposals(architecture):
    layers = [layer for group in architecture.groups for layer in group]
    widen = st.builds(
        lambda layer, more: Widen(layer.name, layer.width + more),
        st.sampled_from(layers),
        st.integers(1, 9),
    )
    return widen | st.builds(Deepen, st.sampled_from(architecture.deepenable))


def used_network(family, shape, classes=3):
    """A network whose norms have left their starting values, and a batch for it."""
    torch.manual_seed(0)
    images = torch.rand(8, *shape)
    network = Network(seed_architecture(family, shape, classes))
    network.adapt_to(images)
    with torch.no_grad():
        for weight in network.parameters():
            if weight.ndim == 1:
                weight += 0.2 * torch.randn_like(weight)
        network(images)
    return network, images


@each_family
@few_examples
@given(shape=shapes, classes=st.integers(2, 12), data=st.data())
def test_size_and_cost_are_known_before_building(family, shape, classes, data):
    architecture = seed_architecture(family, shape, classes)
    for _ in range(2):
        architecture = architecture.grown(data.draw(proposals(architecture)))
    network = Network(architecture).eval()
    with FlopCounterMode(display=False) as counter:
        assert network(torch.rand(1, *shape)).shape == (1, classes)
    assert architecture.params == sum(weight.numel() for weight in network.parameters())
    assert 2 * architecture.macs == counter.get_total_flops()


@each_family
@few_examples
@given(shape=shapes, data=st.data())
def test_tuned_growth_keeps_the_function(family, shape, data):
    network, images = used_network(family, shape)
    unseen = torch.rand(4, *shape)
    expected = network.eval()(unseen)
    for _ in range(3):
        network, _ = grow(network, Slots(), data.draw(proposals(network.architecture)), images)
    torch.testing.assert_close(network(unseen), expected, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("family", ["fast", "plain", "residual", "shallow2"])
@few_examples
@given(data=st.data())
def test_new_units_learn(family, data):
    shape = Shape(3, 20, 24)
    old, images = used_network(family, shape)
    proposal = data.draw(proposals(old.architecture))
    network, slots = grow(old, Slots(), proposal, images)
    start = {name: weight.clone() for name, weight in network.named_parameters()}
    labels = torch.arange(len(images)) % 3
    part = Images.of(torch.empty(0), labels)
    learner = Learner(network, Subgrid.full(shape), Dataset(part, part, (), ""), 256, 1, 1, slots)
    learner.pace = 0.3
    for _ in range(3):
        F.cross_entropy(network(images), labels).backward()
        with torch.no_grad():
            optimisers.muon(learner)
        network.zero_grad()

    changed = 0
    for layer in network.architecture.layers:
        name = f"units.{layer.name}.weight"
        before = old.architecture[layer.name].stored_filters if layer.name in old.units else 0
        if before < layer.stored_filters:
            # Weight decay only scales a filter, so a new direction means that it got a gradient.
            now, then = (w[before:].flatten(1) for w in (network.get_parameter(name), start[name]))
            assert (F.normalize(now) - F.normalize(then)).norm(dim=1).min() > 1e-5
            changed += 1
    assert changed


@each_family
@pytest.mark.parametrize("keep_function", [True, False])
@few_examples
@given(data=st.data())
def test_growth_carries_weights_statistics_and_slots(family, keep_function, data):
    old, images = used_network(family, Shape(2, 9, 7))
    slots = Slots()
    for name, weight in old.named_parameters():
        slots.get(name, "z", weight).normal_()
    proposal = data.draw(proposals(old.architecture))
    new, new_slots = grow(old, slots, proposal, images if keep_function else None)
    carried = new.state_dict()
    for name, tensor in old.state_dict().items():
        assert torch.equal(carried[name][tuple(map(slice, tensor.shape))], tensor)
    for (name, slot), tensor in slots.tensors.items():
        grown = new_slots.tensors[name, slot]
        assert grown.shape == new.get_parameter(name).shape
        assert torch.equal(grown[tuple(map(slice, tensor.shape))], tensor)
        assert grown.count_nonzero() == tensor.count_nonzero()


def test_paper_growth_draws_new_filters_as_he_does():
    network, _ = used_network("plain", Shape(3, 8, 8))
    grown, _ = grow(network, Slots(), Widen("conv1_0", 400))
    assert grown.unit("conv1_0").weight[20:].std().item() == pytest.approx((2 / 180) ** 0.5, 0.02)
    assert grown.unit("conv2_0").weight[:, 20:].count_nonzero() == 20 * 380 * 9


@each_family
def test_shortening_undoes_deepening(family):
    network, images = used_network(family, Shape(3, 10, 10))
    for stage in network.architecture.deepenable:
        deeper, slots = grow(network, Slots(), Deepen(stage))
        restored, _ = grow(deeper, slots, Shorten(stage))
        assert restored.architecture == network.architecture
        block = [layer.name for layer in deeper.architecture.last_block(stage)]
        assert torch.equal(restored.eval()(images), deeper.eval()(images, bypass=block))


@pytest.mark.parametrize("name", ["resnet18", "resnet50", "resnet101"])
def test_torchvision_resnets_are_torchvisions(name):
    architecture = seed_architecture(name, Shape(3, 32, 32), 7)
    theirs = getattr(torchvision.models, name)(num_classes=7).eval()
    assert architecture.params == sum(weight.numel() for weight in theirs.parameters())
    ours = Network(architecture).eval()
    ours.units["backbone"].load_state_dict(theirs.state_dict(), strict=False)
    ours.head.load_state_dict(theirs.fc.state_dict())
    images = torch.rand(2, 3, 32, 32)
    with FlopCounterMode(display=False) as counter:
        scores = ours(images)
    assert counter.get_total_flops() == 4 * architecture.macs
    torch.testing.assert_close(
        scores, theirs(images), rtol=1e-3, atol=1e-3 * scores.abs().max().item()
    )


@each_family
def test_a_classifier_ignores_features_that_were_grown_since(family):
    shape = Shape(3, 12, 12)
    first, images = used_network(family, shape)
    later = first
    for group in first.architecture.groups:
        later, _ = grow(later, Slots(), Widen(group[0].name, group[0].width + 3), images)
    torch.nn.init.normal_(later.head.weight)
    combined = later.carried_to(shape, classifier=first).eval()
    torch.testing.assert_close(combined(images), first.eval()(images), atol=1e-4, rtol=1e-3)


def test_skip_connections_tie_widths():
    seed = seed_architecture("residual18", Shape(3, 32, 32), 10)
    grown = seed.grown(Widen("conv1_3", 48))
    assert grown.widths[1] == [20, 48, 20, 48]
    assert grown["shortcut1"].width == 48


@pytest.mark.parametrize(
    "proposal", [Widen("stem", 64), Widen("none", 64), Widen("conv1_0", 8), Deepen(9), Shorten(0)]
)
def test_proposals_that_do_not_apply_are_refused(proposal):
    with pytest.raises(ValueError, match=r"growable|shrink|depth|do without"):
        seed_architecture("fast", Shape(3, 32, 32), 10).grown(proposal)


def test_the_papers_seed_networks():
    def widths(name):
        return seed_architecture(name, Shape(3, 32, 32), 10).widths

    assert widths("plain16") == [[20, 20], [20, 20], [20] * 3, [20] * 3, [20] * 3, [100, 100]]
    assert widths("residual") == [[20] * 3, [20] * 2, [20] * 2, [20] * 2]
    assert widths("shallow3") == [[8], [8], [2]]
    assert widths("fast:32,64,96x3") == [[32], [64, 64], [96, 96, 96]]


@pytest.mark.parametrize("spec", ["fast:32", "fast:0,1,2", "fast:a,b,c", "shallow2:8x2,8", "vgg"])
def test_a_bad_architecture_says_what_would_work(spec):
    with pytest.raises(GrowmlError, match=r"Its seed is fast:16x1,16x2,16x2|fixed depth|plain16"):
        seed_architecture(spec, Shape(3, 32, 32), 10)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 3e-4), (torch.bfloat16, 0.05)])
@given(height=st.integers(1, 35), width=st.integers(1, 35))
def test_winograd_equals_direct_convolution(dtype, error, height, width):
    torch.manual_seed(0)
    x = torch.randn(3, 5, height, width, requires_grad=True)
    weight = torch.randn(4, 5, 3, 3, requires_grad=True)
    upstream = torch.randn(3, 4, height, width)
    quick, direct = (
        (y, *torch.autograd.grad(y, (x, weight), upstream))
        for y in (winograd.conv3x3(x.to(dtype), weight).float(), F.conv2d(x, weight, padding=1))
    )
    for actual, expected in zip(quick, direct, strict=True):
        assert (actual - expected).norm() <= error * expected.norm()


@pytest.mark.parametrize("side", [4, 7, 8, 16])
def test_winograd_makes_no_subnormal_numbers_of_a_pooled_gradient(side):
    subnormal = []

    class Watching(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            result = operation(*arguments, **options or {})
            if operation.overloadpacket in (torch.ops.aten.mm, torch.ops.aten.bmm):
                small = result.abs() < torch.finfo(result.dtype).smallest_normal
                subnormal.append(int(result[small].count_nonzero()))
            return result

    torch.manual_seed(0)
    x = torch.randn(8, 5, side, side).relu().requires_grad_()
    weight = torch.randn(4, 5, 3, 3, requires_grad=True)
    with Watching():
        (1e-6 * F.max_pool2d(winograd.conv3x3(x, weight), side)).sum().backward()
    assert set(subnormal) == {0}


@given(height=st.sampled_from([8, 16, 32]), width=st.sampled_from([8, 16, 32]), data=st.data())
def test_a_mirrored_image_gives_the_same_features_with_each_pair_swapped(height, width, data):
    images = torch.rand(8, data.draw(st.sampled_from([1, 3])), height, width).cumsum(3) / width
    architecture = seed_architecture("fast", Shape(*images.shape[1:]), 3)
    network = Network(architecture.grown(data.draw(proposals(architecture)))).eval()
    network.adapt_to(images)
    network.head = torch.nn.Identity()
    swapped = network(images.flip(3)).view(8, -1, 2).flip(2).flatten(1)
    torch.testing.assert_close(network(images), swapped, atol=1e-3, rtol=1e-2)
    assert not torch.allclose(network(images), network(images.flip(3)), atol=1e-3)


@pytest.mark.parametrize("bfloat16", [False, True])
@given(rows=st.integers(1, 70), columns=st.integers(1, 300), decay=st.integers(0, 12))
def test_orthogonalising_maps_each_singular_value_by_the_quintic(bfloat16, rows, columns, decay):
    torch.manual_seed(0)
    left, values, right = torch.linalg.svd(torch.randn(rows, columns), full_matrices=False)
    values = F.normalize(torch.arange(1.0, len(values) + 1) ** -decay, dim=0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(optimisers, "has_fast_bf16", lambda _: bfloat16)
        actual = optimisers.orthogonalised(1e-4 * left * values @ right)
    for _ in range(3):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    error = torch.linalg.matrix_norm(actual - left * values @ right, 2)
    assert error < (0.4 if bfloat16 else 1e-3)


def test_whitening_gives_uncorrelated_responses_of_unit_variance():
    network, images = used_network("fast", Shape(3, 24, 24))
    normalised = (images - network.mean) / network.std
    responses = F.conv2d(
        torch.cat([normalised, normalised.flip(3)]), network.unit("stem").weight[:12]
    )
    rows = responses.movedim(1, -1).reshape(-1, 12)
    torch.testing.assert_close(rows.T @ rows / len(rows), torch.eye(12), atol=2e-3, rtol=0)


@pytest.mark.parametrize("width", [2, 4, 6])
def test_a_narrow_shortcut_has_the_gradients_of_a_strided_convolution(width):
    torch.manual_seed(0)
    architecture = seed_architecture(f"residual:{width},{width},8,8", Shape(3, 8, 8), 3)
    unit = Network(architecture).unit("shortcut1")
    x = torch.randn(48, width, 8, 8).to(memory_format=torch.channels_last).requires_grad_()
    upstream = torch.randn(48, width, 4, 4)
    # oneDNN has no float64, so this takes another path.
    weighed = F.conv2d(x.double(), unit.weight.double(), stride=2)
    actual, expected = (
        torch.autograd.grad(y, (x, unit.weight), upstream)
        for y in (unit(x, None), F.batch_norm(weighed, None, None, training=True).float())
    )
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("arch", "side", "risky"),
    [
        ("residual", 4, True),
        ("residual", 5, False),
        ("resnet18", 16, True),
        ("resnet18", 17, False),
    ],
)
def test_strides_over_one_pixel_are_foreseen(arch, side, risky):
    assert seed_architecture(arch, Shape(3, side, 40), 3).strides_over_one_pixel == risky


@pytest.mark.parametrize(
    ("dtype", "channels", "side", "expected"),
    [
        (torch.bfloat16, 96, 4, True),
        (torch.bfloat16, 96, 16, False),
        (torch.bfloat16, 192, 16, True),
        (torch.float32, 48, 16, True),
        (torch.float32, 32, 4, False),
    ],
)
def test_winograd_is_kept_for_where_it_is_quicker(monkeypatch, dtype, channels, side, expected):
    monkeypatch.setattr(winograd, "_has_matrix_unit", lambda: False)
    x = torch.empty(64, channels, side, side, dtype=dtype)
    assert winograd.pays_off(x, torch.empty(channels, channels, 3, 3)) == expected


def wide_network():
    torch.manual_seed(0)
    return Network(seed_architecture("fast:16,64,64", Shape(3, 32, 32), 10)).eval()


@torch.no_grad()
def test_a_batch_predicts_by_winograd_what_its_images_do_alone():
    network, images = wide_network(), torch.rand(40, 3, 32, 32)
    with mock.patch.object(winograd, "conv3x3", wraps=winograd.conv3x3) as quick:
        alone = torch.cat([network(image) for image in images.split(1)])
        assert not quick.called
        together = network(images)
        assert quick.called
    assert (together - alone).norm() < 1e-4 * alone.norm()


def test_a_module_exported_on_a_large_batch_has_plain_convolutions():
    network = wide_network()
    program = torch.export.export(
        network, (torch.rand(40, 3, 32, 32),), dynamic_shapes=({0: torch.export.Dim("batch")},)
    )
    calls = [node.target for node in program.graph.nodes]
    assert calls.count(torch.ops.aten.conv2d.default) == len(network.units)
