"""The baselines on a task that names nothing but its fuel and SOC, and gives no rule."""

import pytest

import fmu_env

from support.tasks import write_city_trip, write_task

TASK = """
    [scenario]
    cycle = "trip.csv"
    [inputs]
    v_ref = "cycle.speed"
    a_ref = "cycle.acceleration"
    [actions]
    engine_on = { values = [false, true], allowed = "value or power_demand < 1.5e4" }
    engine_power = { min = 0, max = 4e4 }
    [observations]
    soc = "soc"
    [reward]
    fuel = "-delta(fuel_used)"
    [vehicle]
    fuel_g = "1000 * fuel_used"
    soc = "soc"
    [agents.rule]
    steps = 150_000
    [agents.a-ecms]
    steps = 160_000
    probing_steps = 100_000
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    write_city_trip(folder)
    task = write_task(folder, "PowerSplit", TASK, step=1, duration=None)
    return fmu_env.train(task, "a-ecms", out=folder / "run", progress=False)


def test_the_causal_baselines_are_valid_and_near_dp(run):
    adaptive, rule, _ = fmu_env.evaluate(run, against="rule,dp", report=False)
    assert -0.3 < adaptive["gap_to_dp_percent"] < 3
    assert -0.3 < rule["gap_to_dp_percent"] < 10


@pytest.mark.parametrize("agent", ["a-ecms", "rule"])
def test_they_export_and_drive_as_they_were_evaluated(run, agent, tmp_path):
    evaluated = fmu_env.evaluate(run, against=[agent], report=False)[-1]
    folder = run.folder / "baselines" / agent if agent == "rule" else run.folder
    for path in fmu_env.export_controller(folder, out=tmp_path, platforms=["host"]).values():
        (driven,) = fmu_env.cosim(run, path)
        assert driven["fuel_g"] == pytest.approx(evaluated["fuel_g"], rel=1e-4)
