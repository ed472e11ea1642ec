"""The `growml` command with one of its ideas taken out: `ablated.py IDEA fit DATA ...`."""

import sys
from dataclasses import replace

from growml.cli.main import main  # before torch, as this starts the command's clock

# isort: split
import torch

from growml.networks import families, winograd
from growml.training import optimisers, trainer
from growml.training.recipes import FastRecipe
from growml_plugins import splitlbi


def change_network(change):
    fast = families.FAMILIES["fast"]
    families.FAMILIES["fast"] = replace(fast, build=lambda *sizes: change(fast.build(*sizes)))


def change_layers(change):
    change_network(lambda old: replace(old, layers=tuple(map(change, old.layers))))


def change_regime(**changes):
    regime = FastRecipe.regime
    FastRecipe.regime = lambda self, learner: replace(regime(self, learner), **changes)


def sgd():
    optimisers.SGD_RATE = 0.03
    FastRecipe.update = lambda self, learner: optimisers.sgd(learner)


IDEAS = {
    "nothing": lambda: None,
    "Muon": sgd,
    "mirrored pairs": lambda: change_layers(lambda layer: replace(layer, mirrored=False)),
    "mean plus maximum": lambda: change_network(lambda old: replace(old, head="max")),
    "Winograd": lambda: setattr(winograd, "pays_off", lambda *_: False),
    "skipping": lambda: change_regime(skipped=0),
    "skipping's end": lambda: setattr(FastRecipe, "UNSKIPPED_EPOCHS", (1e8, 1e9)),
    "longer steps": lambda: setattr(FastRecipe, "NOISE_POWER", 0),
    "levelling": lambda: setattr(optimisers, "LEVELLING_RATE", 0),
    "the last filter's worth": lambda: setattr(splitlbi, "DIMINISHING_POWER", 0),
    "own guesses": lambda: change_regime(guessed=0),
    "stronger augmentation": lambda: setattr(FastRecipe, "AUGMENTED_EPOCHS", (1e8, 1e9)),
    "flips": lambda: setattr(trainer, "harmless_flips", lambda *_, **__: (False, False)),
    "validation images": lambda: setattr(FastRecipe, "learns_validation", False),
    "bfloat16": lambda: setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False),
}

if __name__ == "__main__":
    IDEAS[sys.argv.pop(1)]()
    main()
