"""[sensors] and [calibration] in the environment."""

from contextlib import closing

import numpy as np
import pytest
from scipy import stats

import fmu_env
from fmu_env.envs.problem import Problem
from fmu_env.task.signals import controller_signals

from support.plants import plant
from support.tasks import write_task


def task(folder, body, **keys):
    return write_task(folder, plant("typed"), f"[actions]\nu = {{}}\n{body}", **keys)


def episode(path, seed=0, record=("y",)):
    """The observations, the recorded signals and the rewards, by tick."""
    with fmu_env.make(path, record=record) as env:
        observation, info = env.reset(seed=seed)
        rows, over = [(observation, [*info["signals"].values()], 0)], False
        while not over:
            observation, reward, _, over, info = env.step([1])
            rows.append((observation, [*info["signals"].values()], reward))
    return [np.array(each) for each in zip(*rows, strict=True)]


def test_noise_is_white_normal_and_follows_the_seed(tmp_path):
    body = """
        [sensors]
        a = { expr = "y", noise = 0.2 }
        b = { expr = "y", noise = 0.2 }
        [observations]
        a = "a"
        b = "b"
        [reward]
        true = "a"
    """
    path = task(tmp_path, body, duration=400)
    seen, y, rewards = episode(path)
    a, b = (seen - y).T
    assert stats.kstest(a / 0.2, "norm").pvalue > 0.01
    assert np.abs(np.corrcoef([a[1:], a[:-1], b[1:], b[:-1]]) - np.eye(4)).max() < 0.05
    assert (rewards[1:] == y[1:, 0]).all()
    assert (episode(path)[0] == seen).all() and (episode(path, seed=1)[0] != seen).all()
    with closing(fmu_env.make_vec(path, 2, workers=0)) as envs:
        assert (envs.reset(seed=[7, 0])[0][1] == seen[0]).all()


def test_delay_bias_and_resolution(tmp_path):
    body = """
        [parameters]
        x0 = 0.2
        [sensors]
        y = { delay = 2, bias = 0.03, resolution = 0.05 }
        [observations]
        y = "y"
        before = "prev(y)"
    """
    seen, signals, _ = episode(task(tmp_path, body), record=["y", "measured(y)"])
    late = np.concatenate([[0.2, 0.2], signals[:-2, 0]])
    assert seen[:, 0] == pytest.approx(np.round((late + 0.03) / 0.05) * 0.05)
    assert seen[:, 0] == pytest.approx(signals[:, 1]) and (seen[1:, 1] == seen[:-1, 0]).all()


def test_a_bias_is_drawn_for_each_episode_and_leaves_the_plants_draws_alone(tmp_path):
    plain = '[parameters]\nx0 = { uniform = [0, 1] }\n[observations]\ny = "y"\n'
    path = task(tmp_path, plain + "[sensors]\ny = { bias = { uniform = [1, 2] } }")
    errors = [np.subtract(*episode(path, seed)[:2]) for seed in (0, 1)]
    assert all(np.ptp(each) < 1e-6 and 1 < each[0] < 2 for each in errors) and errors[0][0] != errors[1][0]
    assert (episode(path)[1] == episode(task(tmp_path, plain, name="plain"))[1]).all()


def test_the_controller_reads_a_signal_through_whichever_sensor_measures_it(tmp_path):
    body = """
        [scenario]
        cycle = "us06"
        [inputs]
        "load torque (N m)" = "cycle.speed"
        [sensors]
        level = { expr = "100 * y + 5", unit = "%", bias = 1 }
        load = { expr = "var('load torque (N m)')", bias = 2 }
        product = { expr = "x * der(x)", bias = 3 }
        spare = "gear_out"
        [observations]
        y = "y / tau"
        speed = "cycle.speed"
        product = "prev(x * der(x))"
    """
    path = task(tmp_path, body, duration=20)
    seen, true, _ = episode(path, record=["y", "cycle.speed", "prev(x * der(x))"])
    assert seen - true == pytest.approx(np.tile([0.01, 2, 3], (len(seen), 1)), abs=1e-5)
    inputs, parameters = controller_signals(Problem.load(path).task())
    assert [[each.name for each in group] for group in (inputs, parameters)] == [
        ["level", "load", "product", "spare"],
        ["tau"],
    ]


def test_bounds_see_the_reading_and_limits_the_truth(tmp_path):
    body = """
        [actions]
        u = { at_most = "y - 9.5" }
        [sensors]
        y = { bias = 10 }
        [limits]
        y = { max = 5 }
    """
    with fmu_env.make(write_task(tmp_path, plant("lag"), body), record=["u"]) as env:
        env.reset(seed=0)
        *_, terminated, _, info = env.step([1])
    assert info["signals"]["u"] == 0.5 and not terminated


def test_a_calibration_value_is_drawn_only_in_training_and_is_observed(tmp_path):
    body = '[calibration]\ntarget = { value = 0.5, min = 0, max = 2 }\n[observations]\ny = "y"'
    for training in (False, True):
        with closing(
            fmu_env.make_vec(task(tmp_path, body), 200, workers=0, training=training, record=["target"])
        ) as envs:
            seen, info = envs.reset(seed=0)
        targets = info["signals"]["target"]
        assert seen[:, 1] == pytest.approx(targets - 1, abs=1e-6)
        assert stats.kstest(targets / 2, "uniform").pvalue > 0.01 if training else (targets == 0.5).all()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            '[sensors]\ny = {}\n[observations]\nx = "x"',
            "observations.x: .* reads x, which no sensor measures",
        ),
        ('[sensors]\ny = "2 * y"', "sensors.y: .* measures just that"),
        ('[sensors]\nlag = { expr = "tau", unit = "ms" }', "in s, and `unit` converts nothing"),
        ("[sensors]\nyy = { noise = 1 }", "sensors.yy: .*no variable 'yy'"),
        ("[sensors]\ny = { delay = 0.5 }", "sensors.y.delay: .*integer"),
        ("[sensors]\ny = { nois = 1 }", "Did you mean 'noise'"),
        ('[sensors]\na = "b"\nb = "a"', "depends on itself"),
        ('[sensors]\nu = "y"', "sensors.u: .*means nothing yet"),
        ("[calibration]\nk = { value = 3, min = 0, max = 1 }", "calibration.k: .*outside its range"),
        ("[calibration]\nk = { value = 3 }", "calibration.k.min: this is required"),
        ("[calibration]\ntau = { value = 1, min = 0, max = 1 }", "calibration.tau: .*means nothing yet"),
    ],
)
def test_a_mistake_is_named(tmp_path, body, message):
    with pytest.raises(fmu_env.TaskError, match=message):
        Problem.load(task(tmp_path, body)).task()
