"""One episode of a controller on its plant, recorded. Evaluation, co-simulation and export all use it."""

import itertools
import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from gymnasium.utils import seeding

from fmu_env.envs.batch import EnvBatch
from fmu_env.envs.problem import Problem
from fmu_env.errors import FmuEnvError, PlantError
from fmu_env.export.graphs.graph import Graph
from fmu_env.task.evaluator import FIRST_TERM, NOW, REWARD, TERMINATED, TRUNCATED, VIOLATIONS
from fmu_env.task.expressions.tree import Node, ordered
from fmu_env.task.signals import controller_signals, find_signal
from fmu_env.task.task import Task


class ClosedLoopController(Protocol):
    def connect(self, task: Task) -> Sequence[Node]:
        """Get ready for a new episode, and say which signals `command` needs."""

    def command(self, signals: np.ndarray, time: float) -> np.ndarray:
        """The commands, in the order of the task's actions."""


class GraphController:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def connect(self, task: Task) -> Sequence[Node]:
        interface = self._graph.interface
        if not math.isclose(interface.step, task.step):
            raise FmuEnvError(
                f"The policy samples every {interface.step:g} s, but plant.step is {task.step:g} s."
            )
        self._state = self._graph.initial_state()
        signals = [find_signal(task, port.name) for port in (*interface.inputs, *interface.parameters)]
        if None in signals or [port.name for port in interface.outputs] != list(task.file.actions):
            raise FmuEnvError(f"The policy's signals and actions are not those of {task.file.path}.")
        return [signal for signal in signals if signal]

    def command(self, signals: np.ndarray, time: float) -> np.ndarray:
        commands, self._state = self._graph(signals, self._state)
        return commands


class RecordedCommands:
    """Gives again the commands that a reference gave on this very episode."""

    def __init__(self, commands: np.ndarray) -> None:
        self._commands = commands

    def connect(self, task: Task) -> Sequence[Node]:
        self._rows = itertools.chain(self._commands, itertools.repeat(self._commands[-1]))
        return []

    def command(self, signals: np.ndarray, time: float) -> np.ndarray:
        return next(self._rows)


@dataclass(frozen=True)
class Trace:
    """`time`, `signals` and `watched` have a value for the start and one after each step."""

    task: Task
    time: np.ndarray
    signals: np.ndarray
    commands: np.ndarray
    terms: dict[str, np.ndarray]
    total_reward: float
    limit_violations: int
    watched: dict[tuple[str, str], np.ndarray]
    """The task's reported signals, by group and name."""

    @property
    def cycle(self) -> str | None:
        return self.task.trip.cycles[0].name if self.task.trip.cycles else None


def drive(problem: Problem, controller: ClosedLoopController, seed: int = 0, flat: bool = False) -> Trace:
    """Step the controller and then the plant, which runs in a supervised worker and is audited."""
    task = problem.task(flat=flat)
    signals = list(controller.connect(task))
    groups = task.reported
    watched = {(group, name): tree for group, trees in groups.items() for name, tree in trees.items()}

    def episode() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        evaluator, report = episodes.evaluator, episodes.evaluator.report[0]
        controller.connect(task)
        _start(episodes, seed)
        seen, reports, commands = [evaluator.watched[0].copy()], [report.copy()], []
        while not (report[TERMINATED] or report[TRUNCATED]):
            commands.append(controller.command(seen[-1][: len(signals)], report[NOW]))
            if not np.isfinite(commands[-1]).all():
                raise FmuEnvError(f"The controller's commands at t = {report[NOW]:g} s are {commands[-1]}.")
            evaluator.actions[0] = commands[-1]
            if failures := episodes.step():
                raise PlantError(str(failures[0]))
            seen.append(evaluator.watched[0].copy())
            reports.append(report.copy())
        return np.array(seen), np.array(reports), np.array(commands)

    with closing(EnvBatch(problem, task, 1, 1, [*signals, *watched.values()], direct=True)) as episodes:
        table, outcome, commands = episodes.plants.audited(episode)
    return Trace(
        task=task,
        time=outcome[:, NOW],
        signals=table[:, : len(signals)],
        commands=commands,
        terms=dict(zip(task.terms, outcome[1:, FIRST_TERM:].T, strict=True)),
        total_reward=float(outcome[:, REWARD].sum()),
        limit_violations=int(outcome[:, VIOLATIONS].sum()),
        watched=dict(zip(watched, table[:, len(signals) :].T, strict=True)),
    )


def first_signals(problem: Problem) -> dict[str, float]:
    """What a controller of the task is first given, with the plant's own value for each random parameter."""
    task, file = problem.task(), problem.file
    randoms = set(task.vocabulary.randoms)
    drawn = [name for name, value in task.parameters.items() if randoms.intersection(ordered([value]))]
    fixed = {name: draw for name, draw in file.parameters.items() if name not in drawn}
    try:
        return _first_signals(problem.changed(parameters=fixed), problem)
    except PlantError:  # The plant may need one of them in order to start.
        return _first_signals(problem, problem)


def _first_signals(problem: Problem, probed: Problem) -> dict[str, float]:
    task = problem.task()
    signals = [signal for group in controller_signals(task) for signal in group]
    with closing(EnvBatch(probed, task, 1, 1, signals)) as episodes:
        _start(episodes, 0)
        values = episodes.evaluator.watched[0].tolist()
    return {signal.name: value for signal, value in zip(signals, values, strict=True)}


def _start(episodes: EnvBatch, seed: int) -> None:
    """As `make(task).reset(seed=seed)` does."""
    generator, _ = seeding.np_random(seed)
    episodes.active[0] = True
    episodes.reset(lambda row: generator)
