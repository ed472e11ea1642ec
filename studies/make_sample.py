"""Rebuilds the bundled sample from Debian's `dataset-fashion-mnist` package."""

import gzip
from pathlib import Path

import numpy as np

SOURCE = Path("/usr/share/datasets/fashion-mnist")
TARGET = Path(__file__).parents[1] / "growml/data/sample/fashion-mnist.npz"
CLASSES = "t-shirt trouser pullover dress coat sandal shirt sneaker bag ankle-boot"


def read_idx(name: str, header_bytes: int) -> np.ndarray:
    content = gzip.decompress((SOURCE / name).read_bytes())
    return np.frombuffer(content, np.uint8, offset=header_bytes)


def first_of_each_class(prefix: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    images = read_idx(f"{prefix}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    labels = read_idx(f"{prefix}-labels-idx1-ubyte.gz", 8)
    chosen = np.concatenate([np.flatnonzero(labels == label)[:count] for label in range(10)])
    return images[chosen], np.array(CLASSES.split())[labels[chosen]]


if __name__ == "__main__":
    train_images, train_labels = first_of_each_class("train", 500)
    test_images, test_labels = first_of_each_class("t10k", 100)
    np.savez_compressed(
        TARGET,
        train_images=train_images,
        train_labels=train_labels,
        test_images=test_images,
        test_labels=test_labels,
    )
