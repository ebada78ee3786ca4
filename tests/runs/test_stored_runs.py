"""Runs that a released fmu-env saved open, evaluate as they did, resume and export.

format-1.tar.xz has a tiny run of each agent from commit cacf99a, and format-1.json the returns that this
commit gave them. Never make either again. Their plants are the tests' own and built-in ones, for Linux.
"""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

import fmu_env
from fmu_env.controllers.registry import agent_type

from support.plants import plant
from support.tasks import write_task

HERE = Path(__file__).parent
RETURNS = json.loads((HERE / "format-1.json").read_bytes())
# Between them, their graphs have every operator.
ALSO_AS_C = ("q-learning", "dqn", "sac-gru", "sac-dt", "a-ecms", "aci")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(HERE / "format-1.tar.xz") as archive:
        archive.extractall(folder)
    return folder


@pytest.mark.parametrize("name", RETURNS)
def test_it_evaluates_exports_and_resumes(runs, name):
    run = fmu_env.Run(runs / name)
    is_deployable = agent_type(run.record.agent).deployable
    then, now = RETURNS[name], fmu_env.evaluate(run, report=False)[0]["return"]
    if is_deployable:
        assert now == pytest.approx(then, rel=1e-4)
    else:  # A reference stores no plan. It plans anew, as well as it then did or a little better.
        assert -3e-3 < (now - then) / abs(then) < 2e-2
    if is_deployable:
        # Export checks each FMU against the checkpoint's policy in torch.
        options = {"platforms": ["host"]} if name in ALSO_AS_C else {"runtime": "pythonfmu"}
        assert fmu_env.export_controller(run, **options)["pythonfmu"].is_file()

    before = run.agent()
    resumed = fmu_env.train(run, out=run, resume=True, steps=before.steps + 1, progress=False)
    assert resumed.record.finished and (before.done or resumed.agent().steps > before.steps)


def test_a_run_of_format_1_keeps_the_defaults_that_it_was_trained_with(runs, tmp_path):
    """Its task is replaced by one on which each of them shows."""
    folder = shutil.copytree(runs / "ppo", tmp_path / "run")
    body = """
        [actions]
        u = { min = 0.5, max = 1 }
        [observations]
        seen = "clock + prev(u)"
        [reward]
        r = "-1"
        [limits]
        y = { max = 0.01 }
    """
    write_task(folder, plant("july"), body)
    with fmu_env.make(folder) as env:
        assert env.reset()[0] == [0] and env.step([1])[1:3] == (-1, True)
    write_task(folder, plant("integrator"), "[inputs]\nu = 'time'\n[observations]\ny = 'y'")
    with fmu_env.make(folder) as env:
        env.reset()
        assert env.step([])[0] == [0]
