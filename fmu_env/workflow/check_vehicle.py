"""The tests of a [vehicle] table: copies of the plant drive the task's trip under random actions."""

import time
from collections.abc import Iterator
from contextlib import closing

import numpy as np

from fmu_env.controllers.energy import identification, observed
from fmu_env.controllers.energy.candidates import Candidates
from fmu_env.controllers.energy.probing import (
    COST,
    DISTANCE,
    PAIR,
    SOC,
    SPEED,
    Explorer,
    Samples,
    probe,
    recorded,
)
from fmu_env.controllers.energy.sdp.agent import SdpSettings
from fmu_env.controllers.energy.surrogate import Surrogate, steps_of
from fmu_env.controllers.torch_state import own_torch_state
from fmu_env.envs.batch import most_envs
from fmu_env.envs.vector import VectorEnv
from fmu_env.errors import TaskError
from fmu_env.task.task import Task
from fmu_env.task.vehicle import Vehicle
from fmu_env.workflow.finding import Finding

ENVS, TICKS = 8, 600
# A driver may be this far from the trace on average, as a share of its mean speed.
TRACKING_ERROR = 0.1
# The work on the model, in updates of it: for sdp, for DP's model of the vehicle, and for each of its trips.
TIMED_UPDATES, SDP_UPDATES, VEHICLE_UPDATES, TRIP_UPDATES = 100, 12_000, 5_000, 5_000


def vehicle_findings(own: Task) -> Iterator[Finding]:
    problem = identification.probed(own)
    task, vehicle = problem.task(), observed.vehicle_of(own)
    try:
        candidates = Candidates(task, identification.grid_points(task))
    except TaskError as error:
        yield Finding("warning", "vehicle", f"{error} Train with --agent ppo.")
        return
    count = PAIR * max(min(ENVS, most_envs(problem)) // PAIR, 1)
    with closing(VectorEnv(problem, count, record=recorded(task))) as envs:
        envs.reset(seed=0)
        started = time.perf_counter()
        driver = Explorer(task, candidates, count, np.random.default_rng(0), count)
        samples = probe(envs, candidates, driver, [0] * count, TICKS)
        rate = samples.valid.size / (time.perf_counter() - started)

    run = samples.whole_run(0)
    findings = [_cost(vehicle, run), _soc(run), *_motion(task, vehicle, run)]
    yield from findings
    if all(each.verdict != "fault" for each in findings):
        yield _sustaining(task, vehicle, samples)
        yield _duration(task, candidates, samples, rate)


def _cost(vehicle: Vehicle, run: Samples) -> Finding:
    name, changes = vehicle.cost_name, np.diff(run.signals[:, 0, COST])
    # Braking returns energy, but no fuel.
    if changes.sum() > 0 and (vehicle.energy_j or -changes[changes < 0].sum() < 0.01 * changes.sum()):
        return Finding("ok", name, f"It counts up, by {changes.sum():,.4g} in {len(changes):,} steps.")
    advice = "Name the total that is used so far, and not a rate or what is left in the tank."
    return Finding("fault", name, f"It does not count up. {advice}")


def _soc(run: Samples) -> Finding:
    socs = run.signals[:, 0, SOC]
    text = f"It starts at {socs[0]:.3g}, and moves from {socs.min():.3g} to {socs.max():.3g}."
    if np.ptp(socs) > 0 and socs.min() > -0.01 and socs.max() < 1.01:
        return Finding("ok", "soc", text)
    return Finding("fault", "soc", f"{text} It must be the store's charge, as a share from 0 to 1.")


def _motion(task: Task, vehicle: Vehicle, run: Samples) -> Iterator[Finding]:
    if not vehicle.speed:
        advice = "Without vehicle.speed, nothing keeps a controller from saving fuel by falling behind."
        yield Finding("warning", "following", advice)
        return
    speed, lag = run.signals[:-1, 0, SPEED], run.observations[:, 0, observed.columns(task, [observed.LAG])[0]]
    error, usual = np.abs(lag).mean(), np.abs(speed + lag).mean()
    if usual and observed.has_trace(task):
        text = f"The speed is {error:.2g} m/s from the cycle's on average"
        advice = "vehicle.speed must be in m/s, and [inputs] must give the plant the cycle in its own unit."
        if error < TRACKING_ERROR * usual:
            yield Finding("ok", "following", f"{text}.")
        else:  # Poor actions slow a vehicle, but seldom by three times as much.
            text = f"{text}, and {speed.mean() / usual:.2f} times it. {advice}"
            yield Finding("warning" if error < 3 * TRACKING_ERROR * usual else "fault", "following", text)
    covered = run.signals[-2, 0, DISTANCE] - run.signals[0, 0, DISTANCE]
    expected = np.trapezoid(speed) * task.step
    if vehicle.distance and abs(covered - expected) > TRACKING_ERROR * abs(expected):
        text = f"It grew by {covered:,.4g}, where the speed gives {expected:,.4g} m. It must be in metres."
        yield Finding("fault", "distance", text)


def _sustaining(task: Task, vehicle: Vehicle, samples: Samples) -> Finding:
    """The actions steer towards the SOC's reference."""
    ends = samples.signals[samples.valid.sum(axis=0), np.arange(samples.valid.shape[1]), SOC]
    first = samples.signals[0, 0, SOC]
    floor = max(vehicle.window(first)[0], observed.soc_bounds(task)[0])
    if ends.max() >= floor:
        return Finding("ok", "sustaining", f"The actions can keep the SOC above {floor:.3g}.")
    text = f"At best, the SOC fell from {first:.3g} to {ends.max():.3g} in {len(samples.valid):,} steps."
    return Finding("fault", "sustaining", f"{text} Widen the actions' ranges, or take a milder cycle.")


def _duration(task: Task, candidates: Candidates, samples: Samples, rate: float) -> Finding:
    steps, surrogate = (
        steps_of(task, candidates, samples, PAIR),
        Surrogate(task, candidates, identification.HIDDEN),
    )
    with own_torch_state():
        surrogate.fit(steps, 1, 1e-3)
        started = time.perf_counter()
        surrogate.fit(steps, TIMED_UPDATES, 1e-3)
        update = (time.perf_counter() - started) / TIMED_UPDATES
    training = SdpSettings().steps / rate + SDP_UPDATES * update
    vehicle = sum(each[0] for each in identification.VEHICLE_PASSES) / rate + VEHICLE_UPDATES * update
    trip = identification.TRIP_STEPS / rate + TRIP_UPDATES * update
    text = f"`train` takes about {training / 60:.1f} min. DP takes {(vehicle + trip) / 60:.1f} min"
    return Finding("ok", "time", f"{text} for its first cycle, and {trip / 60:.1f} min for each further one.")
