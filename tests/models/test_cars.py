"""What holds for all four cars: they follow the trace, and agree with an independent simulator."""

from functools import cache

import numpy as np
import pytest

from support.car_rules import fair_gear, rule_for
from support.vehicles import (
    TASKS,
    Commands,
    Vehicle,
    cruise,
    cycle,
    each_second,
    follow,
    integral,
    random_commands,
)

CARS = [name for name in TASKS if name != "SeriesTruck"]
TWO_MPH = 0.894

# In kWh: positive and negative wheel energy, and fuel or battery energy. From NREL's FASTSim 2.1.5, for its
# vehicles 36 (2016 Prius Two), 24 (Mirai) and 20 (2016 Leaf 30 kWh).
FASTSIM = {
    ("PowerSplit", "udds"): (1.3923, -0.7529, 3.516),
    ("PowerSplit", "hwfet"): (1.6738, -0.2363, 4.776),
    ("FuelCell", "udds"): (1.7041, -0.8589, 2.734),
    ("FuelCell", "hwfet"): (2.1120, -0.2628, 3.965),
    ("BatteryUltracap", "udds"): (1.5186, -0.7108, 1.208),
    ("BatteryUltracap", "hwfet"): (2.0298, -0.2059, 2.139),
}


@pytest.fixture(params=CARS)
def car(request: pytest.FixtureRequest, fleet: dict[str, Vehicle]) -> Vehicle:
    return fleet[request.param]


@cache
def under_rule(car: Vehicle, trip: str) -> np.ndarray:
    return each_second(car.simulate(follow(cycle(trip)), steps=3, rule=rule_for(car)))


def least_effort(car: Vehicle, trace: np.ndarray) -> Commands:
    """The trace, with the engine running in a fair gear, and no power asked of it."""
    commands = {"engine_on": True, "gear": fair_gear(trace[:-1])}
    return follow(trace) | {name: value for name, value in commands.items() if name in car.variables}


@pytest.mark.parametrize("trip", ["udds", "hwfet", "wltc_3b"])
def test_rule_follows_the_trace_and_keeps_the_charge(car: Vehicle, trip: str) -> None:
    run = under_rule(car, trip)
    assert run["speed"] == pytest.approx(cycle(trip), abs=TWO_MPH)
    assert run["soc"][-1] == pytest.approx(0.6, abs=0.2)


@pytest.mark.parametrize(("name", "trip"), FASTSIM)
def test_wheel_energy_agrees_with_fastsim(fleet: dict[str, Vehicle], name: str, trip: str) -> None:
    run = fleet[name].simulate(least_effort(fleet[name], cycle(trip)), steps=3)
    driving, braking, _ = FASTSIM[name, trip]
    assert integral(np.maximum(run["wheel_power"], 0), run) / 3.6e6 == pytest.approx(driving, rel=0.02)
    assert integral(run["wheel_power"], run) / 3.6e6 == pytest.approx(driving + braking, rel=0.02)


@pytest.mark.parametrize(("name", "trip"), FASTSIM)
def test_consumption_agrees_with_fastsim(fleet: dict[str, Vehicle], name: str, trip: str) -> None:
    end = under_rule(fleet[name], trip)[-1]
    if name == "BatteryUltracap":
        used = end["battery_energy"] + end["capacitor_energy"]
    else:
        source, best_efficiency = ("stack", 0.593) if name == "FuelCell" else ("engine", 0.386)
        used = end["fuel_used"] * fleet[name].default(f"{source}.heatingValue")
        used += end["battery_energy"] / best_efficiency
    assert used / 3.6e6 == pytest.approx(FASTSIM[name, trip][2], rel=0.15)


def test_the_ultracapacitor_saves_energy_and_wear(fleet: dict[str, Vehicle]) -> None:
    alone = fleet["BatteryUltracap"].simulate(follow(cycle("udds")), steps=3)[-1]
    helped = under_rule(fleet["BatteryUltracap"], "udds")[-1]
    assert helped["battery_energy"] + helped["capacitor_energy"] < 0.99 * alone["battery_energy"]
    assert helped["battery_wear"] < 0.6 * alone["battery_wear"]


@pytest.mark.parametrize("soc0", [0.25, 0.9])
def test_follows_the_trace_whatever_power_is_commanded(car: Vehicle, soc0: float) -> None:
    trace = cycle("udds")[:341]
    run = car.simulate(random_commands(car.name, 340) | least_effort(car, trace), soc0=soc0)
    assert each_second(run)["speed"] == pytest.approx(trace, abs=TWO_MPH)


def test_climbs_beyond_the_batterys_power_unasked(car: Vehicle) -> None:
    commands = least_effort(car, np.full(16, 18.0)) | {"grade": 0.14}
    end = car.simulate(commands, v0=18, a0=0.14 * 9.81)[-1]
    assert end["speed"] == pytest.approx(18, abs=0.05)
    assert end["wheel_power"] > 40e3
    assert end["battery_power"] < 1.1 * car.default("guard.maxPower")


@pytest.mark.parametrize(("soc0", "grade"), [(0.93, -0.1), (0.13, 0.12)], ids=["full", "empty"])
def test_battery_protects_itself(car: Vehicle, soc0: float, grade: float) -> None:
    commands = random_commands(car.name, 200) | cruise(25, 200) | {"grade": grade}
    if grade > 0:
        commands["v_ref"] = np.full(200, 50.0)
    run = car.simulate(commands, steps=10, soc0=soc0, v0=25)
    assert 0.08 < run["soc"].min() < run["soc"].max() < 0.96
    assert grade > 0 or run["speed"].max() < 26, "the brakes take over from regeneration"
    assert ((soc0 - run["soc"]) * np.sign(grade)).max() > 0, "the run presses on the limit"


@pytest.mark.parametrize("grade", [0.15, 0, -0.15])
def test_stops_and_stays_put_on_a_grade(car: Vehicle, grade: float) -> None:
    run = each_second(car.simulate(random_commands(car.name, 40) | {"grade": grade}, v0=3))
    assert run["speed"].min() > -1e-6
    assert run["distance"][-1] == pytest.approx(run["distance"][20], abs=0.02)


def test_starts_mid_trip_on_the_trace(car: Vehicle) -> None:
    trace = 12 + 0.6 * np.arange(5)
    run = each_second(car.simulate(least_effort(car, trace), v0=12, a0=0.6, distance0=5000))
    assert run["speed"] == pytest.approx(trace, abs=0.02)
    assert run["distance"][-1] == pytest.approx(5000 + np.trapezoid(trace), abs=0.05)
