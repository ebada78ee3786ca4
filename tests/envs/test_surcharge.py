"""Breaking a limit never pays, whatever the reward, and the returns that are reported stay the task's own."""

from contextlib import closing

import numpy as np
import pytest
from stable_baselines3 import PPO

import fmu_env
from fmu_env.envs.problem import Problem

from support.plant_runs import run_plants_here
from support.plants import plant
from support.tasks import write_task

# The best is to run up to the limit and to stay there. Without a surcharge, it is to run through it.
EAGER = "-1 - (y - 0.7)**2"


def limited(folder, reward=EAGER, limit="max = 0.6"):
    body = (
        f"[actions]\nu = {{}}\n[observations]\ny = 'y'\n[reward]\nr = '{reward}'\n[limits]\ny = {{ {limit} }}"
    )
    return write_task(folder, plant("lag"), body, step=0.25, duration=10)


def played(env, u):
    env.reset(seed=0)
    steps = [env.step([u])]
    while not any(steps[-1][2:4]):
        steps.append(env.step([u]))
    return np.array([step[1] for step in steps]), steps[-1][-1]


@pytest.mark.parametrize("discount", [None, 0.9, 1])
@pytest.mark.parametrize(
    "reward", [EAGER, "-1", "-1e-6 * exp(time / 3)", "1e4 * (y > 0.6)", "-50 * last_step * (time > 9)", "u"]
)
def test_a_breach_is_worse_than_going_on(tmp_path, reward, discount):
    with closing(fmu_env.make(limited(tmp_path, reward), discount=discount)) as env:
        (rewards, info), (kept, _) = played(env, 1), played(env, 0.55)
    tick, weights = len(rewards) - 1, (discount or 1) ** np.arange(40)
    assert info["limit_violations"] == 1 and len(kept) == 40
    assert rewards[tick] <= kept[tick:] @ weights[: 40 - tick]
    assert rewards[tick] == pytest.approx(info["reward_terms"]["r"] + info["limit_surcharge"])


@pytest.mark.parametrize("limit", ["max = 0.6, penalty = 1e4", "max = 0.6, surcharge = false"])
def test_a_penalty_that_is_enough_or_is_meant_stays_as_it_is(tmp_path, limit):
    with closing(fmu_env.make(limited(tmp_path, limit=limit))) as env:
        rewards, info = played(env, 1)
    assert rewards[-1] == sum(info["reward_terms"].values())


def test_the_vector_environments_charge_as_a_single_one_does(tmp_path):
    task = limited(tmp_path, "-1")
    with closing(fmu_env.make(task)) as env, closing(fmu_env.make_sb3(task, 2)) as envs:
        rewards, _ = played(env, 1)
        envs.reset()
        _, last, _, infos = [envs.step(np.array([[1.0], [0.0]])) for _ in rewards][-1]
    assert last == pytest.approx([rewards[-1], -1]) and last[0] < -40
    assert infos[0]["episode"]["r"] == -len(rewards) and "limit_surcharge" not in infos[1]


def test_our_agent_keeps_the_limit_and_does_its_job(tmp_path, monkeypatch):
    run_plants_here(monkeypatch)
    run = fmu_env.train(limited(tmp_path), steps=60_000, out=tmp_path / "run", progress=False)
    (result,) = fmu_env.evaluate(run, report=False)
    # Idling at y = 0 would give -59.6.
    assert result["limit_violations"] == 0 and -47 < result["return"] < -40


def test_stable_baselines3_keeps_the_limit(tmp_path, monkeypatch):
    run_plants_here(monkeypatch)
    task = limited(tmp_path)
    with closing(fmu_env.make_sb3(task, 16)) as envs, closing(fmu_env.make(task)) as env:
        model = PPO("MlpPolicy", envs, n_steps=64, batch_size=256, seed=0).learn(10_000)
        observation, _ = env.reset()
        for _ in range(40):
            observation, _, terminated, _, _ = env.step(model.predict(observation, deterministic=True)[0])
            assert not terminated


@pytest.mark.parametrize(("forfeit", "surcharge"), [(0, False), (200, True)])
def test_a_task_file_with_a_forfeit_still_opens(tmp_path, forfeit, surcharge):
    path = tmp_path / "task.toml"
    path.write_text(f'extends = "power-split"\nreward = {{ preset = "fuel", forfeit = {forfeit} }}')
    assert Problem.load(path).file.limits["soc"].surcharge == surcharge
