"""Putting another ONNX graph into a gap that tracing has left for it."""

from collections.abc import Sequence
from typing import Any

import onnx
import onnx.compose
import onnx.version_converter
import torch
from onnx.helper import make_node
from torch import Tensor

DOMAIN, PREFIX = "fmu_env", "guest/"


class Gap(torch.autograd.Function):
    """Traces as one node from `argument` to a float32 result like `example`."""

    @staticmethod
    def forward(context: Any, argument: Tensor, example: Tensor) -> Tensor:
        return example.clone()

    @staticmethod
    def symbolic(graph: Any, argument: Any, example: Any) -> Any:
        return graph.op(f"{DOMAIN}::Gap", argument).setType(example.type())


def splice(
    host: onnx.ModelProto, guest: onnx.ModelProto, argument: str, results: Sequence[str]
) -> onnx.ModelProto:
    """Fill the host's gap with the guest, whose `results` are joined into one row of float32."""
    version = max(_opsets(host)[""], _opsets(guest).get("", 0))
    host, guest = (_upgraded(model, version) for model in (host, guest))
    inner, nodes = onnx.compose.add_prefix_graph(guest.graph, PREFIX), list(host.graph.node)
    place = next(index for index, node in enumerate(nodes) if node.domain == DOMAIN)
    gap = nodes[place]

    filling = [make_node("Identity", gap.input, [PREFIX + argument]), *inner.node]
    filling.append(make_node("Constant", [], ["gap/row"], value_ints=[1, -1]))
    for name in results:
        filling.append(make_node("Cast", [PREFIX + name], [f"gap/float/{name}"], to=onnx.TensorProto.FLOAT))
        filling.append(make_node("Reshape", [f"gap/float/{name}", "gap/row"], [f"gap/part/{name}"]))
    filling.append(make_node("Concat", [f"gap/part/{name}" for name in results], gap.output, axis=1))
    nodes[place : place + 1] = filling

    outer = host.graph
    graph = onnx.helper.make_graph(
        _needed(nodes, outer), outer.name, outer.input, outer.output, [*outer.initializer, *inner.initializer]
    )
    opsets = _opsets(guest) | {"": version}
    return onnx.helper.make_model(
        graph,
        ir_version=max(host.ir_version, guest.ir_version),
        opset_imports=[onnx.helper.make_opsetid(*opset) for opset in opsets.items()],
    )


def _opsets(model: onnx.ModelProto) -> dict[str, int]:
    return {"" if each.domain == "ai.onnx" else each.domain: each.version for each in model.opset_import}


def _upgraded(model: onnx.ModelProto, version: int) -> onnx.ModelProto:
    is_current = _opsets(model).get("", version) == version
    return model if is_current else onnx.version_converter.convert_version(model, version)


def _needed(nodes: list[onnx.NodeProto], graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Without what serves only the guest's other outputs, such as a critic."""
    names, kept = {output.name for output in graph.output}, []
    for node in reversed(nodes):
        if names.intersection(node.output):
            kept.append(node)
            names |= _reads(node)
    return kept[::-1]


def _reads(node: onnx.NodeProto) -> set[str]:
    """A branch or a loop's body may read any tensor around it."""
    bodies = [attribute.g for attribute in node.attribute if attribute.HasField("g")]
    return set(node.input).union(*(_reads(inner) for body in bodies for inner in body.node))
