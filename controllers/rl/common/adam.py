"""Torch's fused Adam without its optimiser class, whose bookkeeping outweighs a small network's step."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(
        self, parameters: Iterable[Tensor], gradient_norm: float | None = None, epsilon: float = 1e-8
    ) -> None:
        self._parameters = [each for each in parameters if each.numel()]
        self._gradient_norm, self._epsilon = gradient_norm, epsilon
        self._state = {
            "means": [*map(torch.zeros_like, self._parameters)],
            "squares": [*map(torch.zeros_like, self._parameters)],
            "counts": [torch.zeros(()) for _ in self._parameters],
        }

    def descend(self, loss: Tensor, rate: float) -> None:
        gradients = [each.contiguous() for each in torch.autograd.grad(loss, self._parameters)]
        excess = None
        if self._gradient_norm:
            norm = torch.nn.utils.get_total_norm(gradients, foreach=True)
            excess = (norm / self._gradient_norm).clamp(min=1)
        state = self._state
        with torch.no_grad():
            adam(
                *(self._parameters, gradients, state["means"], state["squares"], [], state["counts"]),
                fused=True,
                grad_scale=excess,
                lr=rate,
                beta1=0.9,
                beta2=0.999,
                eps=self._epsilon,
                weight_decay=0,
                amsgrad=False,
                maximize=False,
            )

    def to(self, device: torch.device) -> None:
        self._state = {name: [each.to(device) for each in tensors] for name, tensors in self._state.items()}

    def state_dict(self) -> dict[str, Any]:
        return self._state

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, tensors in self._state.items():
            for own, saved in zip(tensors, state[name], strict=True):
                own.copy_(saved)
