"""Plants that open files outside their FMU, and that bring a second library."""

import math
import shutil
import zipfile

import numpy as np
import pytest

import fmu_env
from fmu_env.compiler import compile_library, host_platform
from fmu_env.errors import PlantError, RunError

from support.plant_runs import opened, with_parameters
from support.plants import plant
from support.tasks import LAG_BODY, write_task

RULE = "[agents.rule.commands]\nu = '1'\n"


def gain_of(task):
    with opened(task) as env:
        env.reset()
        return env.step([1])[-1]["signals"]["y"] / (1 - math.exp(-0.1))


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project" / "data").mkdir(parents=True)
    shutil.copy(plant("table"), folder.parent)
    (folder.parent / "gain_table.txt").write_text("2")
    (folder / "other gain.dat").write_text("3")
    return folder.parent


@pytest.mark.parametrize(
    ("file", "gain"), [("", 2), ("data/other gain.dat", 3), ("{}/data/other gain.dat", 3)]
)
def test_a_run_holds_the_files_that_its_plant_opens(project, tmp_path, file, gain):
    body = with_parameters(LAG_BODY + RULE, file=repr(file.format(project)))
    task = write_task(project, "table.fmu", body)
    assert gain_of(task) == pytest.approx(gain, rel=1e-4)
    run = fmu_env.train(task, "rule", out=tmp_path / "run", progress=False)
    shutil.rmtree(project)
    assert gain_of(run) == pytest.approx(gain, rel=1e-4)

    for copy in run.folder.glob("files/*/*"):
        copy.write_text("7")
    with pytest.raises(RunError, match="not what this run was trained on"):
        fmu_env.evaluate(run.folder)


def test_resuming_names_a_file_that_has_changed(project):
    task = write_task(project, "table.fmu", LAG_BODY + RULE)
    fmu_env.train(task, "rule", out=project / "run", progress=False)
    (project / "gain_table.txt").write_text("4")
    assert gain_of(task) == pytest.approx(4, rel=1e-4)
    with pytest.raises(RunError, match=r"plant\.files\.gain_table\.txt"):
        fmu_env.train(task, "rule", out=project / "run", resume=True)


def test_a_task_can_say_where_a_file_is(project):
    task = write_task(project, "table.fmu", files={"gain_table.txt": "data/other gain.dat"})
    assert gain_of(task) == pytest.approx(3, rel=1e-4)


def test_the_advice_for_a_missing_file_is_about_files(tmp_path):
    with pytest.raises(PlantError, match=r"(?s)cannot open gain_table\.txt.*`files` under") as error:
        fmu_env.make(write_task(tmp_path, plant("table")))
    assert "operating point" not in str(error.value)


def test_a_plant_may_read_its_own_description(tmp_path):
    assert gain_of(write_task(tmp_path, plant("self_reading"))) == pytest.approx(1)


def test_a_plant_for_one_process_with_a_second_library_gets_a_process_each(tmp_path):
    folder = tmp_path / "once"
    with zipfile.ZipFile(plant("lag", "cs")) as archive:
        archive.extractall(folder)
    description = folder / "modelDescription.xml"
    once = '<CoSimulation canBeInstantiatedOnlyOncePerProcess="true"'
    description.write_text(description.read_text().replace("<CoSimulation", once))
    (tmp_path / "engine.c").write_text("double state;")
    platform = host_platform()
    compile_library(
        [tmp_path / "engine.c"], folder / f"binaries/{platform.fmi2_folder}/engine{platform.suffix}"
    )
    with opened(write_task(tmp_path, folder), 2, workers=1) as envs:
        envs.reset()
        envs.step(np.ones((2, 1)))
        assert len(set(envs.plants.exchange.owners)) == 2
