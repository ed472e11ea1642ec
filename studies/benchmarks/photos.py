"""From photos to ONNX: accuracy on TrashNet, agreement with torch, and the speed of loading."""

import io
import os
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import torchvision
from harness import GROWML, Results, arguments, fit_and_test, measured, timed
from PIL import Image

import growml
from growml.data.catalogue import Catalogue
from growml.data.images import decode_chunks
from growml.data.sources import list_for_testing

LOAD = "import sys; from growml.data.catalogue import Catalogue; Catalogue(sys.argv[1]).load(0)"

options = arguments(__doc__)
results = Results(options, "photos")
cifar10, trashnet = (options.shared / "data" / name for name in ("cifar10", "trashnet"))


def agreement(folder, keywords):
    model = growml.fit(cifar10, epochs=0.5, max_params="400k", **keywords)
    images = np.concatenate(list(decode_chunks(list_for_testing(cifar10).pictures(), model.shape)))
    model.export(folder / "model.onnx")
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    theirs = [session.run(None, {"images": part})[0] for part in np.array_split(images, 100)]
    same = np.concatenate(theirs).argmax(1) == model.predict_proba(images).argmax(1)
    return {"members": len(model.widths), "agreement": same.mean()}


def reopening(folder):
    os.environ["GROWML_CACHE"] = str(folder)
    return {
        state: round(timed(lambda: Catalogue(cifar10).load(0)), 2) for state in ("cold", "cached")
    }


def scaling(folder, count):
    """Folders of 32-pixel PNG files, which are links to a thousand different ones."""
    os.environ["GROWML_CACHE"] = str(folder / "cache")
    pixels = np.random.default_rng(0).integers(0, 256, (1000, 8, 8, 3), dtype=np.uint8)
    for index, image in enumerate(pixels):
        Image.fromarray(image).resize((32, 32)).save(folder / f"{index}.png")
    for index in range(count):
        path = folder / f"set/{index % 10}/{index}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.hardlink_to(folder / f"{index % 1000}.png")
    growml.fit(
        (pixels, np.arange(1000) % 10), plugins="fixed", image_size=32, epochs=1, out=folder / "m"
    )
    commands = {
        "load": (sys.executable, "-c", LOAD, folder / "set"),
        "reload": (sys.executable, "-c", LOAD, folder / "set"),
        "predict": (GROWML, "predict", folder / "m", folder / "set", "--out", folder / "out.csv"),
    }
    return {name: measured(*words)[1:] for name, words in commands.items()}


def large_jpegs(folder, count=48):
    """TrashNet's photos, enlarged to 4000x3000 with a camera's grain."""
    os.environ["GROWML_CACHE"] = str(folder / "cache")
    grain = np.random.default_rng(0).normal(0, 3, (3000, 4000, 1)).astype(np.int16)
    for index, file in enumerate(sorted(trashnet.rglob("*.jpg"))[::600][:4]):
        pixels = np.asarray(Image.open(file).resize((4000, 3000))) + grain
        buffer = io.BytesIO()
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(buffer, "JPEG", quality=90)
        for copy in range(count // 4):
            path = folder / f"set/{index % 2}/{index}-{copy}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(buffer.getvalue())
    resize = [torchvision.transforms.Resize((48, 64)), torchvision.transforms.PILToTensor()]
    theirs = torchvision.datasets.ImageFolder(
        folder / "set", torchvision.transforms.Compose(resize)
    )
    # Any other way to start the workers would run this script again in each.
    loader = torch.utils.data.DataLoader(theirs, 4, num_workers=2, multiprocessing_context="fork")
    seconds = {
        "growml": timed(lambda: Catalogue(folder / "set").load(0)),
        "ImageFolder, 2 workers": timed(lambda: list(loader)),
    }
    return {name: round(count / each, 1) for name, each in seconds.items()}


def in_scratch_folder(measure, *values):
    folder = Path(tempfile.mkdtemp())
    try:
        return measure(folder, *values)
    finally:
        os.environ.pop("GROWML_CACHE", None)
        shutil.rmtree(folder)


for seed in range(3):
    for name, option in [
        ("scratch", "--max-params=500k"),
        ("MobileNetV3", "--arch=timm:mobilenetv3_large_100.ra_in1k"),
        ("ResNet-18", "--arch=timm:resnet18.a1_in1k"),
    ]:
        words = ("--time=3m", option, f"--seed={seed}")
        results.row({"run": name, "seed": seed}, fit_and_test, trashnet, *words)
for name, *call in [
    ("reopening", reopening),
    ("12-megapixel JPEGs a second", large_jpegs),
    ("ONNX, grown", agreement, {}),
    ("ONNX, subgrid ensemble", agreement, {"plugins": "splitlbi,subgrid,ecnn"}),
    *((f"{count} images", scaling, count) for count in (5_000, 50_000, 500_000)),
]:
    results.row({"run": name}, in_scratch_folder, *call)
print(*results.rows, sep="\n")
