"""Proximal policy optimisation (Schulman et al. 2017, arXiv 1707.06347), on any mix of actions."""

import torch
from pydantic import PositiveFloat

from fmu_env.controllers.rl.common.collector import Transitions
from fmu_env.controllers.rl.common.learner import Count, Figures
from fmu_env.controllers.rl.common.on_policy import (
    BootstrapSettings,
    GradientSettings,
    PolicyGradient,
    standardised,
)


class PpoSettings(GradientSettings, BootstrapSettings):
    epochs: Count = 6
    minibatches: Count = 8
    clip: PositiveFloat = 0.2


class Ppo(PolicyGradient):
    settings_type = PpoSettings
    settings: PpoSettings

    def _update(self, rollout: Transitions, remaining: float) -> Figures:
        settings, valid = self.settings, rollout.valid
        estimate = self._critic.estimate(rollout, settings.discount, settings.gae_lambda)
        steps = (rollout.observations[valid], rollout.masks[valid], rollout.actions[valid])
        with torch.no_grad():
            log_probabilities = self.actor.distribution(*steps[:2]).log_probability(steps[2])
        columns = (*steps, log_probabilities, standardised(estimate.advantages), estimate.targets)

        for _ in range(settings.epochs):
            order = torch.randperm(len(log_probabilities))
            shuffled = (column.index_select(0, order).chunk(settings.minibatches) for column in columns)
            for observations, masks, actions, before, gains, targets in zip(*shuffled, strict=True):
                policy = self.actor.distribution(observations, masks)
                change = policy.log_probability(actions) - before
                ratio = change.clamp(max=20).exp()
                clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
                gain, entropy = torch.minimum(ratio * gains, clipped * gains).mean(), policy.entropy().mean()
                self._climb(gain, entropy, remaining)
                self._critic_optimiser.descend(
                    self._critic.loss(observations, targets), settings.learning_rate * remaining
                )
        return {
            "kl": (ratio - 1 - change).mean().item(),
            "clipped_share": (ratio != clipped).float().mean().item(),
            "entropy": entropy.item(),
            "explained_variance": estimate.explained_variance,
        }
