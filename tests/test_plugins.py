"""Third-party plugins: the ways in, what they can see and do, and what a broken one is told."""

import json
from pathlib import Path
from typing import ClassVar

import pytest
import torch

import growml
from growml import (
    Architecture,
    Deepen,
    Family,
    GrowmlError,
    Layer,
    Plugin,
    Stop,
    Subgrid,
    Widen,
    hookimpl,
    setting,
)
from growml.testing import interrupt_at, shapes

DATA = shapes(120)
RULE = """
from __future__ import annotations

from growml import Plugin, Widen, hookimpl, setting

LAYER = "conv0_0"


class Rule(Plugin):
    width: int = setting("The width to reach.", 32, search=(17, 64))
    _checks: int = 0

    @hookimpl
    def propose_growth(self, state):
        self._checks += 1
        return [Widen(LAYER, self.width)] if self._checks == 2 else []
"""


class Steady(Plugin):
    width: int = setting("The width to reach.", 32, search=(17, 64))
    checks: int = 0

    @hookimpl
    def propose_growth(self, state):
        self.checks += 1
        return [Widen("conv0_0", self.width)] if self.checks == 1 else []


def first_width(result):
    return result.widths[0][0][0]


def write(path, text=RULE):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def plugin_with(**members):
    return type("Wrong", (Plugin,), members)


def test_a_file_is_a_plugin_and_resumes_from_another_folder(cli, photos, monkeypatch):
    write("my_rule.py")
    fitted = cli("fit", photos, "--plugins=./my_rule.py", "--set=my_rule.width=48", "--epochs=8")
    assert "Widths: 48 |" in fitted.stdout

    Path("a, b").mkdir()
    monkeypatch.chdir("a, b")
    write("my_rule.py")
    with pytest.raises(growml.Interrupted):
        growml.fit(photos, plugins="my_rule.py", epochs=12, out="m", report=interrupt_at(0.05))
    monkeypatch.chdir("..")
    assert first_width(growml.fit(out="a, b/m", resume=True)) == 32


def test_files_and_objects_run_on_workers_and_resume(cli, photos):
    class Local(Steady):
        pass

    write("rules/my_rule.py")
    strategies = ["rules/my_rule.py", [Local(width=48), "gtlayers"], Local]
    options = {"data": photos, "epochs": 8, "trials": 1, "workers": 2}
    study = growml.create_study("s", plugins=strategies, **options)
    widths = {trial.strategy: first_width(trial) for trial in study.trials}
    assert widths == {"my_rule": 32, "local,gtlayers local.width=48": 48, "local": 32}
    assert [next(iter(each.search)) for each in study.spec.strategies] == [
        *("my_rule.width", "gtlayers.epsilon", "local.width")
    ]

    assert "Pass it again" in cli("study", "resume", "s", "--trials=2").stderr
    write("rules/my_rule.py", RULE + "\n# edited")
    notes = []
    study = growml.resume_study("s", plugins=[Local], trials=2, workers=1, report=notes.append)
    assert [trial.state for trial in study.trials] == ["complete"] * 6
    assert any("is now from my_rule.py" in getattr(note, "text", "") for note in notes)


def test_a_study_file_finds_plugin_files_beside_it_and_a_moved_one_can_be_named(cli, photos):
    write("work/rule.py")
    write("work/study.toml", 'epochs = 1\ntrials = 0\n[[strategy]]\nplugins = "rule.py, gtlayers"')
    growml.create_study("s", config="work/study.toml", data=photos, workers=1)
    Path("work").rename("moved")
    assert "no plugin file" in cli("study", "resume", "s", "--trials=1").stderr
    assert cli("study", "resume", "s", "--trials=1", "--plugins=moved/rule.py").returncode == 0
    Path("moved").rename("work")
    fitted = cli("fit", "--from-study=s", "--epochs=1", "--json")
    assert json.loads(fitted.stdout)["plugins"] == ["rule", "gtlayers"]


def test_each_run_takes_its_own_copy_of_an_instance():
    plugin = Steady(width=48)
    assert [first_width(growml.fit(DATA, plugins=plugin, epochs=4)) for _ in range(2)] == [48, 48]
    assert plugin.checks == 0
    model = growml.fit(DATA, plugins=[plugin], settings={"steady.width": 64}, epochs=4)
    assert first_width(model) == 64
    with pytest.raises(GrowmlError, match=r"steady.width must be a whole number"):
        growml.fit(DATA, plugins=Steady(width=1.5), epochs=1)


def test_two_instances_of_one_plugin_are_not_one_strategy():
    with pytest.raises(GrowmlError, match="both called 'steady'"):
        growml.fit(DATA, plugins=[Steady(width=32), Steady(width=48)], epochs=1)


def test_a_plugin_that_cannot_travel_to_workers_is_named():
    write("locked.py", RULE.replace('"conv0_0"', "__import__('threading').Lock()"))
    with pytest.raises(GrowmlError, match="'locked' cannot be sent to a worker"):
        growml.create_study(plugins="locked.py", data=DATA, epochs=1, workers=2)


def test_new_weights_of_the_wrong_shape_are_traced_to_the_line():
    class Clumsy(Steady):
        @hookimpl
        def initialise_units(self, state, new):
            new.incoming["conv0_0"] = torch.ones(5, 5)

    with pytest.raises(GrowmlError, match=r"'clumsy' failed in initialise_units.* at line \d+"):
        growml.fit(DATA, plugins=Clumsy, epochs=4)


def test_a_file_with_several_plugins_needs_the_class():
    write("rules.py", RULE + "\n\nclass Other(Plugin):\n    pass\n")
    with pytest.raises(GrowmlError, match=r"Name one, as in rules.py:Rule"):
        growml.fit(DATA, plugins="rules.py", epochs=1)
    model = growml.fit(DATA, plugins="rules.py:Rule,rules.py:Other", epochs=1)
    assert model.run.plugins == ("rule", "other")


def test_a_plugin_sees_the_history_and_the_budget_that_is_left():
    seen = []

    class Watcher(Steady):
        @hookimpl
        def stop_criterion(self, state):
            learner = state.learner
            seen.append((state.left, learner.epochs, learner.architecture.params, learner.checks))

    growml.fit(DATA, plugins=Watcher, epochs=12, max_params=100_000)
    for left, epochs, params, checks in seen[:-1]:
        assert (left.epochs + epochs, left.params + params) == (pytest.approx(12), 100_000)
        assert (left.seconds, left.macs) == (None, None)
        assert checks[0].growth == (Widen("conv0_0", 32),)
    assert seen[1][0].params < seen[0][0].params


@pytest.mark.parametrize("step", [Widen("conv1_0", 32), Widen("conv0_0", 32), Deepen(1)])
def test_a_plugin_sets_the_new_weights_and_only_those(step):
    networks = []

    class Filler(Plugin):
        @hookimpl
        def propose_growth(self, state):
            networks.append(state.learner.network)
            return [step]

        @hookimpl
        def initialise_units(self, state, new):
            for tensors in (new.incoming, new.outgoing, new.scale, new.shift):
                for name, tensor in tensors.items():
                    tensors[name] = torch.full_like(tensor, 7)

        @hookimpl
        def update_rule(self, state, default):
            def stop_once_grown(learner):
                if networks:
                    networks.append(learner.network)
                    raise KeyboardInterrupt

            return stop_once_grown

    with pytest.raises(KeyboardInterrupt):
        growml.fit(DATA, plugins=Filler, epochs=10)
    old, new = (dict(network.named_parameters()) for network in networks)
    for name, weight in new.items():
        expected = torch.full_like(weight, 7)
        if name in old:
            expected[tuple(map(slice, old[name].shape))] = old[name]
        assert torch.equal(weight, expected), name


def tower(shape, classes, widths):
    layers = [
        Layer("low", "input", 0, widths[0], kernel=5),
        Layer("high", "low", 1, widths[1], pool="before"),
    ]
    return Architecture(shape, classes, tuple(layers), "plain", "max")


class Towers(Plugin):
    families: ClassVar = {"tower": Family(tower, lambda shape: [(8, 1), (8, 1)])}


def test_a_plugins_family_grows_in_a_study_and_its_model_opens_without_it():
    study = growml.create_study(
        "s", plugins=[[Towers, "order"]], arch="tower:8,8x2", data=DATA, epochs=20, trials=2
    )
    growml.export_best("s", "model")
    model = growml.load("model")
    assert [trial.state for trial in study.trials] == ["complete"] * 2
    assert [len(stage) for stage in model.widths[0]] == [1, 2]
    assert first_width(model) > 8
    assert model.evaluate(DATA).accuracy > 0.8


@pytest.mark.parametrize(
    ("hook", "answer", "fix"),
    [
        ("propose_growth", [Widen("conv9_9", 32)], "not a growable layer. These are: conv0_0"),
        ("propose_growth", [Deepen(7)], r"only the depth of stages \[0, 1\]"),
        ("propose_growth", Widen("conv0_0", 32), "must give a list of Widen"),
        ("propose_growth", {"conv0_0": 32}, "must give a list of Widen"),
        ("propose_growth", [Widen("conv0_0", 24.5)], "a whole number"),
        ("select_features", Subgrid((0, 99), (0,)), "ascending lines from 0 to 11"),
        ("select_features", [0, 1], "must give a Subgrid"),
        ("combine_learners", [1, 2], "1 finite numbers"),
        ("combine_learners", [float("nan")], "1 finite numbers"),
        ("stop_criterion", True, "must give None or a Stop"),
        ("stop_criterion", Stop("enough", "all"), "'growth' or 'ensemble'"),
        ("check_interval", "often", "a number of epochs"),
        ("update_rule", 0.1, "a function of the learner"),
        ("plan_learner", 3, "a LearnerPlan"),
        ("propose_grwoth", [], "Did you mean 'propose_growth'"),
    ],
)
def test_a_wrong_answer_names_the_plugin_and_the_fix(hook, answer, fix):
    plugin = plugin_with(**{hook: hookimpl(lambda self, state: answer)})
    with pytest.raises(GrowmlError, match=f"Plugin 'wrong'.*{fix}"):
        growml.fit(DATA, plugins=[plugin], epochs=4)


@pytest.mark.parametrize(
    ("hook", "answer", "fix"),
    [
        ("propose_growth", [[Widen("conv9_9", 32)]], "not a growable layer"),
        ("combine_learners", [float("nan")], "1 finite numbers"),
    ],
)
def test_what_a_wrapper_answers_is_checked_too(hook, answer, fix):
    def overrule(self, state):
        yield
        return answer

    plugin = plugin_with(**{hook: hookimpl(overrule, wrapper=True)})
    with pytest.raises(GrowmlError, match=f"Plugin 'wrong'.*{fix}"):
        growml.fit(DATA, plugins=["splitlbi", plugin], epochs=4)


@pytest.mark.parametrize(
    ("members", "fix"),
    [
        ({"propose_growth": lambda self, state: []}, "Mark it with @growml.hookimpl"),
        ({"propose_growth": hookimpl(lambda self, net: [])}, r"propose_growth\(self, state\)"),
        ({"propose_growth": hookimpl(lambda self: 1 / 0)}, r"by zero at line \d+ of .*test_plug"),
        ({"update_rule": hookimpl(lambda self: lambda _: 1 / 0)}, "failed in its update rule"),
        ({"decides": "the widths"}, "as a tuple"),
        ({"families": {"plain": Towers.families["tower"]}}, "growml has a family called 'plain'"),
        ({"families": {"odd": Family(lambda *_: 1, lambda _: [(8, 1)])}}, "no working network"),
    ],
)
def test_a_faulty_plugin_is_named_with_the_fix(members, fix):
    arch = next(iter(members.get("families", ["fast"])))
    with pytest.raises(GrowmlError, match=f"Plugin 'wrong'.*{fix}"):
        growml.fit(DATA, plugins=[plugin_with(**members)], arch=arch, epochs=4)


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ("import growml\nimport no_such_module", r"'no_such_module' at line 2 of .*fixed.py"),
        ("def (", "SyntaxError"),
        ("x = 1", "Define a subclass of growml.Plugin"),
        (RULE, "both called 'fixed'"),
    ],
)
def test_a_faulty_file_is_named_with_the_fix(text, fix):
    write("fixed.py", text)
    with pytest.raises(GrowmlError, match=fix):
        growml.fit(DATA, plugins="fixed,fixed.py", epochs=1)


def test_broken_packages_leave_the_other_commands_working(cli, photos, monkeypatch):
    write("site/crashing.py", "raise SystemExit('no licence')")
    write("site/one-1.dist-info/METADATA", "Name: one\nVersion: 1")
    write("site/one-1.dist-info/entry_points.txt", "[growml]\ncrash = crashing:X\nrandom = json:X")
    monkeypatch.syspath_prepend("site")

    listed = cli("plugins", "list", "--json")
    assert {"splitlbi", "order"} <= {each["name"] for each in json.loads(listed.stdout)}
    told = " ".join(listed.stderr.split())
    assert "Plugin 'crash' failed to load: SystemExit: no licence" in told
    assert "growml and one each have a plugin called 'random'" in told
    assert cli("fit", photos, "--epochs=1").returncode == 0
    assert cli("fit", photos, "--epochs=1", "--plugins=crash").returncode == 2
