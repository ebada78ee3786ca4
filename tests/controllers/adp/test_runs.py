"""ADP agents in run folders, in their worker, and as exported FMUs."""

import csv
import math

import psutil
import pytest

import fmu_env
from fmu_env.errors import PlantError, RunError

from support.plants import plant
from support.tasks import write_task

LAG = """
    [actions]
    u = { min = -1, max = 1 }
    [observations]
    y = "y"
    [reward]
    cost = "-dt * (y**2 + u**2)"
    [regulation]
    state_cost = "y**2"
    states = { y = { range = 0.2 } }
"""


def train(task, law, folder, **options):
    return fmu_env.train(task, law, out=folder / "run", progress=False, **options)


def metrics(folder):
    with (folder / "run" / "metrics.csv").open() as file:
        return [{name: float(text or "nan") for name, text in row.items()} for row in csv.DictReader(file)]


@pytest.mark.parametrize(
    ("task", "law", "runtime", "optimum"),
    [
        ("adp-nonlinear", "spi", "native", 1.5),
        ("adp-bounded", "spi-irl-replay", "pythonfmu", 1.5),
        ("adp-diesel", "robust-adp", "native", 17977.55),
    ],
)
def test_the_exported_fmu_costs_within_a_percent_of_the_optimum(tmp_path, task, law, runtime, optimum):
    run = train(task, law, tmp_path)
    assert run.record.finished and metrics(tmp_path)[-1]["converged"]
    platforms = ["host"] if runtime == "native" else None
    fmu = fmu_env.export_controller(run, runtime, platforms=platforms)[runtime]
    (figures,) = fmu_env.cosim(task, fmu)
    assert -figures["return"] == pytest.approx(optimum, rel=0.01)


def test_a_g_that_was_measured_goes_into_the_policy(tmp_path, edited, caplog):
    run = train(edited("adp-nonlinear", {"regulation.inputs": None}), "spi", tmp_path)
    assert "was fitted to the plant" in caplog.text
    assert metrics(tmp_path)[-1]["weight_error"] < 0.01
    command = 20 * run.policy().act([0.1, 0.1]).item()
    assert command == pytest.approx(-(math.cos(2) + 2), abs=0.01)


def test_a_spent_budget_leaves_the_run_unfinished_and_it_can_go_on(tmp_path):
    before = set(psutil.Process().children())
    with pytest.raises(RunError, match=r"spi did not converge in 20 simulated seconds.*--resume"):
        train("adp-nonlinear", "spi", tmp_path, steps=4_000)
    with pytest.raises(RunError, match="did not converge in 20"):
        train("adp-nonlinear", "spi", tmp_path, resume=True)
    assert not fmu_env.Run(tmp_path / "run").record.finished
    assert set(psutil.Process().children()) <= before
    stopped = metrics(tmp_path)
    assert not any(row["converged"] for row in stopped)

    assert train("adp-nonlinear", "spi", tmp_path, steps=100_000, resume=True).record.finished
    rows = metrics(tmp_path)
    assert rows[len(stopped)]["simulated_seconds"] == pytest.approx(21)
    assert rows[len(stopped)]["weight_error"] == pytest.approx(stopped[-1]["weight_error"], abs=0.1)
    assert rows[-1]["weight_error"] < 0.01


def test_a_plant_at_rest_with_no_settable_state(learn, tmp_path):
    body = LAG.replace("range = 0.2", "range = 0.2, derivative = 'der(x)'") + "inputs = { u = { g = [1] } }"
    actor = learn(write_task(tmp_path, plant("lag"), body, step=0.01), "spi")
    assert actor.critic.item() == pytest.approx(math.sqrt(2) - 1, rel=0.005)


def test_a_plant_that_crashes_costs_only_the_worker(tmp_path):
    body = LAG + "[parameters]\nlifetime = 8.5"
    task = write_task(tmp_path, plant("fragile"), body, step=0.01, substep=0.01)
    with pytest.raises(PlantError, match=r"The plant failed: it (crashed|ended its process)"):
        train(task, "robust-adp", tmp_path)
    assert metrics(tmp_path)[-1]["simulated_seconds"] == pytest.approx(8)
