"""Settings that would otherwise teach an agent the wrong thing, or start a plant where it cannot run."""

import math
from contextlib import closing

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
    ("preset", "unit"), [("fuel", 1), ("soc-deficit", 1), ("power", 43), ("money", 0.13)]
)
def test_a_preset_on_a_built_in_task_gets_the_cost_of_lagging_and_the_usual_discount(preset, unit, tmp_path):
    path = extending(tmp_path, "parallel-hev", f'reward = "{preset}"')
    with closing(fmu_env.make(path, cycle="us06", flat=True, record=["cycle.speed - speed"])) as env:
        env.reset(seed=0)
        infos = [env.step([-1, 1, -1])[-1] for _ in range(25)]
        assert "discount" not in env.task.file.agents["ppo"]
    info = min(infos, key=lambda info: info["reward_terms"]["lag"])
    lag = info["signals"]["cycle.speed - speed"]
    assert lag > 0.3 and info["reward_terms"]["lag"] == pytest.approx(-2 * unit * (lag - 0.3))


def test_a_discount_of_the_users_own_stays(tmp_path):
    path = extending(tmp_path, "power-split", 'reward = "fuel"\nagents.ppo.discount = 0.92')
    assert Problem.load(path).file.agents["ppo"]["discount"] == 0.92


@pytest.mark.parametrize(("action", "first"), [("min = 0.5, max = 1", 0.5), ("values = [-1, 0.75]", 0.75)])
def test_the_first_value_of_an_action_is_inside_its_range(tmp_path, action, first):
    body = f'[actions]\nu = {{ {action} }}\n[observations]\ny = "y"\nlast = "prev(u)"'
    with closing(fmu_env.make(write_task(tmp_path, plant("lag"), body, delay=1), flat=True)) as env:
        assert env.reset(seed=0)[0].tolist() == [0, first]
        assert env.step([1])[0][0] == pytest.approx(first * (1 - math.exp(-0.1)))


@pytest.mark.parametrize("interface", ["me", "cs"])
def test_a_tunable_parameter_can_be_an_action_and_a_fixed_one_cannot(tmp_path, interface):
    body = "[actions]\nboost = { min = 0, max = 2 }\n[inputs]\nu = 1\n[observations]\ny = 'y'"
    with closing(fmu_env.make(write_task(tmp_path, plant("tunable"), body, interface=interface))) as env:
        env.reset()
        assert [env.step([1])[0] for _ in range(20)][-1] == pytest.approx(2 * (1 - math.exp(-2)), rel=1e-4)
    with pytest.raises(TaskError, match="'gain' is fixed"):
        fmu_env.make(write_task(tmp_path, plant("tunable"), body.replace("boost", "gain")))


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
