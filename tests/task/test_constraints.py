"""Constraints on actions, and actions that reach the plant through [inputs], in the environment."""

import numpy as np
import pytest

import fmu_env
from fmu_env.envs.problem import Problem

from support.plants import plant
from support.tasks import write_task

SEEN = '[observations]\ny = "y"\n'


def played(folder, actions, moves, record, more="", **keys):
    """The recorded signals and the infos after each step."""
    path = write_task(folder, plant("typed"), f"[actions]\n{actions}\n{SEEN}{more}", **{"duration": 5} | keys)
    with fmu_env.make(path, record=record) as env:
        env.reset(seed=0)
        infos = [env.step(move)[-1] for move in moves]
    return np.array([[*info["signals"].values()] for info in infos]).T, infos


def test_a_rate_limits_each_step(tmp_path):
    (u,), _ = played(tmp_path, "u = { rate = 2 }", [[1]] * 6 + [[-1]] * 2, ["u"])
    assert u == pytest.approx([0.2, 0.4, 0.6, 0.8, 1, 1, 0.8, 0.6])


def test_the_range_beats_at_most_which_beats_at_least_which_beats_the_rate(tmp_path):
    least = "interp(time, [0, 1, 2, 3], [0.7, 0.7, 0.7, 5])"
    most = "interp(time, [0, 1, 2, 3], [1, 0.2, -5, 9])"
    action = f'u = {{ rate = 0.01, at_least = "{least}", at_most = "{most}" }}'
    (u,), _ = played(tmp_path, action, [[-1]] * 4, ["u"], step=1)
    assert u == pytest.approx([0.7, 0.2, -1, 1])


def test_an_integer_keeps_to_whole_steps_within_its_bounds(tmp_path):
    action = 'gear = { min = 1, max = 4, rate = 19, at_most = "3.9" }'
    (gear,), _ = played(tmp_path, action, [[1]] * 4, ["gear"])
    assert gear.tolist() == [2, 3, 3, 3]


def test_a_choice_dwells_and_its_mask_says_so(tmp_path):
    moves, record = [0, 1, 1, 1, 0, 0, 0], ["enabled", "dwell_left(enabled)"]
    (enabled, left), infos = played(tmp_path, "enabled = { dwell = 0.25 }", moves, record)
    assert enabled.tolist() == [0, 0, 0, 1, 1, 1, 0]
    assert left == pytest.approx([0.2, 0.1, 0, 0.2, 0.1, 0, 0.2])
    assert [info["action_mask"].tolist() for info in infos[:3]] == [[1, 0], [1, 0], [1, 1]]


def test_allowed_beats_the_dwell_time(tmp_path):
    action = 'enabled = { dwell = 3, allowed = "value or time < 0.15" }'
    (enabled,), _ = played(tmp_path, action, [0] * 4, ["enabled"])
    assert enabled.tolist() == [0, 0, 1, 1]


def test_a_switch_is_charged_once(tmp_path):
    _, infos = played(tmp_path, "enabled = { switch_cost = 0.3 }", [1, 0, 0, 1], ["y"])
    assert [info["reward_terms"]["switch enabled"] for info in infos] == [0, -0.3, 0, -0.3]


@pytest.mark.parametrize(
    "kind", ["none", "grid", "increments", "shift", "round", "argmax", "parameterised", ["grid", "joint"]]
)
def test_no_conversion_escapes_them(tmp_path, kind):
    body = f"""
        conversion = {kind!r}
        [plant]
        fmu = '{plant("typed")}'
        step = 0.1
        duration = 20
        [actions]
        u = {{ rate = 1, at_most = "0.5 + 0.2 * sin(time)" }}
        gear = {{ values = [1, 2, 3, 4], dwell = 0.5 }}
        {SEEN}"""
    (path := tmp_path / "task.toml").write_text(body)
    with fmu_env.make(path, record=["u", "gear", "prev(time)"]) as env:
        env.reset(seed=0)
        env.action_space.seed(0)
        steps = [env.step(env.action_space.sample())[-1]["signals"] for _ in range(200)]
    u, gear, time = np.array([[*each.values()] for each in steps]).T
    assert np.abs(np.diff(u)).max() == pytest.approx(0.1) and (u <= 0.5 + 0.2 * np.sin(time) + 1e-12).all()
    assert np.diff(np.flatnonzero(np.diff(gear))).min() == 5


def test_an_agent_sees_what_constrains_it(tmp_path):
    body = f'[actions]\nu = {{ rate = 1, at_most = "y" }}\nenabled = {{ dwell = 1 }}\n{SEEN}'
    task = Problem.load(write_task(tmp_path, plant("typed"), body)).task()
    assert [*task.observations] == ["y", "last u", "most u", "last enabled", "dwell left of enabled"]


MAPPED = """
    [inputs]
    u = "max(force, 0) / 10"
    "load torque (N m)" = "max(-force, 0) + delta(force)"
    gear = "1 + prev(gear) % 4"
"""


@pytest.mark.parametrize("delay", [0, 1])
def test_inputs_map_an_action_within_the_same_tick(tmp_path, delay):
    record = ["force", "u", "var('bus.signal[1]') - 2 * y", "y"]
    action, moves = "force = { min = -20, max = 20 }", [[0.25], [1], [-0.5]]
    (force, u, load, y), _ = played(tmp_path, action, moves, record, MAPPED, delay=delay)
    assert force.tolist() == [5, 20, -10] and u.tolist() == [0.5, 1, 0]  # The plant declares u <= 1.
    assert load == pytest.approx([0, 5, 15, -20][1 - delay :][:3])
    assert y[delay] == pytest.approx(0.5 * (1 - np.exp(-0.1)), rel=2e-3)


def test_check_finds_the_effect_of_a_mapped_action(tmp_path):
    from fmu_env.workflow.check import check

    path = write_task(tmp_path, plant("typed"), f"[actions]\nforce = {{ min = -9, max = 9 }}\n{SEEN}{MAPPED}")
    assert ("ok", "action force") in [each[:2] for each in check(path)]


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("u = { dwell = 1 }", "actions.u: dwell is for a discrete action"),
        ("enabled = { rate = 1 }", "actions.enabled: rate is for a continuous action"),
        ("gear = { min = 1, max = 4, rate = 1 }", "an integer could never change"),
        ("u = { rate = 0 }", "actions.u.rate: .* greater than 0"),
        ('u = { at_most = "yy" }', "actions.u: .*no variable 'yy'"),
        ("thrust = { min = 0, max = 1 }", "actions.thrust: .*must be used under .inputs."),
        ("enabeld = {}", "Did you mean 'enabled'"),
    ],
)
def test_a_mistake_is_named(tmp_path, action, message):
    with pytest.raises(fmu_env.TaskError, match=message):
        Problem.load(write_task(tmp_path, plant("typed"), f"[actions]\n{action}")).task()
