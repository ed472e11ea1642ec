"""A trained model and what can be done with it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, tee
from os import PathLike
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from growml.data.catalogue import class_indices
from growml.data.images import Picture, Shape, decode_chunks
from growml.data.sources import Inputs, Source, list_for_testing, unlabelled_pictures
from growml.device import keep_freed_memory, pick_device
from growml.model import storage
from growml.model.ensemble import Ensemble, score
from growml.model.evaluation import Evaluation, Prediction, evaluate
from growml.model.folder import check_free, write_files
from growml.model.record import RunRecord


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    # A plain torch module: floats from 0 to 1 shaped (images, *shape) in, logits out.
    module: Ensemble
    classes: tuple[str, ...]
    shape: Shape
    run: RunRecord

    def __post_init__(self) -> None:
        self.module.eval()

    def __repr__(self) -> str:
        accuracy = self.run.val_accuracy
        return f"Model(params={self.params}, val_accuracy={accuracy:.4f}, widths={self.widths})"

    @property
    def params(self) -> int:
        return sum(parameter.numel() for parameter in self.module.parameters())

    @property
    def macs(self) -> int:
        """Multiply-accumulates for one image."""
        return sum(member.network.architecture.macs for member in self.module.members)

    @property
    def widths(self) -> list[list[list[int]]]:
        """For each member, the widths of each stage's layers."""
        return [member.network.architecture.widths for member in self.module.members]

    def predict(self, inputs: Inputs) -> list[str]:
        """The class of each image. Takes files, folders, Pillow images or an array of images."""
        return [prediction.label for prediction in self.predictions(inputs)]

    def predict_proba(self, inputs: Inputs) -> NDArray[np.float32]:
        """A row for each image, with a column for each of `classes`."""
        return torch.cat(list(self._probabilities(unlabelled_pictures(inputs)))).numpy()

    def predictions(self, inputs: Inputs) -> Iterator[Prediction]:
        """Streams each image's path, class and confidence."""
        return self._predictions(unlabelled_pictures(inputs))

    def evaluate(self, data: Source = None) -> Evaluation:
        """Scores the test split of `data`, or all of it if it has no splits."""
        listing = list_for_testing(data)
        labels = (self.classes[i] for i in class_indices(listing.labels, self.classes).tolist())
        return evaluate(self._predictions(listing.pictures()), labels, self.classes, self.params)

    def export(self, path: str | PathLike[str], check_on: Inputs = None) -> float:
        """Writes one ONNX file, if onnxruntime agrees with torch on made-up images and `check_on`.

        Returns the largest difference in any probability.
        """
        from growml.model.export import export_onnx

        pictures = () if check_on is None else unlabelled_pictures(check_on)
        checks = decode_chunks(pictures, self.shape)
        return export_onnx(self.module, self.classes, self.shape, Path(path), checks)

    def save(self, folder: str | PathLike[str]) -> None:
        """Writes the model to a new or empty folder."""
        check_free(Path(folder))
        write_files(Path(folder), self.files())

    def files(self) -> dict[str, bytes]:
        """What `save` writes, by file name."""
        return storage.encode(self.module, self.classes, self.shape, self.run)

    def _predictions(self, pictures: Iterable[Picture]) -> Iterator[Prediction]:
        to_name, to_score = tee(pictures)
        best = (chunk.max(1) for chunk in self._probabilities(to_score))
        rows = chain.from_iterable(zip(i.tolist(), p.tolist(), strict=True) for p, i in best)
        for picture, (index, confidence) in zip(to_name, rows, strict=True):
            yield Prediction(picture.name, self.classes[index], confidence)

    def _probabilities(self, pictures: Iterable[Picture]) -> Iterator[Tensor]:
        for pixels in decode_chunks(pictures, self.shape):
            yield score(self.module, pixels).softmax(1).cpu()


def load(folder: str | PathLike[str], device: str = "auto") -> Model:
    """Opens a saved model."""
    target = pick_device(device)
    keep_freed_memory()
    module, description = storage.read(Path(folder))
    module.to(target, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return Model(module, description.classes, description.preprocessing.shape, description.run)
