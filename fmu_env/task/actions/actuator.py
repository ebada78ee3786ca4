"""A plant input that a controller drives."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from fmu_env.errors import TaskError
from fmu_env.task.actions.constraints import Constraints
from fmu_env.task.draws import literal
from fmu_env.task.expressions.tree import (
    Node,
    Signal,
    Source,
    any_of,
    apply,
    clip,
    least,
    negation,
    node,
    select,
    where,
)
from fmu_env.task.schema import Action
from fmu_env.variables import Variable

type Commands = dict[Signal, Node]


@dataclass(frozen=True)
class Actuator:
    """It is driven over a range or among values."""

    variable: Variable
    lowest: float
    highest: float
    values: tuple[float, ...] = ()
    mask: tuple[Node, ...] = ()
    """Whether each value may be given now. Empty if all always may."""
    allowed: tuple[Node, ...] = ()
    """The same without regard to the dwell time."""
    constraints: Constraints = field(default_factory=Constraints)

    @property
    def signal(self) -> Signal:
        return Signal(Source.ACTION, self.variable.name)

    @property
    def dwell_left(self) -> Signal:
        return Signal(Source.DWELL, self.variable.name)

    @property
    def switching_cost(self) -> Node:
        """Of the step just taken."""
        return self.constraints.switch_cost * negation(apply("equal", self.signal, self.signal.ago(1)))

    @classmethod
    def build(cls, action: Action, variable: Variable, allowed: Callable[[str, float], Node]) -> Actuator:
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
            return cls(variable, min(values), max(values), values, mask, mask)

        if action.allowed or variable.items:
            raise TaskError(f"list the values of '{variable.name}': only they can be allowed or named.")
        lowest = variable.minimum if action.min is None else literal(action.min, variable)
        highest = variable.maximum if action.max is None else literal(action.max, variable)
        if not 0 < highest - lowest < (math.inf if variable.is_real else 2**31):
            raise TaskError(
                f"give min and max, or values: the plant declares no range for '{variable.name}'."
            )
        return cls(variable, lowest, highest)

    def constrained(self, constraints: Constraints) -> Actuator:
        """Within its dwell time the command holds, unless `allowed` forbids that."""
        if constraints.dwell == 1:
            return replace(self, constraints=constraints)
        held, allowed = self.index_of(self.signal), self.allowed or [node(1)] * len(self.values)
        is_locked = (self.dwell_left > 0) * select(held, allowed)
        mask = tuple(
            where(is_locked, apply("equal", held, index), flag) for index, flag in enumerate(allowed)
        )
        return replace(self, mask=mask, constraints=constraints)

    def after(self, command: Node) -> dict[Signal, Node]:
        """Its dwell timer once this command is given, if it has one."""
        if self.constraints.dwell == 1:
            return {}
        running = apply("max", self.dwell_left - 1, 0)
        return {
            self.dwell_left: where(apply("equal", command, self.signal), running, self.constraints.dwell - 1)
        }

    def permitted(self, wanted: Node) -> Node:
        """The command that may be given now and is nearest to the wanted one; the first, of two as near."""
        if self.values:
            return self._limited(least(_distances(wanted, self.values), self.values, self.mask))
        command = self._limited(clip(wanted, self.lowest, self.highest))
        return command if self.variable.is_real else apply("round", command)

    def _limited(self, command: Node) -> Node:
        if not self.constraints.limits_range:
            return command
        return clip(self.constraints.limited(command, self.signal), self.lowest, self.highest)

    def index_of(self, value: Node) -> Node:
        """The place of the nearest value, allowed or not."""
        return least(_distances(value, self.values), range(len(self.values)))

    def from_unit_range(self, action: Node) -> Commands:
        """For an action in [-1, 1]. Discrete values each get an equal part of that range."""
        share = (clip(action, -1, 1) + 1) / 2
        if self.values:
            return self.from_index(share * len(self.values))
        return {self.signal: self.permitted((1 - share) * self.lowest + share * self.highest)}

    def from_index(self, index: Node) -> Commands:
        wanted = select(index, self.values)
        return {self.signal: self.permitted(wanted) if self.mask else self._limited(wanted)}


def first_command(action: Action, variable: Variable) -> float:
    """The action's `start`, or else the command that is nearest to the FMU's start value."""
    start = variable.start
    if action.start is not None:
        return start if action.start == start else literal(action.start, variable)
    listed = [
        variable.items.get(each, start) if isinstance(each, str) else each for each in action.values or ()
    ]
    if values := listed or variable.items.values():
        start = min(values, key=lambda value: abs(value - start))
    lowest = variable.minimum if action.min is None else action.min
    return float(min(max(start, lowest), variable.maximum if action.max is None else action.max))


def _distances(wanted: Node, values: Sequence[float]) -> list[Node]:
    return [apply("abs", wanted - value) for value in values]


def _never_empty(conditions: list[Node], values: Sequence[float], held: Node) -> tuple[Node, ...]:
    """Where a task allows nothing, the command stays as it is."""
    if not conditions:
        return ()
    stuck = negation(any_of(conditions))
    kept = least(_distances(held, values), values)
    return tuple(
        any_of([condition, stuck * apply("equal", kept, value)])
        for condition, value in zip(conditions, values, strict=True)
    )
