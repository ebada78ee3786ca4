"""A plant's failure costs its episode, or those of its worker, and nothing outlives a run."""

import os
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
import torch

import fmu_env
from fmu_env import PlantError
from fmu_env.controllers.rl.common.collector import Collector
from fmu_env.envs.failure_watch import FailureWatch
from fmu_env.fmi import pool

from support.plant_runs import (
    ABORT,
    CRASH,
    END,
    ERROR,
    FAULT_BODY,
    HANG,
    NAN,
    assert_converged,
    commands,
    episode,
    lag,
    opened,
    with_fault,
    with_parameters,
)
from support.plants import plant
from support.tasks import write_task

pytestmark = pytest.mark.usefixtures("real_workers")

CAUSES = {
    CRASH: "SIGSEGV",
    ABORT: "SIGABRT",
    HANG: "hung for over 1 s",
    ERROR: "valve 7 is stuck at 2.5 bar (inlet)",
    NAN: "'y' became nan",
}


def faulty_task(folder, interface="cs"):
    return write_task(folder, plant("faulty", interface), FAULT_BODY, timeout=1)


@pytest.mark.parametrize(("interface", "fault"), [*(("cs", fault) for fault in CAUSES), ("me", ERROR)])
def test_a_failure_costs_only_its_episode_or_its_worker(interface, fault, tmp_path, caplog):
    task = faulty_task(tmp_path, interface)
    with opened(task, 4, workers=2, autoreset_mode="SameStep") as envs:
        envs.reset()
        before = envs.step(with_fault(0.5, [0] * 4))[0]
        _, rewards, terminated, truncated, info = envs.step(with_fault(0.5, [0, fault, 0, 0]))
        lost = np.array([fault in (CRASH, ABORT, HANG), True, False, False])
        np.testing.assert_array_equal(info["_failure"], lost)
        np.testing.assert_array_equal(truncated, lost)
        assert not terminated.any() and not rewards[lost].any()
        assert info["final_obs"][1] == before[1]
        for part in (CAUSES[fault], "t = 0.1 s", "u = 0.5", f"fault = {fault}"):
            assert part in info["failure"][1] and part in caplog.text

        path = lag(np.full((3, 1), 0.5))
        after = envs.step(with_fault(0.5, [0] * 4))[0][:, 0]
        np.testing.assert_allclose(after, np.where(lost, path[0], path[2]), rtol=1e-5)


def test_a_single_environment_raises_unless_it_is_isolated(tmp_path):
    with opened(faulty_task(tmp_path)) as env:
        env.reset()
        with pytest.raises(PlantError, match="valve 7"):
            env.step(with_fault(1, ERROR)[0])
        assert episode(env, with_fault([1, 1], 0)) == pytest.approx(lag(np.ones((2, 1))))
    with opened(faulty_task(tmp_path), isolate=True) as env:
        env.reset()
        *_, truncated, info = env.step(with_fault(1, CRASH)[0])
        assert truncated and "SIGSEGV" in info["failure"]
        assert episode(env, with_fault([1, 1], 0)) == pytest.approx(lag(np.ones((2, 1))))


@pytest.mark.parametrize("interface", ["me", "cs"])
def test_a_plant_that_ends_the_run_has_not_failed(interface, tmp_path):
    with opened(faulty_task(tmp_path, interface), 2, workers=0) as envs:
        envs.reset()
        _, _, terminated, truncated, info = envs.step(with_fault(1, [END, 0]))
        assert terminated.tolist() == [True, False] and not truncated.any() and "failure" not in info
        envs.step(with_fault(1, [0, 0]))
        assert envs.step(with_fault(1, [0, 0]))[0][:, 0] == pytest.approx(lag(np.ones((3, 1)))[[0, 2]])


def test_what_a_plant_prints_as_it_fails_is_reported(tmp_path):
    with opened(write_task(tmp_path, plant("fragile"), with_parameters(lowest_u=-0.6)), isolate=True) as env:
        env.reset()
        assert "the tank is empty" in env.step([-1])[4]["failure"]


def test_a_crash_at_the_start_redraws_only_its_own_episode(tmp_path):
    def starts(name, **parameters):
        body = with_parameters(x0="{ uniform = [0, 1] }", **parameters)
        with opened(write_task(tmp_path, plant(name, "cs"), body, substep=0.1), 8, workers=1) as envs:
            return envs.reset(seed=0)[0][:, 0]

    drawn, started = starts("lag"), starts("fragile", highest_x0=0.9)
    assert 0 < (drawn > 0.9).sum() < 4 and started.max() <= 0.9
    np.testing.assert_array_equal(started[drawn <= 0.9], drawn[drawn <= 0.9])


def test_a_leaking_worker_is_replaced_without_changing_a_result(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "URGENT_LEAK_BYTES", 30_000_000)
    monkeypatch.setattr(pool, "MEMORY_CHECK_PERIOD", 0)
    u, workers, largest = commands(400, 2), set(), 0
    others = set(psutil.Process().children())
    with opened(write_task(tmp_path, plant("leaky", "cs"), duration=100), 2, workers=1) as envs:
        envs.reset()
        (first,) = (child.memory_info().rss for child in set(psutil.Process().children()) - others)
        found = []
        # The first row starts anew at every fourth step. The second runs on through its worker's retirement.
        for tick, actions in enumerate(u):
            if tick % 4 == 0:
                envs.reset(options={"reset_mask": np.array([True, tick % 100 == 0])})
            *_, info = envs.step(actions)
            assert "failure" not in info
            found.append(info["signals"]["y"])
            workers |= (children := set(psutil.Process().children()) - others)
            largest = max(largest, *(child.memory_info().rss for child in children))
    assert len(workers) >= 3 and largest < first + 50_000_000
    for row, length in enumerate((4, 100)):
        exact = np.concatenate([lag(part) for part in u[:, row].reshape(-1, length, 1)])
        np.testing.assert_allclose(np.array(found)[:, row], exact, atol=1e-12)


def test_a_chatty_plant_keeps_terminal_and_folder_clean(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    task, u = write_task(tmp_path, plant("chatty", "cs")), commands(20, 2)
    with opened(task, 2, workers=1) as envs:
        assert_converged(episode(envs, u), lag(u))
    assert capfd.readouterr() == ("", "") and list(tmp_path.iterdir()) == [task]


@pytest.mark.parametrize("ending", ["close", "exit", "kill", "kill while it hangs"])
def test_nothing_outlives_a_run(ending, tmp_path):
    task, scratch = write_task(tmp_path, plant("faulty", "cs"), FAULT_BODY), tmp_path / "scratch"
    scratch.mkdir()
    script = f"""
import fmu_env
envs = fmu_env.make_vec({str(task)!r}, 2, workers=2)
envs.reset()
print("ready", flush=True)
order = input()
if order == "close":
    envs.close()
    print("closed", flush=True)
    input()
elif order == "kill while it hangs":
    envs.step([[0, 0], [0, 0]])
elif order == "kill":
    input()
"""
    environment = os.environ | {"TMPDIR": str(scratch)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], env=environment, **pipes) as parent:
        try:
            assert parent.stdout.readline() == "ready\n"
            workers = psutil.Process(parent.pid).children(recursive=True)
            assert len(workers) >= 2 and any(scratch.iterdir())
            print(ending, file=parent.stdin, flush=True)
            if ending == "close":
                assert parent.stdout.readline() == "closed\n"
            elif ending == "exit":
                assert parent.wait(120) == 0
            else:
                time.sleep(0.3)
                parent.kill()
            deadline = time.monotonic() + (120 if "kill" in ending else 0)
            while any(map(alive, workers)) and time.monotonic() < deadline:
                time.sleep(0.05)
            assert not any(map(alive, workers)) and not any(scratch.iterdir())
        finally:
            parent.kill()


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_learners_are_told_which_step_is_broken(tmp_path):
    envs = []

    def make_envs(num_envs, **options):
        envs.append(fmu_env.make_vec(faulty_task(tmp_path), num_envs, workers=0, **options))
        return envs[0]

    step = Collector(make_envs, 3, seed=0, discount=0.99).step(torch.tensor(with_fault(1, [0, NAN, END])))
    envs[0].close()
    assert step.valid.tolist() == [True, False, True] and step.over.tolist() == [False, True, True]
    assert step.next_observations.isfinite().all() and step.rewards.isfinite().all()


def test_training_stops_when_failures_persist(tmp_path):
    body = with_parameters(lowest_u="{ choice = [-1e9] }").replace("[parameters]", "[training.parameters]")
    task = write_task(tmp_path, plant("fragile"), body.replace("-1e9", "2"), substep=0.1)
    with pytest.raises(PlantError, match=r"(?s)Training stopped: the plant failed.*the tank is empty"):
        fmu_env.train(task, steps=20_000, out=tmp_path / "run", progress=False)


def test_rare_failures_among_many_long_episodes_do_not_stop_training():
    watch, rows = FailureWatch(), np.arange(256)
    reports = np.full(256, "a failure", dtype=object)
    for row in range(100):
        watch.see(rows == row, {"_failure": rows == row, "failure": reports})
    assert watch.lost_episodes == 100
    with pytest.raises(PlantError, match="Training stopped"):
        for _ in range(3):
            watch.see(rows >= 0, {"_failure": rows >= 0, "failure": reports})
