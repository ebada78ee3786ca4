"""Writing a policy as the one ONNX graph that evaluation and both kinds of FMU run."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
import torch

from fmu_env.controllers.interface import Interface, Port
from fmu_env.controllers.policy import Policy
from fmu_env.export.graphs.graph import INTERFACE_KEY
from fmu_env.export.graphs.tracing import trace
from fmu_env.storage import replacing
from fmu_env.task.actions.spaces import Actuator
from fmu_env.task.expressions.tree import Signal, Source
from fmu_env.task.signals import SCENARIO_UNITS, controller_signals
from fmu_env.task.task import Task
from fmu_env.variables import Variable


def write_graph(policy: Policy, starts: Mapping[str, float], origin: Mapping[str, str], path: Path) -> None:
    """`starts` has each signal's value at the start of an episode, which becomes its start value."""
    task = policy.task
    inputs, parameters = controller_signals(task)
    interface = Interface(
        inputs=tuple(_signal_port(task, signal, starts[signal.name]) for signal in inputs),
        parameters=tuple(_signal_port(task, signal, starts[signal.name]) for signal in parameters),
        outputs=(
            *(_action_port(each, each.variable.name in task.internal) for each in task.actions.actuators),
            *(
                _port(each, each.start, each.minimum, each.maximum)
                for each in task.commands[len(task.file.actions) :]
            ),
        ),
        state_size=policy.state_size,
        step=task.step,
        has_bounds=policy.has_bounds,
        origin=dict(origin),
    )
    model = traced(policy, [starts[signal.name] for signal in (*inputs, *parameters)])
    onnx.helper.set_model_props(model, {INTERFACE_KEY: interface.model_dump_json()})
    with replacing(path) as draft:
        draft.write_bytes(model.SerializeToString())


def traced(policy: Policy, example: Sequence[float] = ()) -> onnx.ModelProto:
    count = sum(map(len, controller_signals(policy.task)))
    signals = torch.tensor([example or [1.0] * count], dtype=torch.float64)
    inputs = {"signals": signals, "state": torch.zeros(1, policy.state_size, dtype=torch.float64)}
    return trace(policy.eval(), inputs, ["commands", "next_state"])


def _port(variable: Variable, start: float, lowest: float, highest: float) -> Port:
    return Port(
        name=variable.name,
        type=variable.type,
        start=start,
        unit=variable.unit,
        description=variable.description,
        minimum=lowest if math.isfinite(lowest) else None,
        maximum=highest if math.isfinite(highest) else None,
        items=variable.items,
    )


def _signal_port(task: Task, signal: Signal, start: float) -> Port:
    if signal.source is Source.CALIBRATION:
        each = task.file.calibration[signal.name]
        return Port(
            name=signal.name, start=start, unit=each.unit, minimum=each.min, maximum=each.max, is_tunable=True
        )
    if signal.source is Source.SENSOR:
        return _port(task.sensors.channels[signal.name].variable, start, -math.inf, math.inf)
    if signal.source in (Source.PLANT, Source.INPUT):
        return _port(task.variables[signal.name], start, -math.inf, math.inf)
    quantity = signal.name.split("_", 1)[1].partition("_in_")[0]
    description = signal.name.replace("_", " ").capitalize()
    return Port(name=signal.name, start=start, unit=SCENARIO_UNITS.get(quantity, ""), description=description)


def _action_port(actuator: Actuator, is_internal: bool) -> Port:
    start = actuator.variable.start
    if actuator.values:
        start = min(actuator.values, key=lambda value: abs(value - start))
    start = min(max(start, actuator.lowest), actuator.highest)
    port = _port(actuator.variable, start, actuator.lowest, actuator.highest)
    return port.model_copy(update={"is_internal": is_internal})
