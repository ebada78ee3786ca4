"""What a stochastic policy draws from. The last axis belongs to the action, and any others to rows."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

LOG_SQRT_TWO_PI = 0.5 * math.log(2 * math.pi)


class Distribution(NamedTuple):
    """Independent Gaussians for the continuous actions, and a categorical for each discrete one."""

    mean: Tensor
    log_std: Tensor
    log_probabilities: list[Tensor]

    def repeated(self, count: int) -> Distribution:
        """With a new first axis, to draw several actions for each row."""
        mean, *rest = (each.expand(count, *each.shape) for each in (self.mean, *self.log_probabilities))
        return Distribution(mean, self.log_std, rest)

    def sample_gaussian(self) -> Tensor:
        return torch.addcmul(self.mean, self.log_std.exp(), torch.randn_like(self.mean))

    def sample_choices(self) -> list[Tensor]:
        """By the Gumbel-max trick."""
        noisy = (each - torch.empty_like(each).exponential_().log() for each in self.log_probabilities)
        return [each.argmax(dim=-1, keepdim=True).float() for each in noisy]

    def gaussian_log_density(self, values: Tensor) -> Tensor:
        return (
            -0.5 * ((values - self.mean) / self.log_std.exp()) ** 2 - (self.log_std + LOG_SQRT_TWO_PI)
        ).sum(-1)

    def choice_log_probability(self, indices: Tensor) -> Tensor:
        chosen = indices.long()
        return self._total(
            [each.gather(-1, chosen[..., column, None]) for column, each in enumerate(self.log_probabilities)]
        )

    def log_probability(self, actions: Tensor) -> Tensor:
        continuous = self.mean.shape[-1]
        density = self.gaussian_log_density(actions[..., :continuous])
        return density + self.choice_log_probability(actions[..., continuous:])

    def choice_entropy(self) -> Tensor:
        return -self._total([each.exp() * each for each in self.log_probabilities])

    def gaussian_entropy(self) -> Tensor:
        return self.log_std.sum(-1) + self.mean.shape[-1] * (LOG_SQRT_TWO_PI + 0.5)

    def entropy(self) -> Tensor:
        return self.gaussian_entropy() + self.choice_entropy()

    def divergence(self, other: Distribution) -> Tensor:
        """KL(self || other)."""
        return self.gaussian_divergence(other) + self.choice_divergence(other)

    def gaussian_divergence(self, other: Distribution) -> Tensor:
        narrowing = self.log_std - other.log_std
        shift = (self.mean - other.mean) / other.log_std.exp()
        return (0.5 * ((2 * narrowing).expm1() + shift**2) - narrowing).sum(-1)

    def choice_divergence(self, other: Distribution) -> Tensor:
        pairs = zip(self.log_probabilities, other.log_probabilities, strict=True)
        return self._total([own.exp() * (own - theirs) for own, theirs in pairs])

    def _total(self, terms: list[Tensor]) -> Tensor:
        return torch.cat(terms, dim=-1).sum(-1) if terms else self.mean.new_zeros(self.mean.shape[:-1])
