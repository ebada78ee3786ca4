"""What `sdp` observes. Of the task's own observations, it takes only how far they look ahead."""

import re

import numpy as np

from fmu_env.controllers.energy import observed
from fmu_env.task.expressions.tree import Source, signals
from fmu_env.task.schema import Observation
from fmu_env.task.signals import CYCLE_SIGNAL
from fmu_env.task.task import Task

SOC, ACCELERATION, PREVIEW, ROOM = (
    observed.PREFIX + name for name in ("soc", "acceleration", "preview", "room")
)
MOST_PREVIEWS = 7


def observations(task: Task) -> dict[str, Observation]:
    vehicle = observed.vehicle_of(task)
    surplus, slack = observed.soc_course(task)
    course = {
        observed.SLACK: slack,
        observed.SURPLUS: surplus,
        SOC: vehicle.soc,
        ACCELERATION: observed.acceleration_of(task),
    }
    for index, seconds in enumerate(_preview_times(task)):
        course[f"{PREVIEW}_{index}"] = f"preview(cycle.speed, {seconds:.12g}) / {observed.FAST_MPS}"
    course |= {
        f"{ROOM}_{index}": observed.sensed(task, text) or "0" for index, text in enumerate(rooms(task))
    }
    common = observed.with_signals(task, features=True)
    texts = {name: each.expr for name, each in common.items() if name.startswith(observed.PREFIX)} | course
    return {name: Observation(expr=_by_inputs(task, text)) for name, text in texts.items()}


def rooms(task: Task) -> list[str]:
    """How far each signal but the SOC is from each of its limits."""
    others = {
        task.spelled(key): each
        for key, each in task.file.limits.items()
        if key != observed.vehicle_of(task).soc
    }
    return [
        *(f"({text}) - {each.min!r}" for text, each in others.items() if each.min is not None),
        *(f"{each.max!r} - ({text})" for text, each in others.items() if each.max is not None),
    ]


def _by_inputs(task: Task, text: str) -> str:
    """Where a plant's input carries the trace, the controller needs no second port for it."""
    for name, each in task.file.inputs.items():
        if each.expr == "cycle.speed" or (each.expr == "cycle.acceleration" and each.hold):
            text = re.sub(
                rf"(?<!preview\(){re.escape(each.expr)}\b", f"var({name!r})".replace("\\", r"\\"), text
            )
    return text


def preview_names(task: Task) -> list[str]:
    return [name for name in task.observations if name.startswith(PREVIEW)]


def _preview_times(task: Task) -> list[float]:
    """Up to the task's furthest preview, closer together near the present."""
    names = (CYCLE_SIGNAL.fullmatch(each.name) for each in signals(task.observations.values(), Source.CYCLE))
    seconds = [float(name["seconds"].replace("_", ".")) for name in names if name and name["seconds"]]
    ticks = int(max(seconds, default=0) / task.step + 1e-6)
    if ticks < 2 or not observed.has_trace(task):  # The acceleration tells of the first tick.
        return []
    return [float(each) for each in task.step * np.unique(np.geomspace(2, ticks, MOST_PREVIEWS).round())]
