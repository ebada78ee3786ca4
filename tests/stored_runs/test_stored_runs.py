"""Runs that a released fmu-env saved open, evaluate as they did, resume and export.

format-1.tar.xz has a tiny run of each agent from commit cacf99a, and format-1.json the returns that this
commit gave them. Never make either again. Their plants are the tests' own and built-in ones, for Linux.
"""

import json
import tarfile
from pathlib import Path

import pytest

import fmu_env
from fmu_env.controllers.registry import agent_type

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
    assert fmu_env.evaluate(run, report=False)[0]["return"] == pytest.approx(RETURNS[name], rel=1e-4)
    if agent_type(run.record.agent).deployable:
        # Export checks each FMU against the checkpoint's policy in torch.
        options = {"platforms": ["host"]} if name in ALSO_AS_C else {"runtime": "pythonfmu"}
        assert fmu_env.export_controller(run, **options)["pythonfmu"].is_file()

    before = run.agent()
    resumed = fmu_env.train(run, out=run, resume=True, steps=before.steps + 1, progress=False)
    assert resumed.record.finished and (before.done or resumed.agent().steps > before.steps)
