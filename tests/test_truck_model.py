"""The physics of the committed truck FMU, simulated by FMPy alone."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import fmpy
import numpy as np
import pytest
from fmpy.fmi2 import FMU2Model, FMU2Slave
from fmpy.validation import validate_fmu

from fmu_env.workflow.build import BUILT_IN_FMUS, LIBRARY

from support.openmodelica import START_VALUES, needs_omc, simulate_truck

FMU = BUILT_IN_FMUS / "SeriesTruck.fmu"
DESCRIPTION = fmpy.read_model_description(FMU)
VARIABLES = {variable.name: variable for variable in DESCRIPTION.modelVariables}
OUTPUTS = [name for name, variable in VARIABLES.items() if variable.causality == "output"]
BEST_POINT = {"engine_speed": 130.0, "engine_torque": 1250.0}

Commands = dict[str, np.ndarray]
Simulate = Callable[..., np.ndarray]


@cache
def initial_values() -> np.ndarray:
    return fmpy.simulate_fmu(FMU, fmi_type="ModelExchange", stop_time=1, output=list(VARIABLES))[0]


def default(name: str) -> float:
    return float(initial_values()[name])


def references(*names: str) -> list[int]:
    return [VARIABLES[name].valueReference for name in names]


def follow(speed: np.ndarray) -> Commands:
    return {"v_ref": speed[:-1], "a_ref": np.diff(speed)}


def cycle(name: str) -> np.ndarray:
    return np.loadtxt(LIBRARY.parent / "cycles" / f"{name}.csv", delimiter=",", skiprows=1, usecols=1)


def random_engine(seconds: int) -> Commands:
    random = np.random.default_rng(0)
    return {
        "engine_on": random.random(seconds) < 0.7,
        "engine_speed": random.uniform(80, 267.56, seconds),
        "engine_torque": random.uniform(0, 1523, seconds),
    }


def integral(values: np.ndarray, run: np.ndarray) -> float:
    return float(np.trapezoid(values, run["time"]))


@pytest.fixture(scope="module")
def simulate(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Simulate]:
    """Model Exchange by RK4, under commands held for 1 s. Whole seconds are recorded before and after them.

    `fmpy.simulate_fmu` will not do: it sets Boolean inputs between events, which the FMU refuses.
    """
    unpacked = fmpy.extract(FMU, tmp_path_factory.mktemp("truck"))
    truck = FMU2Model(guid=DESCRIPTION.guid, unzipDirectory=unpacked, modelIdentifier=FMU.stem)
    truck.instantiate()
    x = np.zeros(DESCRIPTION.numberOfContinuousStates)

    def pointer(array: np.ndarray) -> Any:
        return np.ctypeslib.as_ctypes(array)

    def slope(states: np.ndarray) -> np.ndarray:
        derivatives = np.empty_like(states)
        truck.setContinuousStates(pointer(states), x.size)
        truck.getDerivatives(pointer(derivatives), x.size)
        return derivatives

    def write(name: str, value: float) -> None:
        getattr(truck, f"set{VARIABLES[name].type}")(references(name), [value])

    def run(
        commands: Commands, *, steps: int = 5, also: tuple[str, ...] = (), **parameters: float
    ) -> np.ndarray:
        reals = [name for name in [*OUTPUTS, *also] if VARIABLES[name].type == "Real"]
        rows, h = [], 1 / steps

        def record(time: float) -> None:
            starts = truck.getInteger(references("engine_starts"))
            rows.append((time, *starts, *truck.getReal(references(*reals))))

        truck.reset()
        truck.setupExperiment()
        for name, value in parameters.items():
            write(name, value)
        truck.enterInitializationMode()
        truck.exitInitializationMode()
        record(0)
        for second, values in enumerate(np.broadcast(*commands.values())):
            for name, value in zip(commands, values, strict=True):
                write(name, value.item())
            while truck.newDiscreteStates()[0]:
                pass
            truck.enterContinuousTimeMode()
            record(second)
            truck.getContinuousStates(pointer(x), x.size)
            for time in second + h * np.arange(1, steps + 1):
                k1 = slope(x)
                k2 = slope(x + h / 2 * k1)
                k3 = slope(x + h / 2 * k2)
                x[:] += h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(x + h * k3))
                truck.setTime(time)
                truck.setContinuousStates(pointer(x), x.size)
                record(time)
                truck.completedIntegratorStep()
            truck.enterEventMode()
        return np.array(rows, [(name, float) for name in ["time", "engine_starts", *reals]])

    yield run
    truck.freeInstance()


def each_second(run: np.ndarray) -> np.ndarray:
    """The rows at whole seconds, before the new command."""
    return run[np.searchsorted(run["time"], np.arange(round(run["time"][-1]) + 1) - 1e-6)]


def test_fmu_is_valid_and_its_signals_are_documented() -> None:
    assert validate_fmu(str(FMU)) == []
    inputs = {name: variable for name, variable in VARIABLES.items() if variable.causality == "input"}
    starts = {name: float(variable.start.replace("false", "0")) for name, variable in inputs.items()}
    assert starts == START_VALUES
    for name in [*inputs, *OUTPUTS]:
        assert VARIABLES[name].description
        assert VARIABLES[name].unit or VARIABLES[name].type != "Real"


@pytest.mark.parametrize("name", ["speed", "distance", "soc", "power_demand", "shaft_speed"])
def test_observed_outputs_depend_on_states_only(name: str) -> None:
    states = {unknown.variable.derivative.name for unknown in DESCRIPTION.derivatives}
    (output,) = [unknown for unknown in DESCRIPTION.outputs if unknown.variable.name == name]
    assert output.dependencies
    assert {variable.name for variable in output.dependencies} <= states


def test_energy_balance_closes(simulate: Simulate) -> None:
    losses = tuple(f"{part}.loss" for part in ["battery", "generator", "motor", "finalDrive", "brakes"])
    time = np.arange(300)
    commands = follow(cycle("udds")[:301]) | random_engine(300) | {"grade": 0.03 * np.sin(time / 20) + 0.005}
    states = ("battery.ocv", "battery.polarisation", "battery.capacitance", "battery.parallel")
    engine = ("engine.efficiency", "engine.friction")
    run = simulate(commands, steps=25, also=(*losses, *states, *engine, "grade", "accessories.bus.p"))
    end, v, slope = run[-1], run["speed"], np.arctan(run["grade"])

    fuel = end["fuel_used"] * default("engine.heatingValue")
    charge = end["battery.parallel"] * default("battery.cellCharge")
    chemical = -charge * np.trapezoid(run["battery.ocv"], run["soc"])

    weight = default("mass") * 9.81
    road = 0.5 * 1.2 * default("drag_area") * v**2
    road += weight * (default("rolling_coefficient") * np.cos(slope) + np.sin(slope))
    combustion_heat = run["fuel_rate"] * default("engine.heatingValue") * (1 - run["engine.efficiency"])
    spent = [
        integral(road * v, run),
        integral(combustion_heat + run["engine.friction"] * run["shaft_speed"], run),
        end["engine_starts"] * default("start_fuel") * default("engine.heatingValue"),
        integral(run["accessories.bus.p"], run),
        *(integral(run[loss], run) for loss in losses),
        0.5 * (default("mass") + default("body.rotatingMass")) * end["speed"] ** 2,
        0.5 * default("flywheel.inertia") * end["shaft_speed"] ** 2,
        0.5 * end["battery.capacitance"] * end["battery.polarisation"] ** 2,
    ]
    assert min(spent) > 0
    assert sum(spent) == pytest.approx(fuel + chemical, rel=1e-3)


def test_follows_hwfet_with_the_wheel_energy_of_the_road_load_formula(simulate: Simulate) -> None:
    trace = cycle("hwfet")
    run = simulate(follow(trace))
    v, mass = (trace[1:] + trace[:-1]) / 2, default("mass")
    force = 0.5 * 1.2 * default("drag_area") * v**2 + mass * 9.81 * default("rolling_coefficient")
    power = (force + (mass + default("body.rotatingMass")) * np.diff(trace)) * v
    assert integral(np.maximum(run["wheel_power"], 0), run) == pytest.approx(power[power > 0].sum(), rel=0.02)
    assert integral(run["wheel_power"], run) == pytest.approx(power.sum(), rel=0.02)

    error = np.abs(each_second(run)["speed"] - trace)
    assert np.percentile(error, 90) < 0.15
    assert run["distance"][-1] == pytest.approx(v.sum(), rel=0.003)


def test_falls_behind_on_us06(simulate: Simulate) -> None:
    trace = cycle("us06")
    run = each_second(simulate(follow(trace)))
    assert (trace - run["speed"]).max() > 5
    assert (run["speed"] - trace).max() < 1
    assert 0.85 < run["distance"][-1] / trace.sum() < 0.97
    assert 380e3 < run["wheel_power"].max() / (1 - default("finalDrive.meshLoss")) < 400e3


@pytest.mark.parametrize("grade", [0.15, 0, -0.15])
def test_stops_and_stays_put_on_a_grade(simulate: Simulate, grade: float) -> None:
    run = each_second(simulate({"grade": np.full(40, grade)}, v0=3))
    assert run["speed"].min() > -1e-6
    assert run["distance"][-1] == pytest.approx(run["distance"][20], abs=1e-3)
    assert run["power_demand"][-1] == pytest.approx(default("accessories.power"), abs=1)


def test_does_not_roll_back_on_a_hill_too_steep_to_climb(simulate: Simulate) -> None:
    run = simulate({"v_ref": np.full(30, 10.0), "grade": 0.3}, v0=5)
    assert run["speed"].min() > -1e-6
    assert run["speed"][-1] < 1e-3


def test_a_start_costs_fuel_and_charge(simulate: Simulate) -> None:
    time = np.arange(40)
    once = simulate({"engine_on": (time >= 1) & (time < 21)})[-1]
    twice = simulate({"engine_on": (time % 20 >= 1) & (time % 20 < 11)})[-1]
    assert (once["engine_starts"], twice["engine_starts"]) == (1, 2)
    assert 0.003 < twice["fuel_used"] - once["fuel_used"] < 0.006
    assert twice["soc"] < once["soc"]
    assert once["fuel_used"] > default("start_fuel") + 0.01, "idling burns fuel"


@pytest.mark.parametrize(
    ("on", "speed", "runs"), [(True, 85, True), (True, 84.99, False), (False, 130, False)]
)
@pytest.mark.parametrize("from_the_start", [True, False])
def test_engine_runs_when_on_and_fast_enough(
    simulate: Simulate, on: bool, speed: float, runs: bool, from_the_start: bool
) -> None:
    commands = {"engine_on": on, "engine_speed": speed, "engine_torque": np.full(10, 500)}
    initial = {"engine_on": on, "engine_speed": speed} if from_the_start else {"engine_speed": 80}
    end = simulate(commands, **initial)[-1]
    assert end["engine_starts"] == runs
    assert (end["fuel_used"] > 0) == runs
    assert end["shaft_speed"] == pytest.approx(speed * runs, abs=1e-3)


def test_engine_map_and_limits(simulate: Simulate) -> None:
    speed, torque = (a.ravel() for a in np.meshgrid([85, 110, 130, 180, 267.56], [300, 800, 1250, 1523]))
    commands = {"engine_on": True, "engine_speed": np.repeat(speed, 8), "engine_torque": np.repeat(torque, 8)}
    points = each_second(simulate(commands, soc0=0.5))[8::8]
    shaft_power = points["shaft_torque"] * points["shaft_speed"]
    efficiency = shaft_power / (points["fuel_rate"] * default("engine.heatingValue"))

    assert points["shaft_speed"] == pytest.approx(speed, abs=0.01)
    assert points["shaft_torque"][torque <= 800] == pytest.approx(torque[torque <= 800])
    assert points["shaft_torque"].max() == pytest.approx(1500)
    assert 225e3 < points["generator_power"].max() < 240e3
    assert 0.42 < efficiency.max() < 0.44
    assert (speed[efficiency.argmax()], torque[efficiency.argmax()]) == tuple(BEST_POINT.values())


@pytest.mark.parametrize(
    ("soc0", "grade", "engine_torque"), [(0.95, -0.06, 1523), (0.06, 0.05, 0)], ids=["full", "empty"]
)
def test_battery_protects_itself(simulate: Simulate, soc0: float, grade: float, engine_torque: float) -> None:
    commands = random_engine(400) | {"v_ref": 20.0, "grade": grade, "engine_torque": engine_torque}
    run = simulate(commands, soc0=soc0, v0=20, battery_kwh=30)
    assert run["soc"].min() >= 0 and run["soc"].max() <= 1
    assert abs(run["soc"][-1] - 0.5) > 0.47, "the run reaches the limit"
    assert run["speed"].max() < 21.5, "the brakes take over from regeneration"
    assert run["shaft_speed"].max() < 268


def test_battery_warms_up_and_loses_more_when_cold(simulate: Simulate) -> None:
    commands = follow(cycle("us06")[:101])
    warm, cold = simulate(commands)[-1], simulate(commands, coolant_temperature=263.15)[-1]
    assert cold["battery_temperature"] - 263.15 > warm["battery_temperature"] - 298.15 > 0.1
    assert cold["soc"] < warm["soc"]


def test_starts_mid_trip_in_steady_cruise(simulate: Simulate) -> None:
    run = simulate({"v_ref": np.full(10, 22.0)}, v0=22, distance0=5000, soc0=0.4)
    assert (run["speed"][0], run["distance"][0], run["soc"][0]) == (22, 5000, 0.4)
    assert run["distance"][-1] == pytest.approx(5220, abs=0.2)
    assert run["power_demand"][0] == pytest.approx(run["power_demand"][-1], rel=0.05)


@pytest.mark.parametrize(
    ("name", "value"), [("mass", 20000), ("drag_area", 4), ("rolling_coefficient", 0.004)]
)
def test_road_load_parameters_take_effect(simulate: Simulate, name: str, value: float) -> None:
    p = {key: default(key) for key in ["mass", "drag_area", "rolling_coefficient"]} | {name: value}
    end = simulate({"v_ref": np.full(20, 20.0)}, v0=20, **{name: value})[-1]
    force = 0.5 * 1.2 * p["drag_area"] * 20**2 + p["mass"] * 9.81 * p["rolling_coefficient"]
    assert end["wheel_power"] == pytest.approx(force * 20, rel=0.002)


def test_start_fuel_and_look_ahead_take_effect(simulate: Simulate) -> None:
    commands = follow(10 + 0.2 * np.arange(21)) | {"engine_on": np.full(20, True)}
    usual, changed = (
        simulate(commands, v0=10)[-1],
        simulate(commands, v0=10, start_fuel=0.01, look_ahead=0)[-1],
    )
    assert changed["fuel_used"] - usual["fuel_used"] == pytest.approx(0.01 - default("start_fuel"))
    assert usual["speed"] - changed["speed"] == pytest.approx(0.2 * default("look_ahead"), rel=0.01)


def test_half_the_battery_drains_twice_as_fast(simulate: Simulate) -> None:
    cruise = {"v_ref": np.full(20, 20.0)}
    whole, half = (simulate(cruise, v0=20, battery_kwh=size)["soc"] for size in (300, 150))
    assert half[0] - half[-1] == pytest.approx(2 * (whole[0] - whole[-1]), rel=0.03)


def test_ten_hwfets_under_a_thermostat_in_co_simulation(tmp_path: Path) -> None:
    commands = {name: np.tile(values, 10) for name, values in follow(cycle("hwfet")).items()}
    covered = np.cumsum(commands["v_ref"]) / commands["v_ref"].sum()
    unpacked = fmpy.extract(FMU, tmp_path)
    truck = FMU2Slave(guid=DESCRIPTION.guid, unzipDirectory=unpacked, modelIdentifier=FMU.stem)

    truck.instantiate()
    truck.setupExperiment()
    truck.enterInitializationMode()
    truck.exitInitializationMode()
    truck.setReal(references(*BEST_POINT), list(BEST_POINT.values()))
    on, soc, fuel = False, 0.85, 0.0
    for time, target in enumerate(0.85 + (0.165 - 0.85) * covered):
        on = soc < target + (0.005 if on else -0.005)
        truck.setBoolean(references("engine_on"), [bool(on)])
        truck.setReal(references(*commands), [values[time] for values in commands.values()])
        truck.doStep(time, 1)
        soc, fuel = truck.getReal(references("soc", "fuel_used"))
    truck.terminate()
    truck.freeInstance()
    assert 0.15 < soc < 0.18
    assert 10 < fuel < 16


@needs_omc
def test_fmu_agrees_with_openmodelica(simulate: Simulate, tmp_path: Path) -> None:
    commands = follow(cycle("us06")[:121]) | random_engine(120)
    reference = simulate_truck(commands, tmp_path, {"soc0": 0.5})
    run = each_second(simulate(commands, steps=50, soc0=0.5))
    for name in set(OUTPUTS) - {"engine_running"}:
        scale = np.abs(reference[name]).max()
        assert run[name] == pytest.approx(reference[name], abs=1e-4 * scale), name
