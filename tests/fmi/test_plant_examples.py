"""The examples that train, each at a small budget."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from support.plants import plant
from support.tasks import write_task

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


@pytest.mark.skipif(sys.platform != "linux", reason="the FMU has only a Linux binary")
def test_training_on_a_third_party_fmu_takes_energy_out_of_it(run_example):
    printed = run_example("third_party_plant.py", "--steps", 10_000)
    trained, uncontrolled = map(float, re.search(r"Return: (\S+) trained, (\S+)", printed).groups())
    assert "fault" not in printed and uncontrolled / 2 < trained < 0


def test_stable_baselines_learns_to_hold_a_lag(run_example, tmp_path):
    task = write_task(tmp_path, plant("lag", "cs"))
    printed = run_example("stable_baselines3_ppo.py", task, "--steps", 8_000, "--envs", 8)
    best = -(np.maximum(np.exp(-np.arange(1, 21) / 10) - 0.5, 0) ** 2).sum()
    assert 3 * best < float(re.search(r"Return: (\S+)", printed)[1]) < best + 1e-3
    assert {path.name for path in (tmp_path / "runs/sb3").iterdir()} == {"model.zip", "vec_normalize.pkl"}
