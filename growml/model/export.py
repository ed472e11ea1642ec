"""One ONNX file from pixels to probabilities, checked against the torch model."""

import copy
import json
import logging
import warnings
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from growml import files
from growml.data.augment import to_inputs
from growml.data.images import RESIZE_RULE, Shape
from growml.errors import GrowmlError
from growml.model.ensemble import Ensemble, score
from growml.networks.architecture import Architecture
from growml.networks.network import Unit

FORMAT = 1
# The most that any probability may differ between ONNX and torch.
TOLERANCE = 1e-3


class _Deployed(nn.Module):
    def __init__(self, ensemble: Ensemble) -> None:
        super().__init__()
        self.ensemble = copy.deepcopy(ensemble).eval()
        for member in self.ensemble.members:
            units = member.network.units
            for name, unit in units.items():
                if isinstance(unit, Unit) and unit.norm is not None:
                    units[name] = _Folded(unit, member.network.architecture)

    def forward(self, images: Tensor) -> Tensor:
        scores: Tensor = self.ensemble(to_inputs(images))
        return scores.softmax(1)


class _Shift(nn.Module):
    """What is left of a BatchNorm whose scale has gone into the weights."""

    def __init__(self, sign: Tensor, shift: Tensor) -> None:
        super().__init__()
        self.sign = nn.Buffer(sign) if (sign < 0).any() else None
        self.shift = nn.Buffer(shift)

    def forward(self, x: Tensor) -> Tensor:
        return (x if self.sign is None else x * self.sign) + self.shift


class _Folded(Unit):
    """The exporter folds only a norm right after its convolution, and ours may follow a pooling.

    The file keeps one filter of each mirrored pair, and a runtime makes the other as it loads.
    """

    @torch.no_grad()
    def __init__(self, unit: Unit, architecture: Architecture) -> None:
        with torch.device("meta"):
            super().__init__(unit.layer, architecture)
        self.weight, self.twins, norm = unit.weight, unit.twins, unit.norm
        assert norm is not None and norm.running_var is not None and norm.running_mean is not None  # noqa: PT018
        scale = norm.weight / (norm.running_var + norm.eps).sqrt()
        shift = norm.bias - scale * norm.running_mean
        # A negative scale would turn the pooling's maximum into a minimum.
        sign = torch.where((scale < 0) & (unit.layer.pool == "after"), -1.0, 1.0)
        per_channel = (-1, *[1] * (unit.weight.ndim - 2))
        self.gain = nn.Buffer((scale * sign).view(*per_channel, 1))
        self.add_module("norm", _Shift(sign.view(per_channel), shift.view(per_channel)))

    def filters(self, dtype: torch.dtype | None = None) -> Tensor:
        return super().filters(dtype) * self.gain


def export_onnx(
    ensemble: Ensemble, classes: Sequence[str], shape: Shape, path: Path, checks: Iterable[Tensor]
) -> float:
    """Returns the largest difference in a probability, on made-up images and on `checks`."""
    try:
        import onnxruntime
        import onnxscript  # noqa: F401
    except ImportError as error:
        raise GrowmlError(f"Export needs {error.name}. Install growml's 'onnx' extra.") from None
    # A GPU rounds its convolutions to TF32, which would count as a difference.
    ensemble = copy.deepcopy(ensemble).cpu()
    content = _converted(ensemble, classes, shape)
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    difference = 0.0
    for pixels in chain([_made_up(1, shape), _made_up(9, shape)], checks):
        (theirs,) = session.run(None, {"images": pixels.numpy()})
        ours = score(ensemble, pixels).softmax(1)
        gap = float((ours - torch.from_numpy(theirs)).abs().max())
        if not gap <= TOLERANCE:
            raise GrowmlError(f"ONNX and torch differ by {gap:.2g}, so {path} was not written.")
        difference = max(difference, gap)
    files.write_bytes(path, content)
    return difference


def _converted(ensemble: Ensemble, classes: Sequence[str], shape: Shape) -> bytes:
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                _Deployed(ensemble).eval(),
                (_made_up(2, shape),),
                input_names=["images"],
                output_names=["probabilities"],
                dynamic_shapes=({0: torch.export.Dim("batch")},),
                verbose=False,
            )
    finally:
        logger.setLevel(level)
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of this machine
    program.model.metadata_props.update(
        format=str(FORMAT),
        classes=json.dumps(list(classes)),
        width=str(shape.width),
        height=str(shape.height),
        mode={1: "L", 3: "RGB"}.get(shape.channels, f"{shape.channels} channels"),
        resize=RESIZE_RULE,
    )
    content: bytes = program.model_proto.SerializeToString()
    return content


def _made_up(count: int, shape: Shape) -> Tensor:
    """Blobs, which are more like photos than noise is."""
    coarse = torch.rand(count, shape.channels, 5, 5, generator=torch.Generator().manual_seed(count))
    smooth = F.interpolate(coarse, shape[1:], mode="bilinear")
    return (255 * smooth).byte().permute(0, 2, 3, 1).contiguous()
