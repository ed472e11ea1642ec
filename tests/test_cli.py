import csv
import json
import os
import pty
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from growml.units import parse_count, parse_seconds


def test_fit_evaluate_and_predict(cli, photos):
    fitted = cli("fit", photos, "--epochs", 20, "--max-params", "40K", "--json")
    summary = json.loads(fitted.stdout)
    assert {"params", "val_accuracy", "seconds", "stopped", "members"} <= summary.keys()
    assert summary["params"] <= 40_000
    assert [len(stage) > 0 for stage in summary["members"][0]["widths"]] == [True] * 2
    assert "widened" in fitted.stderr
    assert "\x1b" not in fitted.stderr

    scored = json.loads(cli("evaluate", "growml-model", photos, "--json").stdout)
    assert scored["images"] == 30
    assert scored["params"] == summary["params"]

    assert cli("predict", "growml-model", photos / "test", "--out", "out/rows.csv").returncode == 0
    text = Path("out/rows.csv").read_text()
    assert text == cli("predict", "growml-model", photos / "test").stdout
    rows = list(csv.DictReader(text.splitlines()))
    assert list(rows[0]) == ["path", "label", "confidence"]
    right = sum(Path(row["path"]).parent.name == row["label"] for row in rows)
    assert right / 30 == scored["accuracy"] > 0.9


def test_the_version_is_the_changelogs_newest(cli):
    newest = (Path(__file__).parents[1] / "CHANGELOG.md").read_text().split("## ")[1].split()[0]
    assert cli("--version").stdout == f"growml {newest}\n"


def test_a_second_fit_keeps_the_first_model(cli, photos):
    folders = [json.loads(cli("fit", photos, "--epochs=1", "--json").stdout)["model"] for _ in "ab"]
    assert folders == ["growml-model", "growml-model-2"]


def test_file_names_cannot_run_as_formulas(cli, saved_model, photos):
    shutil.copy(photos / "test/bar/0000.png", "=1+1.png")
    assert cli("predict", saved_model, "=1+1.png").stdout.splitlines()[1].startswith("'=1+1.png,")
    assert json.loads(cli("predict", saved_model, "=1+1.png", "--json").stdout)[0]["path"][0] == "="


def test_a_failed_prediction_keeps_the_old_file(cli, saved_model, photos):
    Path("rows.csv").write_text("earlier")
    Path("broken.png").write_text("not an image")
    result = cli("predict", saved_model, photos, "broken.png", "--out", "rows.csv")
    assert result.returncode == 2
    assert "broken.png" in result.stderr
    assert Path("rows.csv").read_text() == "earlier"
    assert sorted(os.listdir()) == ["broken.png", "rows.csv"]  # noqa: PTH208


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit --plugins splitlib", "Did you mean 'splitlbi'"),
        ("fit --plugins fixed,random", "both decide the widths"),
        ("fit --plugins mcboost,ecnn", "both decide how an ensemble's learners start"),
        ("fit --plugins splitlbi,subgrid", "Add mcboost or ecnn"),
        ("fit --arch resnet18 --max-params 1M", "Allow at least 11,175,370"),
        ("fit --set splitlbi.j=1", "Did you mean 'splitlbi.J'"),
        ("fit --set order.J=1", "Add 'order'"),
        ("fit --set splitlbi.tau=2", "from 0 to 1"),
        ("fit --set splitlbi.tau=nan", "from 0 to 1"),
        ("fit --set splitlbi.tau", "KEY=VALUE"),
        ("fit --max-params lots", "500k"),
        ("fit --max-params 20", "Allow at least"),
        ("fit --time soon", "45s"),
        ("fit --time 0.1s", "Allow at least"),
        ("fit --time 1m --epochs 3", "not both"),
        ("fit --epochs 0", "above 0"),
        ("fit --seed -1", "seed must be"),
        ("fit --recipe slow", "fast, paper"),
        ("fit --arch vgg", "plain16"),
        ("fit --device tpu", "Use auto"),
        ("fit nowhere", "nowhere does not exist"),
        ("evaluate nowhere", "not a model"),
        ("study show none", "study create"),
        ("study create --trials -1", "'trials' is not valid"),
        ("study create --workers 0", "from 1 to"),
        ("study create --plugins fixed --plugins fixed", "Two strategies are called 'fixed'"),
        ("study create --epochs 1 --trial-time 5s", "not both"),
        ("study create --config none.toml", "Cannot read none.toml"),
        ("study create --max-params 20", "Allow at least"),
        ("study resume none", "study create"),
        ("dashboard", "study create"),
        ("fit --resume", "no unfinished run"),
        ("fit --from-study none", "study create"),
    ],
)
def test_a_mistake_exits_2_with_one_message(cli, arguments, message):
    result = cli(*arguments.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr.splitlines()[-1]
    assert not any(Path().iterdir())


def test_plugins_list(cli):
    listed = json.loads(cli("plugins", "list", "--recipe=paper", "--json").stdout)
    plugins = {plugin["name"]: plugin for plugin in listed}
    assert {"splitlbi", "gtlayers", "random", "order", "fixed"} <= plugins.keys()
    assert plugins["gtlayers"]["hooks"] == ["propose_growth"]
    assert plugins["gtlayers"]["settings"]["gtlayers.epsilon"]["default"] == 0.3
    assert "2% of the epochs" in cli("plugins", "list").stdout


def test_a_terminal_gets_a_live_bar(executable, photos):
    ours, theirs = pty.openpty()
    command = [executable, "fit", photos, "--epochs=20", "--max-params=30k"]
    with subprocess.Popen(command, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        screen = b""
        with suppress(OSError):  # how Linux reports the end of a terminal's output
            while chunk := os.read(ours, 4096):
                screen += chunk
    os.close(ours)
    assert process.returncode == 0
    for part in (b"\x1b[2K", b" left, ", b"train ", b"parameters", b"widened"):
        assert part in screen


def test_a_command_that_loads_triton_skips_the_last_collection_and_prints_only_its_error():
    pytest.importorskip("triton")
    script = (
        "import atexit, gc, triton; atexit.register(lambda: print(gc.get_freeze_count()));"
        "from growml.cli.main import main; main()"
    )
    done = subprocess.run([sys.executable, "-c", script, "fly"], capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith("Error: No such command 'fly'")
    assert int(done.stdout) > 10_000


@pytest.mark.parametrize("module", ["growml.cli.main", "growml.study.comparison"])
def test_light_commands_do_not_import_torch(module):
    script = f"import sys, {module}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_predicting_and_workers_skip_slow_imports_that_they_do_not_need(saved_model, photos):
    script = (
        "import sys, growml, growml.study.workers; growml.load(sys.argv[1]).predict(sys.argv[2]);"
        "print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, saved_model, photos / "train/bar/0000.png"]
    imported = set(subprocess.check_output(command, text=True).split())
    assert "torch" in imported
    assert not imported & {"optuna", "pandas", "sqlalchemy", "sympy", "torchvision"}


def test_the_wheel_works_outside_the_checkout(tmp_path):
    project = Path(__file__).parents[1]
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=project,
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall("site")
    assert {path.name.split("-")[0] for path in Path("site").iterdir()} == {
        "growml",
        "growml_plugins",
    }
    script = "import growml as g, growml_plugins as p; g.fit(epochs=0.2); print(g, p)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert printed.count(str(tmp_path / "site")) == 2


@given(hours=st.integers(0, 9), minutes=st.integers(0, 90), seconds=st.integers(1, 99))
def test_durations(hours, minutes, seconds):
    assert (
        parse_seconds(f"{hours}H {minutes}min{seconds}s") == 3600 * hours + 60 * minutes + seconds
    )
    assert parse_seconds(seconds) == parse_seconds(f"{seconds}.0") == seconds


def test_counts():
    assert [parse_count(text) for text in ("500k", "1.2M", " 20000", "5e5", 7)] == [
        500_000,
        1_200_000,
        20_000,
        500_000,
        7,
    ]
