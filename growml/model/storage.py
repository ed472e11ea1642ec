"""A model on disk: a folder with a JSON description and safetensors weights. Nothing is pickled."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import safetensors.torch
import torch
from pydantic import TypeAdapter
from safetensors import SafetensorError
from torch.overrides import TorchFunctionMode

from growml.data.augment import Subgrid
from growml.data.images import Shape
from growml.errors import GrowmlError, require_format
from growml.model.ensemble import Ensemble, Member
from growml.model.folder import DESCRIPTION, WEIGHTS
from growml.model.record import RunRecord
from growml.networks.architecture import Architecture
from growml.networks.network import Network

FORMAT = 2


@dataclass(frozen=True)
class Preprocessing:
    shape: Shape
    resize: Literal["stretch"] = "stretch"


@dataclass(frozen=True)
class MemberDescription:
    architecture: Architecture
    subgrid: Subgrid
    coefficient: float


@dataclass(frozen=True)
class Description:
    classes: tuple[str, ...]
    preprocessing: Preprocessing
    members: tuple[MemberDescription, ...]
    run: RunRecord

    def __post_init__(self) -> None:
        if {member.architecture.classes for member in self.members} != {len(self.classes)}:
            raise ValueError("its networks and its list of classes disagree")


class _Undrawn(TorchFunctionMode):
    """Skips random draws on the meta device, where they do nothing but import sympy."""

    DRAWS = (torch.Tensor.normal_, torch.nn.init.kaiming_uniform_, torch.nn.init.uniform_)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func in self.DRAWS and (tensor := args[0] if args else kwargs["tensor"]).is_meta:
            return tensor
        return func(*args, **(kwargs or {}))


def encode(
    module: Ensemble, classes: tuple[str, ...], shape: Shape, run: RunRecord
) -> dict[str, bytes]:
    """The content of each of a model's files."""
    members = tuple(
        MemberDescription(member.network.architecture, member.subgrid, member.coefficient)
        for member in module.members
    )
    description = asdict(Description(classes, Preprocessing(shape), members, run))
    tensors = {name: tensor.cpu().contiguous() for name, tensor in module.state_dict().items()}
    text = json.dumps({"format": FORMAT, **description}, indent=1)
    return {DESCRIPTION: text.encode(), WEIGHTS: safetensors.torch.save(tensors)}


def read(folder: Path) -> tuple[Ensemble, Description]:
    if not (folder / DESCRIPTION).is_file():
        raise GrowmlError(f"{folder} is not a model: it has no {DESCRIPTION}.")
    try:
        document = json.loads((folder / DESCRIPTION).read_bytes())
        require_format(folder, "model", document["format"], FORMAT)
        if document["format"] == 1:
            _migrate(document)
        description = TypeAdapter(Description).validate_python(document)
        # On the meta device a description cannot claim more memory than its weights file has.
        # Other libraries' backbones have buffers that no file holds, and a bounded size.
        foreign = any(each.architecture.layers[0].model for each in description.members)
        with torch.random.fork_rng([]), torch.device("cpu" if foreign else "meta"), _Undrawn():
            members = [
                Member(Network(each.architecture), each.subgrid, each.coefficient)
                for each in description.members
            ]
        module = Ensemble(members)
        module.load_state_dict(safetensors.torch.load((folder / WEIGHTS).read_bytes()), assign=True)
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, SafetensorError) as error:
        cause = " ".join(str(error).split())[:300]
        raise GrowmlError(f"The model in {folder} is damaged: {cause}") from error
    return module, description


def _migrate(document: dict[str, Any]) -> None:
    """In format 1, a network stopped while it grew is "coarse": it strides where it would pool."""
    for member in document["members"]:
        architecture = member["architecture"]
        for layer in architecture["layers"]:
            if architecture["coarse"] and layer["pool"] == "after":
                layer |= {"pool": None, "stride": 2}
