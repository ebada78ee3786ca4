"""Maximum a posteriori policy optimisation (Abdolmaleki et al. 2018), in hybrid form (Neunert et al. 2020).

Sampled actions are weighted by their values, and the policy is fitted to them within bounds on its change.
"""

from typing import Annotated, Any

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor

from fmu_env.controllers.rl.common.adam import Adam
from fmu_env.controllers.rl.common.collector import Transitions
from fmu_env.controllers.rl.common.critics import Critics
from fmu_env.controllers.rl.common.learner import Count
from fmu_env.controllers.rl.common.networks import StochasticActor
from fmu_env.controllers.rl.common.off_policy import OffPolicy, OffPolicySettings
from fmu_env.task.task import Task

LOG_DUAL_LIMIT = 9.0
DUAL_RATE, MOST_EXCESS = 0.02, 5.0


class MpoSettings(OffPolicySettings):
    batch: Count = 128
    samples: Annotated[int, Field(ge=2, le=1_024)] = 12
    """Actions that are weighed in each state."""
    weight_kl: PositiveFloat = 0.1
    """How far the weighted samples may be from the target policy."""
    mean_kl: PositiveFloat = 0.02
    """How far the policy's means may be from the target's. The next two bound its deviations and choices."""
    std_kl: PositiveFloat = 1e-4
    choice_kl: PositiveFloat = 3e-3


class Duals(torch.nn.Module):
    """The weights' temperature and three Lagrange multipliers. Each holds a divergence to its bound."""

    logarithms: Tensor
    bounds: Tensor

    def __init__(self, bounds: list[float]) -> None:
        super().__init__()
        self.register_buffer("logarithms", torch.zeros(len(bounds)))
        self.register_buffer("bounds", torch.tensor(bounds))

    def steer(self, divergences: Tensor) -> None:
        """The dual gradient, divided by the bound so that one rate serves all."""
        self.logarithms += DUAL_RATE * (divergences / self.bounds - 1).clamp(max=MOST_EXCESS)
        self.logarithms.clamp_(-LOG_DUAL_LIMIT, LOG_DUAL_LIMIT)


class Mpo(OffPolicy):
    settings_type = MpoSettings
    settings: MpoSettings
    actor: StochasticActor

    def __init__(self, task: Task, settings: MpoSettings) -> None:
        super().__init__(task, settings)
        self.actor = StochasticActor(task, settings.hidden, squashed=True, log_std=-0.3)
        self._critic = Critics(1, len(task.observations), task.actions, settings.hidden)
        self._target_actor, self._target_critic = self._target_of(self.actor), self._target_of(self._critic)
        self._duals = Duals([settings.weight_kl, settings.mean_kl, settings.std_kl, settings.choice_kl])
        self._actor_optimiser = Adam(self.actor.parameters())
        self._critic_optimiser = Adam(self._critic.parameters())

    def parts(self) -> dict[str, Any]:
        return super().parts() | {
            "critic": self._critic,
            "duals": self._duals,
            "actor_optimiser": self._actor_optimiser,
            "critic_optimiser": self._critic_optimiser,
        }

    def _act(self, normalised: Tensor, masks: Tensor, progress: float) -> Tensor:
        return self.actor.sample(normalised, masks)

    def _update(self, batch: Transitions, rate: float) -> dict[str, Tensor]:
        settings, critic = self.settings, self._target_critic
        with torch.no_grad():
            following = self._target_actor.sample(batch.next_observations, batch.next_masks)
            future = critic(batch.next_observations, following)[0]
            old = self._target_actor.distribution(batch.observations, batch.masks)
            several = old.repeated(settings.samples)
            unsquashed = several.sample_gaussian()
            actions = torch.cat([unsquashed.tanh(), *several.sample_choices()], dim=2)
            values = critic.of_several(batch.observations, actions)
        critic_loss = self._value_loss(self._critic(batch.observations, batch.actions), batch, future)
        self._critic_optimiser.descend(critic_loss, rate)

        duals = self._duals.logarithms.exp()
        weights = ((values - values.mean(0)) / duals[0]).softmax(0)
        new = self.actor.distribution(batch.observations, batch.masks)
        # Means and deviations are fitted apart, so that a moving mean does not narrow the Gaussian.
        shifted, widened = old._replace(mean=new.mean), old._replace(log_std=new.log_std)
        likelihoods = shifted.gaussian_log_density(unsquashed) + widened.gaussian_log_density(unsquashed)
        likelihoods += new.repeated(settings.samples).choice_log_probability(
            actions[..., self.actor.continuous :]
        )
        divergences = torch.stack(
            [
                weights.xlogy(weights * settings.samples).sum(0),
                old.gaussian_divergence(shifted),
                old.gaussian_divergence(widened),
                old.choice_divergence(new),
            ]
        ).mean(1)
        self._actor_optimiser.descend(duals @ divergences - (weights * likelihoods).sum(0).mean(), rate)
        self._duals.steer(divergences.detach())
        return {"critic_loss": critic_loss, "kl": divergences[1:].sum(), "temperature": duals[0]}
