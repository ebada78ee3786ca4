"""What holds for every built-in vehicle."""

import numpy as np
import pytest
from fmpy.validation import validate_fmu

import fmu_env
from fmu_env.modelica.library import built_in_vehicles

from support.vehicles import TASKS, Commands, Vehicle, cruise, cycle, follow, integral, random_commands

OBSERVED = {
    "SeriesTruck": ["shaft_speed"],
    "ParallelHev": ["catalyst_temperature"],
    "PowerSplit": ["shaft_speed"],
    "FuelCell": ["net_power"],
    "BatteryUltracap": ["capacitor_soc"],
}
LOSSY_PARTS = ["battery", "motor", "generator", "clutch", "capacitor", "converter", "finalDrive", "brakes"]


@pytest.fixture(params=built_in_vehicles())
def vehicle(request: pytest.FixtureRequest, fleet: dict[str, Vehicle]) -> Vehicle:
    return fleet[request.param]


def steady(vehicle: Vehicle, speed: float, seconds: int) -> Commands:
    return cruise(speed, seconds) | ({"gear": 5} if "gear" in vehicle.variables else {})


def test_fmu_is_valid_and_its_signals_are_documented(vehicle: Vehicle) -> None:
    assert validate_fmu(str(vehicle.fmu)) == []
    for each in vehicle.variables.values():
        if each.causality in ("input", "output"):
            assert each.description, each.name
            assert each.unit or each.type != "Real", each.name


def test_observed_outputs_depend_on_states_only(vehicle: Vehicle) -> None:
    states = {unknown.variable.derivative.name for unknown in vehicle.description.derivatives}
    outputs = {unknown.variable.name: unknown for unknown in vehicle.description.outputs}
    for name in ["speed", "distance", "soc", "power_demand", *OBSERVED[vehicle.name]]:
        assert outputs[name].dependencies, name
        assert {variable.name for variable in outputs[name].dependencies} <= states, name


def fuel_losses(vehicle: Vehicle, run: np.ndarray) -> list[np.ndarray]:
    """The power lost between tank and shaft or bus, from the engine's map or the polarisation curve."""
    value = vehicle.default
    if "engine_on" in vehicle.variables:
        combustion = run["fuel_rate"] * value("engine.heatingValue") * (1 - run["engine.efficiency"])
        return [combustion, run["engine.friction"] * run["shaft_speed"]]
    if "stack_power" in vehicle.variables:
        cells, current, voltage = value("stack.cells"), run["stack_current"], run["cell_voltage"]
        heating_voltage = 241.9e3 / (2 * 96485)
        return [
            cells * current * (heating_voltage - voltage),
            np.full(len(run), cells * value("stack.crossover") * heating_voltage),
            cells * current * voltage * (1 - value("stack.boostEfficiency")),
            value("stack.compressorPower") * (current / value("stack.maxCurrent")) ** 2,
        ]
    return []


def test_energy_balance_closes(vehicle: Vehicle) -> None:
    value, has = vehicle.default, vehicle.variables.__contains__
    parts = [f"{part}.loss" for part in LOSSY_PARTS if has(f"{part}.loss")]
    inner = ["battery.ocv", "battery.polarisation", "accessories.bus.p", "grade"]
    inner += filter(has, ["engine.efficiency", "engine.friction", "capacitor.voltage"])
    hills = {"grade": 0.03 * np.sin(np.arange(300) / 20) + 0.005}
    commands = follow(cycle("udds")[:301]) | random_commands(vehicle.name, 300) | hills
    run = vehicle.simulate(commands, steps=25, also=[*parts, *inner])
    end, v, slope = run[-1], run["speed"], np.arctan(run["grade"])

    charge = value("battery.parallel") * value("battery.cellCharge")
    chemical = -charge * np.trapezoid(run["battery.ocv"], run["soc"])
    supplied = chemical
    if has("fuel_used"):
        heating_value = value("engine.heatingValue" if has("engine_on") else "stack.heatingValue")
        supplied += end["fuel_used"] * heating_value
    if has("capacitor_soc"):
        squares = run["capacitor.voltage"] ** 2
        supplied += 0.5 * value("capacitor.capacitance") * (squares[0] - squares[-1])

    road = 0.5 * 1.2 * value("drag_area") * v**2
    road += value("mass") * 9.81 * (value("rolling_coefficient") * np.cos(slope) + np.sin(slope))
    heat = [integral(loss, run) for loss in [*fuel_losses(vehicle, run), *(run[part] for part in parts)]]
    spent = [
        *heat,
        integral(road * v, run),
        integral(run["accessories.bus.p"], run),
        0.5 * (value("mass") + value("body.rotatingMass")) * end["speed"] ** 2,
        0.5 * value("battery.capacitance") * end["battery.polarisation"] ** 2,
    ]
    for count, fuel in [("engine_starts", "start_fuel"), ("shifts", "shift_fuel")]:
        if has(count):
            spent.append(end[count] * value(fuel) * heating_value)
    if has("flywheel.w"):
        spent.append(0.5 * value("flywheel.inertia") * end["shaft_speed"] ** 2)

    assert min(spent) > 0
    assert min(run[part].min() for part in parts) > -1e-6, "no part makes energy"
    assert sum(spent) == pytest.approx(supplied, rel=1e-3)
    assert end["battery_heat"] == pytest.approx(integral(run["battery.loss"], run), rel=5e-3)
    if has("loss_power"):
        assert integral(run["loss_power"], run) == pytest.approx(sum(heat), rel=1e-3)
        assert end["battery_energy"] == pytest.approx(chemical, rel=1e-3)
        assert end["demand_energy"] == pytest.approx(integral(run["power_demand"], run), rel=1e-3)


def test_survives_a_thousand_episodes_of_random_actions(vehicle: Vehicle) -> None:
    envs = fmu_env.make_vec(TASKS[vehicle.name], 100, workers=1, training=True, record=["soc", "speed"])
    try:
        envs.action_space.seed(0)
        for batch in range(10):
            envs.reset(seed=100 * batch)
            for _ in range(30):
                info = envs.step(envs.action_space.sample())[-1]
                assert "failure" not in info
                assert 0 < info["signals"]["soc"].min() < info["signals"]["soc"].max() < 1
                assert info["signals"]["speed"].min() > -1e-3
    finally:
        envs.close()


@pytest.mark.parametrize("name", ["mass", "drag_area", "rolling_coefficient"])
def test_road_load_parameters_take_effect(vehicle: Vehicle, name: str) -> None:
    p = {key: vehicle.default(key) for key in ["mass", "drag_area", "rolling_coefficient"]}
    p[name] *= 0.6
    end = vehicle.simulate(steady(vehicle, 20, 20), v0=20, **{name: p[name]})[-1]
    force = 0.5 * 1.2 * p["drag_area"] * 20**2 + p["mass"] * 9.81 * p["rolling_coefficient"]
    assert end["wheel_power"] == pytest.approx(force * 20, rel=0.002)


def test_twice_the_battery_drains_half_as_fast(vehicle: Vehicle) -> None:
    size = vehicle.default("battery_kwh")
    small, large = (
        vehicle.simulate(steady(vehicle, 20, 20), v0=20, soc0=0.7, battery_kwh=kwh)
        for kwh in (size, 2 * size)
    )
    assert small["soc"][0] == 0.7
    assert 0.7 - small["soc"][-1] == pytest.approx(2 * (0.7 - large["soc"][-1]), rel=0.03)
    assert small["battery_wear"][-1] > 2 * large["battery_wear"][-1] > 0, "a higher C-rate wears more"


def test_a_warm_battery_loses_less_and_wears_more(vehicle: Vehicle) -> None:
    cool, warm = (
        vehicle.simulate(steady(vehicle, 20, 20), v0=20, coolant_temperature=kelvin)[-1]
        for kelvin in (283, 313)
    )
    assert cool["battery_temperature"] - 283 > warm["battery_temperature"] - 313 > 0
    assert cool["battery_heat"] > 1.3 * warm["battery_heat"]
    assert warm["battery_wear"] > 2 * cool["battery_wear"]
