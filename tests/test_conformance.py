"""Every built-in plugin passes the suite, and the suite catches the faults that it is for."""

import random

import pytest

import growml
from growml import Plugin, Widen, hookimpl
from growml.testing import Conformance

PAPER = {"recipe": "paper", "arch": "fast", "epochs": 50}
# For rules that fill any budget.
SMALL = {"max_params": "30k"}


class TestDefault(Conformance):
    plugins = "splitlbi,gtlayers"


class TestNorthAndAutoGrow(Conformance):
    plugins = "north,autogrow"
    options = SMALL


class TestRandomAndECNN(Conformance):
    plugins = "random,ecnn"


class TestOrderAndBoosting(Conformance):
    plugins = "order,subgrid,mcboost"


class TestAsPublished(Conformance):
    plugins = "splitlbi,gtlayers"
    options = PAPER
    least_accuracy = 0.5


class TestBoostingAsPublished(Conformance):
    plugins = "fixed,subgrid,mcboost"
    options = PAPER | {"settings": {"mcboost.learners": 2, "mcboost.rate": 0.01}}
    least_accuracy = 0.5


def test_no_built_in_plugin_is_left_out():
    suites = (suite for suite in Conformance.__subclasses__() if suite.__module__ == __name__)
    tested = {name for suite in suites for name in str(suite.plugins).split(",")}
    assert {each.name for each in growml.list_plugins() if each.package == "growml"} <= tested


class Unseeded(Plugin):
    @hookimpl
    def update_rule(self, state, default):
        def rule(learner):
            learner.network.head.bias[0] += random.SystemRandom().random() / 10
            default(learner)

        return rule


class Forgetful(Plugin):
    @hookimpl
    def propose_growth(self, state):
        self.checks = getattr(self, "checks", 0) + 1
        return [Widen("conv0_0", 32)] if self.checks == 3 else []


def test_the_suite_catches_unseeded_chance():
    suite = type("Suite", (Conformance,), {"plugins": Unseeded})
    with pytest.raises(AssertionError, match="Two runs with one seed differ"):
        suite().test_a_seed_repeats_it(suite.fit())


def test_the_suite_catches_state_that_a_checkpoint_lacks(tmp_path):
    suite = type("Suite", (Conformance,), {"plugins": Forgetful})
    with pytest.raises(AssertionError, match="dataclass fields"):
        suite().test_a_resumed_run_equals_an_uninterrupted_one(suite.fit(), tmp_path / "model")
