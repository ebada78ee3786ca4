"""Discrete choices that a conversion puts in the place of actuators. Each looks like one to an agent."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from fmu_env.errors import TaskError
from fmu_env.task.actions.actuator import Actuator, Commands
from fmu_env.task.expressions.tree import (
    Constant,
    Node,
    Source,
    any_of,
    apply,
    folded,
    least,
    negation,
    node,
    select,
    signals,
    substitute,
    total,
    truth,
)

MAX_COMBINATIONS = 1_024


def grid(actuator: Actuator, points: int) -> Actuator:
    shares = (point / (points - 1) for point in range(points))
    values = ((1 - share) * actuator.lowest + share * actuator.highest for share in shares)
    typed = values if actuator.variable.is_real else (float(round(value)) for value in values)
    return replace(actuator, values=tuple(dict.fromkeys(typed)))


@dataclass(frozen=True)
class Moves(Actuator):
    """A choice among commands that follow from the last one. Its values number them."""

    target: Actuator = field(kw_only=True)
    outcomes: Sequence[Node] = field(kw_only=True)

    @classmethod
    def of(cls, target: Actuator, outcomes: Sequence[Node], mask: Sequence[Node] = ()) -> Moves:
        numbers = tuple(map(float, range(len(outcomes))))
        return cls(target.variable, 0, numbers[-1], numbers, tuple(mask), target=target, outcomes=outcomes)

    def from_index(self, index: Node) -> Commands:
        move = super().from_index(index)[self.signal]
        return {self.signal: self.target.permitted(select(move, self.outcomes))}


def increments(actuator: Actuator, steps: Sequence[float | str] | None) -> Moves:
    if steps is None:
        tenth = (actuator.highest - actuator.lowest) / 10
        size = tenth if actuator.variable.is_real else math.ceil(tenth)
        steps = (-size, 0, size)
    numbers = [step for step in steps if not isinstance(step, str)]
    if not (0 in numbers and min(numbers) < 0 < max(numbers)) or len(set(steps)) < len(steps):
        raise TaskError("list at least a step down, 0 and a step up, each once.")
    last = actuator.permitted(actuator.signal)
    wanted = [node(0) if isinstance(step, str) else last + step for step in steps]
    return Moves.of(actuator, [*map(actuator.permitted, wanted)])


def shifts(actuator: Actuator) -> Moves:
    """Down, hold and up. If the task allows none of them, hold stands for the nearest value that it does."""
    now = actuator.index_of(actuator.signal)
    places = (now - 1, now, now + 1)
    flags = [0, *(actuator.mask or [1] * len(actuator.values)), 0]
    down, hold, up = (select(place + 1, flags) for place in places)
    hold = any_of([hold, negation(down + up)])
    return Moves.of(actuator, [select(place, actuator.values) for place in places], (down, hold, up))


@dataclass(frozen=True)
class Joint(Actuator):
    """One choice among combinations of several. A value has its members' indices as its digits."""

    members: Sequence[Actuator] = field(kw_only=True)

    def from_index(self, index: Node) -> Commands:
        value = select(index, self.values)
        if self.mask:
            value = least(self._distances(value), self.values, self.mask)
        parts = zip(self.members, self._digits(value), strict=True)
        return {signal: each for member, digit in parts for signal, each in member.from_index(digit).items()}

    def _digits(self, value: Node) -> list[Node]:
        digits = []
        for member in reversed(self.members):
            rest = apply("floor", value / len(member.values))
            digits.append(value - rest * len(member.values))
            value = rest
        return digits[::-1]

    def _distances(self, value: Node) -> list[Node]:
        """From each combination, with every member's whole range counting as one."""
        apart = [
            [apply("abs", digit - index) / max(count - 1, 1) for index in range(count)]
            for digit, count in zip(self._digits(value), (len(m.values) for m in self.members), strict=True)
        ]
        everything = list(itertools.product(*apart))
        return [total(everything[int(kept)]) for kept in self.values]


def joint(members: Sequence[Actuator], conditions: Sequence[Node], known: Commands) -> Joint:
    """Combinations that can never meet the conditions are left out, and those that do not now are masked.

    A condition sees the commands as they would be after the step. `known` has those that a rule gives.
    """
    if (count := math.prod(len(member.values) for member in members)) > MAX_COMBINATIONS:
        raise TaskError(f"there are {count:,} combinations, and a joint choice takes {MAX_COMBINATIONS:,}.")
    earlier = (signal for signal in signals(conditions, Source.ACTION) if signal.lag)
    meaning: dict[Node, Node] = {signal: signal.ago(signal.lag - 1) for signal in earlier}
    meaning.update(known.items())
    kept: dict[float, list[Node]] = {}
    for value, indices in enumerate(itertools.product(*(range(len(member.values)) for member in members))):
        chosen = list(zip(members, indices, strict=True))
        meaning |= {member.signal: _outcome(member, index) for member, index in chosen}
        met = [*map(folded, substitute(conditions, meaning))]
        if all(each.value for each in met if isinstance(each, Constant)):
            allowed = [member.mask[index] for member, index in chosen if member.mask]
            kept[float(value)] = allowed + [truth(each) for each in met if not isinstance(each, Constant)]
    if not kept:
        raise TaskError("no combination is feasible.")

    mask: tuple[Node, ...] = ()
    if any(kept.values()):
        flags = [apply("equal", total(needs), len(needs)) for needs in kept.values()]
        # With nothing feasible, any choice will do: each member still keeps to what it allows.
        stuck = negation(any_of(flags))
        mask = tuple(flag + stuck for flag in flags)
    variable = replace(members[0].variable, name=", ".join(member.variable.name for member in members))
    return Joint(variable, 0, count - 1, tuple(kept), mask, members=members)


def _outcome(member: Actuator, index: int) -> Node:
    return member.outcomes[index] if isinstance(member, Moves) else node(member.values[index])
