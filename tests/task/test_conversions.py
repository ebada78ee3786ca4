"""Each conversion gives the commands that were worked out by hand, in the environment and in a policy."""

from contextlib import closing

import numpy as np
import pytest
import torch
from gymnasium import spaces

import fmu_env
from fmu_env.controllers.policy import Actor, Policy
from fmu_env.envs.problem import Problem
from fmu_env.task.signals import controller_signals

from support.plants import plant
from support.tasks import write_task

# The plant starts with u = 0 in first gear.
BODY = """
[actions]
u = { min = -1, max = 1 }
gear = { values = [1, 2, 3, 4], allowed = "value != 3" }
[observations]
y = "y"
[conversion]
"""


def box(size):
    return spaces.Box(-1, 1, (size,), np.float32)


def mixed(size, *choices):
    return spaces.Dict(continuous=box(size), discrete=spaces.MultiDiscrete(choices))


# The table, its action space, and a row of action vectors with the u and the gear that follow.
CASES = {
    "none": ("kind = 'none'", mixed(1, 4), [([0.5, 3], 0.5, 4), ([-2, 2], -1, 2)]),
    "grid": (
        "kind = 'grid'\npoints = { u = 5 }",
        spaces.MultiDiscrete([5, 4]),
        [([0, 0], -1, 1), ([3, 2], 0.5, 2), ([4, 3], 1, 4)],
    ),
    "increments": (
        "kind = 'increments'\nincrements = { u = [-0.25, 0, 0.75, 'zero'] }",
        spaces.MultiDiscrete([4, 4]),
        [([2, 0], 0.75, 1), ([2, 1], 1, 2), ([0, 2], 0.75, 2), ([1, 3], 0.75, 4), ([3, 0], 0, 1)],
    ),
    "default increments": ("kind = 'increments'", spaces.MultiDiscrete([3, 4]), [([0, 0], -0.2, 1)]),
    "shift": (
        "kind = 'shift'",
        mixed(1, 3),
        [([0, 0], 0, 1), ([0, 2], 0, 2), ([0, 2], 0, 2), ([0, 1], 0, 2), ([0, 0], 0, 1)],
    ),
    # (u, gear) is (-1, 1), (-1, 2), (0, 1), (0, 2), (0, 3), (0, 4), (1, 1) or (1, 2).
    "pruned": (
        "kind = ['grid', 'joint']\npoints = 3\nfeasible = 'gear < 3 or u == 0'",
        spaces.Discrete(8),
        [([1], -1, 2), ([5], 0, 4), ([6], 1, 1), ([4], 0, 2)],
    ),
    "feasible now": (
        "kind = ['grid', 'joint']\npoints = 3\nfeasible = 'abs(delta(u)) <= 1'",
        spaces.Discrete(12),
        [([0], -1, 1), ([11], 0, 4), ([11], 1, 4)],
    ),
    "never feasible now": (
        "kind = 'joint'\nfeasible = 'time < 0'",
        mixed(1, 4),
        [([0, 3], 0, 4), ([0, 2], 0, 2)],
    ),
    "round": (
        "kind = 'round'",
        box(2),
        [([0.5, -0.51], 0.5, 1), ([0, -0.49], 0, 2), ([0, 0.25], 0, 2), ([0, 1], 0, 4)],
    ),
    "rounded shift": ("kind = ['shift', 'round']", box(2), [([0, 0.3], 0, 1), ([0, 0.4], 0, 2)]),
    "argmax": (
        "kind = 'argmax'",
        box(5),
        [([0.5, 0, 0.2, 0.1, -1], 0.5, 2), ([-0.5, -0.3, -0.4, 1, -0.2], -0.5, 4)],
    ),
    "parameterised": (
        "kind = 'parameterised'",
        box(8),
        [([0.1, 0.2, 0.3, 0.4, 0, 1, 0, 0], 0.2, 2), ([0.1, 0.2, 0.3, 0.4, 0, 0, 1, 0.5], 0.4, 4)],
    ),
    "rule": (
        "kind = 'split'\nrule = { gear = '0.9 + 11 * time + 0 * gear_out' }",
        box(1),
        [([0.5], 0.5, 1), ([0], 0, 2), ([0], 0, 4)],
    ),
    "second agent": ("kind = 'split'", mixed(1, 4), [([0.5, 2], 0.5, 2)]),
}


def load(folder, table):
    return Problem.load(write_task(folder, plant("typed"), BODY + table))


class Script(Actor):
    def __init__(self, actions):
        super().__init__()
        self.actions, self.seen = iter(actions), []

    def forward(self, observations, masks, memory):
        self.seen.append([*observations[0].tolist(), *masks[0].tolist()])
        return torch.tensor([next(self.actions)]).float(), memory


@pytest.mark.parametrize(("table", "space", "rows"), CASES.values(), ids=CASES)
def test_commands(tmp_path, table, space, rows):
    problem = load(tmp_path, table)
    task, script = problem.task(), Script(row[0] for row in rows)
    policy, names = Policy(task, script), [signal.name for signal in controller_signals(task)[0]]
    state = torch.zeros(1, policy.state_size).double()
    with closing(fmu_env.make(problem, record=["u", "gear", *names])) as env:
        assert env.action_space == space
        observation, info = env.reset(seed=0)
        for action, *expected in rows:
            commands, state = policy(torch.tensor([[info["signals"][n] for n in names]]).double(), state)
            assert commands[0].tolist() == pytest.approx(expected)
            assert script.seen[-1] == pytest.approx([*observation, *info.get("action_mask", ())])
            observation, *_, info = env.step(task.actions.to_space(np.array(action, float)))
            assert [info["signals"]["u"], info["signals"]["gear"]] == pytest.approx(expected)


def test_the_last_commands_are_observed_and_shifts_are_masked(tmp_path):
    with closing(fmu_env.make(load(tmp_path, "kind = ['increments', 'shift']"))) as env:
        observation, info = env.reset(seed=0)
        assert (observation[1:].tolist(), info["action_mask"].tolist()) == ([0, -1], [1, 1, 1, 0, 1, 1])
        observation, *_, info = env.step([2, 2])
        assert observation[1:] == pytest.approx([0.2, -1 / 3]) and observation in env.observation_space
        assert info["action_mask"].tolist() == [1, 1, 1, 1, 1, 0]


def test_a_shift_goes_further_where_no_neighbour_is_allowed(tmp_path):
    task = write_task(tmp_path, plant("typed"), BODY.replace("!= 3", "== 4") + "kind = 'shift'")
    with closing(fmu_env.make(task, record=["gear"])) as env:
        assert env.reset(seed=0)[1]["action_mask"].tolist() == [0, 1, 0]
        assert env.step({"continuous": [0], "discrete": [0]})[-1]["signals"]["gear"] == 4


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("kind = 'gird'", "conversion.kind: there is no conversion 'gird'. Did you mean 'grid'"),
        ("kind = ['round', 'argmax']", "conversion.kind: choose one of round and argmax"),
        ("kind = 'argmax'\npoints = 3", "conversion: 'points' has no effect"),
        ("kind = 'grid'\npoints = 1", "conversion.points.*greater than or equal to 2"),
        ("kind = 'grid'\npoints = { gear = 3 }", "conversion.points: 'gear' is not a continuous action"),
        ("kind = 'increments'\nincrements = { u = [0, 1] }", "conversion.increments.u: list at least"),
        ("kind = 'joint'\nfeasible = 'u > 0'", "conversion.feasible: 'u' is continuous"),
        ("kind = 'joint'\nfeasible = 'gear > 4'", "conversion.feasible: no combination is feasible"),
        ("kind = 'split'\nrule = { gear = 'yy' }", "conversion.rule.gear: the plant has no variable 'yy'"),
        ("kind = 'split'\nrule = { gear = 1, u = 0 }", "conversion: the rule leaves no action"),
        ("kind = ['grid', 'split']", "conversion: a split between two agents needs both"),
    ],
)
def test_mistakes(tmp_path, table, message):
    with pytest.raises(fmu_env.TaskError, match=rf"task\.toml: {message}"):
        load(tmp_path, table).task()


def test_too_many_combinations_are_refused(tmp_path):
    body = BODY.replace("[observations]", "enabled = {}\n[observations]")
    task = write_task(tmp_path, plant("typed"), body + "kind = ['grid', 'joint']\npoints = 200")
    with pytest.raises(fmu_env.TaskError, match="1,600 combinations"):
        Problem.load(task).task()
