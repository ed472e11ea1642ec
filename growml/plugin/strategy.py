"""A strategy: the plugins that a run uses, found by name, and the settings that the user pinned."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import entry_points
from itertools import combinations

from growml.errors import GrowmlError, unknown
from growml.plugin.settings import Number, Plugin, Setting

GROUP = "growml"


@dataclass(frozen=True)
class PluginInfo:
    name: str
    package: str
    version: str
    plugin: type[Plugin]

    @property
    def summary(self) -> str:
        return (self.plugin.__doc__ or "").strip().partition("\n")[0]

    @property
    def hooks(self) -> list[str]:
        members = ((name, getattr(self.plugin, name)) for name in dir(self.plugin))
        return [name for name, member in members if hasattr(member, f"{GROUP}_impl")]


def list_plugins() -> list[PluginInfo]:
    """Every installed plugin."""
    return [find_plugin(name) for name in sorted(entry_points(group=GROUP).names)]


def find_plugin(name: str) -> PluginInfo:
    installed = entry_points(group=GROUP)
    name = {known.lower(): known for known in installed.names}.get(name.lower(), name)
    if name not in installed.names:
        raise unknown("plugin", name, installed.names)
    entry = installed[name]
    assert entry.dist is not None
    try:
        plugin = entry.load()
    except Exception as error:
        raise GrowmlError(
            f"Plugin '{name}' failed to load: {error!r}. Repair or uninstall {entry.dist.name}."
        ) from error
    if not (isinstance(plugin, type) and issubclass(plugin, Plugin)):
        raise GrowmlError(f"Plugin '{name}' ({entry.value}) must be a subclass of growml.Plugin.")
    return PluginInfo(name, entry.dist.name, entry.dist.version, plugin)


class Strategy:
    def __init__(self, plugins: str | Sequence[str]) -> None:
        """Takes the plugins' names, as a list or separated by commas."""
        listed = plugins.split(",") if isinstance(plugins, str) else plugins
        names = dict.fromkeys(name.strip() for name in listed if name.strip())
        if not names:
            raise GrowmlError("No plugin was named. To train without growth, use 'fixed'.")
        found = [find_plugin(name) for name in names]
        self.plugins = {info.name: info.plugin for info in found}
        self.name = ",".join(self.plugins)
        self.versions = {info.name: f"{info.package} {info.version}" for info in found}
        for (first, one), (second, other) in combinations(self.plugins.items(), 2):
            if shared := [subject for subject in one.decides if subject in other.decides]:
                raise GrowmlError(
                    f"Plugins '{first}' and '{second}' both decide {shared[0]}. Keep one of them."
                )
        decided = {subject for plugin in self.plugins.values() for subject in plugin.decides}
        for name, plugin in self.plugins.items():
            for subject in plugin.needs.keys() - decided:
                raise GrowmlError(
                    f"Plugin '{name}' does nothing unless another decides {subject}. "
                    f"Add {plugin.needs[subject]}."
                )
        self.settings = {
            f"{name}.{field}": setting
            for name, plugin in self.plugins.items()
            for field, setting in plugin.settings().items()
        }

    def resolve(
        self, given: Mapping[str, Number], recipe: str, planned_epochs: float
    ) -> dict[str, float]:
        """A value for every setting: the given one, or else its default."""
        epochs = self.learner_epochs(given, recipe, planned_epochs)
        return {
            key: setting.resolve(given.get(key, setting.values(recipe).default), epochs)
            for key, setting in self.settings.items()
        }

    def learner_epochs(self, given: Mapping[str, Number], recipe: str, epochs: float) -> float:
        """The epochs that a setting given as `OfBudget` is a share of."""
        for key, setting in self.settings.items():
            if setting.divides:
                epochs /= setting.resolve(given.get(key, setting.values(recipe).default), epochs)
        return epochs

    def instantiate(self, values: Mapping[str, float]) -> dict[str, Plugin]:
        return {
            name: plugin(**{field: values[f"{name}.{field}"] for field in plugin.settings()})
            for name, plugin in self.plugins.items()
        }


def parse_settings(
    given: Mapping[str, str | float], strategies: Sequence[Strategy]
) -> dict[str, Number]:
    """Checks values for settings that at least one of the strategies must have."""
    known: dict[str, Setting] = {}
    for strategy in strategies:
        known |= strategy.settings
    for key in given.keys() - known.keys():
        owner = key.partition(".")[0]
        in_use = any(owner in strategy.plugins for strategy in strategies)
        if not in_use and owner in entry_points(group=GROUP).names:
            raise GrowmlError(f"'{key}' is for a plugin that is not in use. Add '{owner}' to them.")
        raise unknown("setting", key, known)
    return {key: known[key].parse(key, value) for key, value in given.items()}
