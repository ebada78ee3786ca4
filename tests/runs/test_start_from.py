"""Trainings and studies that begin with another run's networks."""

import json
import shutil

import pytest
import torch

import fmu_env
from fmu_env.errors import RunError
from fmu_env.runs.run import Run
from fmu_env.studies.plan import trials, variants
from fmu_env.studies.schema import StudyFile
from fmu_env.workflow import train as training

from support.control import REGULATOR, TIMING, TINY
from support.plants import plant
from support.tasks import write_task


@pytest.fixture(autouse=True)
def no_onnx(monkeypatch):
    monkeypatch.setattr(Run, "write_policy", lambda run: None)


def train(folder, name, agent="ppo", body=REGULATOR, settings=None, **options):
    task = write_task(folder, plant("lag"), body, **TIMING)
    settings = TINY.get(agent, {}) | (settings or {})
    options = {"steps": 600} | options
    return fmu_env.train(task, agent, out=folder / name, settings=settings, progress=False, **options)


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[key], second[key]) for key in first)


@pytest.mark.parametrize("agent", ["ppo", "sac", "sac-gru", "dyna-q"])
def test_networks_carry_over_and_the_run_goes_on_without_its_source(agent, tmp_path, monkeypatch):
    source = train(tmp_path, "source", agent)
    learned = source.checkpoint()["agent"]
    with monkeypatch.context() as patch:
        patch.setattr(training._Training, "finish", lambda *_: None)
        run = train(tmp_path, "run", agent, seed=1, start_from=source)
    begun = run.checkpoint()
    assert begun["agent"]["steps"] == 0 and begun["metrics"] == []
    for part in {"actor", "critic", "critics", "targets", "temperatures", "rewards"} & learned.keys():
        assert same(begun["agent"][part], learned[part])
    assert all(begun["agent"][part]["added"] == 0 for part in {"replay", "model"} & learned.keys())
    assert run.record.start_from.folder == str(source.folder)

    shutil.rmtree(source.folder)
    run = train(tmp_path, "run", agent, seed=1, start_from=source, resume=True)
    assert run.record.finished and not same(run.checkpoint()["agent"]["actor"], learned["actor"])


def test_an_empty_replay_is_filled_before_learning(tmp_path):
    source = train(tmp_path, "source", "sac")
    run = train(tmp_path, "run", "sac", settings={"warm_up": 1000}, start_from=source)
    assert run.checkpoint()["agent"]["steps"] > 1000


def test_a_mismatch_is_named_and_leaves_nothing(tmp_path, caplog):
    source = train(tmp_path, "source")
    for message, options in {
        "that is a run of ppo": {"agent": "a2c"},
        r"other shapes.*hidden = \[8\]": {"settings": {"hidden": [9]}},
        "its observations are y, and the task's are z": {"body": REGULATOR.replace('y = "y"', 'z = "y"')},
        "not a run folder": {"start_from": tmp_path},
    }.items():
        with pytest.raises(RunError, match=message):
            train(tmp_path, "run", **{"start_from": source} | options)
        assert not (tmp_path / "run").exists()
    with pytest.raises(RunError, match="did not start from"):
        train(tmp_path, "source", start_from=source, resume=True)

    train(tmp_path, "run", body=REGULATOR.replace('y = "y"', 'y = "2 * y"'), start_from=source)
    assert "observations.y is defined otherwise" in caplog.text


def test_a_record_without_a_start_opens(tmp_path):
    path = train(tmp_path, "run").folder / "run.json"
    record = json.loads(path.read_text())
    del record["start_from"]
    path.write_text(json.dumps(record))
    assert Run(path.parent).record.start_from is None


def test_a_study_starts_from_the_like_trials_of_another(tmp_path):
    write_task(tmp_path, plant("lag"), REGULATOR, **TIMING)

    def write(name, start_from, sweep, seeds=(3,)):
        text = f'task = "task.toml"\nsteps = 500\n{start_from}\n[sweep]\nseeds = {[*seeds]}\n{sweep}'
        (tmp_path / name).write_text(text)
        return tmp_path / name

    def planned(*arguments):
        given = StudyFile(write("other.toml", *arguments, seeds=(3, 4)))
        return list(trials(variants(given), given.seeds, tmp_path / "other"))

    sweep = "settings.discount = [0.9, 0.8]"
    first = fmu_env.study(write("a.toml", "", sweep), out=tmp_path / "a", jobs=1, progress=False)
    sources = [row["run"] for row in first.results]
    found = planned('start_from = "a"', sweep)
    assert [str(trial.start_from) for trial in found[::2]] == sources
    assert "no finished trial of ppo with seed 4" in found[1].error
    assert "several trials of ppo" in planned('start_from = "a"', "")[0].error

    shutil.copytree(sources[1], tmp_path / "ppo-3")
    path = write("b.toml", 'start_from = "{agent}-{seed}"', "")
    (row,) = fmu_env.study(path, out=tmp_path / "b", jobs=1, progress=False).results
    assert Run(row["run"]).record.start_from.folder == str(tmp_path / "ppo-3")
    before = planned('start_from = "ppo-3"', "")[0].folder
    shutil.copytree(sources[0], tmp_path / "ppo-3", dirs_exist_ok=True)
    assert planned('start_from = "ppo-3"', "")[0].folder != before
