"""A task's expression trees in torch, so that they become part of an exported graph."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor

from fmu_env.task.tree import Constant, Node, Operation, Signal, ordered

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


class Trees(torch.nn.Module):
    """Maps a float64 column for each of `inputs` to a column for each tree."""

    def __init__(self, trees: Sequence[Node], inputs: Sequence[Signal]) -> None:
        super().__init__()
        self._trees, self._inputs, self._order = list(trees), list(inputs), ordered(trees)
        # Tensors and not Python numbers, which the ONNX exporter would round to float32.
        values = {part.value for part in self._order if isinstance(part, Constant)}
        self._constants = {value: torch.tensor([[value]], dtype=torch.float64) for value in values}

    def forward(self, columns: Tensor) -> Tensor:
        if not self._trees:
            return columns[:, :0]
        values: dict[Node, Tensor] = {}
        places: Mapping[Node, int] = {signal: column for column, signal in enumerate(self._inputs)}
        for part in self._order:
            if isinstance(part, Operation):
                values[part] = OPERATIONS[part.name](*(values[operand] for operand in part.operands))
            elif isinstance(part, Constant):
                values[part] = self._constants[part.value]
            else:
                values[part] = columns[:, places[part] : places[part] + 1]
        results = [values[tree] for tree in self._trees]
        rows = columns.shape[0]
        return torch.cat([each if each.shape[0] == rows else each.expand(rows, 1) for each in results], dim=1)
