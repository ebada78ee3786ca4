"""An ONNX graph under construction, whose values stand for the torch tensors of a forward pass."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx
import onnx.compose
import onnx.version_converter
import torch
from onnx import helper, numpy_helper
from torch import Tensor

from fmu_env.errors import FmuEnvError

OPSET = 20


class Untraceable(FmuEnvError):
    """A torch call that has no translation here."""

    def __str__(self) -> str:
        return f"A controller that uses {self.args[0]} cannot be exported. Write it with plainer operations."


class GraphBuilder:
    """A tensor that was never bound to a value is a constant."""

    def __init__(self, inputs: Mapping[str, Tensor], parameters: Mapping[str, Tensor]) -> None:
        self._inputs = inputs
        self._parameter_names = {id(tensor): name for name, tensor in parameters.items()}
        # Each entry holds its tensor, so that no other gets the same id.
        self._values = {id(tensor): (name, tensor) for name, tensor in inputs.items()}
        self._constants: dict[tuple[Any, ...], onnx.TensorProto] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._guest: tuple[int, onnx.ModelProto] | None = None

    def varies(self, tensor: Tensor) -> bool:
        return id(tensor) in self._values

    def bind(self, tensor: Tensor, value: str) -> None:
        if tensor.numel():
            self._values[id(tensor)] = value, tensor

    def value(self, operand: Any, dtype: torch.dtype | None = None) -> str:
        """The value for a tensor, a number or a list of numbers, converted to `dtype`."""
        if isinstance(operand, Tensor) and self.varies(operand):
            value = self._values[id(operand)][0]
            return value if dtype in (None, operand.dtype) else self.node("Cast", value, to=onnx_type(dtype))
        array = torch.as_tensor(operand, dtype=dtype).detach().numpy()
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._constants:
            name = f"{len(self._constants)}.{self._parameter_names.get(id(operand), 'constant')}"
            self._constants[key] = numpy_helper.from_array(array, name)
        return self._constants[key].name

    def integers(self, *numbers: int) -> str:
        return self.value(list(numbers), torch.int64)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.nodes(operator, 1, *inputs, **attributes)[0]

    def nodes(self, operator: str, count: int, *inputs: str, **attributes: Any) -> list[str]:
        """Add a node with so many outputs."""
        outputs = [f"{operator}.{len(self._nodes)}.{index}" for index in range(count)]
        self._nodes.append(helper.make_node(operator, inputs, outputs, **attributes))
        return outputs

    def reshaped(self, value: str, shape: Sequence[int]) -> str:
        return self.node("Reshape", value, self.integers(*shape))

    def embed(self, guest: onnx.ModelProto, inputs: Mapping[str, str], outputs: Sequence[str]) -> list[str]:
        """Call one other graph, of our operator set or a later one. Returns the values of `outputs`."""
        prefix = "guest/"
        self._nodes += [helper.make_node("Identity", [inputs[name]], [prefix + name]) for name in inputs]
        self._guest = len(self._nodes), onnx.compose.add_prefix(guest, prefix)
        return [prefix + name for name in outputs]

    def model(self, outputs: Mapping[str, Tensor]) -> onnx.ModelProto:
        for name, tensor in outputs.items():
            self._nodes.append(helper.make_node("Identity", [self.value(tensor)], [name]))
        nodes, constants = list(self._nodes), list(self._constants.values())
        opsets = {"": OPSET}
        if self._guest:
            # The operators that are used here mean the same in every later operator set.
            place, guest = self._guest
            nodes[place:place] = guest.graph.node
            constants += guest.graph.initializer
            opsets |= _opsets(guest)
        nodes = _needed(nodes, outputs)
        read = set().union(*map(_reads, nodes))
        graph = helper.make_graph(
            nodes, "policy", _ports(self._inputs), _ports(outputs), [c for c in constants if c.name in read]
        )
        imports = [helper.make_opsetid(*opset) for opset in opsets.items()]
        ir_version = helper.find_min_ir_version_for(imports, ignore_unknown=True)
        return helper.make_model(graph, opset_imports=imports, ir_version=ir_version)


def at_least_our_opset(model: onnx.ModelProto) -> onnx.ModelProto:
    is_older = _opsets(model).get("", OPSET) < OPSET
    return onnx.version_converter.convert_version(model, OPSET) if is_older else model


def onnx_type(dtype: torch.dtype | None) -> int:
    return helper.np_dtype_to_tensor_dtype(torch.empty(0, dtype=dtype).numpy().dtype)


def _ports(tensors: Mapping[str, Tensor]) -> list[onnx.ValueInfoProto]:
    return [helper.make_tensor_value_info(name, onnx_type(t.dtype), t.shape) for name, t in tensors.items()]


def _opsets(model: onnx.ModelProto) -> dict[str, int]:
    return {"" if each.domain == "ai.onnx" else each.domain: each.version for each in model.opset_import}


def _needed(nodes: list[onnx.NodeProto], outputs: Mapping[str, Tensor]) -> list[onnx.NodeProto]:
    """Without what serves no output, such as a guest's critic."""
    names, kept = set(outputs), []
    for node in reversed(nodes):
        if names.intersection(node.output):
            kept.append(node)
            names |= _reads(node)
    return kept[::-1]


def _reads(node: onnx.NodeProto) -> set[str]:
    """A branch or a loop's body may read any tensor around it."""
    bodies = [attribute.g for attribute in node.attribute if attribute.HasField("g")]
    return set(node.input).union(*(_reads(inner) for body in bodies for inner in body.node))
