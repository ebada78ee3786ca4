"""Accuracy and clean resets where a trained policy goes, and random commands do not."""

import json
import math

import numpy as np
import pytest

import fmu_env
from fmu_env.envs.problem import Problem
from fmu_env.runs.closed_loop import RecordedCommands, drive
from fmu_env.workflow import audit_schedule

from support.plant_runs import episode, opened
from support.plants import plant
from support.tasks import LAG_BODY, write_task

RESONANT = LAG_BODY + "[agents.rule.commands]\nu = '0.3'\n"
# The resonance sets in after a second.
EXACT = 0.3 * (1 - np.exp(-19 * np.maximum(0.1 * np.arange(21) - 1, 0)))


def test_an_action_at_its_extreme_is_stepped_finely_enough(tmp_path):
    with opened(write_task(tmp_path, plant("relief_valve"), duration=5)) as env:
        assert episode(env, np.ones((50, 1)))[25:] == pytest.approx(0.8 + 0.5 / 300, abs=1e-4)


def test_a_trace_that_shows_only_late_in_an_episode_is_found(tmp_path):
    with opened(write_task(tmp_path, plant("stale_clock"), duration=500)) as env:
        first, second = (episode(env, np.ones((2_000, 1))) for _ in range(2))
    assert first[-1] == pytest.approx(1) and (first == second).all()


def test_an_inaccurate_episode_is_run_again_and_the_finer_plan_is_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("FMU_ENV_CACHE", str(tmp_path / "cache"))
    problem, actions = Problem.load(write_task(tmp_path, plant("resonance"))), np.full((20, 1), 0.3)
    with opened(problem) as env:
        assert np.abs(episode(env, actions) - EXACT[1:]).max() > 0.1
    assert drive(problem, RecordedCommands(actions)).watched["observations", "y"] == pytest.approx(
        EXACT, abs=3e-4
    )
    with opened(problem) as env:
        assert episode(env, actions) == pytest.approx(EXACT[1:], abs=3e-4)


@pytest.mark.parametrize("command", ["train", "evaluate", "export"])
def test_a_run_keeps_the_finer_plan(tmp_path, monkeypatch, command):
    monkeypatch.setenv("FMU_ENV_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(audit_schedule, "SHARE_OF_TIME", math.inf if command == "train" else 0)
    task = write_task(tmp_path, plant("resonance"), RESONANT)
    run = fmu_env.train(task, "rule", out=tmp_path / "run", progress=False)

    def substeps():
        return json.loads((run.folder / "stepping.json").read_bytes())["substeps"]

    assert (substeps() > 100) == (command == "train")
    if command == "export":
        fmu_env.export_controller(run, "pythonfmu")
        assert substeps() > 100
    monkeypatch.setenv("FMU_ENV_CACHE", str(tmp_path / "another machine"))
    found = fmu_env.evaluate(run, report=False)[0]["return"]
    assert found == pytest.approx(-((EXACT[1:] - 0.5) ** 2).sum(), rel=1e-3) and substeps() > 100


def test_envs_that_an_agent_has_closed_are_not_audited(tmp_path, monkeypatch):
    monkeypatch.setenv("FMU_ENV_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(audit_schedule, "SHARE_OF_TIME", math.inf)
    envs = fmu_env.make_vec(write_task(tmp_path, plant("resonance")), 1)
    (schedule := audit_schedule.AuditSchedule(0)).watch(envs.plants)
    envs.reset(seed=0)
    for _ in range(20):
        envs.step(np.full((1, 1), 0.3))
    plan = envs.plants.plan
    envs.close()
    schedule.tick(20)
    assert envs.plants.plan == plan
