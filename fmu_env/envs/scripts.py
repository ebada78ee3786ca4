"""Scripted episodes of a task, on which a plant is probed: its own scenario, under random commands."""

import numpy as np

from fmu_env.errors import TaskError
from fmu_env.fmi.trials import Episode, Script
from fmu_env.task.evaluator import Evaluator
from fmu_env.task.machine import Ports
from fmu_env.task.task import Task

MAX_TICKS = 2_000
# How far commands stray from the plant's start values. A plant that cannot take one script gets the next.
ROUGHNESS = (1.0, 0.3, 0.03, 0.0)
# Commands hold for some ticks, so that both fast and slow dynamics are stirred.
CHANCE_OF_CHANGE = 0.25


def probe_scripts(task: Task) -> list[Script]:
    ticks = min(task.trip.longest_ticks(task.repeat), MAX_TICKS)
    random = np.random.default_rng(0)
    parameters, inputs = _scenarios(task, ticks, random)
    shares = random.random((2, ticks, len(task.actions.actuators)))
    changes = random.random(shares.shape) < CHANCE_OF_CHANGE
    latest_change = np.maximum.accumulate(changes * np.arange(ticks)[:, None], axis=1)
    shares = np.take_along_axis(shares, latest_change, axis=1)

    scripts = []
    for roughness in ROUGHNESS:
        for column, actuator in enumerate(task.actions.actuators):
            rest = np.clip(actuator.variable.start, actuator.lowest, actuator.highest)
            wild = actuator.lowest + shares[..., column] * (actuator.highest - actuator.lowest)
            commands = rest + roughness * (wild - rest)
            if actuator.values:
                values = np.array(actuator.values)
                commands = values[np.abs(commands[..., None] - values).argmin(axis=-1)]
            inputs[:, 1:, column] = commands
        scripts.append(Script(*(Episode(parameters[row], inputs[row].copy()) for row in range(2))))
    return scripts


def _scenarios(task: Task, ticks: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The parameters and inputs of two episodes. An input that depends on the plant keeps its start value."""
    open_loop = task.open_loop()
    ports = Ports(
        parameters=np.zeros((2, len(task.parameters))),
        inputs=np.zeros((2, len(task.driven))),
        outputs=np.zeros((2, 0)),
        ended=np.zeros(2, np.int64),
        active=np.ones(2, np.bool_),
    )
    evaluator = Evaluator(open_loop, [], ports)
    evaluator.randoms[:] = random.random(evaluator.randoms.shape)
    if evaluator.draw() or evaluator.begin():
        raise TaskError(f"{task.origin.path}: {evaluator.complaint(int(evaluator.unmet.argmax()))}.")
    inputs = np.zeros((2, ticks + 1, len(task.driven)))
    inputs[:, 0] = ports.inputs
    for tick in range(1, ticks + 1):
        evaluator.command()
        inputs[:, tick] = ports.inputs
        evaluator.advance()
    return ports.parameters, inputs
