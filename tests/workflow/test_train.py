"""Run folders: repeatable, resumable, never overwritten, and complete in themselves."""

import csv
import pickle
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch

import fmu_env
from fmu_env.controllers.rl.ppo import Ppo
from fmu_env.runs.folders import claimed

from support.control import REGULATOR, TIMING, TINY
from support.plants import plant
from support.tasks import write_task

SMALL = {agent: {"steps": 400, "settings": settings} for agent, settings in TINY.items()}


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path, plant("lag"), REGULATOR, **TIMING)


def train(task, out, agent="ppo", **options):
    return fmu_env.train(task, agent, out=task.parent / out, progress=False, **SMALL[agent] | options)


def logged_steps(folder):
    with (folder / "metrics.csv").open() as file:
        return [int(row["steps"]) for row in csv.DictReader(file)]


@pytest.mark.parametrize("agent", ["ppo", "sac"])
def test_the_seed_decides_the_run(task, agent):
    state = torch.get_rng_state()
    runs = [train(task, name, agent, seed=seed) for name, seed in (("a", 1), ("b", 1), ("c", 2))]
    first, again, other = ((run.folder / "policy.onnx").read_bytes() for run in runs)
    assert first == again != other
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("agent", ["ppo", "dyna-q"])
def test_a_finished_run_goes_on_to_a_larger_budget(task, agent):
    before = logged_steps(train(task, "run", agent).folder)
    run = train(task, "run", agent, steps=2 * before[-1], resume=True)
    after = logged_steps(run.folder)
    assert after[: len(before)] == before and after[-1] >= 2 * before[-1] and run.record.finished


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_resumes_from_its_checkpoint(task, stop):
    folder = task.parent / "run"
    command = [sys.executable, "-m", "fmu_env", "train", task, "--out", folder]
    with subprocess.Popen([*command, "--steps", "1000000000"], stderr=subprocess.PIPE, text=True) as process:
        while not (folder / "metrics.csv").exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(stop)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode != 0 and not fmu_env.Run(folder).record.finished
    before = logged_steps(folder)
    assert fmu_env.evaluate(folder)[0]["controller"] == "ppo"
    fmu_env.train(task, out=folder, resume=True, steps=before[-1] + 20_000, progress=False)
    after = logged_steps(folder)
    assert after[: len(before)] == before and after[-1] >= before[-1] + 20_000


def test_an_agent_can_end_its_training_early_or_give_up(task, monkeypatch):
    improve = Ppo.improve

    def converge(agent, progress):
        agent.done = agent.steps > 0
        return improve(agent, progress)

    def give_up(agent, progress):
        if agent.steps > 1_000:
            raise fmu_env.RunError("It did not converge.")
        return improve(agent, progress)

    monkeypatch.setattr(Ppo, "improve", converge)
    run = train(task, "early", steps=10**9)
    assert run.record.finished and run.agent().done and len(logged_steps(run.folder)) == 2
    monkeypatch.setattr(Ppo, "improve", give_up)
    with pytest.raises(fmu_env.RunError, match="did not converge"):
        train(task, "late", steps=10**9)
    run = fmu_env.Run(task.parent / "late")
    assert not run.record.finished and run.agent().steps == logged_steps(run.folder)[-1] > 1_000


def test_a_reference_has_no_policy(task, monkeypatch):
    monkeypatch.setattr(Ppo, "deployable", False)
    run = train(task, "run")
    assert run.record.finished and not (run.folder / "policy.onnx").exists()
    with pytest.raises(fmu_env.RunError, match="only evaluates"):
        run.graph()


def test_tensorboard_gets_the_metrics(task):
    accumulator = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    run = train(task, "run", steps=1_000, settings={"tensorboard": True})
    events = accumulator.EventAccumulator(str(run.folder / "tensorboard")).Reload()
    assert [event.step for event in events.Scalars("return")] == logged_steps(run.folder)


def test_a_missing_device_is_refused(task):
    with pytest.raises(fmu_env.RunError, match="The device 'cuda:99' cannot be used"):
        train(task, "run", settings={"device": "cuda:99"})
    assert not (task.parent / "run").exists()


def test_an_agent_gets_a_conversion_and_the_tasks_discount(task, caplog):
    task.write_text(task.read_text() + "[agents.ppo]\ndiscount = 0.5\nlearning_rate = 0.5")
    run = train(task, "run", "dqn")
    assert "dqn cannot take the task's actions, so it gets the conversion grid, with 11 points" in caplog.text
    assert '[conversion]\nkind = [\n    "grid",\n]\npoints = 11' in (run.folder / "task.toml").read_text()
    assert (run.record.settings["discount"], run.record.settings["learning_rate"]) == (0.5, 1e-3)


@pytest.mark.parametrize(
    ("agent", "table", "message"),
    [
        ("dqn", "kind = 'argmax'", "conversion: this agent takes discrete actions"),
        ("dqn", "kind = 'split'", "conversion: in a split, the first agent must take continuous actions"),
        ("sac", "kind = 'split'\nagent = 'td3'", "conversion.agent: name an agent that learns discrete"),
        ("sac", "kind = 'split'\nagent = 'dqm'", "conversion.agent: .* Did you mean 'dqn'"),
    ],
)
def test_a_conversion_that_contradicts_the_agent_is_refused(tmp_path, agent, table, message):
    body = REGULATOR.replace("[actions]", "[actions]\nenabled = {}") + f"[conversion]\n{table}"
    with pytest.raises(fmu_env.TaskError, match=message):
        train(write_task(tmp_path, plant("typed"), body), "run", agent)


def test_minutes_end_a_run(task):
    assert train(task, "run", steps=10**9, minutes=0.005).record.finished


def test_nothing_is_overwritten(task, monkeypatch):
    run = train(task, "run")
    policy = (run.folder / "policy.onnx").read_bytes()
    with pytest.raises(fmu_env.RunError, match="already holds a run"):
        train(task, "run", seed=1)
    with pytest.raises(fmu_env.RunError, match="ppo with seed 0"):
        train(task, "run", seed=1, resume=True)
    with pytest.raises(fmu_env.RunError, match="another value for 'epochs'"):
        train(task, "run", resume=True, settings={"epochs": 1})
    with pytest.raises(fmu_env.RunError, match="holds other files"):
        train(task, ".", resume=True)
    with claimed(run.folder, resume=True), pytest.raises(fmu_env.RunError, match="Another training"):
        train(task, "run", resume=True)
    task.write_text(task.read_text().replace("0.5", "0.6"))
    with pytest.raises(fmu_env.RunError, match="have changed"):
        train(task, "run", resume=True)
    train(run.folder, "run", resume=True)
    assert (run.folder / "policy.onnx").read_bytes() == policy and task.exists()

    monkeypatch.chdir(task.parent)
    folders = [fmu_env.train(task, steps=1, progress=False).folder.as_posix() for _ in range(2)]
    assert folders == ["runs/task-ppo", "runs/task-ppo-2"]


def test_a_mistake_leaves_no_folder(task):
    with pytest.raises(fmu_env.TaskError, match=r"'discont' is unknown\. Did you mean 'discount'"):
        train(task, "runs/new", settings={"discont": 0.9})
    assert not (task.parent / "runs").exists()


def test_a_run_needs_none_of_the_files_that_it_was_made_from(tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    shutil.copy(plant("lag"), source / "Lag.fmu")
    (source / "monday.csv").write_text("time;speed\n0;0\n2;36,0\n5;0\n")
    body = REGULATOR + "pace = '-cycle.speed'\n[scenario]\ncycle = 'monday.csv'\nspeed_unit = 'km/h'"
    run = train(write_task(source, "Lag.fmu", body, **TIMING), "run")
    before = fmu_env.evaluate(run)
    moved = run.folder.rename(tmp_path / "moved")
    shutil.rmtree(source)
    assert fmu_env.evaluate(moved) == before
    assert before[0]["cycle"] == "monday" and before[0]["return"] == pytest.approx(-125, abs=3)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("A checkpoint ran code.",)


def test_damaged_and_foreign_runs_are_refused(task):
    run = train(task, "run")
    (run.folder / "checkpoint.pt").write_bytes(pickle.dumps(Trap(), protocol=2))
    with pytest.raises(fmu_env.RunError, match=r"checkpoint\.pt is damaged"):
        run.policy()
    run.update(format=99)
    with pytest.raises(fmu_env.RunError, match="needs a newer fmu-env"):
        fmu_env.Run(run.folder)
