"""Recording the torch calls of one forward pass as an ONNX graph.

`torch.export` takes seconds to load, which every training would pay. A controller has fixed shapes and few
kinds of operation, so it runs eagerly, and each call on a value that depends on its inputs becomes nodes.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import onnx
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from fmu_env.export.graphs.builder import GraphBuilder, Untraceable
from fmu_env.export.graphs.operators import OPERATORS

# These depend on a tensor's shape and type, and not on its values.
STATIC = {"shape", "size", "dim", "ndim", "numel", "len", "dtype", "device", "ones_like", "zeros_like"}


def trace(module: torch.nn.Module, inputs: Mapping[str, Tensor], outputs: Sequence[str]) -> onnx.ModelProto:
    """The module as a graph for inputs of these shapes and types."""
    builder = GraphBuilder(inputs, dict(module.named_parameters()))
    with torch.no_grad(), _Recorder(builder):
        results = module(*inputs.values())
    return builder.model(dict(zip(outputs, _tensors(results), strict=True)))


class _Recorder(TorchFunctionMode):
    def __init__(self, builder: GraphBuilder) -> None:
        super().__init__()
        self._builder = builder

    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), options: Any = None
    ) -> Any:
        builder, options = self._builder, options or {}
        result = function(*arguments, **options)
        is_property = function.__name__ == "__get__"
        name = (function.__self__ if is_property else function).__name__  # type: ignore[attr-defined]
        name = name.removeprefix("__").removesuffix("__")
        if name in STATIC or not any(map(builder.varies, _tensors([arguments, options]))):
            return result
        if name not in OPERATORS:
            raise Untraceable(f"torch's {name}")
        parts = _tensors(result)
        if not any(part.numel() for part in parts):
            return result
        try:
            values = OPERATORS[name](builder, parts[0] if len(parts) == 1 else parts, *arguments, **options)
        except TypeError as error:
            raise Untraceable(f"torch's {name} with these arguments") from error
        for part, value in zip(parts, [values] if isinstance(values, str) else values, strict=True):
            builder.bind(part, value)
        return result


def _tensors(nested: Any) -> list[Tensor]:
    if isinstance(nested, dict | list | tuple):
        members = nested.values() if isinstance(nested, dict) else nested
        return [tensor for member in members for tensor in _tensors(member)]
    return [nested] if isinstance(nested, Tensor) else []
