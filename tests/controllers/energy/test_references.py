"""DP, ECMS and MPC on the real plants."""

import itertools
from contextlib import closing

import numpy as np
import pytest

import fmu_env
from fmu_env.controllers.energy import identification, planned_trip

from support.tasks import write_task


@pytest.fixture(scope="module")
def parallel(tmp_path_factory):
    return fmu_env.train("parallel-hev", "dp", out=tmp_path_factory.mktemp("dp") / "run", progress=False)


def optimum_of(run):
    return run.agent().optimum(run.problem, 0)


def test_the_references_rank_by_their_foresight_and_the_report_shows_them(parallel):
    dp, mpc, ecms = fmu_env.evaluate(parallel, against="mpc,ecms")
    assert dp["gap_to_dp_percent"] == pytest.approx(0, abs=1e-6)
    assert dp["soc_final"] == pytest.approx(0.6, abs=0.01)
    assert 0 < mpc["gap_to_dp_percent"] < ecms["gap_to_dp_percent"] < 4
    assert dp["engine_starts"] > 0 and dp["shifts"] > 0 and dp["nox_g"] > 0 and dp["battery_wear"] > 0
    assert dp["mpg"] * dp["fuel_l_per_100km"] == pytest.approx(235.215, rel=1e-5)
    assert "ecms" in (parallel.folder / "report.html").read_text(encoding="utf-8")


def test_dp_predicts_its_own_run(parallel):
    run = optimum_of(parallel).nominal
    assert run.predicted_cost == pytest.approx(run.cost, rel=0.005)


def test_doubling_the_grids_hardly_moves_dp(parallel, tmp_path):
    settings = {"fineness": 2, "soc_points": 801}
    fine = fmu_env.train("parallel-hev", "dp", out=tmp_path / "run", settings=settings, progress=False)
    assert optimum_of(fine).cost_at(0.6) == pytest.approx(optimum_of(parallel).cost_at(0.6), rel=0.001)


def test_a_trip_is_identified_once_whatever_the_reward(parallel, tmp_path, monkeypatch):
    (first,) = fmu_env.evaluate(parallel, report=False)
    monkeypatch.setattr(planned_trip, "identify", None)
    monkeypatch.setattr(planned_trip, "probe", None)
    text = (parallel.folder / "task.toml").read_text(encoding="utf-8")
    changed = parallel.folder / "changed.toml"
    changed.write_text(text.replace("[reward]", "[reward]\nmore = '1'"), encoding="utf-8")
    (second,) = fmu_env.evaluate(fmu_env.train(changed, "dp", out=tmp_path / "run", progress=False))
    assert second["fuel_g"] == first["fuel_g"]
    assert second["return"] == pytest.approx(first["return"] + first["duration_s"])


def test_a_new_cycle_takes_few_steps_shows_progress_and_goes_on_after_a_stop(parallel, monkeypatch, capsys):
    fmu_env.evaluate(parallel, report=False)
    driven, stopped, probe = [], [], identification.probe

    def counted(*arguments):
        if len(driven) == 1 and not stopped:
            stopped.append(True)
            raise KeyboardInterrupt
        samples = probe(*arguments)
        driven.append(samples.valid.size)
        return samples

    for module in (identification, planned_trip):
        monkeypatch.setattr(module, "probe", counted)
    with pytest.raises(KeyboardInterrupt):
        fmu_env.evaluate(parallel, "hwfet", report=False)
    (dp,) = fmu_env.evaluate(parallel, "hwfet", report=False, progress=True)
    assert len(driven) == len(identification.TRIP_FITS) + 2 and sum(driven) + dp["duration_s"] <= 50_000
    assert abs(dp["dp_model_error_percent"]) < 0.5
    assert "Planning dp on hwfet 90%" in capsys.readouterr().err


def test_a_reference_does_not_export(parallel):
    with pytest.raises(fmu_env.RunError, match="only evaluates"):
        fmu_env.export_controller(parallel)


def test_on_the_truck_ecms_is_near_dp_and_dp_near_the_published_fuel(demo):
    sdp, ecms, dp = fmu_env.evaluate(demo[0], against="ecms,dp", report=False)
    assert 10_000 < dp["fuel_g"] < 16_000
    assert 0 < ecms["gap_to_dp_percent"] < 1
    assert sdp["gap_to_dp_percent"] > 0


def test_where_the_battery_outlasts_the_trip_fuel_is_judged_by_the_charge_that_it_leaves(tmp_path):
    rule = "commands = { engine_on = 1, engine_speed = 120, engine_torque = 1200 }\nconstants = {}"
    task = tmp_path / "short.toml"
    task.write_text(f"extends = 'series-truck'\n[plant]\nduration = 200\n[agents.rule]\n{rule}")
    run = fmu_env.train(task, "rule", out=tmp_path / "run", progress=False)
    always_on, dp = fmu_env.evaluate(run, against="dp", report=False)
    assert dp["valid"] and dp["fuel_g"] == 0 and always_on["raw_gap_to_dp_percent"] > 50
    assert -0.3 < always_on["gap_to_dp_percent"] < 3


TINY = """
    [parameters]
    v0 = 14
    battery_kwh = 1
    [inputs]
    v_ref = "14 + 0.2 * time"
    a_ref = 0.2
    gear = 4
    [actions]
    engine_on = { values = [false, true] }
    torque_split = { values = [0.4, 0.8] }
    [observations]
    soc = "soc"
    [reward]
    fuel = "-delta(fuel_used)"
    [vehicle]
    fuel_g = "1000 * fuel_used"
    soc = "soc"
"""


def test_no_sequence_of_commands_beats_dp_on_the_real_plant(tmp_path):
    task = write_task(tmp_path, "ParallelHev", TINY, step=1, duration=6)
    sequences = np.array([*itertools.product([(0, 0), (1, 0), (1, 1)], repeat=6)])
    with closing(fmu_env.make_vec(task, len(sequences), record=["fuel_used", "soc"])) as envs:
        envs.reset(seed=0)
        for actions in sequences.transpose(1, 0, 2):
            signals = envs.step(actions)[-1]["signals"]
    dp = optimum_of(fmu_env.train(task, "dp", out=tmp_path / "run", progress=False)).nominal
    as_charged = signals["soc"] >= dp.soc - 2e-4
    assert 0.1 < as_charged.mean() < 0.9
    assert dp.cost == pytest.approx(1000 * signals["fuel_used"][as_charged].min(), rel=0.003)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('soc = "soc"\n', 'soc = "100 * soc"\n', "vehicle.soc: this must be a share"),
        ('"1000 * fuel_used"', '"-1000 * fuel_used"', "no action trades fuel_g for soc"),
        (
            "values = [0.4, 0.8] }",
            "values = [0.4] }\n[limits]\nsoc = { min = 0.55 }",
            "soc_window: its middle",
        ),
        ("gear = 4\n    [actions]", "[actions]\ngear = { min = 1, max = 6 }", "gear: list its `values`"),
        ("[vehicle]", "[limits]\nsoc = { max = 0.59 }\n[vehicle]", "never within|every probe"),
    ],
)
def test_a_vehicle_that_cannot_be_identified_is_refused(tmp_path, old, new, message):
    task = write_task(
        tmp_path, "ParallelHev", (TINY + "soc_window = [0.3, 0.8]").replace(old, new), step=1, duration=6
    )
    with pytest.raises(fmu_env.TaskError, match=message):
        fmu_env.evaluate(fmu_env.train(task, "dp", out=tmp_path / "run", progress=False))


def test_a_reference_needs_a_vehicle(tmp_path):
    task = write_task(tmp_path, "ParallelHev", TINY.partition("[vehicle]")[0], step=1, duration=6)
    with pytest.raises(fmu_env.TaskError, match=r"Name its fuel_g and soc under \[vehicle\]"):
        fmu_env.train(task, "dp", out=tmp_path / "run")
