"""What the classical controllers observe of a vehicle. It follows from [vehicle] and what can be sensed."""

import json
import re
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from fmu_env.cache import Entry
from fmu_env.envs.env import Env
from fmu_env.envs.problem import Problem
from fmu_env.errors import TaskError
from fmu_env.task.expressions.tree import signals
from fmu_env.task.schema import Limit, Observation, TaskFile
from fmu_env.task.task import Task
from fmu_env.task.vehicle import SUSTAINING_MARGIN, Vehicle

PREFIX = "ems_"
SURPLUS, SLACK, PACE, EFFORT = (PREFIX + name for name in ("surplus", "slack", "pace", "effort"))
FEATURE, LAG = f"{PREFIX}feature", f"{PREFIX}feature_lag"
FAST_MPS = 30
# On a depleting trip, the SOC may stray from its reference by this share of what is still to be used.
DEPLETING_SLACK = 0.15


def vehicle_of(task: Task) -> Vehicle:
    if task.file.vehicle is None:
        raise TaskError(
            f"{task.file.path}: this controller manages a vehicle's energy."
            " Name its fuel_g and soc under [vehicle]."
        )
    return task.file.vehicle


def has_trace(task: Task) -> bool:
    return "speed" in task.trip.signal_names


def sensed(task: Task, *texts: str | None) -> str | None:
    """The first of these that the controller can compute."""
    usable = (
        text for text in texts if text and (has_trace(task) or not text.startswith(("cycle.", "(cycle.")))
    )
    return next(filter(task.can_sense, usable), None)


def speed_of(task: Task) -> str:
    return sensed(task, vehicle_of(task).speed, "cycle.speed") or "0"


def acceleration_of(task: Task) -> str:
    """That of the coming step, or else of the last."""
    speed, step = sensed(task, "cycle.speed") or speed_of(task), "task.dt" if "dt" in task.variables else "dt"
    return sensed(task, "cycle.acceleration") or f"delta({speed}) / {step}"


def driving_signals(task: Task) -> list[str]:
    """What tells the controller of the driving: its sensors, or else the plant's other inputs."""
    if not task.file.sensors:
        return [f"var({name!r})" for name in task.inputs]
    totals = signals(
        task.vehicle[key] for key in task.vehicle.keys() & {"soc", "fuel_g", "energy_j", "distance"}
    )
    channels = task.sensors.channels
    return [
        f"measured({name!r})"
        for name, each in channels.items()
        if not set(signals([each.true])) <= set(totals)
    ]


def tuned_target(task: Task) -> str | None:
    """The value under [calibration] that is the SOC's target."""
    return next(
        (x for x in (vehicle_of(task).soc_reference, "soc_target") if x in task.file.calibration), None
    )


def held(index: int) -> str:
    return f"{PREFIX}held_{index}"


def columns(task: Task, names: Iterable[str]) -> list[int]:
    return [list(task.observations).index(name) for name in names]


def feature_names(task: Task) -> list[str]:
    return [name for name in task.observations if name.startswith(FEATURE)]


def with_signals(task: Task, features: bool) -> dict[str, Observation]:
    """The task's own observations, and then these. `features` are those that a model needs."""
    vehicle, file = vehicle_of(task), task.written
    own = {name: each for name, each in file.observations.items() if not name.startswith(PREFIX)}
    lowest, highest = vehicle.soc_window or (0, 2 * SUSTAINING_MARGIN)
    middle = (lowest + highest) / 2 if vehicle.soc_window else None
    reference = vehicle.soc_reference or tuned_target(task) or middle or vehicle.soc_start or first_soc(task)
    speed = speed_of(task)
    texts = {
        SURPLUS: f"({vehicle.soc}) - ({reference})",
        SLACK: vehicle.soc_slack or str((highest - lowest) / 4),
        PACE: f"({speed}) / {FAST_MPS}",
        EFFORT: f"({speed}) * {acceleration_of(task)} / 10",
        **{held(index): f"prev(var({name!r}))" for index, name in enumerate(file.actions)},
    }
    if features:
        # A plant without inputs holds its own cycle, of which only the task's observations can tell.
        told = driving_signals(task) or [each.expr for each in own.values()]
        named = (sensed(task, text) for text in (vehicle.speed, vehicle.demand_power))
        for index, text in enumerate(filter(None, [*told, *named, texts[EFFORT]])):
            texts |= {f"{FEATURE}_{index}": text, f"{FEATURE}_{index}_change": f"delta({text})"}
        texts[LAG] = sensed(task, f"cycle.speed - ({speed})") or "0"
    return own | {name: Observation(expr=text) for name, text in texts.items()}


def soc_aim(task: Task, start: float) -> tuple[float, float]:
    """Where the SOC is held or led, and its slack there. Any tuned target leaves two slacks in the window."""
    lowest, highest = vehicle_of(task).window(start)
    slack = (highest - lowest) / 4
    if not (name := tuned_target(task)):
        return (lowest + highest) / 2, slack
    target = task.file.calibration[name]
    return target.value, max(min(target.min - lowest, highest - target.max) / 2, slack / 4)


def soc_course(task: Task) -> tuple[str, str]:
    """How far the SOC is above a line into its window, and how far it may stray as a matter of course."""
    vehicle, start = vehicle_of(task), first_soc(task)
    reference, slack = (f"{each:.6g}" for each in soc_aim(task, start))
    reference = tuned_target(task) or reference
    if vehicle.target(start) != start:
        covered = has_trace(task) and sensed(
            task, "cycle.distance", vehicle.distance and f"({vehicle.distance})"
        )
        left = f"(1 - {covered} / trip.distance)" if covered else "(1 - trip.progress)"
        to_use = f"({vehicle.soc_start or f'{start:.6g}'} - {reference}) * {left}"
        reference, slack = f"({reference} + {to_use})", f"{slack} + {DEPLETING_SLACK} * abs({to_use})"
    return f"({vehicle.soc}) - {reference}", slack


def some_observations(task: Task) -> dict[str, Observation]:
    """The task's own, or else the SOC, since an environment needs one."""
    return task.written.observations or {"soc": Observation(expr=vehicle_of(task).soc)}


def first_soc(task: Task) -> float:
    """Under seed 0."""
    soc = vehicle_of(task).soc
    problem = Problem(without_sensors(task).changed(observations=some_observations(task)))

    def measured() -> float:
        with closing(Env(problem, isolate=True, record=[soc])) as env:
            return float(env.reset(seed=0)[1]["signals"][soc])

    return Entry("first-soc", *key_of(Problem(essentials(task, {})))).get(measured)


def without_sensors(task: Task) -> TaskFile:
    """For a controller that knows all true values."""
    file = task.written
    true = {name: each.expr for name, each in file.sensors.items() if name not in task.variables}
    return file.changed(sensors={}, definitions=file.definitions | true)


def soc_limits(task: Task) -> dict[str, Limit]:
    """The only ones with which a vehicle is identified: it must be seen beyond the others."""
    return {key: each for key, each in task.file.limits.items() if key == vehicle_of(task).soc}


def essentials(task: Task, observations: dict[str, Observation]) -> TaskFile:
    """Without what only a learner sees and earns, so that tasks which differ in that share their models."""
    unused: dict[str, Any] = {
        name: {} for name in ("reward", "plot", "agents", "definitions", "unused_observations")
    }
    vehicle = vehicle_of(task).changed(fuel_g_per_soc=None, energy_j_per_soc=None)
    whole = without_sensors(task)
    file = whole.changed(limits=soc_limits(task)).changed(
        **unused, training=None, conversion=None, observations=observations, vehicle=vehicle
    )
    while True:
        words = set(re.findall(r"\w+", re.sub(r"\\.", " ", file.model_dump_json())))
        used = {name: text for name, text in whole.definitions.items() if name in words}
        if used == file.definitions:
            return file
        file = file.changed(definitions=used)


def key_of(problem: Problem) -> tuple[object, ...]:
    """For the cache: the same wherever the task's files lie."""
    where = {"plant": {"fmu", "timeout", "files"}, "scenario": {"cycle", "speed_unit"}}
    facts = [problem.file.model_dump(mode="json", exclude=where), problem.plant.digest]
    return json.dumps(facts + [each.digest for each in problem.files]), *problem.task().trip.table()


def soc_bounds(task: Task) -> tuple[float, float]:
    """The range that plans keep to: `soc_range`, a little inside any limit on the same signal."""
    vehicle = vehicle_of(task)
    lowest, highest = vehicle.soc_range
    if limit := task.file.limits.get(vehicle.soc):
        lowest = lowest if limit.min is None else max(lowest, limit.min + 0.02)
        highest = highest if limit.max is None else min(highest, limit.max - 0.02)
    window = vehicle.soc_window or (lowest, highest)
    if not lowest < sum(window) / 2 < highest:
        raise TaskError(
            f"{task.file.path}: vehicle.soc_window: its middle must lie within {lowest:g} to {highest:g},"
            " which soc_range and [limits] allow."
        )
    return lowest, highest
