"""What the classical controllers observe of a vehicle. It follows from [vehicle], [inputs] and [actions]."""

import json
import re
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from fmu_env.cache import Entry
from fmu_env.envs.env import Env
from fmu_env.envs.problem import Problem
from fmu_env.errors import TaskError
from fmu_env.task.schema import Observation, TaskFile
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


def speed_of(task: Task) -> str:
    return vehicle_of(task).speed or ("cycle.speed" if has_trace(task) else "0")


def held(index: int) -> str:
    return f"{PREFIX}held_{index}"


def columns(task: Task, names: Iterable[str]) -> list[int]:
    return [list(task.observations).index(name) for name in names]


def feature_names(task: Task) -> list[str]:
    return [name for name in task.observations if name.startswith(FEATURE)]


def with_sensors(task: Task, features: bool) -> dict[str, Observation]:
    """The task's own observations, and then these. `features` are those that a model needs."""
    vehicle, file = vehicle_of(task), task.written
    own = {name: each for name, each in file.observations.items() if not name.startswith(PREFIX)}
    lowest, highest = vehicle.soc_window or (0, 2 * SUSTAINING_MARGIN)
    middle = (lowest + highest) / 2 if vehicle.soc_window else None
    reference = vehicle.soc_reference or middle or vehicle.soc_start or first_soc(task)
    speed = speed_of(task)
    sensors = {
        SURPLUS: f"({vehicle.soc}) - ({reference})",
        SLACK: vehicle.soc_slack or str((highest - lowest) / 4),
        PACE: f"({speed}) / {FAST_MPS}",
        EFFORT: f"({speed}) * {'cycle.acceleration' if has_trace(task) else f'delta({speed}) / dt'} / 10",
        **{held(index): f"prev(var({name!r}))" for index, name in enumerate(file.actions)},
    }
    if features:
        # A plant without inputs holds its own cycle, of which only the task's observations can tell.
        told = [f"var({name!r})" for name in file.inputs] or [each.expr for each in own.values()]
        signals = filter(None, [*told, vehicle.speed, vehicle.demand_power, sensors[EFFORT]])
        for index, text in enumerate(signals):
            sensors |= {f"{FEATURE}_{index}": text, f"{FEATURE}_{index}_change": f"delta({text})"}
        sensors[LAG] = f"cycle.speed - ({speed})" if has_trace(task) else "0"
    return own | {name: Observation(expr=text) for name, text in sensors.items()}


def soc_course(task: Task) -> tuple[str, str]:
    """How far the SOC is above a line into its window, and how far it may stray as a matter of course."""
    vehicle, start = vehicle_of(task), first_soc(task)
    lowest, highest = vehicle.window(start)
    reference, slack = f"{(lowest + highest) / 2:.6g}", f"{(highest - lowest) / 4:.6g}"
    if not lowest <= start <= highest:
        left = "(1 - cycle.distance / trip.distance)" if has_trace(task) else "(1 - trip.progress)"
        to_use = f"({vehicle.soc_start or f'{start:.6g}'} - {reference}) * {left}"
        reference, slack = f"({reference} + {to_use})", f"{slack} + {DEPLETING_SLACK} * abs({to_use})"
    return f"({vehicle.soc}) - {reference}", slack


def some_observations(task: Task) -> dict[str, Observation]:
    """The task's own, or else the SOC, since an environment needs one."""
    return task.written.observations or {"soc": Observation(expr=vehicle_of(task).soc)}


def first_soc(task: Task) -> float:
    """Under seed 0."""
    soc = vehicle_of(task).soc
    problem = Problem(task.written.changed(observations=some_observations(task)))

    def measured() -> float:
        with closing(Env(problem, isolate=True, record=[soc])) as env:
            return float(env.reset(seed=0)[1]["signals"][soc])

    return Entry("first-soc", *key_of(Problem(essentials(task, {})))).get(measured)


def essentials(task: Task, observations: dict[str, Observation]) -> TaskFile:
    """Without what only a learner sees and earns, so that tasks which differ in that share their models."""
    unused: dict[str, Any] = {
        name: {} for name in ("reward", "plot", "agents", "definitions", "unused_observations")
    }
    vehicle = vehicle_of(task).changed(fuel_g_per_soc=None, energy_j_per_soc=None)
    file = task.written.changed(
        **unused, training=None, conversion=None, observations=observations, vehicle=vehicle
    )
    while True:
        words = set(re.findall(r"\w+", re.sub(r"\\.", " ", file.model_dump_json())))
        used = {name: text for name, text in task.file.definitions.items() if name in words}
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
