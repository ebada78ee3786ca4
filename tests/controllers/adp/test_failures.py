"""What cannot work is refused with its cause, and what goes wrong is never taken for convergence."""

import re

import pytest

import fmu_env
from fmu_env.controllers.adp import AGENTS
from fmu_env.errors import RunError, TaskError

BLACK_BOX = {"plant.interface": "cs"}
NO_G = {"regulation.inputs.u.g": None}


@pytest.mark.parametrize(
    ("task", "law", "settings", "message"),
    [
        ("adp-nonlinear", "spi", {"probe": 0}, "Too little excitation"),
        ("adp-nonlinear", "spi-irl-replay", {"probe": 1e-3, "steps": 10_000}, "too little excitation"),
        ("adp-f16", "spi", {"probe": 1, "restart": False, "steps": 20_000}, "too little excitation"),
        ("adp-diesel", "spi-off-policy", {"steps": 5_000}, "Too little excitation.* uncertain by"),
        ("adp-nonlinear", "spi", {"actor_rate": 1e3}, "The weights diverged"),
        ("adp-nonlinear", "spi", {"critic_rate": 1e5}, "diverged"),
        ("adp-nonlinear", "aci", {"step": 0.005}, "The weights diverged"),
        ("adp-nonlinear", "spi-off-policy", {"critic_rate": 1e5}, "The weights diverged"),
        ("adp-nonlinear", "robust-adp", {"steps": 2}, "not yet enough windows"),
    ],
)
def test_learning_that_fails_says_why(learn, task, law, settings, message):
    with pytest.raises(RunError, match=message):
        learn(task, law, **settings)
    assert not any(row["converged"] for row in learn.rows)


@pytest.mark.parametrize("law", AGENTS)
def test_a_first_policy_that_does_not_stabilise_is_refused(learn, edited, law):
    # Without control, this plant stays bounded, and least squares would settle on wrong weights.
    task = edited("adp-nonlinear", {"regulation.critic.start": None, "regulation.actor.start": None})
    with pytest.raises(RunError, match="The first policy does not stabilise"):
        learn(task, law)


@pytest.mark.parametrize(
    ("task", "changes", "law", "message"),
    [
        (
            "adp-f16",
            {"regulation.actor.start": [[0, 0, 9]], "actions.u.max": 1e9},
            "robust-adp",
            "first policy",
        ),
        ("adp-speed", {"definitions.cruise_force": "600"}, "spi", "check the operating point"),
        ("adp-f16", {"regulation.critic": {"basis": ["alpha**2"]}}, "robust-adp", "unexplained"),
        ("adp-nonlinear", {"limits.x2": {"min": -1.2, "max": 1.2}}, "spi-off-policy", "limits or endings"),
        ("adp-nonlinear", NO_G | {"regulation.states.x1.range": 0.2}, "spi-irl", "where g was not measured"),
        # From these weights the gradient leads to the equation's other root.
        (
            "adp-speed",
            {"regulation.critic.start": [-18, 0], "regulation.actor.start": None},
            "spi-off-policy",
            "value is negative",
        ),
        ("adp-speed", {"agents.spi": {"probe": 0, "critic_rate": 5e3, "restart": True}}, "spi", "diverged"),
    ],
)
def test_a_task_that_misleads_a_law_is_found_out(learn, edited, task, changes, law, message):
    with pytest.raises(RunError, match=message):
        learn(edited(task, changes), law)


@pytest.mark.parametrize(
    ("task", "changes", "law", "served"),
    [
        ("adp-nonlinear", BLACK_BOX, "spi", "aci, spi-irl, spi-irl-replay, robust-adp, spi-off-policy"),
        ("adp-nonlinear", BLACK_BOX | NO_G, "aci", "robust-adp, spi-off-policy"),
        ("adp-bounded", {}, "robust-adp", "spi, aci, spi-irl, spi-irl-replay"),
        ("adp-bounded", BLACK_BOX | NO_G, "spi-irl", "none"),
    ],
)
def test_a_law_that_a_task_cannot_serve_names_those_that_it_can(edited, tmp_path, task, changes, law, served):
    with pytest.raises(TaskError, match=f"{law} .* can serve are: {served}.$"):
        fmu_env.train(edited(task, changes), law, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("changes", "law", "message"),
    [
        ({"regulation.inputs.u.g": [0, "cos(2 * x1) + 2.1"]}, "spi-irl", "inputs.u.g: for 'x2' this is"),
        (BLACK_BOX | {"regulation.inputs.u.g": [0, "cos(x1) + 2"]}, "spi-irl", "inputs.u.g: for 'x2'"),
        ({"regulation.states.x1.f": "x2 - x1", "regulation.states.x2.f": "-x1"}, "spi", ".f: for 'x2'"),
        (NO_G | {"regulation.states.x1.range": 20}, "spi", "too far from a polynomial"),
        ({"regulation.states.x1.start": "x2_start"}, "spi", "x1.start: this parameter was set to"),
        ({"regulation.state_cost": "x1**2 + 1"}, "spi", "must be zero at the operating point"),
        ({"regulation.state_cost": "-x1**2"}, "spi", "must be positive"),
        ({"regulation.inputs.u.bound": 30}, "spi", "must lie within the action's range"),
        ({"plant.delay": 1}, "spi", "plant.delay"),
        ({"agents.spi.window": 0.012}, "spi", "not a whole number of steps"),
        ({"agents.spi.step": 1e-8}, "spi", "the limit is 50,000,000"),
        ({"agents.robust-adp.windows": 10}, "robust-adp", "7 weights need at least 14 windows"),
        ({"agents.robust-adp.probe": 0}, "robust-adp", "too little excitation"),
        (
            {"agents.spi.restart": True, "regulation.states.x1.start": None},
            "spi",
            "`restart` needs a `start`",
        ),
        ({"regulation": None}, "spi", "has no [regulation] table"),
    ],
)
def test_mistakes_show_before_learning(learn, edited, changes, law, message):
    with pytest.raises(TaskError, match=re.escape(message)):
        learn(edited("adp-nonlinear", changes), law)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"regulation.states.x11": {"range": 1}},
            "states.x11: the plant has no variable 'x11'. Did you mean",
        ),
        ({"regulation.states.u": {"range": 1}}, "'u' is not a continuous state"),
        ({"observations.x2": "2 * x2"}, "the controller must see 'x2'"),
        ({"parameters.x1_start": None}, "give 'x1_start' its usual value under [parameters]"),
        ({"regulation.inputs.v": {}}, "'v' is not an action"),
        ({"actions.u": {"values": [0, 1]}}, "all of them continuous"),
        ({"regulation.state_cost": "x1**2 + u**2"}, "state_cost: commands and earlier values"),
        ({"regulation.states.x1.at": "x2"}, "cannot depend on the states"),
        ({"regulation.states.x1.f": "x2"}, "for all of them, or for none"),
        ({"regulation.inputs.u.g": [1]}, "one expression for each state: x1, x2"),
        ({"regulation.critic.start": [1]}, "one weight for each of: x1*x1, x1*x2, x2*x2"),
        ({"regulation.actor.exact": [[1]]}, "actor.exact: give a list for each input"),
        ({"regulation.actor.basis": ["x1", "x1"]}, "listed twice"),
    ],
)
def test_mistakes_in_the_table_show_when_the_task_is_loaded(edited, changes, message):
    with pytest.raises(TaskError, match=re.escape(message)):
        fmu_env.make(edited("adp-nonlinear", changes))
