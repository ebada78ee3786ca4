"""Inputs that follow time and the cycle between ticks, on a plant that integrates them twice."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import cumulative_trapezoid

from fmu_env.envs.problem import Problem
from fmu_env.errors import TaskError
from fmu_env.waveform import END, MIDDLE, RADIUS, SERIES

from support.plant_runs import assert_converged, opened
from support.plants import plant
from support.tasks import write_task

TICKS = np.arange(1.0, 7)
ROWS = np.array([(0, 0), (0.4, 8), (1.3, 2), (1.5, 9), (4, 4), (6, 0)])
both = pytest.mark.parametrize("interface", ["me", "cs"])


def task(folder, entry, interface="me", more=""):
    np.savetxt(folder / "trip.csv", ROWS, delimiter=",", header="time (s),speed (m/s)", comments="")
    body = f"[inputs]\nu = {entry}\n[observations]\ny = 'y'\n[scenario]\ncycle = 'trip.csv'\n{more}"
    return write_task(folder, plant("integrator"), body, step=1, duration=6, interface=interface)


def integrals(path, **options):
    with opened(path, **options) as env:
        env.reset(seed=0)
        return np.array([env.step([])[-1]["signals"]["y"] for _ in TICKS])


def integral_of(function):
    time = np.linspace(0, 6, 60_001)
    return cumulative_trapezoid(function(time), time)[9_999::10_000]


@both
@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("time", TICKS**2 / 2),
        ("sin(9 * time)", (1 - np.cos(9 * TICKS)) / 9),
        ("10 if time >= 2 else 0", 10 * np.maximum(TICKS - 2, 0)),
        ("10 if time > 2.3 else 0", 10 * np.maximum(TICKS - 2.3, 0)),
        ("100 * ((time - 2.37)**2 < 1e-4)", 2.0 * (TICKS > 2)),
        ("floor(2 * time) % 2", TICKS / 2),
        ("cycle.speed", integral_of(lambda time: np.interp(time, *ROWS.T))),
        ("cycle.acceleration", np.interp(TICKS, *ROWS.T)),
        ("preview(cycle.speed, 0.5) / tau", integral_of(lambda time: np.interp(time + 0.5, *ROWS.T))),
    ],
)
def test_an_input_is_followed_and_a_step_stays_a_step(tmp_path, interface, text, exact):
    assert_converged(integrals(task(tmp_path, repr(text), interface)), exact)


@both
@pytest.mark.parametrize(
    ("entry", "samples"),
    [
        ("{ expr = 'cycle.speed', hold = true }", np.interp(TICKS - 1, *ROWS.T)),
        ("'time + 0 * y'", TICKS - 1),
        ("'prev(time)'", np.maximum(TICKS - 2, 0)),
        ("'time == 2'", TICKS == 3),
    ],
)
def test_what_cannot_be_followed_or_asks_for_it_is_held(tmp_path, interface, entry, samples):
    assert integrals(task(tmp_path, entry, interface)) == pytest.approx(np.cumsum(samples))


def test_each_episode_follows_its_own_draw_in_a_worker(tmp_path):
    path = task(tmp_path, "'cycle.speed'", more="[training]\nspeed_scale = { uniform = [0.5, 2] }")
    with opened(path, 3, record=["y", "cycle.distance"], training=True) as envs:
        envs.reset(seed=0)
        signals = [envs.step(np.zeros((3, 0)))[-1]["signals"] for _ in TICKS][-1]
    assert len(set(signals["y"])) == 3 and signals["y"] == pytest.approx(signals["cycle.distance"], rel=1e-6)


def pieces_of(folder, text, tick):
    waveforms = Problem.load(task(folder, repr(text))).task().waveforms()
    pieces = waveforms.sampler(np.zeros((1, 1)), np.array([tick]), np.ones(1, bool))()
    return pieces[: np.argmax(pieces[:, END] == 1) + 1]


@settings(max_examples=25)
@given(st.floats(0.1, 60), st.floats(-0.95, 0.95), st.integers(0, 100_000))
def test_the_pieces_are_the_expression(tmp_path_factory, rate, level, tick):
    pieces = pieces_of(tmp_path_factory.mktemp("task"), f"max(sin({rate} * time), {level})", tick)
    for share in np.linspace(0.001, 0.999, 41):
        piece = pieces[np.searchsorted(pieces[:, END], share)]
        value = np.polynomial.chebyshev.chebval((share - piece[MIDDLE]) / piece[RADIUS], piece[SERIES:])
        assert value == pytest.approx(max(math.sin(rate * (tick + share)), level), abs=1e-5)


def test_too_many_jumps_in_a_step_are_refused(tmp_path):
    with pytest.raises(TaskError, match="hold = true"):
        pieces_of(tmp_path, "floor(1e5 * time) % 2", 0)
