"""A run holds the user's Python, and notices every change that matters."""

import shutil
import sys
from pathlib import Path

import pytest

import fmu_env
from fmu_env.errors import RunError, TaskError

from support.control import REGULATOR, TIMING, cost_over_optimum
from support.plants import plant
from support.tasks import write_task

EXAMPLE = Path(__file__).parents[2] / "examples/own_agent/cross_entropy.py"
TERMS = """
from pathlib import Path
import helper

def bonus(signals):
    return helper.SCALE * float(Path(__file__).with_name("weight.txt").read_text())
"""


def task_with_term(folder, scale=2, more=""):
    folder.mkdir(exist_ok=True)
    (folder / "terms.py").write_text(TERMS)
    (folder / "helper.py").write_text(f"SCALE = {scale}")
    (folder / "weight.txt").write_text("3")
    return write_task(folder, plant("lag"), f'{REGULATOR}    bonus = "terms:bonus"\n{more}', **TIMING)


def train(task, out, steps=400, **options):
    return fmu_env.train(task, steps=steps, out=out, progress=False, **options)


def bonus(env):
    env.reset(seed=0)
    return env.step([0.0])[4]["reward_terms"]["bonus"]


def test_a_copied_run_needs_nothing_of_its_tasks_folder(tmp_path):
    run = train(task_with_term(tmp_path / "task"), tmp_path / "run")
    before = fmu_env.evaluate(run, report=False)
    copy = shutil.move(run.folder, tmp_path / "elsewhere")
    shutil.rmtree(tmp_path / "task")
    assert fmu_env.evaluate(copy, report=False) == before and before[0]["return"] > 100
    assert train(copy, copy, steps=2_000, resume=True).checkpoint()["agent"]["steps"] >= 2_000
    assert fmu_env.export_controller(copy, "pythonfmu")["pythonfmu"].is_file()

    (copy / "code/helper.py").write_text("SCALE = 5")
    with pytest.raises(RunError, match=r"helper\.py .* is not what this run was trained on"):
        fmu_env.evaluate(copy)


def test_two_tasks_never_share_a_module(tmp_path):
    tasks = [task_with_term(tmp_path / str(scale), scale) for scale in (2, 5)]
    with fmu_env.make(tasks[0]) as first, fmu_env.make(tasks[1]) as second:
        assert [bonus(first), bonus(second), bonus(first)] == [6, 15, 6]
    assert not {"terms", "helper"} & sys.modules.keys()


def test_resuming_names_what_has_changed(tmp_path):
    folder, out = tmp_path / "task", tmp_path / "run"
    train(task_with_term(folder), out)
    changes = {
        r"helper\.py": {"scale": 7},
        r"agents\.ppo\.clip": {"more": "    [agents.ppo]\n    clip = 0.1"},
        r"reward\.more": {"more": '    more = "y"'},
    }
    for name, change in changes.items():
        with pytest.raises(RunError, match=f"have changed .* in {name}"):
            train(task_with_term(folder, **change), out, 800, resume=True)
    harmless = "    [metrics]\n    seconds = { sum = 'dt' }\n    [agents.sac]\n    batch = 8"
    run = train(task_with_term(folder, more=harmless), out, 800, resume=True)
    assert fmu_env.evaluate(run, report=False)[0]["seconds"] == pytest.approx(TIMING["duration"])


def test_the_example_agent_learns_resumes_and_exports_without_its_file(tmp_path):
    task = write_task(tmp_path, plant("lag"), REGULATOR, **TIMING)
    module = Path(shutil.copy(EXAMPLE, tmp_path))
    run = train(task, tmp_path / "run", 2_000, agent="cross_entropy:CrossEntropy")
    module.unlink()
    run = train(run.folder, run.folder, 20_000, resume=True)
    assert cost_over_optimum(run) < 1.05
    (figures,) = fmu_env.evaluate(run, report=False)
    fmu = fmu_env.export_controller(run, "native", platforms=["host"])["native"]
    assert fmu_env.cosim(task, fmu)[0]["return"] == pytest.approx(figures["return"], rel=1e-5)
    assert figures["controller"] == "CrossEntropy" and len(EXAMPLE.read_text().splitlines()) < 100


def test_a_study_trains_a_users_agent(tmp_path):
    write_task(tmp_path, plant("lag"), REGULATOR, **TIMING)
    shutil.copy(EXAMPLE, tmp_path)
    study = 'task = "task.toml"\nagent = "cross_entropy:CrossEntropy"\nsteps = 400\nsweep.seeds = 1'
    (tmp_path / "study.toml").write_text(study)
    done = fmu_env.study(tmp_path / "study.toml", out=tmp_path / "out", progress=False)
    assert not done.failures and Path(done.results[0]["run"], "code/cross_entropy.py").is_file()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nowhere:Agent", "cannot be loaded: No module named 'nowhere'"),
        ("pathlib:Path", "no subclass of fmu_env.Agent"),
        ("fmu_env:Agent", "lacks these methods: connect, improve"),
    ],
)
def test_a_class_that_is_no_agent(tmp_path, name, message):
    with pytest.raises(TaskError, match=message):
        train(write_task(tmp_path, plant("lag")), tmp_path / "run", agent=name)
