"""Data sets of other shapes and sizes, made from CIFAR-10, Fashion-MNIST and TrashNet.

Each function takes the benchmarks' folder and a split, and gives that split's images and labels.
"""

from pathlib import Path

import numpy as np
from PIL import Image

from growml.data.images import Shape, decode_chunks
from growml.data.sources import find_splits

# Where Debian's dataset-fashion-mnist puts it.
FASHION = Path("/usr/share/datasets/fashion-mnist")


def read(source, split, shape):
    listing = find_splits(source)[split]()
    images = np.concatenate(list(decode_chunks(listing.pictures(), shape)))
    return images, np.unique(listing.labels, return_inverse=True)[1]


def fashion(shared, split):
    return read(FASHION, split, Shape(1, 28, 28))


def cifar10(shared, split):
    return read(shared / "data/cifar10", split, Shape(3, 32, 32))


def hundred_classes(shared, split):
    """Two garments side by side, so the class also depends on which is on the left."""
    images, labels = fashion(shared, split)
    pairs = np.concatenate([images[::2], images[1::2]], axis=2)
    return pairs, 10 * labels[::2] + labels[1::2]


def five_hundred(shared, split):
    images, labels = fashion(shared, split)
    return (images[:500], labels[:500]) if split == "train" else (images, labels)


def large(shared, split):
    """A tinted garment of 48 to 96 pixels, anywhere on a photo of 128."""
    images, labels = (each[: 6000 if split == "train" else 3000] for each in fashion(shared, split))
    photos, _ = read(shared / "data/trashnet", split, Shape(3, 128, 128))
    random, scenes = np.random.default_rng(0), []
    for image in images:
        side = int(random.integers(48, 97))
        garment = Image.fromarray(image[..., 0]).resize((side, side), Image.Resampling.BILINEAR)
        scene = Image.fromarray(photos[random.integers(len(photos))])
        tint, place = random.integers(0, 100, 3), random.integers(0, 129 - side, 2)
        scene.paste(tuple(tint.tolist()), tuple(place.tolist()), garment)
        scenes.append(np.asarray(scene))
    return np.stack(scenes), labels


def grey(shared, split):
    return read(shared / "data/cifar10", split, Shape(1, 32, 32))


def most_of_cifar10(shared, split):
    """Scored on 6,000 of its training images, so that ideas can be chosen by the result."""
    return tuple(np.split(each, [44_000])[split == "test"] for each in cifar10(shared, "train"))


def part_of_cifar10(shared, split):
    kept = 2000 if split == "train" else None
    return tuple(each[:kept] for each in most_of_cifar10(shared, split))


def saved(make, shared, folder):
    """The path of an NPZ file with both splits, which is written if it is not there."""
    file = Path(folder, f"{make.__name__}.npz")
    if not file.exists():
        arrays = {}
        for split in ("train", "test"):
            arrays[f"x_{split}"], arrays[f"y_{split}"] = make(shared, split)
        np.savez(file, **arrays)
    return file
