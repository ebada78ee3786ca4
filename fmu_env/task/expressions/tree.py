"""The expression tree that a task is made of. It runs in the env (numba) and in a policy (torch).

Every value is a float64. A condition is 1 or 0, and any value but 0 counts as true.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import reduce
from typing import Any

import numpy as np


class Source(Enum):
    PLANT = "a plant variable"
    ACTION = "a command"
    DWELL = "the ticks until a command may change again"
    INPUT = "a plant input that the task sets"
    SENSOR = "a sensor's reading"
    CALIBRATION = "a value that the controller's user may tune"
    CYCLE = "a value of the cycle"
    TRIP = "a value of the whole trip"
    TIME = "the time"
    SLOT = "a value that the tree's user supplies"


class Node:
    """Compared by identity, since a tree shares subtrees and `==` on it could take exponential time."""

    def __add__(self, other: Operand) -> Node:
        return apply("add", self, other)

    def __radd__(self, other: float) -> Node:
        return apply("add", other, self)

    def __sub__(self, other: Operand) -> Node:
        return apply("subtract", self, other)

    def __rsub__(self, other: float) -> Node:
        return apply("subtract", other, self)

    def __mul__(self, other: Operand) -> Node:
        return apply("multiply", self, other)

    def __rmul__(self, other: float) -> Node:
        return apply("multiply", other, self)

    def __truediv__(self, other: Operand) -> Node:
        return apply("divide", self, other)

    def __lt__(self, other: Operand) -> Node:
        return apply("less", self, other)

    def __le__(self, other: Operand) -> Node:
        return apply("less_equal", self, other)

    def __gt__(self, other: Operand) -> Node:
        return apply("less", other, self)

    def __ge__(self, other: Operand) -> Node:
        return apply("less_equal", other, self)


type Operand = Node | float


@dataclass(frozen=True, eq=False)
class Constant(Node):
    value: float


@dataclass(frozen=True)
class Signal(Node):
    """A named value, now or so many ticks ago. Equal signals are the same signal."""

    source: Source
    name: str
    lag: int = 0

    def ago(self, lag: int) -> Signal:
        return Signal(self.source, self.name, lag)


@dataclass(frozen=True, eq=False, repr=False)
class Operation(Node):
    name: str
    operands: tuple[Node, ...]


def node(value: Operand) -> Node:
    return value if isinstance(value, Node) else Constant(float(value))


def apply(name: str, *operands: Operand) -> Node:
    return Operation(name, tuple(map(node, operands)))


def slot(name: str) -> Signal:
    return Signal(Source.SLOT, name)


def where(condition: Operand, chosen: Operand, otherwise: Operand) -> Node:
    return apply("where", condition, chosen, otherwise)


def negation(condition: Operand) -> Node:
    return apply("equal", condition, 0)


def truth(condition: Operand) -> Node:
    return where(condition, 1, 0)


def clip(value: Operand, lowest: Operand, highest: Operand) -> Node:
    return apply("min", apply("max", value, lowest), highest)


def total(values: Iterable[Node]) -> Node:
    terms = list(values)
    return reduce(Node.__add__, terms) if terms else node(0)


def _in_rounds[Part](combine: Callable[[Part, Part], Part], parts: Sequence[Part]) -> Part:
    """`reduce` in pairs, so that a tree over many parts is shallow."""
    while len(parts) > 1:
        parts = [*map(combine, parts[::2], parts[1::2], strict=False), *parts[len(parts) // 2 * 2 :]]
    return parts[0]


def any_of(conditions: Iterable[Node]) -> Node:
    return _in_rounds(Node.__add__, [*map(truth, conditions)] or [node(0)]) > 0


def select(index: Node, choices: Sequence[Operand]) -> Node:
    """An index is rounded down, and beyond either end it means that end."""

    def either(low: tuple[int, Node], high: tuple[int, Node]) -> tuple[int, Node]:
        return low[0], where(index >= high[0], high[1], low[1])

    return _in_rounds(either, [*enumerate(map(node, choices))])[1]


def least(costs: Sequence[Node], results: Sequence[Operand], allowed: Sequence[Node] = ()) -> Node:
    """The first result with the least cost, of those allowed or else of all."""

    def cheaper(first: tuple[Node, Node], second: tuple[Node, Node]) -> tuple[Node, Node]:
        return apply("min", first[0], second[0]), where(second[0] < first[0], second[1], first[1])

    if allowed:
        costs = [where(flag, cost, math.inf) for flag, cost in zip(allowed, costs, strict=True)]
    return _in_rounds(cheaper, [*zip(costs, map(node, results), strict=True)])[1]


def in_numpy(operation: Operation) -> Callable[..., Any]:
    return getattr(np, {"min": "minimum", "max": "maximum"}.get(operation.name, operation.name))


def folded(root: Node) -> Node:
    """The tree with every operation on constants alone worked out."""
    rebuilt: dict[Node, Node] = {}
    for part in ordered([root]):
        rebuilt[part] = part
        if isinstance(part, Operation):
            operands = [rebuilt[operand] for operand in part.operands]
            values = [operand.value for operand in operands if isinstance(operand, Constant)]
            rebuilt[part] = apply(part.name, *operands)
            if len(values) == len(operands):
                with np.errstate(all="ignore"):
                    rebuilt[part] = node(in_numpy(part)(*values))
    return rebuilt[root]


def ordered(roots: Iterable[Node]) -> list[Node]:
    """Every node once, operands before their operations."""
    done: dict[Node, None] = {}
    pending = list(roots)[::-1]
    while pending:
        current = pending[-1]
        operands = current.operands if isinstance(current, Operation) and current not in done else ()
        if missing := [operand for operand in operands if operand not in done]:
            pending += missing[::-1]
        else:
            done[pending.pop()] = None
    return list(done)


def substitute(roots: Sequence[Node], meaning: Mapping[Node, Node]) -> list[Node]:
    """The trees with some leaves replaced."""
    rebuilt: dict[Node, Node] = {}
    for part in ordered(roots):
        if isinstance(part, Operation):
            rebuilt[part] = Operation(part.name, tuple(rebuilt[operand] for operand in part.operands))
        else:
            rebuilt[part] = meaning.get(part, part)
    return [rebuilt[root] for root in roots]


def earlier(root: Node, ticks: int) -> Node:
    """The tree as it was so many ticks ago."""
    changing = (each for each in signals([root]) if each.source not in (Source.TRIP, Source.CALIBRATION))
    return substitute([root], {each: each.ago(each.lag + ticks) for each in changing})[0]


def signals(roots: Iterable[Node], *sources: Source) -> list[Signal]:
    """The signals that the trees use, of the given sources or of all."""
    found = (leaf for leaf in ordered(roots) if isinstance(leaf, Signal))
    return [signal for signal in found if not sources or signal.source in sources]


def depths(roots: Iterable[Node]) -> dict[Signal, int]:
    """For each signal of the trees, as it is now, how many ticks back they look."""
    deepest: dict[Signal, int] = {}
    for signal in signals(roots):
        deepest[signal.ago(0)] = max(signal.lag, deepest.get(signal.ago(0), 0))
    return deepest
