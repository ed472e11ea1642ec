"""Where training runs, and in what precision."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from growml.errors import GrowmlError


def pick_device(name: str = "auto") -> torch.device:
    present = ["cpu"]
    if name != "cpu" and torch.backends.mps.is_available():
        present.insert(0, "mps")
    if name != "cpu" and torch.cuda.is_available():
        present[:0] = ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name.lower() == "auto":
        return torch.device(present[0])
    if name.lower() not in present:
        raise GrowmlError(f"There is no device '{name}' here. Use auto, {', '.join(present)}.")
    return torch.device(name.lower())


def has_fast_bf16(device: torch.device) -> bool:
    """Elsewhere bfloat16 is emulated, and slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def mixed_precision(device: torch.device, allowed: bool = True) -> torch.autocast:
    fast = allowed and has_fast_bf16(device)
    return torch.autocast(device.type if fast else "cpu", torch.bfloat16, enabled=fast)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Makes a run repeatable, and leaves the caller's random state and settings as they were."""
    devices = [] if device.type == "cpu" else [device]
    was_deterministic = torch.backends.cudnn.deterministic
    with torch.random.fork_rng(devices, device_type=device.type):
        torch.manual_seed(seed)
        torch.backends.cudnn.deterministic = True
        try:
            yield
        finally:
            torch.backends.cudnn.deterministic = was_deterministic


class Queue:
    """The steps that a GPU has been given and has not finished."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._last: torch.cuda.Event | None = None

    def keep_up(self) -> None:
        """Waits for the step before this one: the GPU stays busy, and the clock stays true."""
        if self._device.type == "cuda":
            before, self._last = self._last, torch.cuda.current_stream(self._device).record_event()
            if before is not None:
                before.synchronize()


def keep_freed_memory() -> None:
    """Stops glibc from returning activations to the system, to fault them in again next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 29)
        libc.mallopt(mmap_threshold, 1 << 28)
