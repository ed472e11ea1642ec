import subprocess
import sys
from importlib.metadata import EntryPoint, EntryPoints, distribution, entry_points
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import growml
from growml.data.catalogue import Catalogue
from growml.data.images import Shape
from growml.networks.families import seed_architecture
from growml.networks.network import Network
from growml.testing import shapes
from growml.training.recording import OnceSteady
from samples import write_folders

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=30,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


def pytest_collection_modifyitems(items):
    """The longest test goes first, so that no process is left waiting for it at the end."""
    items.sort(key=lambda item: item.path.name != "test_tutorial.py")


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GROWML_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    root = tmp_path_factory.mktemp("photos")
    write_folders(root / "train", *shapes(150, seed=1))
    write_folders(root / "test", *shapes(30, seed=2))
    return root


@pytest.fixture(scope="session")
def saved_model(own_cache, photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "model"
    growml.fit(photos, epochs=20, max_params="30k", out=folder)
    return folder


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command line in this process."""
    from growml.cli.main import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["growml", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return subprocess.CompletedProcess(arguments, exit.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def executable():
    return Path(sys.executable).with_name("growml")


@pytest.fixture
def install(monkeypatch):
    """Makes plugin classes findable by name, as installing their package would."""

    def add(**plugins):
        found = [entry for entry in entry_points(group="growml") if entry.name not in plugins]
        for name, plugin in plugins.items():
            monkeypatch.setattr(f"samples.{name}", plugin, raising=False)
            found.append(EntryPoint(name, f"samples:{name}", "growml")._for(distribution("growml")))
        monkeypatch.setattr("growml.plugin.finding.entry_points", lambda group: EntryPoints(found))

    return add


@pytest.fixture
def learner():
    """A small network at full pace, for trying update rules on."""
    shape = Shape(3, 8, 8)
    network = Network(seed_architecture("shallow2", shape, 3)).double()
    data = Catalogue(shapes(12, 8, 8)).load(seed=0)
    return growml.Learner(network, growml.Subgrid.full(shape), data, 8, 1, 1, pace=1.0)


@pytest.fixture
def fake_clock(monkeypatch):
    """Time passes only as networks compute, at a billion units of work a second."""
    now = [0.0]
    forward = Network.forward

    def timed(network, images, *arguments):
        share = 1 if network.training else 0.4
        now[0] += share * len(images) * network.architecture.work / 1e9
        return forward(network, images, *arguments)

    monkeypatch.setattr(Network, "forward", timed)
    # A GPU would replay the network without calling it.
    monkeypatch.setattr(OnceSteady, "get", lambda *_: None)
    for name in ("time.monotonic", "growml.fitting.monotonic"):
        monkeypatch.setattr(name, lambda: now[0])
