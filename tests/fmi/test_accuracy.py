"""With only the plant, step and duration given, trajectories are right or the plant is refused."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import fmu_env
from fmu_env import PlantError

from support.plant_runs import assert_converged, commands, episode, lag, opened, with_parameters
from support.plants import plant
from support.tasks import LAG_BODY, write_task

FIXED_DECAY = 0.99**10


def run(task, actions, **options):
    with opened(task, **options) as env:
        return episode(env, actions)


@pytest.mark.parametrize(("name", "interface"), [("lag", "me"), ("lag", "cs"), ("euler", "cs")])
def test_a_lag_is_converged(name, interface, tmp_path, caplog):
    u = commands(20)
    assert_converged(
        run(write_task(tmp_path, plant(name, interface), step=0.5, duration=10), u), lag(u, np.exp(-0.5))
    )
    assert not caplog.records


def test_euler_is_converged_where_one_step_would_blow_up(tmp_path):
    u = commands(400)
    task = write_task(tmp_path, plant("euler"), with_parameters(tau=0.01), duration=40)
    assert_converged(run(task, u), lag(u, np.exp(-10)))


@pytest.mark.parametrize(("name", "interface"), [("lag", "me"), ("euler", "cs")])
def test_an_unstable_plant_is_converged(name, interface, tmp_path):
    u = commands(100, seed=1)  # Those of seed 0 cancel to a thousandth of the usual growth.
    task = write_task(tmp_path, plant(name, interface), with_parameters(tau=-1), duration=10)
    assert_converged(run(task, u), lag(u, np.exp(0.1)))


@pytest.mark.parametrize("name", ["fixed_step", "fixed_step_multiples", "rounded_step"])
def test_a_fixed_step_is_kept(name, tmp_path):
    u = commands(20)
    np.testing.assert_allclose(run(write_task(tmp_path, plant(name)), u), lag(u, FIXED_DECAY), atol=1e-12)


@pytest.mark.parametrize("name", ["fixed_step", "fixed_step_multiples"])
def test_a_step_that_is_no_multiple_of_the_fixed_one_is_refused(name, tmp_path):
    with pytest.raises(PlantError, match=r"plant.step is 0.025 s.* no multiple .* 0.01 s"):
        fmu_env.make(write_task(tmp_path, plant(name), step=0.025))


def test_time_does_not_drift(tmp_path):
    with opened(write_task(tmp_path, plant("fixed_step"), duration=1800)) as env:
        env.reset()
        steps = [env.step([0.5]) for _ in range(18_000)]
    assert [step[3] for step in steps].index(True) == 17_999
    assert steps[-1][4]["time"] == 1800


def test_a_discrete_plant_is_not_sped_up_by_substeps(tmp_path, caplog):
    u = commands(20)
    np.testing.assert_allclose(run(write_task(tmp_path, plant("discrete")), u), lag(u, 0.9), atol=1e-12)
    assert "set `substep`" in caplog.text
    twice = run(write_task(tmp_path, plant("discrete"), substep=0.05), u)
    np.testing.assert_allclose(twice, lag(u, 0.81), atol=1e-12)


def test_a_plant_that_follows_both_time_and_calls_is_refused(tmp_path):
    with pytest.raises(PlantError, match=r"cannot be trusted.*count the calls.*`substep`"):
        fmu_env.make(write_task(tmp_path, plant("counting"), LAG_BODY + 'calls = "calls"'))


def test_a_noisy_plant_is_refused_until_the_task_accepts_it(tmp_path):
    with pytest.raises(PlantError, match="`repeatable = false`"):
        fmu_env.make(write_task(tmp_path, plant("noisy")))
    with pytest.raises(PlantError, match="Set `substep`"):
        fmu_env.make(write_task(tmp_path, plant("noisy"), repeatable=False))
    u = commands(20)
    found = run(write_task(tmp_path, plant("noisy"), repeatable=False, substep=0.1), u)
    assert 0 < np.abs(found - lag(u)).max() < 0.11


@pytest.mark.parametrize("interface", ["me", "cs"])
@pytest.mark.parametrize("driven", [True, False])
def test_a_chaotic_plant_is_right_for_as_long_as_any_solver(interface, driven, tmp_path, caplog):
    def lorenz(time, state):
        x, v, w = state
        return 10 * (v - x), x * (28 - w) - v, x * v - 8 * w / 3

    body = LAG_BODY if driven else '[observations]\ny = "y"'
    task = write_task(tmp_path, plant("chaotic"), body, interface=interface, duration=100)
    exact = solve_ivp(lorenz, (0, 3), [0, 5, 20], t_eval=np.arange(1, 31) / 10, rtol=1e-11, atol=1e-11)
    assert_converged(run(task, np.zeros((30, int(driven)))), exact.y[0])
    assert "no two solvers agree" in caplog.text


@pytest.mark.parametrize("weakness", [{"highest_u": 0.6}, {"lifetime": 1.5}, {"lowest_u": -0.6}])
def test_a_plant_that_fails_under_the_probe_is_still_converged(weakness, tmp_path):
    u = commands(14) / 2
    task = write_task(tmp_path, plant("fragile"), with_parameters(**weakness))
    assert_converged(run(task, u, isolate=True), lag(u))


def test_a_stiff_plant_goes_to_the_implicit_solver(tmp_path):
    """The explicit one would need 3 million steps for each tick, which is more than it may take."""
    u = commands(10)
    task = write_task(tmp_path, plant("stiff"), with_parameters(tau=100), step=10, duration=100)
    with opened(task) as env:
        first = episode(env, u)
        np.testing.assert_array_equal(episode(env, u), first)
    assert_converged(first, lag(u))


def test_state_and_time_events_are_located(tmp_path):
    task = write_task(tmp_path, plant("events"), step=1, duration=5)
    with opened(task, record=["y", "crossed_at", "crossings", "ticks"]) as env:
        env.reset()
        for time in range(1, 6):
            crossings = time // np.log(2)
            crossed_at = crossings * np.log(2)
            exact = {"y": 1 - np.exp(crossed_at - time), "crossed_at": crossed_at, "crossings": crossings}
            assert env.step([1])[4]["signals"] == pytest.approx(exact | {"ticks": 10 * time // 3}, abs=1e-5)


def test_an_event_that_the_plant_asks_for_after_a_step_is_taken(tmp_path):
    """y passes 0.5 in the seventh tick, and decays from its end."""
    u = np.ones((20, 1))
    found = run(write_task(tmp_path, plant("step_event"), substep=0.1), u)
    assert_converged(found, lag(u * (np.arange(20)[:, None] < 7)))
