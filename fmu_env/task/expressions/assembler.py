"""Turning trees into programs for the machine."""

import itertools
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from fmu_env.task.expressions.machine import INSTRUCTION, OPERATIONS, UNMET
from fmu_env.task.expressions.tree import Constant, Node, Operand, Operation, Signal, node, ordered


class Registers:
    """The layout that the programs of one evaluator share."""

    def __init__(self) -> None:
        self.initial = [0.0] * (UNMET + 1)
        self.requirements = [""]
        """What each requirement says when it is not met."""
        self._places: dict[Signal | str | int, int] = {}

    def new(self, value: float = 0.0) -> int:
        self.initial.append(value)
        return len(self.initial) - 1

    def of(self, leaf: Signal | Constant) -> int:
        key, value = (leaf, 0.0) if isinstance(leaf, Signal) else (leaf.value.hex(), leaf.value)
        if key not in self._places:
            self._places[key] = self.new(value)
        return self._places[key]

    def scratch(self, number: int) -> int:
        """A register whose value lasts only within one program."""
        if number not in self._places:
            self._places[number] = self.new()
        return self._places[number]

    def for_rows(self, count: int) -> np.ndarray:
        """By register and row. Take the code of every program first."""
        return np.repeat(np.array(self.initial)[:, None], count, axis=1)

    def block(self, signals: Sequence[Signal]) -> slice:
        """Place new signals side by side, so that numpy can view them as one array."""
        start = len(self.initial)
        for signal in signals:
            self._places[signal] = self.new()
        return slice(start, len(self.initial))


class Program:
    """Statements run in the order in which they are added. A repeated subtree is computed once.

    Until `code` gives them registers, results go by negative numbers.
    """

    def __init__(self, registers: Registers) -> None:
        self._registers = registers
        self._instructions: list[tuple[int, ...]] = []
        self._results: dict[tuple[object, ...], int] = {}
        # How often each register has been assigned, since a result only stands while its operands do.
        self._versions: dict[int, int] = {}

    def assign(self, values: Mapping[Signal, Operand]) -> None:
        """Compute all the values, and then store them."""
        sources = self._compute(map(node, values.values()))
        for signal, source in zip(values, sources, strict=True):
            target = self._registers.of(signal)
            self._add("copy", target, [source])
            self._versions[target] = self._versions.get(target, 0) + 1

    def do(self, operation: str, *operands: Operand) -> None:
        self._calculate(operation, self._compute(map(node, operands)))

    def require(self, condition: Node, complaint: str) -> None:
        self._registers.requirements.append(complaint)
        self.do("require", condition, len(self._registers.requirements) - 1)

    def code(self) -> np.ndarray:
        """A result's register is used again after its last reader, so that a batch stays in the cache."""
        last_use = {place: line for line, (_, *places) in enumerate(self._instructions) for place in places}
        fresh = map(self._registers.scratch, itertools.count())
        held: dict[int, int] = {}
        free: list[int] = []
        code = []
        for line, (operation, target, *operands) in enumerate(self._instructions):
            if target < 0:
                held[target] = free.pop() if free else next(fresh)
            places = [target, *operands]
            code.append((operation, *(held.get(place, place) for place in places)))
            free += [held.pop(place) for place in places if place in held and last_use[place] == line]
        return np.array(code, INSTRUCTION)

    def _compute(self, trees: Iterable[Node]) -> list[int]:
        roots = list(trees)
        places: dict[Node, int] = {}
        for part in ordered(roots):
            if isinstance(part, Signal | Constant):
                places[part] = self._registers.of(part)
            elif isinstance(part, Operation):
                operands = [places[operand] for operand in part.operands]
                key = (part.name, *((place, self._versions.get(place, 0)) for place in operands))
                if key not in self._results:
                    self._results[key] = self._calculate(part.name, operands)
                places[part] = self._results[key]
        return [places[root] for root in roots]

    def _calculate(self, operation: str, operands: list[int]) -> int:
        result = -1 - len(self._instructions)
        self._add(operation, result, operands)
        return result

    def _add(self, operation: str, target: int, operands: list[int]) -> None:
        self._instructions.append((OPERATIONS.index(operation), target, *operands, 0, 0, 0)[:5])
