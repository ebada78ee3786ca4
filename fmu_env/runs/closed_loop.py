"""One episode of a controller on its plant, recorded. Evaluation, co-simulation and export all use it."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass

import numpy as np
from gymnasium.utils import seeding

from fmu_env.envs.batch import EnvBatch
from fmu_env.envs.problem import Problem
from fmu_env.errors import FmuEnvError, PlantError, suggest
from fmu_env.export.graphs.graph import Graph
from fmu_env.task.evaluator import FIRST_TERM, NOW, REWARD, TERMINATED, TRUNCATED, VIOLATIONS
from fmu_env.task.expressions.calculus import values_at
from fmu_env.task.expressions.names import pending
from fmu_env.task.expressions.tree import Node, Signal, Source, any_of, apply, ordered
from fmu_env.task.expressions.tree import signals as leaves
from fmu_env.task.signals import controller_signals, find_signal, true_value
from fmu_env.task.task import Task

MOST_LISTED = 40
ROUNDING = 1e-6

type Watched = Callable[[Task], dict[str, dict[str, Node]]]
"""Signals of a task, by group and name."""


class ClosedLoopController(ABC):
    takes: Sequence[str] = ()
    """The names of the signals that `connect` asked for."""

    @abstractmethod
    def connect(self, task: Task) -> Sequence[Node]:
        """Get ready for a new episode, and say which signals `command` needs."""

    def gives(self, task: Task) -> list[str]:
        """Which of the task's commands."""
        return [*task.file.actions]

    @abstractmethod
    def command(self, signals: np.ndarray, time: float) -> np.ndarray: ...


class GraphController(ClosedLoopController):
    def __init__(self, graph: Graph) -> None:
        self._graph = graph

    def connect(self, task: Task) -> Sequence[Node]:
        interface = self._graph.interface
        if not math.isclose(interface.step, task.step):
            raise FmuEnvError(
                f"The policy samples every {interface.step:g} s, but plant.step is {task.step:g} s."
            )
        self._state = self._graph.initial_state()
        self.takes = [port.name for port in (*interface.inputs, *interface.parameters)]
        outputs = [port.name for port in interface.outputs]
        signals = {name: find_signal(task, name) for name in self.takes}
        unknown = [name for name, signal in signals.items() if not signal]
        if unknown or outputs != self.gives(task):
            raise mismatch("The policy", self.takes, outputs, task, unknown)
        return [signal for signal in signals.values() if signal]

    def gives(self, task: Task) -> list[str]:
        return [each.name for each in task.commands]

    def command(self, signals: np.ndarray, time: float) -> np.ndarray:
        commands, self._state = self._graph(signals, self._state)
        return commands


class RecordedCommands(ClosedLoopController):
    """Gives again the commands that a reference gave on this very episode."""

    def __init__(self, commands: np.ndarray) -> None:
        self._commands = commands

    def connect(self, task: Task) -> Sequence[Node]:
        self._rows = itertools.chain(self._commands, itertools.repeat(self._commands[-1]))
        return []

    def command(self, signals: np.ndarray, time: float) -> np.ndarray:
        return next(self._rows)


def mismatch(
    who: str, inputs: Sequence[str], outputs: Sequence[str], task: Task, unknown: Sequence[str]
) -> FmuEnvError:
    """`unknown` are the inputs for which the task has no signal."""

    def listed(names: Sequence[str]) -> str:
        return ", ".join([*names[:MOST_LISTED], *["..."] * (len(names) > MOST_LISTED)]) or "nothing"

    plant = (name for name, each in task.variables.items() if each.causality == "output" and each.is_number)
    offered = [
        *dict.fromkeys(
            [*task.file.sensors, *task.inputs, *plant, *(f"cycle_{x}" for x in task.trip.signal_names)]
        )
    ]
    needed = [each.name for each in task.outputs]
    faults = [
        f"There is no signal for the input '{x}'.{suggest(x, [*offered, *task.variables])}" for x in unknown
    ]
    faults += [
        f"It has no output for the action '{x}'.{suggest(x, outputs)}" for x in needed if x not in outputs
    ]
    return FmuEnvError(
        f"{who} does not fit {task.file.path}. {' '.join(faults)}\n"
        f"  The controller takes: {listed(inputs)}\n  The task gives: {listed(offered)}\n"
        f"  The controller gives: {listed(outputs)}\n  The task takes: {listed(needed)}"
    )


@dataclass(frozen=True)
class Trace:
    """`time`, `signals` and `watched` have a value for the start and one after each step."""

    task: Task
    time: np.ndarray
    signal_names: Sequence[str]
    signals: np.ndarray
    commands: np.ndarray
    """All of the task's. One that the controller keeps to itself is NaN, as is all that depends on it."""
    terms: dict[str, np.ndarray]
    total_reward: float | None
    limit_violations: int
    constraint_breaches: int
    """The steps with a command that the task's actions do not permit."""
    watched: dict[tuple[str, str], np.ndarray]
    """The task's reported signals, by group and name."""

    @property
    def held_commands(self) -> dict[str, np.ndarray]:
        """At each time. Nothing is commanded at the last, so the plant keeps what it has."""
        held = np.vstack([self.commands, self.commands[-1:]]).T
        return {each.name: values for each, values in zip(self.task.commands, held, strict=True)}

    @property
    def cycle(self) -> str | None:
        return self.task.trip.cycles[0].name if self.task.trip.cycles else None


def drive(
    problem: Problem, controller: ClosedLoopController, seed: int = 0, further: Watched = lambda task: {}
) -> Trace:
    """Step the controller and then the plant, which runs in a supervised worker and is audited."""
    task = problem.task()
    signals, given = list(controller.connect(task)), controller.gives(task)
    hidden = [Signal(Source.ACTION, name) for name in task.internal if name not in given]
    groups = task.reported | further(task)
    watched = {(group, name): tree for group, trees in groups.items() for name, tree in trees.items()}
    issued = [Signal(Source.ACTION, each.name) for each in task.commands]
    breach = _breach(task, given)
    before = [each for each in leaves([breach]) if each.source is not Source.SLOT]

    def is_known(*trees: Node) -> bool:
        return not any(each.ago(0) in hidden for each in leaves(trees))

    def episode() -> tuple[np.ndarray, np.ndarray]:
        evaluator, report = episodes.evaluator, episodes.evaluator.report[0]
        controller.connect(task)
        _start(episodes, seed)
        seen, reports = [evaluator.watched[0].copy()], [report.copy()]
        while not (report[TERMINATED] or report[TRUNCATED]):
            commands = controller.command(seen[-1][: len(signals)], report[NOW])
            if not np.isfinite(commands).all():
                raise FmuEnvError(f"The controller's commands at t = {report[NOW]:g} s are {commands}.")
            evaluator.actions[0] = commands
            if failures := episodes.step():
                raise PlantError(str(failures[0]))
            seen.append(evaluator.watched[0].copy())
            reports.append(report.copy())
        return np.array(seen), np.array(reports)

    if not is_known(*task.breaches.values(), *task.endings.values()):
        names = ", ".join(each.name for each in hidden)
        raise FmuEnvError(
            f"The limits or endings of {task.file.path} need outputs of the controller for {names}."
        )
    parts: tuple[Sequence[Node], ...] = signals, issued, before, [*watched.values()]
    trees = [tree for part in parts for tree in part]
    with closing(EnvBatch(problem, task, 1, 1, trees, direct=given)) as episodes:
        table, outcome = episodes.plants.audited(episode)
    table[:, [not is_known(tree) for tree in trees]] = np.nan
    taken, commands, states, shown = np.split(table, np.cumsum([*map(len, parts[:-1])]), axis=1)
    commanded = [pending(each.name) for each in task.commands]
    breaches = values_at([breach], [*before, *commanded], np.hstack([states[:-1], commands[1:]]))
    is_rewarded = is_known(*task.terms.values())
    return Trace(
        task=task,
        time=outcome[:, NOW],
        signal_names=controller.takes,
        signals=taken,
        commands=commands[1:],
        terms=dict(zip(task.terms, outcome[1:, FIRST_TERM:].T, strict=True)) if is_rewarded else {},
        total_reward=float(outcome[:, REWARD].sum()) if is_rewarded else None,
        limit_violations=int(outcome[:, VIOLATIONS].sum()),
        constraint_breaches=int(breaches.sum()),
        watched=dict(zip(watched, shown.T, strict=True)),
    )


def _breach(task: Task, given: Sequence[str]) -> Node:
    """Whether a pending command is not the permitted one."""
    return any_of(
        apply("abs", each.permitted(command := pending(each.variable.name)) - command)
        > ROUNDING * (each.highest - each.lowest)
        for each in task.actions.actuators
        if each.variable.name in given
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
    with closing(EnvBatch(probed, task, 1, 1, [true_value(task, each) for each in signals])) as episodes:
        _start(episodes, 0)
        values = episodes.evaluator.watched[0].tolist()
    return {signal.name: value for signal, value in zip(signals, values, strict=True)}


def _start(episodes: EnvBatch, seed: int) -> None:
    """As `make(task).reset(seed=seed)` does."""
    generator, _ = seeding.np_random(seed)
    episodes.active[0] = True
    episodes.reset(lambda row: generator)
