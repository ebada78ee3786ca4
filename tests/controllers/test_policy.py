"""A policy computes from raw signals exactly what the environment showed its actor."""

from contextlib import closing

import numpy as np
import pytest
import torch

import fmu_env
from fmu_env.controllers.policy import Policy
from fmu_env.controllers.rl.common.networks import StochasticActor
from fmu_env.envs.problem import Problem
from fmu_env.export.graphs.graph import Graph
from fmu_env.export.graphs.policy_graph import write_graph
from fmu_env.runs.closed_loop import GraphController, drive, first_signals

from support.plants import plant
from support.tasks import write_task

EVERYTHING = """
    [parameters]
    x0 = { uniform = [0.1, 0.5] }
    tau = 0.7
    [scenario]
    cycle = "us06"
    [inputs]
    "load torque (N m)" = "cycle.speed / 100"
    [actions]
    gear = { values = [1, 2, 3, 4], allowed = "abs(value - prev(gear)) <= 1" }
    u = { min = -0.5, max = 1 }
    enabled = {}
    mode = { values = ["eco", "sport"] }
    [observations]
    level = { expr = "y", min = -0.2, max = 0.3 }
    rate = "delta(y) / dt"
    older = "prev(prev(y)) * tau"
    shift = "delta(gear) + prev(u)"
    clock = "sin(time) + prev(time) / trip.duration"
    road = "preview(cycle.speed, 2.5) / 10 - delta(var('load torque (N m)')) + cycle.distance / trip.distance"
"""


@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("delay", [0, 1])
def test_the_graph_in_closed_loop_equals_the_actor_in_the_env(tmp_path, flat, delay):
    problem = Problem.load(
        write_task(tmp_path, plant("typed"), EVERYTHING, step=0.5, duration=40, delay=delay)
    )
    task = problem.task(flat=flat)
    torch.manual_seed(0)
    actor = StochasticActor(task, [16], squashed=False)
    for layer in actor.network[::2]:
        torch.nn.init.normal_(layer.weight, std=0.5)
    policy = Policy(task, actor)
    write_graph(policy, first_signals(problem), {}, tmp_path / "policy.onnx")
    graph = Graph(tmp_path / "policy.onnx")
    trace = drive(problem, GraphController(graph), seed=5)

    with closing(fmu_env.make(problem, flat=flat, record=list(task.file.actions))) as env:
        observation, info = env.reset(seed=5)
        commands, truncated = [], False
        while not truncated:
            observation, _, _, truncated, info = env.step(policy.act(observation, info))
            commands.append(list(info["signals"].values()))
    np.testing.assert_allclose(trace.commands, commands, atol=1e-5)
    assert len(set(trace.commands[:, 0])) > 1 and np.abs(np.diff(trace.commands[:, 0])).max() == 1

    interface = graph.interface
    inputs = {"y", "load torque (N m)", "cycle_speed_in_2_5s", "cycle_distance"}
    assert {port.name for port in interface.inputs} == inputs
    parameters = {port.name: port.start for port in interface.parameters}
    assert (parameters["tau"], parameters["trip_duration"]) == (0.7, 40)
    assert [port.type for port in interface.outputs] == ["Integer", "Real", "Boolean", "Enumeration"]
    assert np.isnan(graph(np.full(7, np.nan), graph.initial_state())[0]).all()
