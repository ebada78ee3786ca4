"""Soft actor-critic with tuned entropy (Haarnoja et al. 2018, arXiv 1812.05905), on any mix of actions."""

import math
from typing import Any

import torch
from pydantic import PositiveFloat
from torch import Tensor

from fmu_env.controllers.agent import Share
from fmu_env.controllers.rl.common.adam import Adam
from fmu_env.controllers.rl.common.collector import Transitions
from fmu_env.controllers.rl.common.critics import Critics
from fmu_env.controllers.rl.common.distribution import Distribution
from fmu_env.controllers.rl.common.networks import StochasticActor
from fmu_env.controllers.rl.common.off_policy import OffPolicy, OffPolicySettings
from fmu_env.task.task import Task


class SacSettings(OffPolicySettings):
    temperature: PositiveFloat = 0.1
    """The first weight of the entropy, in units of the rewards' deviation."""
    choice_entropy: Share = 0.2
    """The target for the discrete choices, as a share of the most that their masks allow."""


class Sac(OffPolicy):
    """The update sees a batch only through `_policy` and `_features`, a row for each step.

    Networks with memory replace those two, `_sample` and `_networks`, and keep the update.
    """

    settings_type = SacSettings
    settings: SacSettings
    actor: StochasticActor

    def __init__(self, task: Task, settings: SacSettings) -> None:
        super().__init__(task, settings)
        self.actor, self._critics = self._networks()
        self._target_critics = self._target_of(self._critics)
        # One for the continuous actions and one for the discrete ones.
        self._log_temperatures = torch.nn.ParameterList([torch.full((2,), math.log(settings.temperature))])
        self._actor_optimiser = Adam([*self.actor.parameters(), *self._log_temperatures])
        self._critic_optimiser = Adam(self._critics.parameters())

    def parts(self) -> dict[str, Any]:
        return super().parts() | {
            "critics": self._critics,
            "temperatures": self._log_temperatures,
            "actor_optimiser": self._actor_optimiser,
            "critic_optimiser": self._critic_optimiser,
        }

    def _networks(self) -> tuple[StochasticActor, Critics]:
        task, hidden = self.task, self.settings.hidden
        return StochasticActor(task, hidden, squashed=True), Critics(
            2, len(task.observations), task.actions, hidden
        )

    def _policy(self, batch: Transitions, following: bool) -> Distribution:
        """Before each step of the batch, or after it."""
        if following:
            return self.actor.distribution(batch.next_observations, batch.next_masks)
        return self.actor.distribution(batch.observations, batch.masks)

    def _features(self, critics: Critics, batch: Transitions, following: bool) -> Tensor:
        """What the critics know beside the action."""
        return batch.next_observations if following else batch.observations

    def _act(self, normalised: Tensor, masks: Tensor, progress: float) -> Tensor:
        return self.actor.sample(normalised, masks)

    def _update(self, batch: Transitions, rate: float) -> dict[str, Tensor]:
        log_temperatures, critics, targets = self._log_temperatures[0], self._critics, self._target_critics
        with torch.no_grad():
            temperatures = log_temperatures.exp()
            future, entropies = _outlook(
                self._policy(batch, True), targets, self._features(targets, batch, True)
            )
            future = future + entropies @ temperatures

        features = self._features(critics, batch, False)
        critic_loss = self._value_loss(critics(features, batch.actions), batch, future)
        self._critic_optimiser.descend(critic_loss, rate)

        values, entropies = _outlook(self._policy(batch, False), critics, features.detach())
        entropies = entropies.mean(0)
        surplus = entropies.detach() - self._target_entropies(batch.masks)
        self._actor_optimiser.descend(
            log_temperatures @ surplus - values.mean() - entropies @ temperatures, rate
        )
        return {"critic_loss": critic_loss, "entropy": entropies.sum()}

    def _target_entropies(self, masks: Tensor) -> Tensor:
        choices = self.actor.choices
        if masks.shape[1]:
            most = sum(float(mask.sum(1).log().mean()) for mask in masks.split(list(choices), dim=1))
        else:
            most = math.log(math.prod(choices))
        return torch.tensor([-float(self.actor.continuous), self.settings.choice_entropy * most])


def _outlook(policy: Distribution, critics: Critics, features: Tensor) -> tuple[Tensor, Tensor]:
    """The value of acting by the policy, and a column each for its continuous and its discrete entropy."""
    unsquashed = policy.sample_gaussian()
    stretch = 2 * (math.log(2) - unsquashed - torch.nn.functional.softplus(-2 * unsquashed)).sum(-1)
    # The Gaussian's own entropy has a closed form. Only what tanh does to it is sampled.
    entropies = torch.stack([policy.gaussian_entropy() + stretch, policy.choice_entropy()], dim=1)
    return critics.expected(features, unsquashed.tanh(), policy), entropies
