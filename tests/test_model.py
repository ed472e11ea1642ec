import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import growml
from growml import GrowmlError
from growml.model.calibration import calibrating_scale
from growml.testing import SHAPES, shapes
from samples import STORED, write_folders


def test_files_arrays_and_the_module_agree(saved_model, tmp_path):
    model = growml.load(saved_model, "cpu")
    images, labels = shapes(300, seed=9)
    write_folders(tmp_path / "new", images, ["any"] * 300)
    probabilities = model.predict_proba(images)
    np.testing.assert_array_equal(model.predict_proba("new"), probabilities)
    with torch.no_grad():
        logits = model.module(torch.from_numpy(images).permute(0, 3, 1, 2) / 255)
    np.testing.assert_allclose(logits.softmax(1), probabilities, atol=1e-5)
    assert model.predict("new") == [SHAPES[index] for index in probabilities.argmax(1)]
    right = np.mean(np.array(model.predict(images)) == labels)
    result = model.evaluate((images, labels))
    assert (result.accuracy, result.images, result.params) == (right, 300, model.params)
    assert right > 0.9


def test_other_sizes_are_resized(saved_model):
    images, labels = shapes(30, seed=4)
    large = np.stack([np.asarray(Image.fromarray(image).resize((36, 24))) for image in images])
    assert growml.load(saved_model).evaluate((large, labels)).accuracy > 0.8


def test_evaluation_matches_classes_by_name(saved_model):
    model = growml.load(saved_model)
    images, labels = shapes(30, seed=3)
    assert model.evaluate((images[2::3], labels[2::3])).accuracy > 0.8
    with pytest.raises(GrowmlError, match="not in the training data: cat"):
        model.evaluate((images[:1], ["cat"]))


@pytest.mark.parametrize("name", ["model-format-1", "model-format-1-interrupted", "model-format-2"])
def test_a_stored_model_still_opens(name):
    model = growml.load(STORED / name, "cpu")
    expected = json.loads((STORED / f"{name}.json").read_text())
    np.testing.assert_allclose(model.predict_proba(shapes(6, 20, 24)[0]), expected, atol=1e-4)


def test_saving_never_replaces_anything(saved_model, tmp_path):
    model = growml.load(saved_model)
    model.save("copy")
    assert growml.load("copy").run == model.run
    (tmp_path / "file").touch()
    for taken in ("copy", "file", "file/below"):
        with pytest.raises(GrowmlError, match=r"already exists|not a writable folder"):
            model.save(taken)


@pytest.mark.parametrize(
    ("file", "damage", "cause"),
    [
        ("model.json", lambda content: content[:50], "damaged"),
        ("model.json", lambda content: b"[]", "damaged"),
        ("model.json", lambda content: content.replace(b'"kernel": 3', b'"kernel": 5'), "damaged"),
        ("model.json", lambda content: content.replace(b'"bar",', b""), "damaged"),
        ("model.json", lambda content: content.replace(b'"format": 2', b'"format": 7'), "Upgrade"),
        ("weights.safetensors", lambda content: content[:-9], "damaged"),
    ],
)
def test_a_damaged_model_gives_a_clear_error(saved_model, file, damage, cause):
    path = Path(shutil.copytree(saved_model, "model"), file)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(GrowmlError, match=cause):
        growml.load("model")


@pytest.mark.parametrize("scale", [0.25, 3])
def test_calibration_recovers_a_known_temperature(scale):
    torch.manual_seed(0)
    logits = 2 * torch.randn(5000, 5)
    labels = torch.multinomial(logits.softmax(1), 1)[:, 0]
    assert calibrating_scale(logits / scale, labels) == pytest.approx(scale, rel=0.1)
