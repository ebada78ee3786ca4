from types import SimpleNamespace

import pytest

from fmu_env.task.vehicle import Vehicle
from fmu_env.vehicles.dp_gap import verdict

TRUCK = Vehicle(fuel_g="fuel", soc="soc", soc_window=(0.15, 0.18), fuel_g_per_soc=60_000)
CAR = Vehicle(fuel_g="fuel", soc="soc")


def optimum(soc=0.165, outlasts=False):
    return SimpleNamespace(
        nominal=SimpleNamespace(cost=10_000, soc=soc, distance=1_000, duration=9),
        scale=10_000,
        model_error=-20,
        store_outlasts_trip=outlasts,
        cost_at=lambda end: 10_000 + 50_000 * (end - soc),
    )


def judged(vehicle=TRUCK, first_soc=0.85, best=None, **changes):
    run = {"fuel_g": 10_600, "soc_final": 0.175, "distance_m": 1_000, "limit_violations": 0, "duration_s": 9}
    return verdict(vehicle, run | {"controller": "ppo"} | changes, first_soc, best)


def test_the_gap_is_taken_at_the_runs_own_final_soc():
    result = judged(best=optimum())
    assert result["valid"]
    assert result["gap_to_dp_percent"] == pytest.approx(1)
    assert result["raw_gap_to_dp_percent"] == pytest.approx(6)
    assert result["dp_model_error_percent"] == pytest.approx(-0.2)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"limit_violations": 1}, "broke a limit"),
        ({"soc_final": 0.149}, "outside 0.15 to 0.18"),
        ({"soc_final": 0.181}, "outside 0.15 to 0.18"),
        ({"distance_m": 994}, "0.60% less distance"),
    ],
)
def test_an_invalid_run_gets_a_reason_and_no_gap(change, reason):
    result = judged(best=optimum(), **change)
    assert not result["valid"]
    assert reason in result["invalid_reason"]
    assert result["gap_to_dp_percent"] is result["raw_gap_to_dp_percent"] is None


def test_a_little_less_distance_is_allowed():
    assert judged(best=optimum(), distance_m=996)["valid"]


def test_the_window_has_no_top_where_the_battery_outlasts_the_trip():
    assert judged(best=optimum(soc=0.7, outlasts=True), soc_final=0.7)["valid"]
    assert not judged(best=optimum(soc=0.7), soc_final=0.7)["valid"]
    assert judged(soc_final=0.75, fuel_g=100)["valid"]
    assert not judged(soc_final=0.75, fuel_g=50_000)["valid"]


@pytest.mark.parametrize(("soc", "valid"), [(0.29, False), (0.31, True), (0.69, True), (0.71, False)])
def test_without_a_window_the_soc_must_end_near_its_start(soc, valid):
    assert judged(CAR, first_soc=0.5, soc_final=soc)["valid"] is valid


def test_without_a_distance_a_run_must_last_as_long_as_dps():
    run = {"fuel_g": 10, "soc_final": 0.17, "limit_violations": 0, "duration_s": 4}
    assert "ended after 4 s" in verdict(TRUCK, run, 0.85, optimum())["invalid_reason"]


def test_beating_dp_is_pointed_out(caplog):
    judged(best=optimum(), fuel_g=10_400)
    assert "ppo beats DP by 1.00 %" in caplog.text
