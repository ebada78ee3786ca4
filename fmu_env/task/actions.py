"""From an agent's action to the plant's commands. The same trees decode it in the env and in a policy."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from fmu_env.errors import TaskError
from fmu_env.task.draws import literal
from fmu_env.task.schema import Action
from fmu_env.task.tree import Node, Signal, Source, any_of, apply, clip, negation, node, select, total, where
from fmu_env.variables import Variable


@dataclass(frozen=True)
class Actuator:
    """A plant input that the controller drives, over a range or among values."""

    variable: Variable
    lowest: float
    highest: float
    values: tuple[float, ...] = ()
    mask: tuple[Node, ...] = ()
    """Whether each value is allowed now. Empty if all always are."""

    @property
    def signal(self) -> Signal:
        return Signal(Source.ACTION, self.variable.name)

    @classmethod
    def build(cls, action: Action, variable: Variable, allowed: Callable[[str, float], Node]) -> "Actuator":
        has_range = action.min is not None or action.max is not None
        if action.values and has_range:
            raise TaskError("give either min and max, or values.")
        values = tuple(literal(value, variable) for value in action.values or ())
        if not values and not has_range:
            values = (0.0, 1.0) if variable.type == "Boolean" else tuple(map(float, variable.items.values()))
        if len(set(values)) < len(values):
            raise TaskError("a value is listed twice.")
        if values:
            conditions = [allowed(action.allowed, value) for value in values] if action.allowed else []
            mask = _never_empty(conditions, values, Signal(Source.ACTION, variable.name))
            return cls(variable, min(values), max(values), values, mask)

        if action.allowed or variable.items:
            raise TaskError(f"list the values of '{variable.name}': only they can be allowed or named.")
        lowest = variable.minimum if action.min is None else literal(action.min, variable)
        highest = variable.maximum if action.max is None else literal(action.max, variable)
        if not 0 < highest - lowest < (math.inf if variable.is_real else 2**31):
            raise TaskError(
                f"give min and max, or values: the plant declares no range for '{variable.name}'."
            )
        return cls(variable, lowest, highest)

    def from_unit_range(self, action: Node) -> Node:
        """The command for an action in [-1, 1]. Discrete values each get an equal part of that range."""
        share = (clip(action, -1, 1) + 1) / 2
        if self.values:
            return self.from_index(share * len(self.values))
        command = clip((1 - share) * self.lowest + share * self.highest, self.lowest, self.highest)
        return command if self.variable.is_real else apply("round", command)

    def from_index(self, index: Node) -> Node:
        wanted = select(index, self.values)
        return _nearest(wanted, self.values, self.mask) if self.mask else wanted


def _nearest(wanted: Node, values: Sequence[float], allowed: Sequence[Node]) -> Node:
    """The allowed value that is nearest to the wanted one; the first, of two that are as near."""
    best, best_distance = node(values[0]), node(math.inf)
    for value, is_allowed in zip(values, allowed, strict=True):
        distance = where(is_allowed, apply("abs", wanted - value), math.inf)
        closer = distance < best_distance
        best, best_distance = where(closer, value, best), apply("min", distance, best_distance)
    return best


def _never_empty(conditions: list[Node], values: Sequence[float], held: Node) -> tuple[Node, ...]:
    """Where a task allows nothing, the command stays as it is."""
    if not conditions:
        return ()
    stuck = negation(any_of(conditions))
    kept = _nearest(held, values, [node(1)] * len(values))
    return tuple(
        any_of([condition, stuck * apply("equal", kept, value)])
        for condition, value in zip(conditions, values, strict=True)
    )


class Actions:
    """An action is one vector: the continuous part in [-1, 1], then the index of each discrete choice.

    With `flat`, every actuator is driven from [-1, 1], in the file's order.
    """

    def __init__(self, actuators: Sequence[Actuator], flat: bool) -> None:
        self.actuators = tuple(actuators)
        self.continuous = [each for each in actuators if flat or not each.values]
        self.discrete = [each for each in actuators if each.values and not flat]
        self.choices = tuple(len(each.values) for each in self.discrete)
        self.is_mixed = bool(self.continuous and self.discrete)

    @property
    def masks(self) -> list[Node]:
        """One flag for each value of each discrete choice, or none if nothing is ever forbidden."""
        if not any(each.mask for each in self.discrete):
            return []
        return [flag for each in self.discrete for flag in each.mask or [node(1)] * len(each.values)]

    def decode(self, action: Sequence[Node]) -> list[Node]:
        """The commands, in the file's order."""
        parts = iter(action)
        commands = {each.signal: each.from_unit_range(next(parts)) for each in self.continuous}
        commands |= {each.signal: each.from_index(next(parts)) for each in self.discrete}
        return [commands[each.signal] for each in self.actuators]

    def encode(self, commands: dict[str, Node]) -> list[Node]:
        """The action that comes nearest to the commands."""

        def index(actuator: Actuator) -> Node:
            nearest = _nearest(
                commands[actuator.variable.name], actuator.values, [node(1)] * len(actuator.values)
            )
            return total(
                apply("equal", nearest, value) * place for place, value in enumerate(actuator.values)
            )

        def share(actuator: Actuator) -> Node:
            if actuator.values:
                return (index(actuator) + 0.5) / len(actuator.values)
            return (commands[actuator.variable.name] - actuator.lowest) / (actuator.highest - actuator.lowest)

        return [clip(2 * share(each) - 1, -1, 1) for each in self.continuous] + [*map(index, self.discrete)]

    def space(self) -> spaces.Space[Any]:
        box = spaces.Box(-1.0, 1.0, (len(self.continuous),), np.float32)
        if not self.discrete:
            return box
        if self.is_mixed:
            return spaces.Dict(continuous=box, discrete=spaces.MultiDiscrete([*self.choices]))
        return (
            spaces.Discrete(self.choices[0])
            if len(self.choices) == 1
            else spaces.MultiDiscrete([*self.choices])
        )

    def to_space(self, action: np.ndarray) -> Any:
        """An action vector, or a batch of them, as a member of `space`."""
        continuous, discrete = action[..., : len(self.continuous)], action[..., len(self.continuous) :]
        if not self.discrete:
            return continuous
        indices = discrete.astype(np.int64)
        if self.is_mixed:
            return {"continuous": continuous, "discrete": indices}
        return indices[..., 0][()] if len(self.choices) == 1 else indices
