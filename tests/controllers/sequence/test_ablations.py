"""Every variant of the example ablations is a valid task with valid settings, at both scales."""

import runpy
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import tomli_w

import fmu_env
from fmu_env.runs.agent_setup import agent_settings
from fmu_env.studies.plan import variants
from fmu_env.studies.schema import StudyFile

FOLDER = Path(__file__).parents[3] / "examples" / "studies" / "sasac"
study_table = runpy.run_path(str(FOLDER / "run.py"))["study_table"]


def recipes(folder, number, paper):
    (path,) = FOLDER.glob(f"{number}_*.toml")
    (folder / path.name).write_text(tomli_w.dumps(study_table(path, paper, None)), encoding="utf-8")
    planned = variants(StudyFile(folder / path.name))
    assert [each.error for each in planned if each.error] == []
    return [each.recipe for each in planned]


@pytest.mark.parametrize("paper", [False, True])
@pytest.mark.parametrize("number", range(1, 7))
def test_an_ablation_can_be_planned(tmp_path, number, paper):
    planned = recipes(tmp_path, number, paper)
    assert len({each.training_digest for each in planned}) == len(planned) >= 3


@pytest.mark.parametrize("paper", [False, True])
def test_study_3_shares_two_variants_with_study_2(tmp_path, paper):
    second, third = ({each.training_digest for each in recipes(tmp_path, n, paper)} for n in (2, 3))
    assert len(second & third) == 2


def test_the_papers_scale_has_its_settings_and_whole_trips_from_its_charges(tmp_path):
    problem = recipes(tmp_path, 4, paper=True)[0].problem
    settings = agent_settings(problem, "sac-gru", {})
    assert (settings.learning_rate, settings.target_rate, settings.discount) == (1e-4, 0.005, 0.99)
    assert (settings.reach, settings.whiten, settings.huber) == (1, False, None)
    assert "soc0" in problem.file.reward["fuel"].expr
    with closing(fmu_env.make_vec(problem, 32, training=True, workers=0)) as envs:
        observations, info = envs.reset(seed=0)
    assert not info["time"].any() and problem.file.training.episode is None
    np.testing.assert_allclose(np.unique(observations[:, 0]), [0.45, 0.55, 0.65, 0.75, 0.85], atol=1e-6)
