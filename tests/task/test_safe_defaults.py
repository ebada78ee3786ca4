"""Settings that would otherwise teach an agent the wrong thing, or start a plant where it cannot run."""

import math
from contextlib import closing

import numpy as np
import pytest

import fmu_env
from fmu_env.envs.problem import Problem
from fmu_env.errors import TaskError

from support.plants import plant
from support.tasks import LAG_BODY, write_task


def extending(folder, task, text):
    path = folder / "task.toml"
    path.write_text(f'extends = "{task}"\n{text}', encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("reward", "grams"),
    [
        ('preset = "fuel"', 100),
        ('preset = "fuel"\nweight = 3\nforfeit = 200', 600),
        ('preset = "fuel"\nweight = "1 + trip.progress"', 100),
        ('preset = "soc-quadratic"\nweight = 7', 100),
        ('a = { preset = "fuel", weight = 2 }\nb = { preset = "soc-deficit" }', 200),
        ('preset = "money"\nfuel_price = 20', 200),
    ],
)
def test_with_a_preset_a_breach_costs_seconds_of_full_power(reward, grams, tmp_path):
    """`grams` is for an engine that burns a gram a second."""
    text = f"vehicle.max_fuel_rate_g = 1\nlimits.soc = {{ min = 0.2, penalty = 20 }}\n[reward]\n{reward}"
    file = Problem.load(extending(tmp_path, "power-split", text)).origin.file
    assert file.limits["soc"].penalty == pytest.approx(grams)


@pytest.mark.parametrize(
    ("penalty", "reward"),
    [(1e6, '"fuel"'), (1, '{ preset = "fuel", forfeit = 0 }'), (0, '"sa-sac-code"'), (1, '{ a = "-1" }')],
)
def test_a_penalty_can_stay_as_it_is(penalty, reward, tmp_path):
    text = f"limits.soc = {{ min = 0.2, penalty = {penalty} }}\nreward = {reward}"
    assert Problem.load(extending(tmp_path, "power-split", text)).origin.file.limits["soc"].penalty == penalty


@pytest.mark.parametrize("preset", ["fuel", "tanh", "power", "money"])
def test_driving_on_earns_more_than_ending_the_episode(preset, tmp_path):
    path = extending(tmp_path, "fuel-cell", f'reward = "{preset}"')
    with closing(fmu_env.make(path, cycle="us06")) as env:
        env.reset(seed=0)
        rewards = np.array([env.step([-0.3])[1] for _ in range(300)])
        penalty = env.task.file.limits["soc"].penalty
    own_penalty = Problem.load("fuel-cell").origin.file.limits["soc"].penalty
    assert own_penalty < -rewards @ 0.99 ** np.arange(300) < penalty


def test_an_action_can_have_a_start_of_its_own(tmp_path):
    body = '[actions]\nu = { min = 0.5, max = 1, start = 0.75 }\n[observations]\ny = "y"\nlast = "prev(u)"'
    with closing(fmu_env.make(write_task(tmp_path, plant("lag"), body, delay=1))) as env:
        assert env.reset(seed=0)[0].tolist() == [0, 0.75]
        assert env.step([1])[0] == pytest.approx([0.75 * (1 - math.exp(-0.1)), 1])
    with pytest.raises(TaskError, match=r"actions\.u\.start: 7 is outside"):
        Problem.load(write_task(tmp_path, plant("lag"), body.replace("0.75", "7"))).task()


def test_a_panel_cannot_hide_the_signals_of_the_figures(tmp_path):
    with pytest.raises(TaskError, match=r"plot\.vehicle"):
        Problem.load(extending(tmp_path, "power-split", '[plot.vehicle]\nspeed = "speed"')).task()


def test_an_ending_without_a_return_does_not_end_every_episode(tmp_path):
    (tmp_path / "forgetful.py").write_text("def done(signals):\n    signals['y'] > 5\n")
    path = write_task(tmp_path, plant("lag"), LAG_BODY + '[endings]\ndone = "forgetful:done"')
    with closing(fmu_env.make(path)) as env, pytest.raises(TaskError, match="returned nothing"):
        env.reset(seed=0)
        env.step([0])
