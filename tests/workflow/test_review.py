"""`evaluate` for a review: other people's FMUs, sweeps, signal files and maps."""

import csv
import json
import subprocess
import sys

import asammdf
import numpy as np
import pytest
from scipy.io import loadmat

import fmu_env
from fmu_env.report.policy_maps import SHADES, policy_maps
from fmu_env.runs.closed_loop import GraphController, drive
from fmu_env.workflow.build import build

from support.browser import chart, opened, rows
from support.hosts import needs_omc
from support.plants import plant
from support.tasks import write_task

TASK = """
    [actions]
    u = { min = -1, max = 1 }
    [sensors]
    y = { unit = "m" }
    [calibration]
    push = { value = 1, min = 0, max = 1 }
    [reward]
    area = "dt * y"
    [metrics]
    last = { final = "y" }
    [agents.rule.commands]
    u = "push"
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("review")
    return fmu_env.train(write_task(folder, plant("lag"), TASK), "rule", out=folder / "run", progress=False)


def command(*words):
    return subprocess.run([sys.executable, "-m", "fmu_env", *map(str, words)], capture_output=True, text=True)


def test_a_sweep_gives_each_case_and_marks_the_worst(run, tmp_path):
    options = "--sweep", "parameters.tau=0.5,4,1", "--set", "calibration.push=0.5", "--json"
    result = command("evaluate", run.folder, *options, "--report", page := tmp_path / "sweep.html")
    results = json.loads(result.stdout)
    assert [each["case"] for each in results] == [
        {"calibration.push": 0.5, "parameters.tau": x} for x in (0.5, 4, 1)
    ]
    assert [each["last"] for each in results] == pytest.approx(0.5 * (1 - np.exp([-4, -0.5, -2])), rel=1e-3)
    assert [each["worst_case"] for each in results] == [False, True, False]
    with opened(page) as shown:
        assert [row[1] for row in rows(shown.locator("table").nth(1))] == ["push=0.5, tau=4"]
        assert chart(shown, "Return").count()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tau": 1}, "as in parameters.tau"),
        ({"parameters.tua": 1}, "Did you mean 'tau'"),
        ({"calibration.push": 3}, "outside its range"),
        ({"plant.fmu": "Other.fmu"}, "--task"),
    ],
)
def test_a_wrong_change_is_named(run, changes, message):
    with pytest.raises(fmu_env.FmuEnvError, match=message):
        fmu_env.evaluate(run, changes=changes)


def from_csv(path):
    with path.open() as file:
        headings, *table = csv.reader(file)
    columns = dict(zip(headings, np.array(table, float).T, strict=True))
    return columns["time (s)"], columns["y"], columns["sensors.y (m)"], "m"


def from_mat(path):
    stored = loadmat(path, simplify_cells=True)
    return stored["time"], stored["y"], stored["sensors_y"], stored["units"]["sensors_y"]


def from_mdf(path):
    with asammdf.MDF(path) as file:
        y, sensor = file.get("y"), file.get("sensors.y")
        return y.timestamps, y.samples, sensor.samples, sensor.unit


@pytest.mark.parametrize(("suffix", "read"), [("csv", from_csv), ("mat", from_mat), ("mf4", from_mdf)])
def test_signals_are_read_back_by_their_formats_library(run, tmp_path, suffix, read):
    path = tmp_path / f"trip.{suffix}"
    fmu_env.evaluate(run, signals=path, report=False)
    results = fmu_env.evaluate(run, sweep={"parameters.tau": [1, 2]}, signals=path, report=False)
    assert [each["signals"] for each in results] == [str(path), str(tmp_path / f"trip_2_rule.{suffix}")]
    for tau, result in enumerate(results, 1):
        time, y, measured, unit = read(path.with_name(result["signals"].rpartition("/")[2]))
        assert time == pytest.approx(np.arange(21) / 10) and (measured == y).all() and unit == "m"
        assert y == pytest.approx(1 - np.exp(-time / tau), abs=1e-3)
    path.write_text("time (s),speed (m/s)\n0,0\n")
    with pytest.raises(fmu_env.FmuEnvError, match="is not written"):
        fmu_env.evaluate(run, signals=path, report=False)


def test_a_mismatch_lists_both_sides(run):
    with pytest.raises(fmu_env.FmuEnvError) as error:
        fmu_env.evaluate(run, against=[plant("typed"), "ppo"])
    lines = str(error.value).splitlines()
    assert "no signal for the input 'gear'" in lines[0] and "no output for the action 'u'" in lines[0]
    assert (
        "takes: u, gear, enabled" in lines[1]
        and lines[2].endswith("gives: y")
        and lines[4].endswith("takes: u")
    )
    assert not (run.folder / "baselines").exists()


@pytest.mark.parametrize("interfaces", ["cs", "me"])
def test_another_tools_fmu_is_evaluated_as_it_is(tmp_path, interfaces):
    """The lag as a controller, from a sensor named u to an action named y, on the truck."""
    body = """
        [inputs]
        engine_torque = "1000 * y"
        [actions]
        y = { min = 0, max = 1, rate = 0.2 }
        [sensors]
        u = "0 * soc + 1"
        [metrics]
        last = { final = "y" }
        torque = { max = "engine_torque" }
    """
    task = write_task(tmp_path, "SeriesTruck", body, step=1, duration=3)
    (result,) = fmu_env.evaluate(plant("lag", interfaces), task=task, report=tmp_path / "page.html")
    assert [result["last"], result["torque"] / 1000] == pytest.approx([1 - np.exp(-3)] * 2, rel=1e-4)
    assert result["constraint_breaches"] == 2
    with pytest.raises(fmu_env.FmuEnvError, match="--task"):
        fmu_env.evaluate(plant("lag", interfaces))


@needs_omc
def test_an_action_that_a_controller_keeps_to_itself_is_not_made_up(tmp_path):
    source = (
        "model Mine input Real y; output Real u; parameter Real push = 0; equation u = push - y; end Mine;"
    )
    (tmp_path / "Mine.mo").write_text(source)
    body = """
        [inputs]
        u = "force / 10"
        [actions]
        force = { min = -10, max = 10 }
        [calibration]
        push = { value = 1, min = 0, max = 1 }
        [reward]
        effort = "-force**2"
        [metrics]
        force = { max = "force" }
        last = { final = "y" }
    """
    (controller,) = build(str(tmp_path / "Mine.mo"), tmp_path)
    (result,) = fmu_env.evaluate(controller, task=write_task(tmp_path, plant("lag"), body))
    assert result["return"] is None and result["force"] is None
    assert result["last"] == pytest.approx((1 - (2 * np.exp(-0.1) - 1) ** 20) / 2, rel=1e-3)
    assert (tmp_path / "Mine_report.html").exists()


def test_a_map_shows_the_rule_over_the_two_inputs_that_matter(tmp_path):
    body = """
        [actions]
        enabled = {}
        [sensors]
        idle = "sin(5 * time)"
        a = "sin(time)"
        b = "cos(2.3 * time)"
        [reward]
        none = "0"
        [agents.rule.commands]
        enabled = "a > b"
    """
    task = write_task(tmp_path, plant("typed"), body, duration=30)
    run = fmu_env.train(task, "rule", out=tmp_path / "run", progress=False)
    controller = GraphController(run.graph())
    (drawn,) = policy_maps(controller, drive(run.problem, controller))
    assert {drawn.x_label, drawn.y_label} == {"a", "b"}
    off, on, visited = drawn.marks
    assert (off.colour, on.colour, len(visited.x)) == (SHADES[0], SHADES[-1], 300)
    for mark, sign in ((off, -1), (on, 1)):
        x, y = (each.reshape(-1, 5)[:, :4].mean(axis=1) for each in (mark.x, mark.y))
        assert (sign * (x - y if drawn.x_label == "a" else y - x) > -0.04).all()
