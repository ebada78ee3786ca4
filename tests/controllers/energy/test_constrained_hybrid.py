"""The model-based controllers under constraints, sensors, a tuned target and limits."""

import fmpy
import numpy as np
import pytest

import fmu_env
from fmu_env.controllers.energy.sdp import agent

from support.tasks import write_city_trip, write_task

VEHICLE = """
    [scenario]
    cycle = "trip.csv"
    [inputs]
    v_ref = { expr = "cycle.speed", hold = true }
    a_ref = { expr = "cycle.acceleration", hold = true }
    [vehicle]
    fuel_g = "1000 * fuel_used"
    fuel_g_per_soc = 400
    soc = "soc"
    speed = "speed"
    engine_starts = "engine_starts"
"""
CONSTRAINED = """
    [actions]
    engine_on = { dwell = 4, switch_cost = 0.2 }
    engine_power = { min = 0, max = 4e4, rate = 8e3, at_most = "1.2e4 + 1e3 * speed" }
    [sensors]
    charge = { expr = "100 * soc", unit = "%", noise = 0.1 }
    speed = { noise = 0.02 }
    a_ref = {}
    [calibration]
    soc_target = { value = 0.6, min = 0.5, max = 0.7 }
    [agents.a-ecms]
    steps = 60_000
    probing_steps = 20_000
"""
LIMITED = """
    [actions]
    engine_on = {}
    engine_power = { min = 0, max = 4e4 }
    [limits]
    battery_temperature = { max = 299.4 }
"""


def trained(folder, body):
    write_city_trip(folder)
    task = write_task(folder, "PowerSplit", VEHICLE + body, step=1, duration=None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(agent, "STEPS_FOR_ALL_WORK", 45_000)
        return fmu_env.train(task, steps=15_000, out=folder / "run", progress=False)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("constrained"), CONSTRAINED)


def test_all_obey_and_none_beats_dp(run, tmp_path):
    results = fmu_env.evaluate(run, against="dp,ecms,mpc,a-ecms", signals=tmp_path / "trip.csv")
    for result in results:
        table = np.genfromtxt(result["signals"], delimiter=",", names=True)[:-1]
        on, power = table["engine_on"], table["engine_power_W"]
        assert (np.diff(np.flatnonzero(np.diff(on))) >= 4).all() and np.abs(
            np.diff(power)
        ).max() <= 8e3 + 1e-6
        assert (power <= 1.2e4 + 1e3 * (table["speed_ms"] + 0.1)).all()
        assert result["switch_cost"] == pytest.approx(0.2 * np.count_nonzero(np.diff(on, prepend=0)))
        assert -0.1 < result["gap_to_dp_percent"] < (4 if result["controller"] == "sdp" else 10)
    assert abs(results[1]["dp_model_error_percent"]) < 1


def test_the_fmu_takes_only_the_sensors_and_its_target_moves_the_final_soc(run):
    path = fmu_env.export_controller(run, "native", platforms=["host"])["native"]
    variables = fmpy.read_model_description(path).modelVariables
    assert [each.name for each in variables if each.causality == "input"] == ["charge", "speed", "a_ref"]
    results = fmu_env.evaluate(
        path, repeat=3, sweep={"calibration.soc_target": [0.5, 0.6, 0.7]}, report=False
    )
    assert np.diff([each["soc_final"] for each in results]) == pytest.approx([0.1, 0.1], abs=0.04)


@pytest.mark.parametrize("agent", ["ppo", "rule"])
def test_other_agents_run_on_the_sensors_alone(run, agent, tmp_path):
    other = fmu_env.train(run, agent, steps=600, out=tmp_path / "run", progress=False)
    assert [port.name for port in other.graph().interface.inputs] == ["charge", "speed", "a_ref"]
    assert "constraint_breaches" not in fmu_env.evaluate(other, report=False)[0]
    assert any(
        "soc_target" in text
        for text in (*other.problem.file.definitions.values(), str(other.problem.file.observations))
    )


def test_sdp_keeps_a_limit_that_it_would_otherwise_break(run, tmp_path):
    (free,) = fmu_env.evaluate(run, changes={"limits.battery_temperature.max": 299.4}, report=False)
    limited = trained(tmp_path, LIMITED)
    (own,) = fmu_env.evaluate(limited, report=False)
    assert free["limit_violations"] and own["valid"] and own["engine_starts"]
    fmu_env.export_controller(limited, "native", platforms=["host"])
