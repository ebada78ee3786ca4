"""A task's [regulation] table, checked against the rest of the task and turned into trees."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from fmu_env.errors import TaskError, suggest
from fmu_env.task.expressions.tree import Node, Signal, Source, signals
from fmu_env.task.regulation import MAX_INPUTS, RegulatedInput
from fmu_env.task.task import Task


class Regulator:
    """The problem: dx/dt = f(x) + g(x) u, at the cost Q(x) + u'Ru, where u is the input beyond its `trim`.

    The trees use the `states`, and `references`: other observed signals, such as a set point.
    """

    def __init__(self, task: Task) -> None:
        if task.file.regulation is None:
            raise TaskError(f"{task.file.path} has no [regulation] table to name its states and cost.")
        self.task, self.table = task, task.file.regulation
        table = self.table
        self.observed = {
            tree: name
            for name, each in task.file.observations.items()
            if isinstance(tree := task.expression(name, each.expr), Signal)
        }
        """The observation that shows each signal. A law learns from true values, and runs on readings."""
        self.states = [self._state(name) for name in table.states]
        self.inputs = self._inputs()
        self.references: list[Signal] = []

        self.ranges = np.array([each.range for each in table.states.values()])
        self.input_costs = np.array([each.cost for each in self.inputs.values()])
        self.bounds = np.array([each.bound or math.inf for each in self.inputs.values()])
        self.point = [self._point(f"states.{name}.at", each.at) for name, each in table.states.items()]
        self.trim = [self._point(f"inputs.{name}.at", each.at) for name, each in self.inputs.items()]
        self.deviations = [state - at for state, at in zip(self.states, self.point, strict=True)]
        self.state_cost = self._tree("state_cost", table.state_cost)
        self.f, self.g = self._f(), self._g()

        linear = dict(zip(table.states, self.deviations, strict=True))
        pairs = itertools.combinations_with_replacement(linear, 2)
        quadratic = {f"{a}*{b}": linear[a] * linear[b] for a, b in pairs}
        self.critic_basis = self._basis("critic", table.critic.basis) or quadratic
        self.actor_basis = self._basis("actor", table.actor.basis) or linear
        self._check_weights()

    @property
    def can_be_placed(self) -> bool:
        """Whether a reset can go to any state."""
        return all(each.start for each in self.table.states.values())

    @property
    def rates(self) -> list[Node] | None:
        """The plant's own derivatives of the states, if it has them all."""
        names = [each.derivative or f"der({name})" for name, each in self.table.states.items()]
        found = all(name in self.task.variables for name in names)
        return [Signal(Source.PLANT, name) for name in names] if found else None

    def _state(self, name: str) -> Signal:
        task, state, signal = self.task, self.table.states[name], Signal(Source.PLANT, name)
        with task.at(f"regulation.states.{name}"):
            variable = task.vocabulary.find(name)
            if not variable.is_real or variable.is_fixed or variable.causality == "input":
                raise TaskError(f"'{name}' is not a continuous state or output of the plant.")
            self._require_observed(signal)
            if state.derivative:
                task.vocabulary.find(state.derivative)
            if state.start and task.vocabulary.find(state.start).name not in task.parameters:
                raise TaskError(f"give '{state.start}' its usual value under [parameters].")
        return signal

    def _inputs(self) -> dict[str, RegulatedInput]:
        task = self.task
        for name in self.table.inputs.keys() - task.file.actions.keys():
            with task.at(f"regulation.inputs.{name}"):
                raise TaskError(f"'{name}' is not an action.{suggest(name, task.file.actions)}")
        with task.at("actions"):
            actuators = task.actions.actuators
            discrete = any(each.values or not each.variable.is_real for each in actuators)
            if discrete or not 1 <= len(actuators) <= MAX_INPUTS:
                raise TaskError(f"[regulation] needs 1 to {MAX_INPUTS} actions, all of them continuous.")
        return {name: self.table.inputs.get(name, RegulatedInput()) for name in task.file.actions}

    def _require_observed(self, signal: Signal) -> None:
        if signal.lag or signal.source is Source.ACTION:
            raise TaskError("commands and earlier values are not available here.")
        if signal not in self.observed:
            raise TaskError(f"the controller must see '{signal.name}'. Give it an observation of its own.")

    def _tree(self, key: str, text: str) -> Node:
        tree = self.task.expression(f"regulation.{key}", text)
        with self.task.at(f"regulation.{key}"):
            for signal in signals([tree]):
                self._require_observed(signal)
                if signal not in (*self.states, *self.references):
                    self.references.append(signal)
        return tree

    def _point(self, key: str, text: str) -> Node:
        tree = self._tree(key, text)
        with self.task.at(f"regulation.{key}"):
            if set(signals([tree])) & set(self.states):
                raise TaskError("the operating point cannot depend on the states.")
        return tree

    def _all_or_none(self, key: str, given: Sequence[object]) -> bool:
        with self.task.at(f"regulation.{key}"):
            if len({each is None for each in given}) > 1:
                raise TaskError("give it for all of them, or for none.")
        return given[0] is not None

    def _f(self) -> list[Node] | None:
        states = self.table.states
        if not self._all_or_none("states.*.f", [each.f for each in states.values()]):
            return None
        return [self._tree(f"states.{name}.f", str(each.f)) for name, each in states.items()]

    def _g(self) -> list[list[Node]] | None:
        """A column for each input."""
        if not self._all_or_none("inputs.*.g", [each.g for each in self.inputs.values()]):
            return None
        columns = []
        for name, each in self.inputs.items():
            columns.append([self._tree(f"inputs.{name}.g", text) for text in each.g or ()])
            with self.task.at(f"regulation.inputs.{name}.g"):
                if len(columns[-1]) != len(self.states):
                    raise TaskError(f"give one expression for each state: {', '.join(self.table.states)}.")
        return columns

    def _basis(self, key: str, texts: list[str] | None) -> dict[str, Node]:
        with self.task.at(f"regulation.{key}.basis"):
            if texts and len(set(texts)) < len(texts):
                raise TaskError("an expression is listed twice.")
        return {text: self._tree(f"{key}.basis", text) for text in texts or ()}

    def _check_weights(self) -> None:
        for key in ("start", "exact"):
            critic, actor = getattr(self.table.critic, key), getattr(self.table.actor, key)
            with self.task.at(f"regulation.critic.{key}"):
                if critic is not None and len(critic) != len(self.critic_basis):
                    raise TaskError(f"give one weight for each of: {', '.join(self.critic_basis)}.")
            with self.task.at(f"regulation.actor.{key}"):
                if actor is not None and [*map(len, actor)] != [len(self.actor_basis)] * len(self.inputs):
                    raise TaskError(
                        f"give a list for each input, with weights for: {', '.join(self.actor_basis)}."
                    )
