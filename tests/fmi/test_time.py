"""A plant's own clock: where it starts, and its time events, samplers and input clocks."""

import math

import fmpy
import numpy as np
import pytest

import fmu_env
from fmu_env.compiler import compile_library, host_platform
from fmu_env.envs.problem import Problem
from fmu_env.errors import PlantError
from fmu_env.workflow.check import check
from fmu_env.workflow.init_task import init_task

from support.plant_runs import episode, opened
from support.plants import HEADERS, SOURCES, plant
from support.tasks import LAG_BODY, write_task

DAY_182 = 15_724_800
PERIODIC = 'intervalVariability="constant" intervalDecimal="0.25"'


def fmi3_plant(folder, clock=None):
    folder = folder / "sampled"
    library = folder / "binaries" / host_platform().fmi3_folder / f"sampled{host_platform().suffix}"
    compile_library([SOURCES / "fmi3.c"], library, flags=[f"-I{HEADERS}", f"-DCLOCKED={int(bool(clock))}"])
    (folder / "modelDescription.xml").write_text(f"""
        <fmiModelDescription fmiVersion="3.0" modelName="sampled" instantiationToken="sampled">
        <CoSimulation modelIdentifier="sampled" hasEventMode="true"
            canHandleVariableCommunicationStepSize="true"/>
        <ModelVariables>
        <Float64 name="time" valueReference="0" causality="independent"/>
        <Float64 name="u" valueReference="1" causality="input" start="0"/>
        <Float64 name="y" valueReference="2" causality="output"/>
        <Float64 name="samples" valueReference="3" causality="output" variability="discrete"/>
        {f'<Clock name="tick" valueReference="4" causality="input" {clock}/>' if clock else ""}
        </ModelVariables><ModelStructure/></fmiModelDescription>""")
    return folder


@pytest.mark.parametrize("interface", ["me", "cs"])
@pytest.mark.parametrize(("given", "start"), [(None, DAY_182), (0, 0), (86_400, 86_400)])
def test_the_plant_starts_at_its_own_time_and_the_task_at_zero(tmp_path, interface, given, start):
    task = write_task(tmp_path, plant("july"), interface=interface, start_time=given)
    with opened(task, record=["clock", "time", "y"]) as env:
        env.reset()
        signals = env.step([1])[-1]["signals"]
    assert signals["clock"] - start == pytest.approx(0.1) and signals["time"] == 0.1
    assert signals["y"] == pytest.approx(1 - math.exp(-0.1), rel=1e-4)


def test_init_takes_the_span_of_the_default_experiment(tmp_path):
    assert Problem.load(init_task(plant("july"), tmp_path)).file.plant.duration == 86_400


@pytest.mark.parametrize("name", ["ignored_start", "refused_start"])
def test_a_window_starts_afresh_on_a_plant_that_cannot_start_late(tmp_path, name, caplog):
    task = write_task(tmp_path, plant(name), LAG_BODY + "[training]\nepisode = 5", duration=100)
    with opened(task, training=True) as env:
        assert env.reset(seed=0)[1]["time"] > 10
        assert env.step([1])[0] == pytest.approx(1 - math.exp(-0.1))
    assert "its own clock starts over" in caplog.text


def test_a_window_starts_late_on_a_plant_that_can(tmp_path):
    task = write_task(tmp_path, plant("july"), LAG_BODY + "[training]\nepisode = 5", duration=100)
    with opened(task, training=True, record=["clock"]) as env:
        info = env.reset(seed=0)[1]
    assert info["time"] > 10 and info["signals"]["clock"] == pytest.approx(DAY_182 + info["time"], abs=1e-6)


def sampler_task(folder, step):
    body = "actions.u = {}\nobservations = { sum = 'sum', samples = 'samples' }\n"
    path = folder / "task.toml"
    path.write_text(body + write_task(folder, plant("sampler"), "", step=step, duration=3).read_text())
    return path


def test_an_event_that_is_due_at_the_start_is_taken(tmp_path):
    with opened(sampler_task(tmp_path, 0.1), record=["samples"]) as env:
        assert episode(env, np.ones((30, 1)), signal="samples")[-1] == 13


def test_a_sampler_at_the_tick_reads_that_ticks_command_as_in_fmpy(tmp_path):
    commands = [0, 0, 1, 0, -1, 0.5]
    with opened(sampler_task(tmp_path, 0.25), record=["sum"]) as env:
        found = episode(env, np.array(commands)[:, None], signal="sum")
    stairs = [(0.25 * (tick + end), u) for tick, u in enumerate(commands) for end in (0, 1)]
    table = np.array(stairs, [("time", float), ("u", float)])
    result = fmpy.simulate_fmu(
        plant("sampler"), input=table, stop_time=1.6, output_interval=0.05, solver="Euler"
    )
    assert found.tolist() == [0, 0, 0.25, 0.25, 0, 0.125]
    assert found == pytest.approx(np.interp(0.3 + 0.25 * np.arange(6), result["time"], result["sum"]))


@pytest.mark.parametrize("clock", [None, PERIODIC])
def test_co_simulation_stops_at_time_events_and_periodic_clocks(tmp_path, clock):
    body = LAG_BODY.replace("min = -1", "min = 0").replace('y = "y"', 'y = "y"\nsamples = "samples"')
    with opened(write_task(tmp_path, fmi3_plant(tmp_path, clock), body, duration=3)) as env:
        env.reset()
        y, samples = [env.step([1])[0] for _ in range(30)][-1]
    assert samples == 13 and y == pytest.approx(1 - math.exp(-2.75), abs=0.02)


def test_any_other_input_clock_is_refused_by_name(tmp_path):
    with pytest.raises(PlantError, match="'tick' is triggered"):
        fmu_env.make(write_task(tmp_path, fmi3_plant(tmp_path, 'intervalVariability="triggered"')))


def test_a_failure_of_fmi_3_comes_with_the_log(tmp_path):
    with opened(write_task(tmp_path, fmi3_plant(tmp_path), substep=0.1)) as env:
        env.reset()
        with pytest.raises(PlantError, match="valve 7 is stuck"):
            env.step([-1])


@pytest.mark.parametrize(("name", "lags"), [("fixed_step_late", True), ("fixed_step", False), ("lag", False)])
def test_check_names_outputs_that_lag_a_step(tmp_path, name, lags):
    findings = {each.topic: each.text for each in check(write_task(tmp_path, plant(name), step=0.01))}
    assert ("lag one step behind the commands: y." in findings.get("output lag", "")) == lags
