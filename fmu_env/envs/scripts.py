"""Scripted episodes of a task, on which a plant is probed: its own scenario, under random commands."""

import numpy as np

from fmu_env.errors import TaskError
from fmu_env.fmi.trials import FEWEST_TICKS, Episode, Script
from fmu_env.task.actions import Actuator
from fmu_env.task.evaluator import Evaluator
from fmu_env.task.machine import Ports
from fmu_env.task.task import Task

MAX_TICKS = 2_000
# How far continuous and discrete commands stray, and whether from the middle of their range or from the
# plant's start values. A plant that cannot take one script gets the next.
STIRS = ((1, 1, False), (1, 0, False), (0.3, 0.3, False), (0.3, 0, True), (0.03, 0, False), (0, 0, False))
# Commands hold for some ticks, so that both fast and slow dynamics are stirred.
CHANCE_OF_CHANGE = 0.25


def probe_scripts(task: Task) -> list[Script]:
    """Each has parameters of its own, since those too may be more than the plant can take."""
    ticks = min(task.trip.longest_ticks(task.repeat), MAX_TICKS)
    random = np.random.default_rng(0)
    parameters, inputs = _scenarios(task, 2 * len(STIRS), ticks, random)
    shares = random.random((2, ticks, len(task.actions.actuators)))
    changes = random.random(shares.shape) < CHANCE_OF_CHANGE
    changes[:, 1:2] = True
    latest_change = np.maximum.accumulate(changes * np.arange(ticks)[:, None], axis=1)
    shares = np.take_along_axis(shares, latest_change, axis=1)

    scripts = {}
    for index, (continuous, discrete, centred) in enumerate(STIRS):
        rows = slice(2 * index, 2 * index + 2)
        for column, actuator in enumerate(task.actions.actuators):
            stir = discrete if actuator.values or not actuator.variable.is_real else continuous
            inputs[rows, 1:, column] = _commands(actuator, shares[..., column], stir, centred)
        episode, disturbance = map(Episode, parameters[rows], inputs[rows], strict=True)
        scripts[parameters[rows].tobytes(), inputs[rows].tobytes()] = Script(episode, disturbance)
    return list(scripts.values())


def _commands(actuator: Actuator, shares: np.ndarray, stir: float, centred: bool) -> np.ndarray:
    lowest, highest = actuator.lowest, actuator.highest
    rest = (lowest + highest) / 2 if centred else np.clip(actuator.variable.start, lowest, highest)
    commands = rest + stir * (lowest + shares * (highest - lowest) - rest)
    # A calm first tick shows how long a tick takes, so that a hang after it is noticed soon.
    if commands.shape[1] > FEWEST_TICKS:
        commands[:, 0] = rest
    if not actuator.values:
        return commands
    values = np.array(actuator.values)
    return values[np.abs(commands[..., None] - values).argmin(axis=-1)]


def _scenarios(
    task: Task, count: int, ticks: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The parameters and inputs of episodes. An input that depends on the plant keeps its start value."""
    open_loop = task.open_loop()
    ports = Ports(
        parameters=np.zeros((count, len(task.parameters))),
        inputs=np.zeros((count, len(task.driven))),
        outputs=np.zeros((count, 0)),
        ended=np.zeros(count, np.int64),
        active=np.ones(count, np.bool_),
    )
    evaluator = Evaluator(open_loop, [], ports)
    evaluator.randoms[:] = random.random(evaluator.randoms.shape)
    if evaluator.draw() or evaluator.begin():
        raise TaskError(f"{task.origin.path}: {evaluator.complaint(int(evaluator.unmet.argmax()))}.")
    inputs = np.zeros((count, ticks + 1, len(task.driven)))
    inputs[:, 0] = ports.inputs
    for tick in range(1, ticks + 1):
        evaluator.command()
        inputs[:, tick] = ports.inputs
        evaluator.advance()
    return ports.parameters, inputs
