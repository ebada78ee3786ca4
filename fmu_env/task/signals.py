"""The signals that a task's controller takes from its host, by the names that its FMU gives them."""

import re

from fmu_env.errors import TaskError
from fmu_env.task.cycles.trip import TRIP_DISTANCE, TRIP_DURATION
from fmu_env.task.expressions.tree import Node, Signal, Source, signals
from fmu_env.task.task import Task

SCENARIO_UNITS = {"speed": "m/s", "acceleration": "m/s2", "distance": "m", "duration": "s"}
CYCLE_SIGNAL = re.compile(r"cycle_(?P<column>\w+?)(_in_(?P<seconds>\d+(_\d+)?)s)?")


def controller_signals(task: Task) -> tuple[list[Signal], list[Signal]]:
    """The inputs, which change at each tick, and the parameters, which hold for a trip."""
    read = signals(task.policy_trees, Source.PLANT, Source.INPUT, Source.CYCLE, Source.TRIP)
    used = [
        *(Signal(Source.SENSOR, name) for name in task.file.sensors),
        *dict.fromkeys(signal.ago(0) for signal in read),
        *(Signal(Source.CALIBRATION, name) for name in task.file.calibration),
    ]
    for signal in used:
        if signal.source in (Source.CYCLE, Source.TRIP) and signal.name in task.variables:
            clash = any(other.name == signal.name and other != signal for other in used)
            if clash or signal.name in task.file.actions:
                raise TaskError(
                    f"{task.file.path}: a controller would have two signals named '{signal.name}'."
                )

    def is_parameter(signal: Signal) -> bool:
        return signal.source in (Source.TRIP, Source.CALIBRATION) or (
            signal.source is Source.PLANT and task.variables[signal.name].is_fixed
        )

    return [each for each in used if not is_parameter(each)], [each for each in used if is_parameter(each)]


def find_signal(task: Task, name: str) -> Node | None:
    """What a controller's input or parameter of this name is connected to, if the task has such a signal.

    That is a sensor's reading, where one measures it.
    """
    inputs, parameters = controller_signals(task)
    if own := [signal for signal in (*inputs, *parameters) if signal.name == name]:
        return own[0]
    if name in task.variables or name == "time":
        return task.sensors.measured(task.expression(name, task.spelled(name)))
    if name in (TRIP_DISTANCE.name, TRIP_DURATION.name):
        return task.expression(name, expression_of(name, Source.TRIP))
    if CYCLE_SIGNAL.fullmatch(name):
        return task.sensors.measured(task.expression(name, expression_of(name, Source.CYCLE)))
    return None


def expression_of(name: str, source: Source) -> str:
    """How a task file spells a controller's signal."""
    if source is Source.TRIP:
        return name.replace("_", ".")
    if source is Source.CYCLE and (match := CYCLE_SIGNAL.fullmatch(name)):
        return f"preview(cycle.{match['column']}, {(match['seconds'] or '0').replace('_', '.')})"
    if source is Source.CALIBRATION:
        return name
    return f"measured({name!r})" if source is Source.SENSOR else f"var({name!r})"


def true_value(task: Task, signal: Signal) -> Node:
    return task.sensors.channels[signal.name].true if signal.source is Source.SENSOR else signal


def hidden_signals(task: Task) -> list[str]:
    """The plant variables that the controller needs but a host cannot connect, as they are not outputs."""
    inputs, _ = controller_signals(task)
    read = task.read_by([true_value(task, signal) for signal in inputs])
    return [variable.name for variable in read if variable.causality != "output" and not variable.is_fixed]
