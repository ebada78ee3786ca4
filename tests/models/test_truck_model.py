"""The physics of the committed truck FMU, simulated by FMPy alone."""

from pathlib import Path

import fmpy
import numpy as np
import pytest
from fmpy.fmi2 import FMU2Slave

from support.openmodelica import START_VALUES, needs_omc, simulate_truck
from support.vehicles import Vehicle, cycle, each_second, follow, integral, random_commands

BEST_POINT = {"engine_speed": 130.0, "engine_torque": 1250.0}


@pytest.fixture
def truck(fleet: dict[str, Vehicle]) -> Vehicle:
    return fleet["SeriesTruck"]


def test_inputs_start_as_documented(truck: Vehicle) -> None:
    inputs = [each for each in truck.variables.values() if each.causality == "input"]
    assert {each.name: float(each.start.replace("false", "0")) for each in inputs} == START_VALUES


def test_follows_hwfet_with_the_wheel_energy_of_the_road_load_formula(truck: Vehicle) -> None:
    trace = cycle("hwfet")
    run = truck.simulate(follow(trace))
    v, mass = (trace[1:] + trace[:-1]) / 2, truck.default("mass")
    force = 0.5 * 1.2 * truck.default("drag_area") * v**2 + mass * 9.81 * truck.default("rolling_coefficient")
    power = (force + (mass + truck.default("body.rotatingMass")) * np.diff(trace)) * v
    assert integral(np.maximum(run["wheel_power"], 0), run) == pytest.approx(power[power > 0].sum(), rel=0.02)
    assert integral(run["wheel_power"], run) == pytest.approx(power.sum(), rel=0.02)

    error = np.abs(each_second(run)["speed"] - trace)
    assert np.percentile(error, 90) < 0.15
    assert run["distance"][-1] == pytest.approx(v.sum(), rel=0.003)


def test_falls_behind_on_us06(truck: Vehicle) -> None:
    trace = cycle("us06")
    run = each_second(truck.simulate(follow(trace)))
    assert (trace - run["speed"]).max() > 5
    assert (run["speed"] - trace).max() < 1
    assert 0.85 < run["distance"][-1] / trace.sum() < 0.97
    assert 380e3 < run["wheel_power"].max() / (1 - truck.default("finalDrive.meshLoss")) < 400e3


@pytest.mark.parametrize("grade", [0.15, 0, -0.15])
def test_stops_and_stays_put_on_a_grade(truck: Vehicle, grade: float) -> None:
    run = each_second(truck.simulate({"grade": np.full(40, grade)}, v0=3))
    assert run["speed"].min() > -1e-6
    assert run["distance"][-1] == pytest.approx(run["distance"][20], abs=1e-3)
    assert run["power_demand"][-1] == pytest.approx(truck.default("accessories.power"), abs=1)


def test_does_not_roll_back_on_a_hill_too_steep_to_climb(truck: Vehicle) -> None:
    run = truck.simulate({"v_ref": np.full(30, 10.0), "grade": 0.3}, v0=5)
    assert run["speed"].min() > -1e-6
    assert run["speed"][-1] < 1e-3


def test_a_start_costs_fuel_and_charge(truck: Vehicle) -> None:
    time = np.arange(40)
    once = truck.simulate({"engine_on": (time >= 1) & (time < 21)})[-1]
    twice = truck.simulate({"engine_on": (time % 20 >= 1) & (time % 20 < 11)})[-1]
    assert (once["engine_starts"], twice["engine_starts"]) == (1, 2)
    assert twice["fuel_used"] - once["fuel_used"] == pytest.approx(truck.default("start_fuel"), abs=7e-4)
    assert twice["soc"] < once["soc"]
    assert once["fuel_used"] > truck.default("start_fuel") + 0.01, "idling burns fuel"


@pytest.mark.parametrize(
    ("on", "speed", "runs"), [(True, 85, True), (True, 84.99, False), (False, 130, False)]
)
@pytest.mark.parametrize("from_the_start", [True, False])
def test_engine_runs_when_on_and_fast_enough(
    truck: Vehicle, on: bool, speed: float, runs: bool, from_the_start: bool
) -> None:
    commands = {"engine_on": on, "engine_speed": speed, "engine_torque": np.full(10, 500)}
    initial = {"engine_on": on, "engine_speed": speed} if from_the_start else {"engine_speed": 80}
    end = truck.simulate(commands, **initial)[-1]
    assert end["engine_starts"] == runs
    assert (end["fuel_used"] > 0) == runs
    assert end["shaft_speed"] == pytest.approx(speed * runs, abs=1e-3)


def test_engine_map_and_limits(truck: Vehicle) -> None:
    speed, torque = (a.ravel() for a in np.meshgrid([85, 110, 130, 180, 267.56], [300, 800, 1250, 1523]))
    commands = {"engine_on": True, "engine_speed": np.repeat(speed, 8), "engine_torque": np.repeat(torque, 8)}
    points = each_second(truck.simulate(commands, soc0=0.5))[8::8]
    shaft_power = points["shaft_torque"] * points["shaft_speed"]
    efficiency = shaft_power / (points["fuel_rate"] * truck.default("engine.heatingValue"))

    assert points["shaft_speed"] == pytest.approx(speed, abs=0.01)
    assert points["shaft_torque"][torque <= 800] == pytest.approx(torque[torque <= 800])
    assert points["shaft_torque"].max() == pytest.approx(1500)
    assert 225e3 < points["generator_power"].max() < 240e3
    assert 0.42 < efficiency.max() < 0.44
    assert (speed[efficiency.argmax()], torque[efficiency.argmax()]) == tuple(BEST_POINT.values())


@pytest.mark.parametrize(
    ("soc0", "grade", "engine_torque"), [(0.95, -0.06, 1523), (0.06, 0.05, 0)], ids=["full", "empty"]
)
def test_battery_protects_itself(truck: Vehicle, soc0: float, grade: float, engine_torque: float) -> None:
    commands = random_commands(truck.name, 400) | {
        "v_ref": 20.0,
        "grade": grade,
        "engine_torque": engine_torque,
    }
    run = truck.simulate(commands, soc0=soc0, v0=20, battery_kwh=30)
    assert run["soc"].min() >= 0 and run["soc"].max() <= 1
    assert abs(run["soc"][-1] - 0.5) > 0.47, "the run reaches the limit"
    assert run["speed"].max() < 21.5, "the brakes take over from regeneration"
    assert run["shaft_speed"].max() < 268


def test_battery_warms_up_and_loses_more_when_cold(truck: Vehicle) -> None:
    commands = follow(cycle("us06")[:101])
    warm, cold = truck.simulate(commands)[-1], truck.simulate(commands, coolant_temperature=263.15)[-1]
    assert cold["battery_temperature"] - 263.15 > warm["battery_temperature"] - 298.15 > 0.1
    assert cold["soc"] < warm["soc"]


def test_starts_mid_trip_in_steady_cruise(truck: Vehicle) -> None:
    run = truck.simulate({"v_ref": np.full(10, 22.0)}, v0=22, distance0=5000, soc0=0.4)
    assert (run["speed"][0], run["distance"][0], run["soc"][0]) == (22, 5000, 0.4)
    assert run["distance"][-1] == pytest.approx(5220, abs=0.2)
    assert run["power_demand"][0] == pytest.approx(run["power_demand"][-1], rel=0.05)


def test_start_fuel_and_look_ahead_take_effect(truck: Vehicle) -> None:
    commands = follow(10 + 0.2 * np.arange(21)) | {"engine_on": np.full(20, True)}
    usual, changed = (
        truck.simulate(commands, v0=10)[-1],
        truck.simulate(commands, v0=10, start_fuel=0.01, look_ahead=0)[-1],
    )
    assert changed["fuel_used"] - usual["fuel_used"] == pytest.approx(0.01 - truck.default("start_fuel"))
    assert usual["speed"] - changed["speed"] == pytest.approx(0.2 * truck.default("look_ahead"), rel=0.01)


def test_ten_hwfets_under_a_thermostat_in_co_simulation(truck: Vehicle, tmp_path: Path) -> None:
    commands = {name: np.tile(values, 10) for name, values in follow(cycle("hwfet")).items()}
    covered = np.cumsum(commands["v_ref"]) / commands["v_ref"].sum()
    unpacked = fmpy.extract(truck.fmu, tmp_path)
    slave = FMU2Slave(guid=truck.description.guid, unzipDirectory=unpacked, modelIdentifier=truck.name)

    slave.instantiate()
    slave.setupExperiment()
    slave.enterInitializationMode()
    slave.exitInitializationMode()
    slave.setReal(truck.references(*BEST_POINT), list(BEST_POINT.values()))
    on, soc, fuel = False, 0.85, 0.0
    for time, target in enumerate(0.85 + (0.165 - 0.85) * covered):
        on = soc < target + (0.005 if on else -0.005)
        slave.setBoolean(truck.references("engine_on"), [bool(on)])
        slave.setReal(truck.references(*commands), [values[time] for values in commands.values()])
        slave.doStep(time, 1)
        soc, fuel = slave.getReal(truck.references("soc", "fuel_used"))
    slave.terminate()
    slave.freeInstance()
    assert 0.15 < soc < 0.18
    assert 10 < fuel < 16


@needs_omc
def test_fmu_agrees_with_openmodelica(truck: Vehicle, tmp_path: Path) -> None:
    commands = follow(cycle("us06")[:121]) | random_commands(truck.name, 120)
    reference = simulate_truck(commands, tmp_path, {"soc0": 0.5})
    run = each_second(truck.simulate(commands, steps=50, soc0=0.5))
    for name in set(truck.outputs) - {"engine_running"}:
        scale = np.abs(reference[name]).max()
        assert run[name] == pytest.approx(reference[name], abs=1e-4 * scale), name
