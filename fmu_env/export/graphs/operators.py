"""The ONNX nodes for each torch function that controllers use.

A translation takes the builder, the call's eager result, and the call's own arguments. It returns the value
of each tensor in the result.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.overrides import handle_torch_function, has_torch_function

from fmu_env.export.graphs.builder import GraphBuilder, Untraceable, onnx_type

type Translation = Callable[..., str | list[str]]

OPERATORS: dict[str, Translation] = {}


def _translates(*names: str) -> Callable[[Translation], Translation]:
    def register(translation: Translation) -> Translation:
        OPERATORS.update(dict.fromkeys(names, translation))
        return translation

    return register


def _elementwise(operator: str, order: slice = slice(None)) -> Translation:
    def translate(graph: GraphBuilder, result: Tensor, *operands: Any) -> str:
        return graph.node(operator, *(graph.value(each, result.dtype) for each in operands[order]))

    return translate


def _comparison(operator: str) -> Translation:
    def translate(graph: GraphBuilder, result: Tensor, left: Tensor, right: Any) -> str:
        dtype = torch.result_type(left, right)
        return graph.node(operator, graph.value(left, dtype), graph.value(right, dtype))

    return translate


for _name in ("Abs", "Add", "Cos", "Div", "Exp", "Floor", "Log", "Mul", "Neg", "Pow", "Round", "Sigmoid"):
    OPERATORS[_name.lower()] = _elementwise(_name)
for _name in ("MatMul", "Sin", "Sqrt", "Sub", "Tanh"):
    OPERATORS[_name.lower()] = _elementwise(_name)
OPERATORS |= {
    "minimum": _elementwise("Min"),
    "maximum": _elementwise("Max"),
    "rsub": _elementwise("Sub", slice(None, None, -1)),
    "eq": _comparison("Equal"),
    "lt": _comparison("Less"),
    "le": _comparison("LessOrEqual"),
    "gt": _comparison("Greater"),
    "ge": _comparison("GreaterOrEqual"),
}


@_translates("float", "double", "long", "to")
def _cast(graph: GraphBuilder, result: Tensor, values: Tensor, *_: Any) -> str:
    return graph.value(values, result.dtype)


@_translates("where")
def _where(graph: GraphBuilder, result: Tensor, condition: Tensor, chosen: Any, otherwise: Any) -> str:
    if condition.dtype is not torch.bool:
        raise Untraceable("Tensor.where")  # The method has its condition in second place.
    branches = (graph.value(each, result.dtype) for each in (chosen, otherwise))
    return graph.node("Where", graph.value(condition), *branches)


@_translates("masked_fill")
def _masked_fill(graph: GraphBuilder, result: Tensor, values: Tensor, mask: Tensor, filling: float) -> Any:
    return _where(graph, result, mask, filling, values)


@_translates("clamp")
def _clamp(graph: GraphBuilder, result: Tensor, values: Tensor, min: Any = None, max: Any = None) -> str:
    value = graph.value(values, result.dtype)
    for operator, bound in (("Max", min), ("Min", max)):
        if bound is not None:
            value = graph.node(operator, value, graph.value(bound, result.dtype))
    return value


@_translates("relu")
def _relu(graph: GraphBuilder, result: Tensor, values: Tensor, inplace: bool = False) -> str:
    return graph.node("Relu", graph.value(values))


@_translates("silu")
def _silu(graph: GraphBuilder, result: Tensor, values: Tensor, inplace: bool = False) -> str:
    value = graph.value(values)
    return graph.node("Mul", value, graph.node("Sigmoid", value))


@_translates("softmax")
def _softmax(graph: GraphBuilder, result: Tensor, values: Tensor, dim: int) -> str:
    return graph.node("Softmax", graph.value(values), axis=dim)


@_translates("sum")
def _sum(graph: GraphBuilder, result: Tensor, values: Tensor, dim: int, keepdim: bool = False) -> str:
    return graph.node("ReduceSum", graph.value(values, result.dtype), graph.integers(dim), keepdims=keepdim)


@_translates("amax")
def _amax(graph: GraphBuilder, result: Tensor, values: Tensor, dim: int, keepdim: bool = False) -> str:
    return graph.node("ReduceMax", graph.value(values), graph.integers(dim), keepdims=keepdim)


def _arg(operator: str) -> Translation:
    def translate(
        graph: GraphBuilder, result: Tensor, values: Tensor, dim: int, keepdim: bool = False
    ) -> str:
        return graph.node(operator, graph.value(values), axis=dim, keepdims=keepdim)

    return translate


OPERATORS |= {"argmax": _arg("ArgMax"), "argmin": _arg("ArgMin")}


@_translates("linear")
def _linear(graph: GraphBuilder, result: Tensor, values: Tensor, weight: Tensor, bias: Any = None) -> str:
    """Gemm runs along the weight's rows, which lets a compiler vectorise its sums."""
    is_matrix = values.ndim == 2
    rows = graph.value(values) if is_matrix else graph.reshaped(graph.value(values), (-1, values.shape[-1]))
    weights = [graph.value(each) for each in (weight, bias) if each is not None]
    product = graph.node("Gemm", rows, *weights, transB=1)
    return product if is_matrix else graph.reshaped(product, result.shape)


@_translates("layer_norm")
def _layer_norm(
    graph: GraphBuilder,
    result: Tensor,
    values: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> str:
    if weight is None or bias is None:
        raise Untraceable("a layer norm without a weight and a bias")
    inputs = map(graph.value, (values, weight, bias))
    return graph.node("LayerNormalization", *inputs, axis=-len(normalized_shape), epsilon=eps)


@_translates("gru")
def _gru(
    graph: GraphBuilder,
    results: list[Tensor],
    sequence: Tensor,
    start: Tensor,
    weights: list[Tensor],
    has_biases: bool,
    layers: int,
    dropout: float,
    training: bool,
    bidirectional: bool,
    batch_first: bool,
) -> list[str]:
    if has_biases or bidirectional or batch_first or graph.varies(start) or start.any():
        raise Untraceable("this kind of GRU")
    value, finals = graph.value(sequence), []
    for layer in range(layers):
        # torch orders the gates as reset, update, new. ONNX has the update gate first.
        gates = (each.chunk(3) for each in weights[2 * layer : 2 * layer + 2])
        matrices = [graph.value(torch.cat([update, reset, new])[None]) for reset, update, new in gates]
        steps, final = graph.nodes(
            "GRU", 2, value, *matrices, hidden_size=start.shape[-1], linear_before_reset=1
        )
        value = graph.reshaped(steps, results[0].shape)
        finals.append(final)
    return [value, graph.node("Concat", *finals, axis=0)]


@_translates("reshape", "view", "flatten", "squeeze", "unsqueeze")
def _reshape(graph: GraphBuilder, result: Tensor, values: Tensor, *_: Any) -> str:
    if result.dtype is not values.dtype:
        raise Untraceable("a view as another type")
    value = graph.value(values)
    return value if result.shape == values.shape else graph.reshaped(value, result.shape)


@_translates("expand")
def _expand(graph: GraphBuilder, result: Tensor, values: Tensor, *_: Any) -> str:
    return graph.node("Expand", graph.value(values), graph.integers(*result.shape))


@_translates("transpose", "T")
def _transpose(graph: GraphBuilder, result: Tensor, values: Tensor, *swapped: int) -> str:
    axes = list(range(values.ndim))
    if swapped:
        first, second = swapped
        axes[first], axes[second] = axes[second], axes[first]
    return graph.node("Transpose", graph.value(values), perm=axes if swapped else axes[::-1])


@_translates("cat")
def _cat(graph: GraphBuilder, result: Tensor, parts: Sequence[Tensor], dim: int = 0) -> str:
    values = [graph.value(part, result.dtype) for part in parts if part.numel()]
    return graph.node("Concat", *values, axis=dim) if len(values) > 1 else values[0]


@_translates("index_select")
def _index_select(graph: GraphBuilder, result: Tensor, values: Tensor, dim: int, index: Any) -> str:
    return graph.node("Gather", graph.value(values), graph.value(index, torch.int64), axis=dim)


def _slice(graph: GraphBuilder, value: str, axis: int, start: int, stop: int, step: int = 1) -> str:
    return graph.node("Slice", value, *map(graph.integers, (start, stop, axis, step)))


@_translates("split", "unbind")
def _split(
    graph: GraphBuilder, results: Tensor | list[Tensor], values: Tensor, *given: Any, dim: int = 0
) -> Any:
    parts = [results] if isinstance(results, Tensor) else results
    drops_axis = parts[0].ndim < values.ndim
    dim = given[-1] if len(given) == (1 if drops_axis else 2) else dim
    start, pieces = 0, []
    for part in parts:
        stop = start + (1 if drops_axis else part.shape[dim])
        piece = _slice(graph, graph.value(values), dim, start, stop)
        pieces.append(graph.reshaped(piece, part.shape) if drops_axis else piece)
        start = stop
    return pieces


@_translates("getitem")
def _getitem(graph: GraphBuilder, result: Tensor, values: Tensor, key: Any) -> str:
    """Slices and whole numbers, or else slices and one list of indices."""
    entries = [each for each in (key if isinstance(key, tuple) else (key,)) if each is not None]
    if ellipses := [index for index, each in enumerate(entries) if each is Ellipsis]:
        entries[ellipses[0] : ellipses[0] + 1] = [slice(None)] * (values.ndim - len(entries) + 1)
    picks = [each for each in entries if not isinstance(each, slice)]
    if any(torch.as_tensor(each).dtype is not torch.int64 for each in picks) or (
        len(picks) > 1 and not all(isinstance(each, int) for each in picks)
    ):
        raise Untraceable("indexing with a mask, or with several lists")
    value = graph.value(values)
    for axis, entry in reversed(list(enumerate(entries))):
        size = values.shape[axis]
        if isinstance(entry, int):
            value = _slice(graph, value, axis, entry % size, entry % size + 1)
        elif not isinstance(entry, slice):
            value = graph.node("Gather", value, graph.value(entry, torch.int64), axis=axis)
        elif entry.indices(size) != (0, size, 1):
            value = _slice(graph, value, axis, *entry.indices(size))
    keeps_axes = result.ndim == values.ndim and not picks
    return value if keeps_axes else graph.reshaped(value, result.shape)


class Embedded(torch.nn.Module):
    """While tracing, stands for another graph. It takes and gives one row of float32.

    That row holds the graph's `inputs`, which have these shapes, or its `outputs`, end to end.
    """

    def __init__(
        self, model: onnx.ModelProto, inputs: Mapping[str, Sequence[int]], outputs: list[str], width: int
    ) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs, self.width = model, inputs, outputs, width

    def forward(self, row: Tensor) -> Tensor:
        parts, start = [], 0
        for shape in self.inputs.values():
            parts.append(row[:, start : (start := start + math.prod(shape))].reshape(shape))
        return embedded(parts, self)


def embedded(values: list[Tensor], guest: Embedded) -> Tensor:
    if has_torch_function(values):
        return handle_torch_function(embedded, values, values, guest)
    return torch.zeros(1, guest.width)


@_translates("embedded")
def _embedded(graph: GraphBuilder, result: Tensor, values: list[Tensor], guest: Embedded) -> str:
    arguments = dict(zip(guest.inputs, map(graph.value, values), strict=True))
    parts = graph.embed(guest.model, arguments, guest.outputs)
    rows = [graph.reshaped(graph.node("Cast", part, to=onnx_type(result.dtype)), (1, -1)) for part in parts]
    return graph.reshaped(graph.node("Concat", *rows, axis=1), result.shape)
