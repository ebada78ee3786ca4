"""On mixed actions with a mask, every learner repeats from its seed, resumes, and exports."""

from contextlib import ExitStack, closing

import numpy as np
import pytest
import torch

import fmu_env
from fmu_env.controllers import rl
from fmu_env.controllers.torch_state import own_torch_state
from fmu_env.export.recording import record
from fmu_env.runs.closed_loop import GraphController, drive

from support.control import TINY, train_on

BODY = """
    [parameters]
    x0 = { uniform = [-1, 1] }
    [actions]
    gear = { values = [1, 2, 3, 4], allowed = "value != 1 + floor(time) % 4" }
    u = {}
    enabled = {}
    [observations]
    y = "y"
    clock = "sin(3 * time)"
    [reward]
    gain = "-(y - 0.1 * gear)**2 + enabled * sin(3 * time)"
    [limits]
    y = { max = 1.1 }
    [agents.sarsa]
    warm_up = 100
    bins = { clock = 3 }
"""
CONVERSIONS = {
    "q-learning": "kind = ['increments', 'shift']",
    "dqn": "kind = ['grid', 'joint']\npoints = 5\nfeasible = ['enabled or u == 0', 'abs(delta(u)) <= 1']",
    "td3": "kind = 'parameterised'",
    "a2c": "kind = 'split'\nrule = { gear = '2.5 + 3 * y' }",
    "mpo": "kind = 'split'\nagent = 'sarsa'",
}
# Between them, these have every kind of actor and decoding but the demo's.
AS_FMUS = ("q-learning", "dqn", "td3", "mpo")


@pytest.fixture(scope="module", params=TINY)
def run(request, tmp_path_factory):
    agent = request.param
    body = BODY + (f"[conversion]\n{CONVERSIONS[agent]}" if agent in CONVERSIONS else "")
    return train_on(tmp_path_factory.mktemp(agent), "typed", body, agent, steps=500, settings=TINY[agent])


def test_none_is_left_out():
    assert TINY.keys() == rl.AGENTS.keys()


def test_the_graph_gives_the_commands_of_the_torch_policy(run):
    policy = run.policy()
    expected = record(run.problem, policy.task, policy.act)
    trace = drive(run.problem, GraphController(run.graph()))
    np.testing.assert_allclose(trace.commands, expected.commands, atol=1e-5)
    assert (trace.commands[:, 0] != 1 + np.floor(trace.time[:-1]) % 4).all()
    if run.record.agent in AS_FMUS:
        # Export replays the torch policy's episode in each FMU, and fails on any difference.
        assert fmu_env.export_controller(run, platforms=["host"]).keys() == {"pythonfmu", "native"}


def tensors(state):
    if isinstance(state, dict | list):
        return [
            each for part in (state.values() if isinstance(state, dict) else state) for each in tensors(part)
        ]
    return [state] if torch.is_tensor(state) else []


def same(first, second):
    return all(torch.equal(a, b) for a, b in zip(tensors(first), tensors(second), strict=True))


def test_it_goes_on_from_its_checkpoint_as_the_seed_decides(run):
    def go_on(seed):
        agent = run.agent()
        assert same(agent.state_dict(), run.checkpoint()["agent"])
        with ExitStack() as stack, own_torch_state():
            torch.manual_seed(seed)
            agent.connect(
                lambda count, **options: stack.enter_context(
                    closing(fmu_env.make_vec(run, count, workers=0, **options))
                ),
                seed,
            )
            agent.improve(0.6)
        return agent.actor.state_dict()

    first = go_on(1)
    assert same(first, go_on(1)) and not same(first, run.policy().actor.state_dict())
