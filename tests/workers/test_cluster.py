"""Trainings and studies on a cluster of two nodes, against the same work on this machine."""

import _thread
import logging
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import ModuleType

import numpy as np
import pytest
import torch

import fmu_env
from fmu_env.fmi.pool import workers_on
from fmu_env.fmi.spread import Spread
from fmu_env.report.training_curves import read_metrics
from fmu_env.runs.run import Run
from fmu_env.studies import cluster as study_cluster
from fmu_env.workers import ray_hosts
from fmu_env.workers.ray_actor import ClusterError
from fmu_env.workers.ray_connection import connected

from support.control import REGULATOR, TIMING
from support.plants import plant
from support.ray_cluster import ACCESS, QUIET, LocalCluster, wait_for
from support.tasks import write_task

SETTINGS = {"hidden": [8], "num_envs": 4, "rollout": 8}
FOLLOWER = """
    [scenario]
    cycle = "learn.csv"
    [actions]
    u = { min = -1, max = 1 }
    [observations]
    error = "y - cycle.goal"
    [reward]
    error = "-(y - cycle.goal)**2"
    effort = "terms:effort"
"""
TERMS = """
import os, pathlib, time
from weights import EFFORT

calls = 0

def effort(signals):
    global calls
    calls += 1
    shared, node = os.environ.get("NODE_SHARED"), os.environ.get("NODE_NAME")
    if node and calls == 30 and pathlib.Path(shared, f"stall-{node}").exists():
        pathlib.Path(shared, "stalled").touch()
        time.sleep(600)
    return -EFFORT * signals["u"] ** 2
"""
WEIGHTS = """
import os, pathlib

EFFORT = 0.25
try:
    pathlib.Path({task!r}).read_bytes()
except PermissionError:
    pass
else:
    assert "NODE_NAME" not in os.environ, "a node can read the caller's files"
"""
STUDY = """
task = "task.toml"
steps = 320
start_from = "source"
settings = {{ hidden = [8], num_envs = 4, rollout = 8 }}
sweep.seeds = {seeds}
evaluate.cycles = ["exam.csv"]
"""


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (ACCESS | QUIET).items():
            patch.setenv(name, value)
        pytest.importorskip("ray")
        with closing(LocalCluster(hidden=tmp_path_factory.getbasetemp())) as cluster:
            yield cluster


@pytest.fixture
def cluster(nodes):
    """With both nodes up and free."""
    nodes.start("second")
    with connected(nodes.address) as connection:
        wait_for(lambda: connection.cpus() == connection.free_cpus() == 2)
    return nodes


def own_task(folder, fmu, body, **keys):
    return write_task(folder, shutil.copy(plant(fmu), folder), body, **keys)


def test_a_training_equals_the_local_one_and_outlives_a_node(cluster, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(Run, "write_policy", lambda run: None)
    task = own_task(tmp_path, "lag", REGULATOR, **TIMING)
    options = {"seed": 5, "steps": 640, "settings": SETTINGS, "progress": False}
    here = fmu_env.train(task, out=tmp_path / "here", **options)
    there = fmu_env.train(task, out=tmp_path / "there", ray=cluster.address, **options)
    wait_for(lambda: not cluster.workers())
    torch.testing.assert_close(there.checkpoint()["agent"], here.checkpoint()["agent"], rtol=0, atol=0)

    save = Run.save_checkpoint

    def save_and_kill(run, state):
        save(run, state)
        if len(state["metrics"]) == 1:
            assert len(cluster.workers()) == 2
            cluster.kill("second")

    with connected(cluster.address) as connection:
        wait_for(lambda: connection.free_cpus() == 2)
        monkeypatch.setattr(Run, "save_checkpoint", save_and_kill)
        run = fmu_env.train(task, out=tmp_path / "cut", ray="auto", **options)
    metrics = read_metrics(run.folder)
    assert run.record.finished and metrics["lost_episodes"][[0, -1]].tolist() == [0, 2]
    assert "its node of the cluster was lost" in caplog.text


def test_a_plant_that_crashes_or_hangs_is_supervised_as_here(cluster, tmp_path, caplog):
    caplog.set_level(logging.ERROR)
    body = '[actions]\nu = { min = -1, max = 1 }\nfault = { values = [0, 1, 3, 4] }\n[observations]\ny = "y"'
    task = own_task(tmp_path, "faulty", body, timeout=1)
    faults = [
        [0, 0, 0, 0],
        [0, 1, 0, 0],
        [0, 0, 0, 0],
        [0, 0, 2, 0],
        [0, 0, 0, 0],
        [3, 0, 0, 0],
        [0, 0, 0, 0],
    ]

    def history(**options):
        with closing(fmu_env.make_vec(task, 4, autoreset_mode="SameStep", **options)) as envs:
            envs.reset(seed=0)
            steps = [envs.step({"continuous": np.ones((4, 1)), "discrete": each}) for each in faults]
        return [(step[0].tolist(), step[3].tolist(), [*step[4].get("failure", ())]) for step in steps]

    here = history(workers=2)
    with connected(cluster.address) as connection:
        with workers_on(spread := Spread(connection, tmp_path / "faulty.fmu")):
            assert history() == here
        assert spread.hosts_started == 2
    assert all(cause in str(here) for cause in ("SIGSEGV", "hung for over 1 s", "valve 7 is stuck"))


def test_a_study_equals_the_local_one_after_a_lost_node_and_goes_on_after_a_stop(
    cluster, tmp_path, monkeypatch, caplog
):
    task = own_task(tmp_path, "lag", FOLLOWER, step=0.2, duration=None)
    texts = {"learn.csv": "time,goal\n0,0\n4,0.8\n", "exam.csv": "time,goal\n0,0.5\n3,-0.5\n"}
    for name, text in (texts | {"terms.py": TERMS, "weights.py": WEIGHTS.format(task=str(task))}).items():
        (tmp_path / name).write_text(text)
    options = {"steps": 320, "settings": SETTINGS, "progress": False}
    with monkeypatch.context() as patch:
        patch.setattr(Run, "write_policy", lambda run: None)
        source = fmu_env.train(task, seed=9, out=tmp_path / "source", **options)

    def study(seeds):
        (tmp_path / "study.toml").write_text(STUDY.format(seeds=seeds))
        return fmu_env.study(
            tmp_path / "study.toml", out=tmp_path / "out", ray=cluster.address, progress=False
        )

    store, has_stopped = study_cluster._store, threading.Event()

    def store_and_stop(files, run):
        store(files, run)
        if "run/metrics.csv" in files and not has_stopped.is_set():
            has_stopped.set()
            _thread.interrupt_main()

    for node in ("head", "second"):
        (cluster.folder / f"stall-{node}").touch()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(study_cluster, "FETCH_SECONDS", 0)
        patch.setattr(study_cluster, "_store", store_and_stop)
        study([2])
    wait_for(lambda: not cluster.workers())
    stopped = Run(next(tmp_path.glob("out/trials/*/seed-2-*")))
    before_stop = stopped.checkpoint()["metrics"][0]["seconds"]
    assert not stopped.record.finished

    def kill_when_stalled():
        wait_for((cluster.folder / "stalled").exists, 300)
        cluster.kill("second")

    for name in ("stall-head", "stalled"):
        (cluster.folder / name).unlink(missing_ok=True)
    with ThreadPoolExecutor() as thread:
        killing = thread.submit(kill_when_stalled)
        done = study([0, 1, 2])
    killing.result()
    assert not done.failures and caplog.text.count("its node was lost") == 1
    assert read_metrics(stopped.folder)["seconds"][0] == pytest.approx(before_stop, rel=1e-5)
    for seed, row in enumerate(done.results[:2]):
        here = fmu_env.train(task, seed=seed, start_from=source, out=tmp_path / f"here-{seed}", **options)
        (figures,) = fmu_env.evaluate(here, [tmp_path / "exam.csv"], report=False)
        there = Run(row["run"])
        assert figures.items() <= row.items() and there.record == here.record
        torch.testing.assert_close(there.checkpoint()["agent"], here.checkpoint()["agent"], rtol=0, atol=0)
        assert fmu_env.evaluate(there, [tmp_path / "exam.csv"], report=False) == [figures]


def test_a_node_with_another_fmu_env_or_none_is_refused(nodes, tmp_path, monkeypatch):
    task = own_task(tmp_path, "lag", REGULATOR, **TIMING)
    (tmp_path / "study.toml").write_text('task = "task.toml"\nsweep.seeds = 1')
    monkeypatch.setattr(ray_hosts, "installation", lambda: "fmu-env 0.0.1")
    with pytest.raises(ClusterError, match=r"has fmu-env \d.*, and this is fmu-env 0\.0\.1"):
        fmu_env.study(tmp_path / "study.toml", out=tmp_path / "out", ray=nodes.address, progress=False)

    absent = ModuleType("absent")
    absent.Resident = type("Resident", (ray_hosts.Resident,), {"__module__": "absent"})
    monkeypatch.setitem(sys.modules, "absent", absent)
    monkeypatch.setattr(ray_hosts, "Resident", absent.Resident)
    with pytest.raises(ClusterError, match=r"Install it there.*No module named 'absent'"):
        fmu_env.train(task, out=tmp_path / "run", ray=nodes.address, settings={"num_envs": 1}, progress=False)
