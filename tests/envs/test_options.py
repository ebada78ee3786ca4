"""Every way to make an environment takes the same options."""

from contextlib import closing

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec

import fmu_env

OPTIONS = {"cycle": "us06", "repeat": 2, "max_episode_steps": 3, "render_mode": None, "flat": True}
RECORD = ["trip.duration"]
MAKERS = {
    "make": lambda **options: fmu_env.make("fuel-cell", **options),
    "make_vec": lambda **options: fmu_env.make_vec("fuel-cell", 2, workers=0, **options),
    "gymnasium.make": lambda **options: gymnasium.make("fmu_env/FuelCell-v0", **options),
    "gymnasium.make_vec": lambda **options: gymnasium.make_vec(
        "fmu_env/FuelCell-v0", 2, workers=0, **options
    ),
}


def episode(env):
    with closing(env):
        _, info = env.reset(seed=0)
        truncations = [bool(np.all(env.step(np.zeros(env.action_space.shape))[3])) for _ in range(3)]
    return np.max(info["signals"]["trip.duration"]), truncations


@pytest.mark.parametrize("maker", MAKERS)
def test_the_options_and_the_spec(maker):
    env = MAKERS[maker](record=RECORD, **OPTIONS)
    spec = EnvSpec.from_json(env.spec.to_json())
    again = gymnasium.make_vec(spec) if "vec" in maker else gymnasium.make(spec)
    assert episode(env) == episode(again) == (1200, [False, False, True])


def test_an_unknown_option_is_named():
    with pytest.raises(TypeError, match=r"no option 'cylce'. Did you mean 'cycle'"):
        fmu_env.make("fuel-cell", cylce="us06")


def test_stable_baselines3_sets_options_and_gets_the_first_infos():
    with closing(fmu_env.make_sb3("adp-nonlinear", 2, workers=0, record=["x1"], max_episode_steps=1)) as envs:
        envs.set_options([{"state": {"x1": 0.25}}, {"state": {"x1": -0.5}}])
        envs.reset()
        assert [info["signals"]["x1"] for info in envs.reset_infos] == [0.25, -0.5]
        *_, infos = envs.step(np.zeros((2, 1)))
        assert [info["time"] for info in envs.reset_infos] == [0, 0] != [info["time"] for info in infos]
        assert envs.reset_infos[0]["signals"]["x1"] != 0.25
