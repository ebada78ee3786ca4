"""The networks that the agents share."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from fmu_env.controllers.policy import Actor
from fmu_env.task.task import Task

FORBIDDEN_LOGIT = -1e9
LOG_STD_RANGE = (-4.0, 1.0)
LOG_SQRT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Normaliser(nn.Module):
    """Scales by the mean and deviation of all that it has seen."""

    count: Tensor
    moments: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(self, size: int, limit: float = 10.0) -> None:
        super().__init__()
        self._limit = limit
        self.register_buffer("count", torch.zeros((), dtype=torch.float64))
        self.register_buffer("moments", torch.zeros(2, size, dtype=torch.float64))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def update(self, values: Tensor) -> None:
        """Chan's formula for merging two samples' means and variances."""
        variance, mean = torch.var_mean(values.double(), dim=0, correction=0)
        self.count += len(values)
        share, shift = len(values) / self.count, mean - self.moments[0]
        self.moments[0] += share * shift
        self.moments[1] += share * (variance - self.moments[1]) + share * (1 - share) * shift**2
        self.mean.copy_(self.moments[0])
        # A value that has not varied yet keeps a scale of its own size, and is not blown up when it does.
        deviation, size = self.moments[1].sqrt(), self.moments[0].abs()
        self.scale.copy_(torch.where(deviation > 1e-6 * size, deviation, torch.where(size > 0, size, 1.0)))

    def forward(self, values: Tensor) -> Tensor:
        return ((values - self.mean) / self.scale).clamp(-self._limit, self._limit)


def perceptron(inputs: int, hidden: Sequence[int], outputs: int, output_gain: float = 1.0) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before, after in itertools.pairwise([inputs, *hidden]):
        layers += [nn.Linear(before, after), nn.ReLU()]
    last = nn.Linear([inputs, *hidden][-1], outputs)
    with torch.no_grad():
        last.weight *= output_gain
        last.bias.zero_()
    return nn.Sequential(*layers, last)


class Distribution(NamedTuple):
    """Independent Gaussians for the continuous actions, and a categorical for each discrete one."""

    mean: Tensor
    log_std: Tensor
    log_probabilities: list[Tensor]

    def sample_gaussian(self) -> Tensor:
        return self.mean + self.log_std.exp() * torch.randn_like(self.mean)

    def sample_choices(self) -> list[Tensor]:
        """By the Gumbel-max trick."""
        noisy = (each - torch.empty_like(each).exponential_().log() for each in self.log_probabilities)
        return [each.argmax(dim=-1, keepdim=True).float() for each in noisy]

    def gaussian_log_density(self, values: Tensor) -> Tensor:
        return -0.5 * ((values - self.mean) / self.log_std.exp()) ** 2 - self.log_std - LOG_SQRT_TWO_PI

    def choice_entropy(self) -> Tensor:
        entropies = (-(each.exp() * each).sum(-1) for each in self.log_probabilities)
        return sum(entropies, self.mean.new_zeros(len(self.mean)))


class StochasticActor(Actor):
    """With `squashed`, the Gaussian depends on the observation and passes through tanh, as in SAC."""

    def __init__(self, task: Task, hidden: Sequence[int], squashed: bool, log_std: float = 0.0) -> None:
        super().__init__()
        self.continuous, self.choices = len(task.actions.continuous), task.actions.choices
        self._squashed = squashed
        self._sizes = [self.continuous, self.continuous * squashed, sum(self.choices)]
        self.normaliser = Normaliser(len(task.observations))
        self.network = perceptron(len(task.observations), hidden, sum(self._sizes), output_gain=0.1)
        self.log_std = nn.Parameter(torch.full((self.continuous,), log_std))

    def distribution(self, normalised: Tensor, masks: Tensor) -> Distribution:
        mean, log_std, logits = self.network(normalised).split(self._sizes, dim=-1)
        log_std = (log_std + self.log_std if self._squashed else self.log_std).clamp(*LOG_STD_RANGE)
        return Distribution(mean, log_std, [each.log_softmax(-1) for each in self._masked(logits, masks)])

    def forward(self, observations: Tensor, masks: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        outputs = self.network(self.normaliser(observations))
        parts = []
        if self.continuous:
            mean = outputs[:, : self.continuous]
            parts.append(mean.tanh() if self._squashed else mean.clamp(-1, 1))
        logits = self._masked(outputs[:, sum(self._sizes[:2]) :], masks)
        parts += [each.argmax(dim=-1, keepdim=True).float() for each in logits]
        return torch.cat(parts, dim=1), memory

    def _masked(self, logits: Tensor, masks: Tensor) -> list[Tensor]:
        if masks.shape[-1]:
            logits = logits.masked_fill(masks == 0, FORBIDDEN_LOGIT)
        bounds = itertools.pairwise(itertools.accumulate(self.choices, initial=0))
        return [logits[..., start:end] for start, end in bounds]


class TwinCritics(nn.Module):
    """Two perceptrons whose weights are stacked, so that one batched product serves both."""

    def __init__(self, inputs: int, hidden: Sequence[int], outputs: int) -> None:
        super().__init__()
        shapes = list(itertools.pairwise([inputs, *hidden, outputs]))

        def initial(before: int, *shape: int) -> Tensor:
            return torch.empty(2, *shape).uniform_(-1, 1) / math.sqrt(before)

        self.weights = nn.ParameterList(initial(before, before, after) for before, after in shapes)
        self.biases = nn.ParameterList(initial(before, 1, after) for before, after in shapes)

    def forward(self, inputs: Tensor) -> Tensor:
        values = inputs.expand(2, -1, -1)
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = torch.baddbmm(bias, values.relu() if layer else values, weight)
        return values
