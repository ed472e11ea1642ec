"""CUDA graphs of the work that every step repeats.

A small network's step is hundreds of short kernels, which take longer to launch than to run. A
graph launches them all at once. It holds their addresses, so it is made afresh when a tensor moves.
"""

from collections.abc import Callable, Iterable
from functools import cache

import torch
from torch import Tensor

from growml.device import mixed_precision
from growml.networks.network import Network


class Recording[T]:
    """Calling it does the work again, into the same `result`. Making it runs nothing."""

    def __init__(self, work: Callable[[], T], device: torch.device) -> None:
        self._graph = torch.cuda.CUDAGraph()
        # Relaxed, as the garbage collector may free an earlier graph in the meantime.
        capture = torch.cuda.graph(self._graph, None, _stream(device), "relaxed")
        with torch.cuda.device(device), capture:
            self.result = work()

    def __call__(self) -> T:
        self._graph.replay()
        return self.result


class OnceSteady[T]:
    """Holds a recording for as long as the same tensors come back."""

    def __init__(self) -> None:
        self._key: object = None
        self._held: T | None = None

    def get(self, network: Network, tensors: Iterable[Tensor], record: Callable[[], T]) -> T | None:
        """None off CUDA, and on first sight: work must run once before it can be recorded."""
        # Another library's backbone may branch in Python, which a graph would not see.
        if not network.mean.is_cuda or network.architecture.layers[0].model:
            return None
        key = network, [(each.data_ptr(), each.requires_grad) for each in tensors]
        if key != self._key:
            self._key, self._held = key, None
        elif self._held is None:
            self._held = record()
        return self._held


class Passes:
    """A network's forward and backward passes in training, on batches of one shape."""

    def __init__(self) -> None:
        self._recorded: OnceSteady[_RecordedPasses] = OnceSteady()

    def __call__(self, network: Network, inputs: Tensor) -> Tensor:
        recorded = self._recorded.get(
            network, network.parameters(), lambda: _RecordedPasses(network, inputs)
        )
        return recorded(inputs) if recorded else _forward(network, inputs)


class _RecordedPasses:
    """The loss stays outside, between the two graphs, since a plugin may bring any."""

    def __init__(self, network: Network, inputs: Tensor) -> None:
        self._inputs = inputs.clone()
        self._weights = [weight for weight in network.parameters() if weight.requires_grad]
        self._forward = Recording(lambda: _forward(network, self._inputs), inputs.device)
        scores = self._forward.result
        self._upstream = torch.empty_like(scores)
        self._backward = Recording(lambda: scores.backward(self._upstream), inputs.device)
        self._gradients = [weight.grad for weight in self._weights]
        network.zero_grad()
        scores.detach_()

    def __call__(self, inputs: Tensor) -> Tensor:
        self._inputs.copy_(inputs)
        scores = self._forward().detach().requires_grad_()
        scores.register_hook(self._pass_back)
        return scores

    def _pass_back(self, upstream: Tensor) -> None:
        self._upstream.copy_(upstream)
        self._backward()
        for weight, gradient in zip(self._weights, self._gradients, strict=True):
            # A loss can also reach the weights directly, as a penalty does.
            if weight.grad is not None and gradient is not None:
                gradient.add_(weight.grad)
            weight.grad = gradient


def _forward(network: Network, inputs: Tensor) -> Tensor:
    # There, oneDNN's bfloat16 weight gradient reads uninitialised memory (seen in torch 2.14).
    with mixed_precision(inputs.device, not network.architecture.strides_over_one_pixel):
        scores: Tensor = network(inputs).float()
    return scores


@cache
def _stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
