"""How a model came about."""

from dataclasses import dataclass, field

from growml.events import History


@dataclass(frozen=True, kw_only=True)
class RunRecord:
    plugins: tuple[str, ...]
    recipe: str
    arch: str
    settings: dict[str, int | float]
    seed: int
    val_accuracy: float
    epochs: float
    seconds: float
    stopped: str
    # Seconds for one image in torch, measured if there was a limit on it.
    latency: float | None
    history: History = field(repr=False)
