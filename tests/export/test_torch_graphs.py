"""Graphs as torch exports them, with memory, survive the way through C."""

import numpy as np
import onnx
import torch
from torch import nn

from fmu_env.controllers.interface import Interface, Port
from fmu_env.export.graphs.graph import INTERFACE_KEY, Graph
from fmu_env.export.native_fmu import write_native_fmu
from fmu_env.export.replay import verify

from support import graphs


class WithMemory(nn.Module):
    """A GRU over the output of a transformer, which sees a window of eight samples."""

    def __init__(self) -> None:
        super().__init__()
        self.embed, self.gru, self.head = nn.Linear(2, 16), nn.GRUCell(16, 16), nn.Linear(16, 1)
        self.attend = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)

    def forward(self, signals: torch.Tensor, state: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        window = torch.cat([state[:, 2:16], signals.clamp(-2, 2)], dim=1)
        context = self.attend(self.embed(window.reshape(1, 8, 2).float()))[:, -1]
        hidden = self.gru(context + self.embed.bias.expand(1, -1), state[:, 16:].float())
        return self.head(hidden).tanh().double(), torch.cat([window, hidden.double()], dim=1)


def test_a_gru_and_a_transformer(tmp_path):
    torch.manual_seed(0)
    example = (torch.zeros(1, 2).double(), torch.zeros(1, 32).double())
    names = {"input_names": ["signals", "state"], "output_names": ["commands", "next_state"]}
    torch.onnx.export(WithMemory().eval(), example, tmp_path / "raw.onnx", **names)
    model = onnx.load(tmp_path / "raw.onnx")
    inputs, outputs = (Port(name="a"), Port(name="b")), (Port(name="y", minimum=-1, maximum=1),)
    interface = Interface(inputs=inputs, parameters=(), outputs=outputs, state_size=32, step=1)
    onnx.helper.set_model_props(model, {INTERFACE_KEY: interface.model_dump_json()})
    onnx.save(model, tmp_path / "policy.onnx")

    graph, signals = Graph(tmp_path / "policy.onnx"), np.random.default_rng(0).normal(size=(200, 2))
    write_native_fmu(graph, tmp_path / "memory.fmu", platforms=["host"])
    verify(tmp_path / "memory.fmu", graph, signals, graphs.episode(graph, signals))
