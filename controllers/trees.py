"""A task's expression trees in torch, so that they become part of an exported graph."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from fmu_env.task.expressions.tree import Constant, Node, Operation, Signal, ordered

SMALLEST_BLOCK = 16

OPERATIONS: dict[str, Callable[..., Tensor]] = {
    "add": torch.add,
    "subtract": torch.sub,
    "multiply": torch.mul,
    "divide": torch.div,
    "less": lambda a, b: (a < b).double(),
    "less_equal": lambda a, b: (a <= b).double(),
    "equal": lambda a, b: (a == b).double(),
    "min": torch.minimum,
    "max": torch.maximum,
    "where": lambda condition, chosen, otherwise: torch.where(condition == 0, otherwise, chosen),
    "abs": torch.abs,
    "floor": torch.floor,
    "round": torch.round,
    "sqrt": torch.sqrt,
    "power": torch.pow,
    "exp": torch.exp,
    "log": torch.log,
    "sin": torch.sin,
    "cos": torch.cos,
    "tanh": torch.tanh,
}


class _Place(NamedTuple):
    block: Tensor
    width: int
    column: int


class Trees(torch.nn.Module):
    """Maps a float64 column for each of `inputs` to a column for each tree.

    Many like operations at one depth run as one on a block of columns. A choice among hundreds of values thus
    stays a small graph, which matters since export takes more than linear time.
    """

    def __init__(self, trees: Sequence[Node], inputs: Sequence[Signal]) -> None:
        super().__init__()
        self._trees, self._inputs = list(trees), list(inputs)
        depths: dict[Node, int] = {}
        alike: dict[tuple[int, str], list[Operation]] = defaultdict(list)
        for part in ordered(trees):
            if isinstance(part, Operation):
                depths[part] = 1 + max(depths.get(operand, 0) for operand in part.operands)
                alike[depths[part], part.name].append(part)
        self._groups: list[list[Operation]] = []
        for _, group in sorted(alike.items()):
            self._groups += [group] if len(group) >= SMALLEST_BLOCK else [[part] for part in group]
        self._constants: dict[tuple[float, ...], Tensor] = {}

    def forward(self, columns: Tensor) -> Tensor:
        if not self._trees:
            return columns[:, :0]
        width = len(self._inputs)
        known: dict[Node, _Place] = {each: _Place(columns, width, at) for at, each in enumerate(self._inputs)}
        for group in self._groups:
            operands = zip(*(part.operands for part in group), strict=True)
            block = OPERATIONS[group[0].name](*(self._gather(each, known, columns) for each in operands))
            known |= {part: _Place(block, len(group), column) for column, part in enumerate(group)}
        return _with_rows(self._gather(self._trees, known, columns), columns)

    def _gather(self, parts: Sequence[Node], known: dict[Node, _Place], like: Tensor) -> Tensor:
        """A column for each part. Constants alone have one row, and the rest as many as `like`."""
        values = tuple(part.value for part in parts if isinstance(part, Constant))
        if values and values not in self._constants:
            self._constants[values] = torch.tensor([values], dtype=torch.float64)
        if len(values) == len(parts):
            return self._constants[values]
        if len(parts) == 1:
            block, width, column = known[parts[0]]
            if width > 1:
                known[parts[0]] = _Place(block[:, column : column + 1], 1, 0)
            return known[parts[0]].block

        constants = (_Place(self._constants[values], len(values), column) for column in range(len(values)))
        places = [next(constants) if isinstance(part, Constant) else known[part] for part in parts]
        sources = {id(place.block): place for place in places}
        widths = [source.width for source in sources.values()]
        starts = dict(zip(sources, itertools.accumulate(widths, initial=0), strict=False))
        joined = torch.cat([_with_rows(source.block, like) for source in sources.values()], dim=1)
        order = [starts[id(place.block)] + place.column for place in places]
        return joined if order == list(range(sum(widths))) else joined.index_select(1, torch.tensor(order))


def _with_rows(block: Tensor, like: Tensor) -> Tensor:
    return block if block.shape[0] == like.shape[0] else block.expand(like.shape[0], -1)
