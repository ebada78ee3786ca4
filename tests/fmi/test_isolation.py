"""Instances never disturb each other, and no episode leaves a trace in the next."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref
from pathlib import Path

import numpy as np
import pytest
from fmpy import fmi2
from fmpy.logging import addLoggerProxy
from pythonfmu import FmuBuilder

import fmu_env
from fmu_env import fmus
from fmu_env.fmi.load import archive

from support.plant_runs import assert_converged, commands, episode, lag, opened, with_parameters
from support.plants import plant
from support.tasks import write_task

_PRINTER = fmi2.fmi2CallbackLoggerTYPE(fmi2.printLogMessage)
TRUCK_BODY = """
    [inputs]
    v_ref = "2 * time"
    engine_on = 1
    [actions]
    engine_torque = { min = 500, max = 1500 }
    [observations]
    soc = "soc"
"""
PYTHON_PLANT = """
from math import exp
from pythonfmu import Fmi2Causality, Fmi2Slave, Real

class Model(Fmi2Slave):
    def __init__(self, **arguments):
        super().__init__(**arguments)
        self.u = self.y = 0.0
        self.register_variable(Real("u", causality=Fmi2Causality.input))
        self.register_variable(Real("y", causality=Fmi2Causality.output))

    def do_step(self, time, step):
        self.y = self.u + (self.y - self.u) * exp(-step / {tau})
        return True
"""


@pytest.fixture
def truck(tmp_path):
    return write_task(
        tmp_path, Path(fmus.__file__).parent / "SeriesTruck.fmu", TRUCK_BODY, step=1, duration=5
    )


@pytest.mark.parametrize(
    ("name", "interface"), [("global_state", "me"), ("global_state", "cs"), ("process_state", "cs")]
)
def test_instances_with_shared_state_are_kept_apart(name, interface, tmp_path):
    task, u = write_task(tmp_path, plant(name, interface)), commands(20, 2)
    with opened(task, 2, workers=1) as envs:
        assert_converged(episode(envs, u), lag(u))
    with opened(task) as one, opened(task) as other:
        one.reset(), other.reset()
        found = [
            [env.step(a)[4]["signals"]["y"] for env, a in zip((one, other), pair, strict=True)] for pair in u
        ]
    assert_converged(found, lag(u))


def test_state_that_is_shared_only_after_the_probe_has_stopped_looking(tmp_path):
    task, u = write_task(tmp_path, plant("late_global_state", "cs"), duration=510), commands(5100, 2)
    with opened(task, 2, workers=0) as envs:
        assert_converged(episode(envs, u), lag(u))


@pytest.mark.parametrize("name", ["lag", "stale_reset", "failing_reset", "stale_library"])
def test_the_thousandth_episode_equals_the_first(name, tmp_path):
    u = commands(5)
    with opened(write_task(tmp_path, plant(name), duration=0.5)) as env:
        first = episode(env, u)
        for seed in range(998):
            episode(env, -u[: 1 + seed % 2], seed)
        np.testing.assert_array_equal(episode(env, u), first)
    assert_converged(first, lag(u))


def test_another_user_of_fmpy_does_not_get_our_plants_messages(tmp_path):
    heard, callbacks = [], fmi2.fmi2CallbackFunctions()
    with opened(write_task(tmp_path, plant("failing_reset"), duration=0.5)) as env:
        env.reset()
        callbacks.logger = fmi2.fmi2CallbackLoggerTYPE(lambda *message: heard.append(message))
        addLoggerProxy(byref(callbacks))
        env.reset()
        callbacks.logger = _PRINTER
        addLoggerProxy(byref(callbacks))
    assert not heard


def test_the_thousandth_episode_of_an_openmodelica_plant_equals_the_first(truck):
    u = commands(5)
    with opened(truck, record=["soc"]) as env:
        first = episode(env, u, signal="soc")
        for seed in range(998):
            assert episode(env, -u, seed, "soc")[-1] != first[-1]
        np.testing.assert_array_equal(episode(env, u, signal="soc"), first)


def test_more_environments_in_turn_than_openmodelica_can_be_loaded(truck):
    script = f"""
import fmu_env
from fmu_env.envs.batch import experiment
from fmu_env.envs.problem import Problem
from fmu_env.fmi.batch import Batch
from fmu_env.fmi.exchange import allocate
from fmu_env.fmi.load.unpacked import Unpacked

bystander = fmu_env.make({str(truck)!r})
bystander.reset()
plan, problem = bystander._batch.plants.plan, bystander.problem
wires, unpacked, ends = experiment(problem).wiring, Unpacked(problem.plant), set()
for _ in range(1100):
    exchange = allocate(2, wires.widths)
    exchange.active[:], exchange.inputs[:] = True, (900, 2, 1)
    batch = Batch(unpacked.binary(plan), wires, plan, exchange, exchange.active)
    assert not batch.reset() and not batch.step() and not batch.reset() and not batch.step()
    ends.add(exchange.outputs.tobytes())
    batch.close()
assert len(ends) == 1
bystander.reset()
bystander.step([0])
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_reused_library_gets_the_resources_of_its_new_environment(truck):
    """OpenModelica reads its choice of solver from them."""
    task = write_task(truck.parent, "SeriesTruck", TRUCK_BODY, step=1, duration=5, interface="cs", substep=1)
    runs = []
    for _ in range(2):
        with opened(task, record=["soc"]) as env:
            runs.append(episode(env, commands(5), signal="soc"))
    np.testing.assert_array_equal(*runs)


def test_environments_in_threads(truck):
    def episodes(env):
        with env as running:
            return [episode(running, commands(5), signal="soc") for _ in range(50)]

    with ThreadPoolExecutor(3) as threads:
        made_here = threads.map(episodes, [opened(truck, record=["soc"]) for _ in range(3)])
        made_there = threads.map(lambda _: episodes(opened(truck, record=["soc"])), range(3))
        assert len(np.unique(np.concatenate([*made_here, *made_there]), axis=0)) == 1


def test_a_parameter_of_one_task_does_not_reach_the_next(tmp_path):
    u = commands(20)
    for body, gain in ((with_parameters(gain=2), 2), (with_parameters(), 1)):
        with opened(write_task(tmp_path, plant("global_state", "cs"), body)) as env:
            assert_converged(episode(env, u), gain * lag(u))


def test_two_python_plants_with_one_module_name(tmp_path):
    u = commands(20)
    for tau in (1, 2):
        source = tmp_path / str(tau) / "model.py"
        source.parent.mkdir()
        source.write_text(PYTHON_PLANT.format(tau=tau))
        fmu = FmuBuilder.build_FMU(source, dest=source.parent)
        sys.modules.pop("model", None)
        with opened(write_task(tmp_path, fmu)) as env:
            assert_converged(episode(env, u), lag(u, np.exp(-0.1 / tau)))


@pytest.mark.parametrize("parts", [["binaries"], ["sources"]], ids=["unpacked", "sources only"])
def test_a_folder_runs_and_stays_as_it_is(parts, tmp_path):
    folder, u = tmp_path / "plant", commands(20)
    archive.unpack(plant("lag"), folder, only=["modelDescription.xml", *parts])
    before = sorted(folder.rglob("*"))
    with opened(write_task(tmp_path, "plant")) as env:
        assert_converged(episode(env, u), lag(u))
    assert sorted(folder.rglob("*")) == before


def test_too_many_instances_that_each_need_a_process(tmp_path):
    with pytest.raises(fmu_env.PlantError, match="needs a process for each instance"):
        fmu_env.make_vec(write_task(tmp_path, plant("process_state", "cs")), 256)
