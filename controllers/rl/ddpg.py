"""Deterministic actor-critics: DDPG (Lillicrap et al. 2015) and TD3 (Fujimoto et al. 2018)."""

from collections.abc import Sequence
from typing import Annotated, Any

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor

from fmu_env.controllers.rl.common.adam import Adam
from fmu_env.controllers.rl.common.collector import Transitions
from fmu_env.controllers.rl.common.critics import Critics
from fmu_env.controllers.rl.common.networks import NetworkActor
from fmu_env.controllers.rl.common.off_policy import OffPolicy, OffPolicySettings
from fmu_env.task.task import Task

# Beyond this, tanh passes next to no gradient, and an actor that strays there would never return.
SATURATION = 2.5
TARGET_NOISE_LIMIT = 2.5


class DdpgSettings(OffPolicySettings):
    noise: NonNegativeFloat = 0.3
    """The deviation of the Gaussian that is added to explore. It falls linearly to a third."""
    critics: Annotated[int, Field(ge=1, le=16)] = 1
    target_noise: NonNegativeFloat = 0.0
    actor_delay: PositiveInt = 1
    """Updates of the critics for each of the actor."""


class Td3Settings(DdpgSettings):
    critics: Annotated[int, Field(ge=1, le=16)] = 2
    target_noise: NonNegativeFloat = 0.2
    actor_delay: PositiveInt = 2


class DeterministicActor(NetworkActor):
    def __init__(self, task: Task, hidden: Sequence[int]) -> None:
        super().__init__(task, hidden, task.actions.size)

    def decide(self, outputs: Tensor, masks: Tensor) -> Tensor:
        return outputs.tanh()


class Ddpg(OffPolicy):
    settings_type = DdpgSettings
    settings: DdpgSettings
    takes = "continuous"

    def __init__(self, task: Task, settings: DdpgSettings) -> None:
        super().__init__(task, settings)
        self.actor = DeterministicActor(task, settings.hidden)
        self._critics = Critics(settings.critics, len(task.observations), task.actions, settings.hidden)
        self._target_actor = self._target_of(self.actor.network)
        self._target_critics = self._target_of(self._critics)
        self._actor_optimiser = Adam(self.actor.parameters())
        self._critic_optimiser = Adam(self._critics.parameters())

    def parts(self) -> dict[str, Any]:
        return super().parts() | {
            "critics": self._critics,
            "actor_optimiser": self._actor_optimiser,
            "critic_optimiser": self._critic_optimiser,
        }

    def _act(self, normalised: Tensor, masks: Tensor, progress: float) -> Tensor:
        actions: Tensor = self.actor.network(normalised).tanh()
        return (actions + self.settings.noise * (1 - progress * 2 / 3) * torch.randn_like(actions)).clamp(
            -1, 1
        )

    def _update(self, batch: Transitions, rate: float) -> dict[str, Tensor]:
        settings = self.settings
        with torch.no_grad():
            noise = torch.randn_like(batch.actions).clamp(-TARGET_NOISE_LIMIT, TARGET_NOISE_LIMIT)
            following = self._target_actor(batch.next_observations).tanh() + settings.target_noise * noise
            future = self._target_critics(batch.next_observations, following.clamp(-1, 1)).amin(0)
        critic_loss = self._value_loss(self._critics(batch.observations, batch.actions), batch, future)
        self._critic_optimiser.descend(critic_loss, rate)

        if self._updates % settings.actor_delay == 0:
            outputs = self.actor.network(batch.observations)
            straying = (outputs.abs() - SATURATION).relu().square().mean()
            value = self._critics(batch.observations, outputs.tanh())[0].mean()
            self._actor_optimiser.descend(straying - value, rate)
        return {"critic_loss": critic_loss}


class Td3(Ddpg):
    """DDPG with the lower of two critics, noise on the target's action, and a slower actor."""

    settings_type = Td3Settings
