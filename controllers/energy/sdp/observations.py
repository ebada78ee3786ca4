"""What `sdp` observes. Of the task's own observations, it takes only how far they look ahead."""

import numpy as np

from fmu_env.controllers.energy import sensors
from fmu_env.task.expressions.tree import Source, signals
from fmu_env.task.schema import Observation
from fmu_env.task.signals import CYCLE_SIGNAL
from fmu_env.task.task import Task

SOC, ACCELERATION, PREVIEW = (sensors.PREFIX + name for name in ("soc", "acceleration", "preview"))
MOST_PREVIEWS = 7
# On a depleting trip, the SOC may stray from its reference by this share of what is still to be used.
DEPLETING_SLACK = 0.15


def observations(task: Task) -> dict[str, Observation]:
    vehicle, has_trace = sensors.vehicle_of(task), "speed" in task.trip.signal_names
    start = sensors.first_soc(task)
    lowest, highest = vehicle.window(start)
    middle, slack = (lowest + highest) / 2, (highest - lowest) / 4
    reference, course = f"{middle:.6g}", {sensors.SLACK: f"{slack:.6g}"}
    if not lowest <= start <= highest:
        left = "(1 - cycle.distance / trip.distance)" if has_trace else "(1 - trip.progress)"
        to_use = f"({vehicle.soc_start or f'{start:.6g}'} - {reference}) * {left}"
        reference = f"({reference} + {to_use})"
        course[sensors.SLACK] += f" + {DEPLETING_SLACK} * abs({to_use})"
    course |= {
        sensors.SURPLUS: f"({vehicle.soc}) - {reference}",
        SOC: vehicle.soc,
        ACCELERATION: "cycle.acceleration" if has_trace else f"delta({vehicle.speed or 0}) / dt",
    }
    for index, seconds in enumerate(_preview_times(task)):
        course[f"{PREVIEW}_{index}"] = f"preview(cycle.speed, {seconds:.12g}) / {sensors.FAST_MPS}"
    common = sensors.with_sensors(task, features=True)
    kept = {name: each for name, each in common.items() if name.startswith(sensors.PREFIX)}
    return kept | {name: Observation(expr=text) for name, text in course.items()}


def preview_names(task: Task) -> list[str]:
    return [name for name in task.observations if name.startswith(PREVIEW)]


def _preview_times(task: Task) -> list[float]:
    """Up to the task's furthest preview, closer together near the present."""
    names = (CYCLE_SIGNAL.fullmatch(each.name) for each in signals(task.observations.values(), Source.CYCLE))
    seconds = [float(name["seconds"].replace("_", ".")) for name in names if name and name["seconds"]]
    ticks = int(max(seconds, default=0) / task.step + 1e-6)
    if ticks < 2 or "speed" not in task.trip.signal_names:  # The acceleration tells of the first tick.
        return []
    return [float(each) for each in task.step * np.unique(np.geomspace(2, ticks, MOST_PREVIEWS).round())]
