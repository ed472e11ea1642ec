"""The papers' data sets, which torchvision downloads."""

from functools import partial

from growml.data.arrays import list_arrays
from growml.data.cache import cache_folder
from growml.data.listing import Listing, Splits
from growml.errors import GrowmlError

NAMED = {
    "mnist": "MNIST",
    "fashion-mnist": "FashionMNIST",
    "cifar10": "CIFAR10",
    "cifar100": "CIFAR100",
    "svhn": "SVHN",
}


def named_splits(name: str) -> Splits:
    return {"train": partial(_list, name, "train"), "test": partial(_list, name, "test")}


def _list(name: str, split: str) -> Listing:
    import torchvision  # slow to import

    root = cache_folder() / "downloads"
    part = {"split": split} if name == "svhn" else {"train": split == "train"}
    try:
        found = getattr(torchvision.datasets, NAMED[name])(root, download=True, **part)
    except (OSError, RuntimeError) as error:
        raise GrowmlError(
            f"Cannot download {name}: {' '.join(str(error).split())[:200]}. If this machine is "
            f"offline, give the path of a copy, or put torchvision's files for it in {root}."
        ) from error
    if name == "svhn":
        return list_arrays(found.data, found.labels)
    return list_arrays(found.data, [found.classes[target] for target in found.targets])
