"""Scripted episodes of a task, on which a plant is probed: its scenario, under random or extreme commands."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from fmu_env.errors import TaskError
from fmu_env.fmi.probe.trials import FEWEST_TICKS, Episode, Script
from fmu_env.task.actions.spaces import Actuator
from fmu_env.task.evaluator import Evaluator
from fmu_env.task.expressions.calculus import values_at
from fmu_env.task.expressions.machine import Ports
from fmu_env.task.expressions.names import pending
from fmu_env.task.expressions.tree import Signal, Source, any_of, signals
from fmu_env.task.task import Task
from fmu_env.variables import Variable

FIRST_TICKS, MAX_TICKS = 2_000, 200_000
# How far continuous and discrete commands stray, and whether from the middle of their range or from the
# plant's start values. A plant that cannot take one script gets the next.
STIRS = ((1, 1, False), (1, 0, False), (0.3, 0.3, False), (0.3, 0, True), (0.03, 0, False), (0, 0, False))
# Commands hold for some ticks, so that both fast and slow dynamics are stirred.
CHANCE_OF_CHANGE = 0.25


class Scripts:
    """`outputs` are the variables that the probe records."""

    def __init__(self, task: Task, outputs: tuple[Variable, ...]) -> None:
        self._task, self._outputs = task, outputs
        self._ticks = min(task.trip.longest_ticks(task.repeat), MAX_TICKS)

    @cached_property
    def starts(self) -> list[Script]:
        return self._random(min(self._ticks, FIRST_TICKS))

    def whole_episodes(self, index: int) -> list[Script]:
        """One of `starts` to its end, and then its scenario with the actions at each of their extremes."""
        scripts = [self.starts[index] if self._ticks <= FIRST_TICKS else self._random(self._ticks)[index]]
        random, actuators = scripts[0].episode, self._task.actions.actuators
        for corner in corners(len(actuators)):
            inputs = random.inputs.copy()
            pairs = zip(actuators, corner, strict=True)
            extremes = {each.variable.name: each.highest if high else each.lowest for each, high in pairs}
            set_actions(self._task, inputs[1:], extremes)
            scripts.append(Script(random._replace(inputs=inputs), random))
        return scripts

    def ticks_within_limits(self, outputs: np.ndarray) -> int:
        """By those limits that depend on the plant's present outputs alone."""
        leaves = [Signal(Source.PLANT, each.name) for each in self._outputs]
        breaches = [each for each in self._task.breaches.values() if set(signals([each])) <= set(leaves)]
        broken = np.flatnonzero(values_at([any_of(breaches)], leaves, outputs[1:]))
        return int(broken[0]) + 1 if len(broken) else len(outputs)

    def _random(self, ticks: int) -> list[Script]:
        """Each has parameters of its own, since those too may be more than the plant can take."""
        actuators = self._task.actions.actuators
        parameters, inputs = _scenarios(self._task, 2 * len(STIRS), ticks)
        shares = held_at_random(ticks, (2, len(actuators))).swapaxes(0, 1)
        scripts = {}
        for index, (continuous, discrete, centred) in enumerate(STIRS):
            rows = slice(2 * index, 2 * index + 2)
            commands = {}
            for column, actuator in enumerate(actuators):
                stir = discrete if actuator.values or not actuator.variable.is_real else continuous
                commands[actuator.variable.name] = _commands(actuator, shares[..., column], stir, centred)
            set_actions(self._task, inputs[rows, 1:], commands)
            episode, disturbance = map(Episode, parameters[rows], inputs[rows], strict=True)
            key = parameters[rows].tobytes(), inputs[rows, : FIRST_TICKS + 1].tobytes()
            scripts[key] = Script(episode, disturbance)
        return list(scripts.values())


def set_actions(task: Task, inputs: np.ndarray, actions: Mapping[str, ArrayLike]) -> None:
    """Write actions into a script's inputs, whose last axis has the plant's columns.

    Whatever else a mapped input reads is taken at its start value.
    """
    for column, variable in enumerate(task.outputs):
        tree = task.mapped.get(variable.name, pending(variable.name))
        leaves, shape = signals([tree]), inputs.shape[:-1]
        names = [next((x for x in task.file.actions if pending(x) == leaf), leaf.name) for leaf in leaves]
        if actions.keys().isdisjoint(names):
            continue
        known = [
            actions.get(name, task.variables[name].start if name in task.variables else 1) for name in names
        ]
        points = np.column_stack([np.broadcast_to(each, shape).ravel() for each in known])
        values = values_at([tree], leaves, points).reshape(shape)
        inputs[..., column] = np.where(np.isfinite(values), values, variable.start)


def corners(count: int) -> list[list[bool]]:
    """Which of so many actions are at their highest. Each pair of them meets in all four ways."""
    patterns = [[bool(index >> bit & 1) for index in range(count)] for bit in range((count - 1).bit_length())]
    patterns = [[True] * count, *patterns] if count else []
    return [[high != flipped for high in each] for each in patterns for flipped in (False, True)]


def held_at_random(ticks: int, shape: tuple[int, ...]) -> np.ndarray:
    """Shares from 0 to 1, by tick. A longer script begins as a shorter one does."""
    shares, chances = np.moveaxis(np.random.default_rng(1).random((ticks, 2, *shape)), 1, 0)
    changes = chances < CHANCE_OF_CHANGE
    changes[1:2] = True
    latest_change = np.maximum.accumulate((changes.T * np.arange(ticks)).T, axis=0)
    return np.take_along_axis(shares, latest_change, axis=0)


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


def _scenarios(task: Task, count: int, ticks: int) -> tuple[np.ndarray, np.ndarray]:
    """The parameters and inputs of episodes. An input that depends on the plant keeps its start value."""
    open_loop, width = task.open_loop(), len(task.driven) + len(task.constants)
    ports = Ports(
        parameters=np.zeros((count, len(task.parameters))),
        inputs=np.zeros((count, width)),
        outputs=np.zeros((count, 0)),
        ended=np.zeros(count, np.int64),
        active=np.ones(count, np.bool_),
    )
    evaluator = Evaluator(open_loop, [], ports)
    evaluator.randoms[:] = np.random.default_rng(0).random(evaluator.randoms.shape)
    if evaluator.draw() or evaluator.begin():
        raise TaskError(f"{task.file.path}: {evaluator.complaint(int(evaluator.unmet.argmax()))}.")
    inputs = np.zeros((count, ticks + 1, width))
    inputs[:, 0] = ports.inputs
    for tick in range(1, ticks + 1):
        evaluator.command()
        inputs[:, tick] = ports.inputs
        evaluator.advance()
    return ports.parameters, inputs
