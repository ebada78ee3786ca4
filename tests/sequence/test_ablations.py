"""Every variant of the example ablations is a valid task with valid settings, at both scales."""

import tomllib
from pathlib import Path

import pytest
import tomli_w

from fmu_env.workflow.study_file import StudyFile
from fmu_env.workflow.study_plan import variants

FOLDER = Path(__file__).parents[2] / "examples" / "studies" / "sasac"


@pytest.mark.parametrize("number", range(1, 7))
def test_an_ablation_can_be_planned(tmp_path, number):
    (path,) = FOLDER.glob(f"{number}_*.toml")
    own, paper = (tomllib.loads(each.read_text("utf-8")) for each in (path, FOLDER / "paper_scale.toml"))
    for table in (own, own | paper):
        (tmp_path / path.name).write_text(tomli_w.dumps(table), encoding="utf-8")
        planned = variants(StudyFile(tmp_path / path.name))
        assert [each.error for each in planned if each.error] == []
        assert len({each.recipe.training_digest for each in planned}) == len(planned) >= 3
