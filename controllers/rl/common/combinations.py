"""Several discrete choices as one, for agents that hold a value for each combination."""

import math
from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor, nn

from fmu_env.errors import TaskError

MAX_COMBINATIONS = 4_096
FORBIDDEN_VALUE = -3e38


def every_sum(terms: Sequence[Tensor]) -> Tensor:
    """From a column for each value of each choice to a column for each combination."""
    return reduce(lambda left, right: (left[:, :, None] + right[:, None]).flatten(1), terms)


class Combinations(nn.Module):
    """They are numbered with the last choice as the lowest digit."""

    strides: Tensor
    sizes: Tensor

    def __init__(self, choices: Sequence[int]) -> None:
        super().__init__()
        self._choices, self.count = list(choices), math.prod(choices)
        if self.count > MAX_COMBINATIONS:
            raise TaskError(
                f"The actions have {self.count:,} combinations, and this agent takes {MAX_COMBINATIONS:,}."
                " Use a coarser grid, or ppo, sac or mpo."
            )
        strides = [math.prod(choices[index + 1 :]) for index in range(len(choices))]
        self.register_buffer("strides", torch.tensor(strides).float(), persistent=False)
        self.register_buffer("sizes", torch.tensor(choices).float(), persistent=False)

    def number(self, indices: Tensor) -> Tensor:
        """A column with the combination of each row's indices."""
        return (indices * self.strides).sum(-1, keepdim=True).long()

    def indices(self, numbers: Tensor) -> Tensor:
        # The half keeps a quotient away from a whole number, however a compiler divides.
        shifted = numbers.float() + 0.5
        return (shifted / self.strides).floor() - (shifted / (self.strides * self.sizes)).floor() * self.sizes

    def masked(self, values: Tensor, masks: Tensor) -> Tensor:
        if not masks.shape[1]:
            return values
        allowed = every_sum(masks.float().split(self._choices, dim=1))
        return values.masked_fill(allowed < len(self._choices), FORBIDDEN_VALUE)

    def best(self, values: Tensor, masks: Tensor) -> Tensor:
        return self.masked(values, masks).argmax(1, keepdim=True)
