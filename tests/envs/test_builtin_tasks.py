"""One set of tests over every built-in task."""

import subprocess
import sys
from contextlib import closing

import fmpy
import gymnasium
import numpy as np
import pytest
from fmpy.validation import validate_fmu
from gymnasium.utils.env_checker import check_env

import fmu_env
from fmu_env.catalog import builtin_tasks
from fmu_env.envs.problem import Problem
from fmu_env.task.signals import hidden_signals

from support import graphs
from support.openmodelica import needs_omc, simulate_truck

every_task = pytest.mark.parametrize("name", builtin_tasks())


def registered(name):
    return f"fmu_env/{name.title().replace('-', '')}-v0"


@every_task
@pytest.mark.filterwarnings("error", "ignore:.*observation space m..imum value is -?infinity")
def test_gymnasiums_checker_passes(name):
    with closing(gymnasium.make(registered(name))) as env:
        check_env(env.unwrapped)
        assert not hidden_signals(env.unwrapped.task)


@every_task
def test_a_vector_env_equals_single_envs_in_training_too(name):
    with closing(gymnasium.make_vec(registered(name), 3, training=True)) as envs:
        envs.action_space.seed(0)
        actions = [envs.action_space.sample() for _ in range(40)]
        batch = [envs.reset(seed=10)[0], *(envs.step(action)[0] for action in actions)]
        split = [list(gymnasium.vector.utils.iterate(envs.action_space, action)) for action in actions]
    with closing(fmu_env.make(name, training=True)) as env:
        for row in range(3):
            alone = [env.reset(seed=10 + row)[0]]
            for action in split:
                observation, _, terminated, truncated, _ = env.step(action[row])
                alone.append(observation)
                if terminated or truncated:
                    break
            np.testing.assert_array_equal(alone, np.array(batch)[: len(alone), row])
    assert len(np.unique(batch, axis=0)) == len(batch)


@every_task
def test_a_policy_for_it_compiles_and_passes_the_check_at_export(name, tmp_path):
    problem = Problem.load(name)
    problem = problem.on(repeat=1) if problem.file.scenario else problem
    task = problem.task(flat=True)
    policy = graphs.linear_policy(tmp_path / "policy.onnx", len(task.observations), task.actions.size)
    fmu = fmu_env.export_controller(policy, "native", task=problem, platforms=["host"])["native"]
    assert validate_fmu(str(fmu)) == []
    variables = fmpy.read_model_description(fmu).modelVariables
    assert [each.name for each in variables if each.causality == "output"] == list(task.file.actions)


@needs_omc
def test_our_stepping_agrees_with_openmodelicas_own_simulation(tmp_path):
    inputs = ["v_ref", "a_ref", "grade", "engine_on", "engine_speed", "engine_torque"]
    random = np.random.default_rng(0)
    with closing(fmu_env.make("series-truck", repeat=2, record=[*inputs, "fuel_used", "soc"])) as env:
        rows, truncated = [env.reset()[1]["signals"]], False
        while not truncated:
            if len(rows) % 7 == 1:
                action = {"continuous": random.uniform(-1, 1, 2), "discrete": [random.random() < 0.4]}
            *_, truncated, info = env.step(action)
            rows.append(info["signals"])
    ours = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    # A row holds the scenario of the coming step, and the commands of the last one.
    commands = {name: ours[name][1:] if name.startswith("engine") else ours[name][:-1] for name in inputs}
    theirs = simulate_truck(commands, tmp_path)
    assert ours["fuel_used"][-1] == pytest.approx(theirs["fuel_used"][-1], rel=1e-3)
    assert ours["fuel_used"][-1] > 3
    np.testing.assert_allclose(ours["soc"], theirs["soc"], atol=1e-3)


def test_importing_and_stepping_load_neither_torch_nor_a_plotting_library():
    script = (
        "import sys, fmu_env; assert 'numba' not in sys.modules; fmu_env.make('series-truck').reset();"
        "print({'torch', 'matplotlib', 'onnxruntime'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
