"""A vehicle whose task names nothing but its actions, fuel and charge, for every other agent."""

import tomllib
from contextlib import closing
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import fmu_env
from fmu_env.controllers.registry import default_agent
from fmu_env.envs.problem import Problem

HYBRIDS = Path(__file__).parents[3] / "examples" / "hybrids"
BARE = HYBRIDS / "power-split.toml"


def test_a_baseline_needs_no_reward(tmp_path):
    task = tmp_path / "task.toml"
    task.write_text('extends = "fuel-cell"\nreward = {}\nplant.duration = 60')
    assert fmu_env.train(task, "dp", out=tmp_path / "dp", progress=False).record.finished
    (result,) = fmu_env.evaluate(fmu_env.train(task, "rule", steps=1, out=tmp_path / "rule", progress=False))
    assert result["return"] == 0 and result["distance_m"] > 0


@pytest.mark.parametrize("path", sorted(HYBRIDS.glob("*.toml")), ids=lambda path: path.stem)
def test_each_bare_example_poses_its_built_in_tasks_problem(path):
    bare, tuned = Problem.load(path).task(), Problem.load(path.stem).task()
    assert not (bare.file.reward or bare.file.observations or bare.file.training or bare.file.agents)
    assert bare.actions.space() == tuned.actions.space() and bare.longest_episode == tuned.longest_episode
    assert default_agent(bare.file) == default_agent(tuned.file) == "sdp"


def test_the_derived_reward_leaves_little_but_what_the_actions_decide():
    with closing(fmu_env.make(BARE)) as env, closing(gymnasium.make(env.spec)) as again:
        assert env.observation_space == again.observation_space and env.observation_space.is_bounded()
        env.reset(seed=0)
        engine_on = {"continuous": [-0.85], "discrete": [1]}
        terms = [env.step(engine_on)[-1]["reward_terms"] for _ in range(130)]
    paid = np.array([each["fuel"] + each["charge"] for each in terms])
    assert (paid + [each["baseline"] for each in terms]).std() < 0.4 * paid.std()


def test_a_learner_gets_readable_tables_resumes_and_has_corrected_fuel(tmp_path):
    options = {"out": tmp_path / "run", "resume": True, "progress": False}
    fmu_env.train(BARE, "ppo", steps=500, **options)
    run = fmu_env.train(BARE, "ppo", steps=1_000, **options)
    written = tomllib.loads((run.folder / "task.toml").read_text(encoding="utf-8"))
    assert written["reward"]["fuel"] == "-delta(1000 * fuel_used)"
    assert "surplus" in written["observations"]
    assert run.record.settings["discount"] == pytest.approx(0.92, abs=0.001)
    # By hand: 2.86 MJ for a unit of SOC, at 43 MJ/kg and the engine's best efficiency, 38.6 %.
    assert written["vehicle"]["fuel_g_per_soc"] == pytest.approx(172, rel=0.05)


def test_an_agent_without_tables_has_corrected_fuel_too_and_a_learner_can_join_it(tmp_path):
    run = fmu_env.train(BARE, steps=600, out=tmp_path / "run", progress=False)
    (result,) = fmu_env.evaluate(run, "us06", report=False)
    correction = result["fuel_corrected_g"] - result["fuel_g"]
    assert correction == pytest.approx(172 * (0.6 - result["soc_final"]), rel=0.05)
    learner = fmu_env.train(run, "ppo", steps=500, out=tmp_path / "ppo", progress=False)
    assert "surplus" in learner.problem.file.observations


def test_the_default_agent_says_when_it_leaves_a_users_reward_aside(tmp_path, caplog):
    task = tmp_path / "mine.toml"
    task.write_text('extends = "fuel-cell"')
    assert fmu_env.train(task, steps=200, out=tmp_path / "run", progress=False).record.agent == "sdp"
    assert "give --agent ppo" in caplog.text
