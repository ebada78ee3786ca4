"""The generator's C is edited by patterns. These tests fail if a release of it writes other C."""

import re

import pytest
import torch

from fmu_env.controllers.interface import Interface, Port
from fmu_env.export.graphs.graph import INTERFACE_KEY, Graph
from fmu_env.export.graphs.tracing import trace
from fmu_env.export.policy_code import EDITS, generated_code, policy_code


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(2, 1)

    def forward(self, signals, state):
        return torch.relu(self.layer(signals.float().sigmoid())).clamp(max=1).double(), state + 1


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    example = {"signals": torch.zeros(1, 2).double(), "state": torch.zeros(1, 1).double()}
    model = trace(Network(), example, ["commands", "next_state"])
    ports = {"inputs": (Port(name="a"), Port(name="b")), "parameters": (), "outputs": (Port(name="y"),)}
    model.metadata_props.add(
        key=INTERFACE_KEY, value=Interface(**ports, state_size=1, step=1).model_dump_json()
    )
    path = tmp_path_factory.mktemp("graph") / "policy.onnx"
    path.write_bytes(model.SerializeToString())
    return Graph(path)


def test_every_edit_applies(graph):
    code = generated_code(graph)
    for pattern, replacement in EDITS:
        code, count = re.subn(pattern, replacement, code)
        assert count, pattern


def test_no_tensor_is_left_on_the_stack(graph):
    entry = policy_code(graph).functions.partition("static void policy(")[2]
    assert "work->float_pool" in entry and "tmp" not in entry


def test_it_has_no_restrict_for_msvc_to_refuse(graph):
    assert "restrict" not in str(policy_code(graph))
