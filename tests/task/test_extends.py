"""A task file over another of the user's own."""

import shutil

import pytest

import fmu_env
from fmu_env.errors import TaskError

from support.plants import plant
from support.tasks import write_task


def test_a_chain_finds_each_file_beside_the_one_that_names_it(tmp_path):
    for name in ("base", "middle"):
        (tmp_path / name).mkdir()
    shutil.copy(plant("lag"), tmp_path / "base/Lag.fmu")
    write_task(tmp_path / "base", "Lag.fmu")
    (tmp_path / "middle/trip.csv").write_text("time,speed (m/s)\n0,4\n9,4\n")
    (tmp_path / "middle/terms.py").write_text("def mine(signals): return 5")
    middle = 'extends = "../base/task.toml"\nscenario.cycle = "trip.csv"\nreward.mine = "terms:mine"'
    (tmp_path / "middle/task.toml").write_text(middle)
    top = 'extends = "middle/task.toml"\nplant.step = 0.5\nobservations.v = "cycle.speed"'
    (tmp_path / "top.toml").write_text(top)
    with fmu_env.make(tmp_path / "top.toml") as env:
        env.reset(seed=0)
        observation, reward, _, _, info = env.step([0.0])
    assert (len(observation), observation[1], reward, info["time"]) == (2, 4, 5, 0.5)


def test_a_circle_and_a_missing_file_are_named(tmp_path):
    for name, base in ("ab", "bc", "cb"):
        (tmp_path / f"{name}.toml").write_text(f'extends = "{base}.toml"')
    with pytest.raises(TaskError, match=r"circle: a.toml -> b.toml -> c.toml -> b.toml"):
        fmu_env.make(tmp_path / "a.toml")
    (tmp_path / "c.toml").unlink()
    with pytest.raises(TaskError, match=r"b.toml: extends: there is no built-in task or file 'c.toml'"):
        fmu_env.make(tmp_path / "a.toml")
