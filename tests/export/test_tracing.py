"""Each translation of a torch call gives torch's own result, in ONNX Runtime, on another input."""

import numpy as np
import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional

from fmu_env.export.graphs.builder import Untraceable
from fmu_env.export.graphs.graph import open_session
from fmu_env.export.graphs.tracing import trace

torch.manual_seed(0)
GRU, NORM, LINEAR = nn.GRU(4, 5, 2, bias=False), nn.LayerNorm(4), nn.Linear(4, 2)

CALLS = {
    "arithmetic": lambda x: (1 - x * 3 / 7 + (-x).abs().sqrt() ** 1.5, x.double() * 0.1 + x.exp().log()),
    "functions": lambda x: (x.sin() + x.cos() + x.tanh() + x.sigmoid(), (9 * x).floor() - (9 * x).round()),
    "comparisons": lambda x: tuple(each.float() for each in (x < 0.1, x <= 0, x > 0, x >= 1, x.round() == 0)),
    "bounds": lambda x: (x.clamp(-0.5, 0.5), x.clamp(min=0), torch.minimum(x, -x), torch.maximum(x, -x)),
    "choices": lambda x: (torch.where(x > 0, x, 2.0), x.masked_fill(x < 0, -9), x.softmax(1)),
    "reductions": lambda x: (x.sum(1), x.amax(dim=2, keepdim=True), x.argmax(-1), x.argmin(0, keepdim=True)),
    "layers": lambda x: (LINEAR(x), LINEAR(x[0]), NORM(x), functional.silu(x), functional.relu(x)),
    "products": lambda x: (x @ x.transpose(1, 2), x[0].T @ x[1]),
    "recurrence": GRU,
    "shapes": lambda x: (
        x.flatten(1),
        x.reshape(4, -1),
        x[:, :1].expand(2, 5, 4),
        torch.cat([x, x[:, :0]], 1),
    ),
    "parts": lambda x: (*x.split([1, 3], dim=2), *x.split(2, 1), *x.unbind(-1), *x.split(2)),
    "slices": lambda x: (x[1], x[:, -1, 1:3], x[..., ::2], x[:, None, 1:], x[..., None], x[:, :, 0, None]),
    "indices": lambda x: (x[:, [2, 0]], x[:, None, [1]], LINEAR.weight[x[0, :, :2].argmax(1)]),
    "gathering": lambda x: x.index_select(2, torch.tensor([3, 3, 0])),
}


class Calling(nn.Module):
    def __init__(self, call):
        super().__init__()
        self.call = call

    def forward(self, values):
        results = self.call(values)
        return results if isinstance(results, tuple) else (results,)


@pytest.mark.parametrize("name", CALLS)
@torch.no_grad()
def test_it_equals_torch(name):
    module, (example, other) = Calling(CALLS[name]), torch.randn(2, 2, 3, 4)
    expected = module(other)
    model = trace(module, {"x": example}, [f"y{index}" for index in range(len(expected))])
    onnx.checker.check_model(model, full_check=True)
    found = open_session(model.SerializeToString()).run(None, {"x": other.numpy()})
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs.numpy(), atol=1e-5, strict=True)


@pytest.mark.parametrize(
    "call",
    [
        lambda x: x if x[0, 0] > 0 else -x,
        lambda x: x.clone().add_(1),
        lambda x: x[x > 0],
        lambda x: torch.add(x, x, alpha=2),
        lambda x: x.where(x > 0, 0.0),
    ],
)
def test_what_it_cannot_follow_is_refused(call):
    with pytest.raises(Untraceable):
        trace(Calling(call), {"x": torch.ones(2, 2)}, ["y"])
