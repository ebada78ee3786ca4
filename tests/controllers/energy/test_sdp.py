"""`sdp` on tasks that name nothing but their actions, fuel and charge."""

import itertools

import fmpy
import numpy as np
import pytest
import torch

import fmu_env
from fmu_env.controllers.energy import masks, variety
from fmu_env.controllers.energy.sdp import agent, mode_values
from fmu_env.controllers.energy.sdp.observations import preview_names
from fmu_env.envs.problem import Problem
from fmu_env.runs.agent_setup import fitted
from fmu_env.task.cycles import Cycle
from fmu_env.task.cycles.synthesis import scaled_from, synthesised
from fmu_env.task.signals import controller_signals

from support.tasks import write_city_trip, write_task

BARE = """
    [scenario]
    cycle = "trip.csv"
    [inputs]
    v_ref = { expr = "cycle.speed", hold = true }
    a_ref = { expr = "cycle.acceleration", hold = true }
    [actions]
    engine_on = { values = [false, true], allowed = "value or speed * cycle.acceleration < 10" }
    engine_power = { min = 0, max = 5e4 }
    [vehicle]
    fuel_g = "1000 * fuel_used"
    soc = "soc"
    speed = "speed"
    engine_starts = "engine_starts"
"""
STEPS = 15_000


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bare")
    write_city_trip(folder)
    task = write_task(folder, "PowerSplit", BARE, step=1, duration=None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(agent, "STEPS_FOR_ALL_WORK", 45_000)
        return fmu_env.train(task, steps=STEPS, out=folder / "run", progress=False)


@pytest.mark.xdist_group("sdp")
def test_it_comes_near_dp_within_its_budget_and_does_not_chatter(run):
    own, dp = fmu_env.evaluate(run, against="dp", report=False)
    assert own["valid"] and -0.1 < own["gap_to_dp_percent"] < 3
    assert own["engine_starts"] <= dp["engine_starts"] + 8
    assert 0.95 * STEPS < run.agent().steps <= STEPS


@pytest.mark.xdist_group("sdp")
def test_both_fmus_drive_as_it_was_evaluated(run, tmp_path):
    (evaluated,) = fmu_env.evaluate(run, report=False)
    for path in fmu_env.export_controller(run, out=tmp_path, platforms=["host"]).values():
        variables = fmpy.read_model_description(path).modelVariables
        inputs = {each.name for each in variables if each.causality == "input"}
        assert inputs == {"soc", "speed", "v_ref", "a_ref", "cycle_acceleration"}  # `allowed` reads the last.
        (driven,) = fmu_env.cosim(run, path)
        assert driven["fuel_g"] == pytest.approx(evaluated["fuel_g"], rel=1e-4)


@pytest.mark.parametrize("task", ["parallel-hev-preview", "series-truck", "battery-ultracap"])
def test_every_kind_of_action_trains_resumes_and_exports(task, tmp_path):
    options = {"out": tmp_path / "run", "resume": True, "progress": False}
    fmu_env.train(task, "sdp", steps=600, **options)
    run = fmu_env.train(tmp_path / "run", steps=900, **options)
    assert 800 < run.agent().steps <= 900 and len(run.checkpoint()["metrics"]) == 4
    run.graph()


def test_it_takes_only_the_preview_from_a_tasks_observations_and_gives_them_back():
    problem = Problem.load("parallel-hev-preview")
    own = fitted(problem, "sdp")
    inputs = {each.name for each in controller_signals(own.task())[0]}
    assert "cycle_speed_in_10s" in inputs and not any("_in_11s" in name for name in inputs)
    assert all(name.startswith("ems_") for name in own.file.observations)
    assert not preview_names(fitted(Problem.load("parallel-hev"), "sdp").task())
    assert fitted(own, "sdp").file == own.file
    assert fitted(own, "rule").file == fitted(problem, "rule").file


def test_the_masks_of_modes_that_were_not_held_are_the_environments():
    problem = variety.varied(fitted(Problem.load("parallel-hev"), "sdp").task())
    with fmu_env.make(problem, training=True) as env:
        candidates, random = agent.SdpActor(env.task).candidates, np.random.default_rng(0)
        (observation, info), rows, held = env.reset(seed=0), [], 0
        for _ in range(150):
            allowed = candidates.allowed(info["action_mask"][None])[0]
            rows.append((observation, held, allowed))
            held = random.choice(np.flatnonzero(allowed))
            observation, *_, info = env.step({"continuous": [0], "discrete": candidates.modes[held]})
    observations, helds, expected = (np.array(each[1:]) for each in zip(*rows, strict=True))
    # The held gear is hidden, so it must come from the mode.
    names = [name for name, each in masks.mask_observations(env.task).items() if "gear" in each.expr]
    assert names
    observations[:, [list(env.task.observations).index(name) for name in names]] = np.nan
    table = masks.allowed_switches(env.task, candidates, torch.from_numpy(observations)).numpy()
    assert (table[np.arange(len(helds)), helds] == expected).all() and not expected.all()


def test_the_sweep_in_hindsight_equals_brute_force():
    random = np.random.default_rng(0)
    costs, switching = random.random((6, 3), np.float32), random.random((6, 3, 3), np.float32)
    to_go, scratch = np.zeros_like(costs), np.zeros((2, 1, 3), np.float32)
    timing = mode_values.TimerTables(
        np.zeros((6, 3, 3), np.int16), np.zeros((1, 1), int), np.zeros((1, 1), bool)
    )
    mode_values._sweep(costs, switching, timing, np.arange(6) == 0, to_go, to_go, scratch)

    def total(modes):
        return sum(costs[t, modes[t]] + switching[t, modes[t - 1], modes[t]] for t in range(1, 6))

    least = [min(total((held, *rest)) for rest in itertools.product(range(3), repeat=5)) for held in range(3)]
    assert to_go[0] == pytest.approx(np.array(least) - min(least), abs=1e-5)


def test_a_city_bus_is_never_asked_for_motorway_speeds():
    time = np.arange(600.0)
    bus = Cycle("route", time, {"speed": 6 * (1 - np.cos(time / 10))})
    speeds = np.concatenate([each.columns["speed"] for each in synthesised(scaled_from([bus]))])
    assert 12 < speeds.max() < 22
