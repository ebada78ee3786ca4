"""The values of actions, for the off-policy actor-critics."""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from fmu_env.controllers.rl.common.combinations import Combinations, every_sum
from fmu_env.controllers.rl.common.distribution import Distribution
from fmu_env.task.actions.spaces import Actions

MAX_OUTPUTS = 256
CHOICE_SAMPLES = 4


class Perceptrons(nn.Module):
    """Several networks whose weights are stacked, so that one batched product serves them all.

    They are smooth, as an actor follows their slope. ReLU's kinks would mislead it near the best action.
    """

    def __init__(self, count: int, inputs: int, hidden: Sequence[int], outputs: int) -> None:
        super().__init__()
        self._count = count

        def initial(before: int, *shape: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(count, *shape).uniform_(-1, 1) / math.sqrt(before))

        shapes = itertools.pairwise([inputs, *hidden, outputs])
        self._layers = [
            (initial(before, before, after), initial(before, 1, after)) for before, after in shapes
        ]
        self.weights = nn.ParameterList(itertools.chain(*self._layers))

    def forward(self, inputs: Tensor) -> Tensor:
        values = inputs.expand(self._count, -1, -1)
        for layer, (weight, bias) in enumerate(self._layers):
            values = torch.baddbmm(bias, nn.functional.silu(values) if layer else values, weight)
        return values


class Critics(nn.Module):
    """With few combinations of discrete values, each has an output. With many, they are one-hot inputs."""

    def __init__(self, count: int, features: int, actions: Actions, hidden: Sequence[int]) -> None:
        super().__init__()
        self._continuous, self._choices = len(actions.continuous), actions.choices
        self._one_hot = math.prod(self._choices) > MAX_OUTPUTS
        self._outputs = Combinations(() if self._one_hot else self._choices)
        inputs = features + self._continuous + self._one_hot * sum(self._choices)
        self.networks = Perceptrons(count, inputs, hidden, self._outputs.count)

    def forward(self, features: Tensor, actions: Tensor) -> Tensor:
        """Each critic's value of each row's action vector."""
        inputs, indices = [features, actions[:, : self._continuous]], actions[:, self._continuous :]
        if self._one_hot:
            inputs += map(nn.functional.one_hot, indices.long().T, self._choices, strict=True)
        values: Tensor = self.networks(torch.cat(inputs, dim=1))
        if self._outputs.count > 1:
            values = values.gather(2, self._outputs.number(indices).expand(len(values), -1, -1))
        return values.squeeze(2)

    def of_several(self, features: Tensor, actions: Tensor) -> Tensor:
        """The lowest critic's values, where a first axis holds several actions for each row."""
        values: Tensor = self(features.repeat(len(actions), 1), actions.flatten(0, 1))
        return values.min(0).values.view(actions.shape[:2])

    def expected(self, features: Tensor, continuous: Tensor, policy: Distribution) -> Tensor:
        """The lowest critic's value of the continuous actions, over the policy's discrete choices.

        It is exact where each combination has an output. Otherwise it is sampled, and its gradient for the
        choices is the score function's, with the other samples as each one's baseline.
        """
        if self._one_hot:
            several = policy.repeated(CHOICE_SAMPLES)
            indices = torch.cat(several.sample_choices(), dim=2)
            values = self.of_several(
                features, torch.cat([continuous.expand(len(indices), -1, -1), indices], 2)
            )
            score, mean = several.choice_log_probability(indices), values.mean(0)
            return mean + ((values - mean).detach() * (score - score.detach())).sum(0) / (CHOICE_SAMPLES - 1)
        values = self.networks(torch.cat([features, continuous], dim=1)).min(0).values
        return (
            (values * every_sum(policy.log_probabilities).exp()).sum(1)
            if self._choices
            else values.squeeze(1)
        )
