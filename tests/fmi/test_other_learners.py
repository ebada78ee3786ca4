"""Environments in the hands of other libraries."""

import pickle
from contextlib import closing
from functools import partial

import gymnasium
import numpy as np
import pytest
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

import fmu_env

from support.plant_runs import FAULT_BODY, NAN, commands, episode, lag, opened, with_fault, with_parameters
from support.plants import plant
from support.tasks import write_task

BODY = with_parameters(x0="{ uniform = [-0.3, 0.3] }") + "[limits]\ny = { max = 0.35, penalty = 5 }"


@pytest.fixture
def task(tmp_path):
    return write_task(tmp_path, plant("lag", "cs"), BODY, duration=1)


@pytest.mark.parametrize("num_envs", [None, 2])
def test_a_pickled_environment_is_a_new_one_of_the_same_task(num_envs, task):
    u = commands(3, *([num_envs] if num_envs else [])) / 4
    with opened(task, num_envs) as env:
        expected = episode(env, u, seed=3)
        pickled = pickle.dumps(env)
    with closing(pickle.loads(pickled)) as copy:
        np.testing.assert_array_equal(episode(copy, u, seed=3), expected)


@pytest.mark.parametrize(
    "vectorise",
    [
        partial(SubprocVecEnv, start_method="spawn"),
        partial(gymnasium.vector.AsyncVectorEnv, context="spawn"),
        gymnasium.vector.AsyncVectorEnv,
    ],
    ids=["SubprocVecEnv", "AsyncVectorEnv, spawned", "AsyncVectorEnv"],
)
def test_other_libraries_build_environments_in_their_workers(vectorise, tmp_path):
    u = commands(5, 2)
    with opened(write_task(tmp_path, plant("lag", "cs")), isolate=True) as env:
        factory = partial(pickle.loads, pickle.dumps(env))
    with closing(vectorise([factory, factory])) as envs:
        envs.reset()
        np.testing.assert_allclose([envs.step(actions)[0][:, 0] for actions in u], lag(u), atol=1e-6)


def test_the_batch_behaves_as_stable_baselines_own_vec_env(task):
    ours, theirs = fmu_env.make_sb3(task, 3, workers=0), DummyVecEnv([partial(fmu_env.make, task)] * 3)
    endings, returns = set(), np.zeros(3)
    with closing(ours), closing(theirs):
        ours.seed(5), theirs.seed(5)
        np.testing.assert_array_equal(ours.reset(), theirs.reset())
        for actions in np.clip(commands(60, 3) + 0.3, -1, 1):
            (*found, infos), (*expected, references) = ours.step(actions), theirs.step(actions)
            for one, other in zip(found, expected, strict=True):
                np.testing.assert_array_equal(one, other, strict=True)
            returns += found[1]
            for row, (info, reference) in enumerate(zip(infos, references, strict=True)):
                if found[2][row]:
                    assert info.pop("episode")["r"] == pytest.approx(
                        returns[row] - info.get("limit_surcharge", 0), rel=1e-4
                    )
                    returns[row] = 0
                    endings.add(info["TimeLimit.truncated"])
                assert info == reference
    assert endings == {True, False}


def test_a_failure_reaches_stable_baselines_as_a_truncation(tmp_path):
    task = write_task(tmp_path, plant("faulty", "cs"), FAULT_BODY, timeout=1)
    with closing(VecNormalize(fmu_env.make_sb3(task, 2, workers=0))) as envs:
        envs.reset()
        observations, rewards, done, infos = envs.step(with_fault(1, [0, NAN]))
        assert done.tolist() == [False, True] and rewards[1] == 0 and np.isfinite(observations).all()
        assert infos[1]["TimeLimit.truncated"] and "became nan" in infos[1]["failure"]
        with pytest.raises(fmu_env.PlantError, match="Training stopped"):
            for _ in range(20):
                envs.step(with_fault(1, [0, NAN]) * [1, 0] + [0, NAN / 3 - 1])
