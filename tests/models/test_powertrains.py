"""What is particular to each car."""

import fmpy
import numpy as np
import pytest

import fmu_env

from support.vehicles import Vehicle, cruise, each_second

Fleet = dict[str, Vehicle]


@pytest.mark.parametrize("name", ["ParallelHev", "PowerSplit"])
def test_each_start_costs_its_fuel(fleet: Fleet, name: str) -> None:
    commands = {"engine_on": np.arange(12) % 4 >= 2}
    usual, free = fleet[name].simulate(commands)[-1], fleet[name].simulate(commands, start_fuel=0)[-1]
    assert usual["engine_starts"] == 3
    assert usual["fuel_used"] - free["fuel_used"] == pytest.approx(3 * 0.3e-3)


@pytest.mark.parametrize("name", ["ParallelHev", "PowerSplit"])
def test_falls_behind_with_the_engine_off(fleet: Fleet, name: str) -> None:
    commands = cruise(12, 10) | {"grade": 0.25} | ({"gear": 2} if name == "ParallelHev" else {})
    end = fleet[name].simulate(commands, v0=12)[-1]
    assert end["speed"] < 10
    assert end["engine_starts"] == 0


def test_each_shift_changes_the_engines_speed_and_costs_its_fuel(fleet: Fleet) -> None:
    car = fleet["ParallelHev"]
    commands = cruise(12, 8) | {"gear": np.array([1, 2, 3, 3, 4, 5, 6, 9]), "engine_on": True}
    run, free = (each_second(car.simulate(commands, v0=12, **p))[1:] for p in ({}, {"shift_fuel": 0}))
    ratios = np.array([3.6, 2.1, 1.4, 1.4, 1.03, 0.82, 0.68, 0.68])
    assert run["shaft_speed"] == pytest.approx(12 / 0.31 * 4.1 * ratios, rel=1e-3)
    assert run["shifts"].tolist() == [0, 1, 2, 2, 3, 4, 5, 5]
    assert run["fuel_used"][-1] - free["fuel_used"][-1] == pytest.approx(5 * 0.05e-3)


def test_shifts_in_co_simulation(fleet: Fleet) -> None:
    gears = np.array([(0, 1), (2, 1), (2, 2), (4, 2), (4, 3), (6, 3)], [("time", float), ("gear", int)])
    start = {"v0": 10, "v_ref": 10, "engine_on": True}
    end = fmpy.simulate_fmu(
        fleet["ParallelHev"].fmu,
        fmi_type="CoSimulation",
        stop_time=6,
        output_interval=1,
        start_values=start,
        input=gears,
    )[-1]
    assert (end["shifts"], end["engine_starts"]) == (2, 1)
    assert end["shaft_speed"] == pytest.approx(10 / 0.31 * 4.1 * 1.4, rel=1e-3)


def test_a_master_that_reads_after_setting_loses_no_shift_and_no_start(fleet: Fleet, tmp_path) -> None:
    """OMSimulator does so."""
    car = fleet["ParallelHev"]
    fmu = fmpy.instantiate_fmu(fmpy.extract(car.fmu, tmp_path), car.description, "CoSimulation")
    fmu.setupExperiment(startTime=0)
    fmu.setReal(car.references("v0", "v_ref"), [10, 10])
    fmu.enterInitializationMode()
    fmu.exitInitializationMode()
    for second, (gear, on) in enumerate([(1, False), (2, True), (2, False), (3, True), (3, True), (3, True)]):
        fmu.setInteger(car.references("gear"), [gear])
        fmu.setBoolean(car.references("engine_on"), [on])
        fmu.getReal(car.references("speed"))
        fmu.doStep(second, 1)
    assert fmu.getInteger(car.references("shifts", "engine_starts")) == [2, 2]
    speed, shaft_speed = fmu.getReal(car.references("speed", "shaft_speed"))
    assert shaft_speed == pytest.approx(speed / 0.31 * 4.1 * 1.4, rel=1e-3)
    fmu.freeInstance()


def test_torque_split_is_the_engines_load_and_the_motor_takes_the_rest(fleet: Fleet) -> None:
    commands = cruise(20, 3) | {"gear": 4, "engine_on": True, "torque_split": np.array([0, 0.4, 0.8])}
    run = each_second(fleet["ParallelHev"].simulate(commands, v0=20))[1:]
    assert run["shaft_torque"] == pytest.approx([0, 0.4 * 155, 0.8 * 155])
    assert run["speed"] == pytest.approx(20, abs=1e-3)
    assert run["motor_power"][0] > 0 > run["motor_power"][1] > run["motor_power"][2]


def test_task_allows_one_shift_a_second_to_gears_that_suit_the_speed() -> None:
    env = fmu_env.make("parallel-hev", cycle="hwfet", record=["gear", "speed"])
    try:
        env.reset(seed=0)
        rows = []
        for second in range(400):
            action = {"continuous": np.zeros(1), "discrete": np.array([1, 5 * (second // 10 % 2)])}
            rows.append(list(env.step(action)[-1]["signals"].values()))
    finally:
        env.close()
    gear, speed = np.array(rows).T
    assert set(gear) == {1, 2, 3, 4, 5, 6}
    assert np.abs(np.diff(gear)).max() == 1
    shaft = speed[:-1] / 0.31 * 4.1 * np.array([3.6, 2.1, 1.4, 1.03, 0.82, 0.68])[gear[1:].astype(int) - 1]
    assert shaft.max() < 561
    assert shaft[gear[1:] > 1].min() > 99


def test_catalyst_lights_off_and_leaves_the_fuel_alone(fleet: Fleet) -> None:
    commands = cruise(20, 120) | {"gear": 5, "engine_on": True, "torque_split": 0.4}
    cold, hot = (
        each_second(fleet["ParallelHev"].simulate(commands, v0=20, catalyst_temperature0=kelvin))
        for kelvin in (298, 750)
    )
    rate = np.diff(cold["nox"])
    assert rate[0] > 50 * rate[-1] > 0
    assert cold["nox"][-1] > 10 * hot["nox"][-1]
    assert cold["fuel_used"][-1] == hot["fuel_used"][-1]


@pytest.mark.parametrize("power", [5e3, 20e3, 35e3])
def test_planetary_gear_splits_the_commanded_power(fleet: Fleet, power: float) -> None:
    commands = cruise(25, 6) | {"engine_on": True, "engine_power": power}
    run = fleet["PowerSplit"].simulate(commands, v0=25, also=["generator.shaft.w", "generator.torque"])
    end = run[-1]
    assert end["shaft_power"] == pytest.approx(power, rel=1e-3)
    assert each_second(run)["shaft_power"][1] > 0.9 * power, "a start is nearly over within the second"
    assert 30 * end["generator.shaft.w"] + 78 * 25 / 0.3175 * 3.27 == pytest.approx(
        108 * end["shaft_speed"], rel=1e-3
    )
    assert -end["generator.torque"] == pytest.approx(end["shaft_torque"] * 30 / 108, rel=1e-3)


def test_stack_has_a_polarisation_curve_and_fastsims_efficiency(fleet: Fleet) -> None:
    shares = np.array([0.1, 0.2, 0.4, 0.6, 0.8, 1])
    run = each_second(
        fleet["FuelCell"].simulate({"stack_power": np.repeat(114e3 * shares, 5)}, battery_kwh=10)
    )[5::5]
    assert run["net_power"] == pytest.approx(114e3 * shares, rel=1e-3)
    assert (np.diff(run["cell_voltage"]) < 0).all()
    # FASTSim 2.1.5, vehicle 24 (Mirai).
    efficiency = run["net_power"] / (run["fuel_rate"] * 120e6)
    assert efficiency == pytest.approx([0.56, 0.60, 0.58, 0.57, 0.55, 0.54], abs=0.025)


def test_stack_keeps_its_ramp_limit(fleet: Fleet) -> None:
    commands = {"stack_power": np.repeat([35e3, 0], 6)}
    run = each_second(fleet["FuelCell"].simulate(commands, ramp_limit=5e3, stack_power0=10e3))
    assert run["net_power"][0] == pytest.approx(10e3, rel=0.03)
    assert np.diff(run["net_power"])[[0, 1, 2, 6, 7]] == pytest.approx(
        [5e3, 5e3, 5e3, -10e3, -10e3], rel=0.01
    )


def test_stack_wears_more_when_idling_or_cycling(fleet: Fleet) -> None:
    def wear(power: np.ndarray) -> float:
        return float(
            fleet["FuelCell"].simulate({"stack_power": power}, stack_power0=power[0])["stack_wear"][-1]
        )

    steady = wear(np.full(40, 20e3))
    assert wear(np.zeros(40)) > 2 * steady > 0
    assert wear(np.tile([10e3, 30e3], 20)) > 1.5 * steady


def test_converter_obeys_until_the_capacitor_is_empty_or_full(fleet: Fleet) -> None:
    commands = {"converter_power": np.repeat([30e3, -30e3], 40)}
    run = each_second(fleet["BatteryUltracap"].simulate(commands, capacitor_kwh=0.15, capacitor_soc0=0.8))
    assert run["capacitor_power"][[1, 41]] == pytest.approx([30e3, -30e3])
    assert run["battery_power"][1] == pytest.approx(250 - 30e3)
    assert run["capacitor_soc"][[0, 40, 80]] == pytest.approx([0.8, 0, 1], abs=1e-3)
    assert run["capacitor_energy"][40] == pytest.approx(0.8 * 0.15 * 3.6e6, rel=1e-3)
