"""The agents with a memory: what they can learn, and that training, acting and both FMUs agree."""

from contextlib import closing

import fmpy
import numpy as np
import pytest
import torch

import fmu_env
from fmu_env.controllers.rl.common.collector import Transitions
from fmu_env.controllers.rl.sequence.histories import TO_GO
from fmu_env.envs.problem import Problem
from fmu_env.errors import FmuEnvError, TaskError
from fmu_env.export.recording import record
from fmu_env.export.runner import ControllerFmu
from fmu_env.runs.agent_setup import agent_settings, fitted, new_agent

from support.control import REGULATOR, TINY, train_on
from support.plants import plant
from support.tasks import write_task

RECALL = """
    [parameters]
    x0 = { choice = [-1, 1] }
    [actions]
    u = { min = -1, max = 1 }
    [observations]
    cue = "x0 * (time == 0)"
    clock = "time"
    [reward]
    answer = "last_step * x0 * u"
"""
MIXED = """
    [parameters]
    x0 = { uniform = [-1, 1] }
    [actions]
    u = { min = -1, max = 1 }
    gear = { values = [1, 2, 3] }
    [observations]
    y = "y"
    [reward]
    cost = "1 - prev(y)**2 - abs(u - prev(u)) - 0.1 * gear * time"
"""


@pytest.mark.parametrize("agent", ["sac", "sac-gru", "sac-dt"])
def test_only_a_memory_recalls_the_cue(tmp_path, agent):
    """The last of four actions should repeat the first observation. That earns 1, and guessing 0."""
    settings = {"warm_up": 200, "hidden": [32], "batch": 64, "learning_rate": 5e-3, "target_rate": 0.05}
    settings |= {} if agent == "sac" else {"context": 4}
    run = train_on(tmp_path, "lag", RECALL, agent, {"step": 1, "duration": 4}, steps=2_000, settings=settings)
    policy = run.policy()
    with closing(fmu_env.make_vec(run, 16, workers=0)) as envs:
        observations, info = envs.reset(seed=0)
        cues = observations[:, 0]
        for _ in range(4):
            observations, rewards, _, _, info = envs.step(policy.act(observations, info))
    score = (rewards[cues > 0].mean() + rewards[cues < 0].mean()) / 2
    assert abs(score) < 1e-6 if agent == "sac" else score > 0.85


@pytest.mark.parametrize("name", ["sac-gru", "sac-dt"])
def test_acting_step_by_step_equals_the_batched_pass_over_the_replay(tmp_path, name):
    problem = fitted(Problem.load(write_task(tmp_path, plant("typed"), MIXED, duration=0.7)), name)
    torch.manual_seed(0)
    agent = new_agent(problem, name, agent_settings(problem, name, {"context": 4, "num_envs": 3}))
    actor, acted = agent.actor, {}
    with closing(fmu_env.make_vec(problem, 3, workers=0, autoreset_mode="SameStep")) as envs, torch.no_grad():
        agent.connect(lambda count, **options: envs, 0)
        collector, memory = agent._collector, torch.zeros(3, actor.memory_size)
        for _ in range(20):
            agent.explore(collector.observations, collector.masks, 0)
            actions, memory = actor(collector.observations, collector.masks, memory)
            step = collector.step(actions)
            agent.learn(step, 0)
            memory *= ~step.over[:, None]
            acted |= dict(zip(step.rewards.tolist(), actions, strict=True))
        batch = agent._sample()
        batched = actor.decide(actor.network(batch.observations[:, : actor.history.size]), batch.masks)
    assert len(acted) == 60
    torch.testing.assert_close(batched, torch.stack([acted[each] for each in batch.rewards.tolist()]))


def test_the_return_to_go_falls_by_the_environments_reward_over_the_episodes_steps(tmp_path):
    run = train_on(tmp_path, "typed", MIXED, "sac-dt", steps=200, settings=TINY["sac-dt"])
    policy = run.policy()
    with closing(fmu_env.make(run)) as env:
        for seed in (0, 1):
            (observation, info), earned = env.reset(seed=seed), 0.0
            for _ in range(10):
                action = policy.act(observation, info)
                steps = policy._acted[1][0, :-4].view(3, -1)
                assert steps[-1, TO_GO] == pytest.approx(-earned / 25, abs=1e-6)
                observation, reward, _, _, info = env.step(action)
                earned += reward
    with pytest.raises(FmuEnvError, match="has a memory"):
        policy.act(observation)


@pytest.mark.parametrize(("huber", "expected"), [(None, (0.25 + 9) / 2), (1, (0.25 + 5) / 2)])
def test_a_large_error_counts_linearly_with_huber(tmp_path, huber, expected):
    problem = Problem.load(write_task(tmp_path, plant("typed"), MIXED, duration=0.7))
    agent = new_agent(problem, "sac", agent_settings(problem, "sac", {"huber": huber}))
    zeros = torch.zeros(2)
    batch = Transitions(*[zeros] * len(Transitions._fields))
    assert agent._value_loss(torch.tensor([0.5, -3]), batch, zeros) == pytest.approx(expected)


@pytest.mark.parametrize("agent", ["sac-gru", "sac-dt"])
def test_both_fmus_match_the_policy_over_a_trip_and_after_a_restore(tmp_path, agent):
    task = tmp_path / "truck.toml"
    task.write_text('extends = "series-truck-sasac"\nscenario.repeat = 1', encoding="utf-8")
    settings = {"warm_up": 200, "batch": 16, "updates_per_step": 1, "num_envs": 2, "hidden": [16]}
    run = fmu_env.train(task, agent, steps=250, settings=settings, out=tmp_path / "run", progress=False)
    policy = run.policy()
    trip = record(run.problem, policy.task, policy.act)
    assert len(trip.signals) == 765 and trip.commands.std(0).min() > 0.01

    for path in fmu_env.export_controller(run, platforms=["host"]).values():
        names = {each.name for each in fmpy.read_model_description(path).modelVariables}
        assert ("fuel_used" in names) == (agent == "sac-dt")
        with ControllerFmu(path) as controller:
            rows = trip.signals[:, : len(controller.inputs)]
            controller.start(
                dict(zip(controller.inputs + controller.parameters, trip.signals[0], strict=True))
            )
            first = [controller.sample(rows[tick], tick, 1) for tick in range(300)]
            saved = controller._fmu.getFMUstate()
            rest = [controller.sample(rows[tick], tick, 1) for tick in range(300, 765)]
            np.testing.assert_allclose(first + rest, trip.commands, atol=2e-3)
            controller._fmu.setFMUstate(saved)
            again = [controller.sample(rows[tick], tick, 1) for tick in range(300, 765)]
            np.testing.assert_array_equal(again, rest)
            controller._fmu.freeFMUstate(saved)


def test_a_transformer_starts_from_a_run_whose_observations_have_ranges(tmp_path):
    task = write_task(tmp_path, plant("typed"), MIXED.replace('"y"', '{ expr = "y", min = -9, max = 9 }'))
    options = {"settings": TINY["sac-dt"] | {"whiten": True}, "steps": 200, "progress": False}
    first = fmu_env.train(task, "sac-dt", out=tmp_path / "first", **options)
    second = fmu_env.train(task, "sac-dt", out=tmp_path / "second", start_from=first, seed=1, **options)
    assert torch.equal(*(run.agent().actor.normaliser.mean for run in (first, second)))


@pytest.mark.parametrize(
    ("body", "settings", "message"),
    [
        (REGULATOR + 'own = "terms:own"', {}, "reward.own: .* cannot run a Python term"),
        (MIXED + "[conversion]\nkind = 'split'\nagent = 'ppo'", {}, "neither agent of a split"),
        (REGULATOR, {"width": 9}, "multiple of the heads"),
        (REGULATOR, {"context": 1_000, "width": 1_024}, "must be at most"),
        (REGULATOR, {"context": 100, "stretch": 1, "reach": 256}, "must be at most"),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, body, settings, message):
    with pytest.raises(TaskError, match=message):
        train_on(tmp_path, "typed", body, "sac-dt", settings=settings)
