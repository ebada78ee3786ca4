"""The vector environment gives what Gymnasium's own gives over so many single environments."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv

import fmu_env

from support.plants import plant
from support.tasks import LAG_BODY, write_task

# Episodes end at different ticks, by a limit or by time.
UNEVEN = (
    LAG_BODY
    + """
    [parameters]
    x0 = { uniform = [-0.2, 0.2] }
    [limits]
    y = { min = -0.2, max = 0.2, penalty = 1 }
"""
)


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    return write_task(tmp_path_factory.mktemp("task"), plant("lag"), UNEVEN, duration=0.8)


def assert_same_info(ours, theirs):
    for key in (key for key in theirs if not key.startswith("_")):
        rows = theirs[f"_{key}"]
        assert ours[f"_{key}"][rows].all()
        if isinstance(theirs[key], dict):
            assert_same_info(ours[key], theirs[key])
        else:
            np.testing.assert_array_equal(np.stack(ours[key][rows]), np.stack(theirs[key][rows]))


@pytest.mark.parametrize("mode", list(AutoresetMode))
@pytest.mark.parametrize("workers", [0, 2])
def test_it_equals_single_environments(task, mode, workers):
    ours = fmu_env.make_vec(task, 5, workers=workers, autoreset_mode=mode)
    theirs = SyncVectorEnv([lambda: fmu_env.make(task)] * 5, autoreset_mode=mode)
    with closing(ours), closing(theirs):
        assert ours.metadata["autoreset_mode"] is mode
        assert (ours.action_space, ours.observation_space) == (theirs.action_space, theirs.observation_space)
        np.testing.assert_array_equal(ours.reset(seed=3)[0], theirs.reset(seed=3)[0])
        endings = np.zeros(2)
        for actions in np.random.default_rng(0).uniform(-1, 1, (100, 5, 1)).astype(np.float32):
            *results, info = ours.step(actions)
            *expected, expected_info = theirs.step(actions)
            for result, wanted in zip(results, expected, strict=True):
                np.testing.assert_array_equal(result, wanted)
                assert result.dtype == wanted.dtype
            assert_same_info(info, expected_info)
            endings += results[2].sum(), results[3].sum()
            if mode is AutoresetMode.DISABLED and (over := results[2] | results[3]).any():
                fresh = (envs.reset(options={"reset_mask": over})[0] for envs in (ours, theirs))
                np.testing.assert_array_equal(*fresh)
        assert endings.min() > 5


@pytest.mark.parametrize("mode", [AutoresetMode.NEXT_STEP, AutoresetMode.SAME_STEP])
def test_the_last_observation_belongs_to_the_episode_that_ended(tmp_path, mode):
    task = write_task(tmp_path, plant("lag"), duration=0.2)
    with closing(fmu_env.make_vec(task, 2, autoreset_mode=mode)) as envs:
        envs.reset()
        envs.step([[1], [-1]])
        observations, _, _, truncated, info = envs.step([[1], [-1]])
        same_step = mode is AutoresetMode.SAME_STEP
        last = np.stack(info["final_obs"]) if same_step else observations
        first = observations if same_step else envs.step([[1], [-1]])[0]
    assert truncated.all()
    np.testing.assert_allclose(last[:, 0], np.array([1, -1]) * (1 - np.exp(-0.2)), atol=1e-6)
    assert not first.any()


def test_misuse_is_refused(task):
    with closing(fmu_env.make_vec(task, 3, workers=0)) as envs:
        with pytest.raises(gymnasium.error.ResetNeeded):
            envs.step(np.zeros((3, 1)))
        envs.reset()
        with pytest.raises(ValueError, match=r"shape \(1,\), not \(3, 1\)"):
            envs.step(np.zeros(1))
    with pytest.raises(gymnasium.error.ClosedEnvironmentError):
        envs.reset()
    with pytest.raises(fmu_env.TaskError, match="from 1 to"):
        fmu_env.make_vec(task, 0)


def test_a_reset_puts_each_environment_at_its_own_state():
    with closing(fmu_env.make_vec("adp-nonlinear", 3, workers=1, record=["x1", "x2"])) as envs:
        envs.reset()
        options = {"state": {"x1": [0.1, 0.2, 0.3], "x2": 0.5}, "reset_mask": [True, False, True]}
        signals = envs.reset(options=options)[1]["signals"]
        assert (signals["x1"].tolist(), signals["x2"].tolist()) == ([0.1, 1, 0.3], [0.5, -1, 0.5])
        with pytest.raises(ValueError, match="one for each environment"):
            envs.reset(options={"state": {"x1": [0.1, 0.2]}})
