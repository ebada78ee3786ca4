"""Each agent reaches a known answer."""

from contextlib import closing

import numpy as np
import pytest
import torch

import fmu_env
from fmu_env.controllers.rl.networks import Normaliser
from fmu_env.controllers.rl.ppo import advantages

from support.control import REGULATOR, TIMING, cost_over_optimum, riccati
from support.plants import plant
from support.tasks import write_task

QUICK = {
    "ppo": {"steps": 40_000, "settings": {"num_envs": 32, "discount": 0.95}},
    "sac": {
        "steps": 8_000,
        "settings": {"hidden": [32, 32], "batch": 128, "learning_rate": 3e-3, "discount": 0.95},
    },
}


def train(folder, fmu, body, agent, plant_keys=TIMING, **options):
    task = write_task(folder, plant(fmu), body, **plant_keys)
    return fmu_env.train(task, agent, out=folder / "run", progress=False, **options)


@pytest.mark.parametrize("agent", QUICK)
def test_learners_come_near_the_riccati_cost(tmp_path, agent):
    assert 0.999 < cost_over_optimum(train(tmp_path, "lag", REGULATOR, agent, **QUICK[agent])) < 1.02


@pytest.mark.parametrize("agent", QUICK)
def test_learners_find_the_best_mixed_action_that_is_allowed(tmp_path, agent):
    # Third gear would pay most, but is forbidden. Second is the best of the rest, with u at 0.5.
    body = """
        [actions]
        u = {}
        gear = { values = [1, 2, 3], allowed = "value < 3" }
        [observations]
        y = "y"
        [reward]
        gain = "0.5 * gear - (u - 0.5 * (gear - 1))**2"
    """
    run = train(tmp_path, "typed", body, agent, **QUICK[agent])
    with closing(fmu_env.make(run)) as env:
        action = run.policy().act(*env.reset())
    assert action["discrete"].tolist() == [1]
    assert action["continuous"][0] == pytest.approx(0.5, abs=0.1)


def test_the_rule_is_calibrated_to_the_riccati_gain(tmp_path):
    rule = "[agents.rule]\ncommands = { u = '-gain * y' }\nconstants = { gain = [0, 3] }"
    run = train(tmp_path, "lag", REGULATOR + rule, "rule", steps=5_000)
    assert run.policy().act(np.array([0.5]))[0] == pytest.approx(-0.5 * riccati()[1], rel=0.01)


def test_a_rule_needs_its_expressions(tmp_path):
    with pytest.raises(
        fmu_env.TaskError, match=r"agents\.rule\.commands: give one expression for each action: u"
    ):
        train(tmp_path, "lag", REGULATOR, "rule")
    assert not (tmp_path / "run").exists()


def test_advantages_stop_at_episode_ends_and_skip_failed_steps():
    errors = torch.tensor([1.0, 2, 4, 8, 1000, 16])[:, None]
    over = torch.tensor([False, True, False, False, True, False])[:, None]
    valid = errors != 1000
    assert advantages(errors, over, valid, 1.0, 0.5)[:, 0].tolist() == [2, 2, 8, 8, 0, 16]


def test_the_normaliser_has_the_moments_of_all_that_it_saw():
    values = torch.from_numpy(np.random.default_rng(0).normal([1e5, 0, 3], [10, 1e-7, 0], (100, 3)))
    normaliser = Normaliser(3)
    for part in values.split([7, 60, 33]):
        normaliser.update(part)
    np.testing.assert_allclose(normaliser.mean, values.mean(0), rtol=1e-6)
    np.testing.assert_allclose(normaliser.scale, [*values.std(0, correction=0)[:2], 3], rtol=1e-6)
