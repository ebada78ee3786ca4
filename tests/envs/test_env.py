"""The single environment's values, against the closed form of a first-order lag."""

import math
from contextlib import closing

import gymnasium
import numpy as np
import pytest

import fmu_env

from support.plants import plant
from support.tasks import LAG_BODY, write_task

DECAY = math.exp(-0.1)
RAMP = "time_s,speed_mps,load\n0,0,5\n1,10,6\n2,10,7\n3,0,8\n"


@pytest.fixture
def make(tmp_path):
    envs = []

    def build(body=LAG_BODY, fmu="lag", options=None, **keys):
        (tmp_path / "ramp.csv").write_text(RAMP)
        envs.append(fmu_env.make(write_task(tmp_path, plant(fmu), body, **keys), **options or {}))
        return envs[-1]

    yield build
    for env in envs:
        env.close()


def rollout(env, actions, seed=0):
    """Observations from the reset on, and each step's other results."""
    first, _ = env.reset(seed=seed)
    steps = [env.step(action) for action in actions]
    return np.array([first, *(step[0] for step in steps)]), *zip(*(step[1:] for step in steps), strict=True)


@pytest.mark.parametrize("interface", ["me", "cs"])
def test_steps_follow_the_closed_form(make, interface):
    commands = np.random.default_rng(0).uniform(-1, 1, (20, 1))
    observations, rewards, terminated, truncated, infos = rollout(make(interface=interface), commands)
    expected = [0.0]
    for (u,) in commands:
        expected.append(u + (expected[-1] - u) * DECAY)
    np.testing.assert_allclose(observations[:, 0], expected, atol=1e-6)
    np.testing.assert_allclose(rewards, -((np.array(expected[1:]) - 0.5) ** 2), atol=1e-6)
    assert not any(terminated)
    assert truncated == (False,) * 19 + (True,)
    assert [info["time"] for info in infos] == [tick / 10 for tick in range(1, 21)]


def test_time_is_exact_after_a_million_ticks(make):
    body = "[actions]\nu = {}\n[observations]\ny = 'y'"
    # This plant refuses a step that does not start where its last one ended.
    env = make(body, interface="cs", duration=100_000)
    env.reset()
    action, ticks, truncated = np.zeros(1), 0, False
    while not truncated:
        *_, truncated, info = env.step(action)
        ticks += 1
    assert (ticks, info["time"]) == (1_000_000, 100_000.0)


def test_actions_map_onto_their_range_and_observations_onto_one(make):
    body = """
        [actions]
        u = { min = 0.2, max = 0.6 }
        [observations]
        held = "u"
        scaled = { expr = "u", min = 0.3, max = 0.5 }
    """
    observations, *_ = rollout(make(body), [[-1], [0.25], [1], [7]])
    np.testing.assert_allclose(observations[1:], [[0.2, -1], [0.45, 0.5], [0.6, 1], [0.6, 1]], atol=1e-6)


def test_prev_and_delta_look_one_tick_back(make):
    body = """
        [actions]
        u = {}
        [observations]
        last = "prev(u)"
        change = "delta(u)"
        earlier = "prev(prev(time))"
        rise = "delta(y)"
        [reward]
        now = "u"
        before = "prev(u)"
    """
    observations, rewards, _, _, infos = rollout(make(body), [[1], [0.25], [-0.5]])
    expected = [[0, 0, 0], [1, 1, 0], [0.25, -0.75, 0], [-0.5, -0.75, 0.1]]
    np.testing.assert_allclose(observations[:, :3], expected, atol=1e-7)
    np.testing.assert_allclose(observations[:2, 3], [0, 1 - DECAY], atol=1e-6)
    assert [info["reward_terms"] for info in infos] == [
        {"now": 1, "before": 0},
        {"now": 0.25, "before": 1},
        {"now": -0.5, "before": 0.25},
    ]
    assert rewards == (1, 1.25, -0.25)


def test_delay_applies_commands_a_tick_late(make):
    observations, *_ = rollout(make(delay=1), [[1], [0], [0]])
    np.testing.assert_allclose(observations[:, 0], [0, 0, 1 - DECAY, (1 - DECAY) * DECAY], atol=1e-6)


def test_the_cycle_is_sampled_at_each_tick_repeated_and_previewed(make):
    body = """
        [scenario]
        cycle = "ramp.csv"
        repeat = 2
        [inputs]
        u = "cycle.speed / 10"
        [observations]
        speed = "cycle.speed"
        ahead = "preview(cycle.speed, 1.25)"
        slope = "cycle.acceleration"
        distance = "cycle.distance"
        load = "cycle.load"
        share = "trip.progress"
        length = "trip.distance"
        y = "y"
    """
    observations, _, _, truncated, _ = rollout(make(body, step=0.5, duration=None), [[]] * 12)
    speed, ahead, slope, distance, load, share, length, y = observations.T
    np.testing.assert_allclose(speed, [0, 5, 10, 10, 10, 5] * 2 + [0])
    np.testing.assert_allclose(ahead, [10, 10, 7.5, 2.5, 2.5, 7.5, 10, 10, 7.5, 2.5, 0, 0, 0])
    np.testing.assert_allclose(slope[:6], [10, 10, 0, 0, -10, -10])
    np.testing.assert_allclose(distance[[1, 2, 6, 7, 12]], [1.25, 5, 20, 21.25, 40])
    np.testing.assert_allclose(load[:3], [5, 5.5, 6])
    np.testing.assert_allclose(share, np.arange(13) / 12, rtol=1e-6)
    assert set(length) == {40}
    # The lag's answer to the ramp u = t.
    np.testing.assert_allclose(y[:3], [t - 1 + math.exp(-t) for t in (0, 0.5, 1)], atol=1e-5)
    assert truncated[-1]


def test_a_breach_ends_the_episode_with_its_penalty_even_on_the_last_step(make):
    env = make(LAG_BODY + "[limits]\ny = { max = 0.25, penalty = 100 }", duration=0.3)
    _, rewards, terminated, truncated, infos = rollout(env, [[1]] * 3)
    assert (terminated, truncated) == ((False, False, True), (False, False, False))
    assert rewards[-1] == pytest.approx(-100 - (0.5 - DECAY**3) ** 2)
    assert [info["limit_violations"] for info in infos] == [0, 0, 1]
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step([0])


def test_a_terminal_cost_makes_the_time_limit_final(make):
    env = make(LAG_BODY + "final = '-7 * last_step'", duration=0.2)
    _, _, terminated, truncated, infos = rollout(env, [[0]] * 2)
    assert (terminated, truncated) == ((False, True), (False, False))
    assert [info["reward_terms"]["final"] for info in infos] == [0, -7]


def test_parameters_are_drawn_from_the_seed(make):
    body = """
        [parameters]
        x0 = { uniform = [2, 3] }
        tau = { choice = [1, 4] }
        gain = { normal = [10, 2] }
        [observations]
        y = "y"
        tau = "tau"
        gain = "gain"
    """
    env = make(body)
    x0, tau, gain = np.array([env.reset(seed=seed)[0] for seed in range(400)]).T
    assert 2 <= x0.min() < 2.05 and 2.95 < x0.max() <= 3
    assert set(tau) == {1, 4} and 0.4 < (tau == 1).mean() < 0.6
    assert (gain.mean(), gain.std()) == pytest.approx((10, 2), abs=0.3)
    assert env.reset(seed=7)[0][0] == x0[7] != env.reset()[0][0]


def test_training_windows_start_anywhere_in_the_trip(make):
    body = """
        [scenario]
        cycle = "ramp.csv"
        [observations]
        y = "y"
        speed = "cycle.speed"
        [training]
        episode = 0.5
        [training.parameters]
        x0 = "cycle.speed"
    """
    env = make(body, duration=None, options={"training": True})
    starts = set()
    for seed in range(200):
        (y, speed), info = env.reset(seed=seed)
        start, truncated = info["time"], False
        while not truncated:
            *_, truncated, info = env.step([])
        assert y == speed
        assert 0 < info["time"] - start <= 0.5 + 1e-9 and info["time"] <= 3
        starts.add(start)
    assert starts == {tick / 10 for tick in range(30)}


def test_a_forbidden_choice_becomes_the_nearest_allowed_one(make):
    body = "[actions]\nu = { values = [-1, -0.5, 0, 0.5, 1], allowed = 'abs(value - prev(u)) <= 0.5' }"
    env = make(body + "\n[observations]\nheld = 'u'")
    assert env.action_space == gymnasium.spaces.Discrete(5)
    assert env.reset()[1]["action_mask"].tolist() == [0, 1, 1, 1, 0]
    observations, *_, infos = rollout(env, [4, 4, 0, 3])
    assert observations[1:, 0].tolist() == [0.5, 1, 0.5, 0.5]
    assert infos[1]["action_mask"].tolist() == [0, 0, 0, 1, 1]


def test_where_nothing_is_allowed_the_command_stays(make):
    env = make("[actions]\nu = { values = [-1, 0, 1], allowed = 'time < 0.05' }\n[observations]\nheld = 'u'")
    observations, *_, infos = rollout(env, [2, 0, 1])
    assert observations[1:, 0].tolist() == [1, 1, 1]
    assert infos[0]["action_mask"].tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("action", "message"), [([np.nan], "'u' is not finite"), ([0, 0], r"shape \(2,\), not \(1,\)")]
)
def test_a_bad_action_is_refused_and_changes_nothing(make, action, message):
    env = make()
    env.reset()
    with pytest.raises(ValueError, match=message):
        env.step(action)
    assert env.step([1])[0][0] == pytest.approx(1 - DECAY)


def test_a_reward_that_is_not_finite_is_named(make):
    env = make(LAG_BODY + "ratio = '1 / y'")
    env.reset()
    with pytest.raises(fmu_env.PlantError, match=r"reward\.ratio is not finite"):
        env.step([0])


def test_python_rewards_and_endings_see_whole_batches(tmp_path):
    (tmp_path / "my_terms.py").write_text(
        "def effort(signals):\n    return -signals['u'] ** 2 * signals['gain']\n"
        "def high(signals):\n    return signals['y'] > 0.15\n"
    )
    body = (
        LAG_BODY
        + """
        effort = { expr = "my_terms:effort", uses = ["gain"] }
        final = "last_step"
        [endings]
        high = "my_terms:high"
    """
    )
    with closing(fmu_env.make_vec(write_task(tmp_path, plant("lag"), body), 2, workers=0)) as envs:
        envs.reset()
        envs.step([[1], [0.5]])
        _, _, terminated, _, info = envs.step([[1], [0.5]])
    assert terminated.tolist() == [True, False]
    assert info["reward_terms"]["effort"].tolist() == [-1, -0.25]
    assert info["reward_terms"]["final"].tolist() == [1, 0]


def test_a_reset_goes_to_a_given_state_where_derivatives_are_known():
    with closing(fmu_env.make("adp-nonlinear", record=["x1", "x2", "der(x1)", "der(x2)"])) as env:
        signals = env.reset(options={"state": {"x1": 0.1}})[1]["signals"]
        drift = -0.05 + (1 - (math.cos(0.2) + 2) ** 2) / 2
        assert signals == pytest.approx({"x1": 0.1, "x2": -1, "der(x1)": -1.1, "der(x2)": drift}, rel=1e-14)
        assert env.reset()[1]["signals"]["x1"] == 1
        with pytest.raises(fmu_env.TaskError, match=r"a reset cannot set 'x11'.*Did you mean 'x1'"):
            env.reset(options={"state": {"x11": 0}})
        with pytest.raises(ValueError, match="not a number within"):
            env.reset(options={"state": {"x1": math.nan}})
