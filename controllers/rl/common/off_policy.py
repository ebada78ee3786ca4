"""Learning from a replay of past steps."""

import copy
from abc import abstractmethod
from typing import Annotated, Any

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from fmu_env.controllers.agent import Share
from fmu_env.controllers.rl.common.collector import Transitions
from fmu_env.controllers.rl.common.learner import Count, Figures, Hidden, Learner, LearnerSettings
from fmu_env.controllers.rl.common.networks import NetworkActor, Normaliser
from fmu_env.controllers.rl.common.replay import Replay
from fmu_env.task.task import Task

UPDATES_PER_REPORT = 100


class OffPolicySettings(LearnerSettings):
    steps: PositiveInt = 100_000
    updates_per_step: Annotated[float, Field(ge=1e-3, le=1e3)] = 0.25
    batch: Count = 256
    warm_up: PositiveInt = 2_000
    """Steps of random actions. They also fix the scaling of rewards."""
    capacity: Annotated[int, Field(ge=1, le=20_000_000)] = 500_000
    learning_rate: PositiveFloat = 1e-3
    """It falls linearly to a tenth."""
    target_rate: Share = 0.01
    hidden: Hidden = (128, 128)
    huber: PositiveFloat | None = None
    """A value's error counts linearly beyond this many of the rewards' deviations, and not squared."""


class OffPolicy(Learner):
    settings: OffPolicySettings
    actor: NetworkActor

    def __init__(self, task: Task, settings: OffPolicySettings) -> None:
        super().__init__(task, settings)
        self._replay = Replay(settings.capacity)
        self._rewards = RewardScale(settings.discount)
        self._targets = nn.ModuleList()
        self._followed: list[tuple[Tensor, Tensor]] = []
        self._recent: list[Tensor] = []
        self._owed, self._updates = 0.0, 0

    @classmethod
    def default_envs(cls, steps: int) -> int:
        return min(max(steps // 4_000, 4), 64)

    def parts(self) -> dict[str, Any]:
        return {
            "actor": self.actor,
            "targets": self._targets,
            "rewards": self._rewards,
            "replay": self._replay,
        }

    def explore(self, observations: Tensor, masks: Tensor, progress: float) -> Tensor:
        if not self._rewards.is_set:
            return self.random_actions(masks)
        return self._act(self.actor.normaliser(observations), masks, progress)

    def learn(self, step: Transitions, progress: float) -> Figures | None:
        settings, replay = self.settings, self._replay
        replay.add(step)
        if not self._rewards.is_set or len(replay) < min(settings.warm_up, settings.capacity):
            if len(replay) >= min(settings.warm_up, settings.capacity):
                self.actor.normaliser.update(replay.everything().observations)
                self._rewards.set(replay.everything())
            return None

        self._recent.append(step.observations)
        self._owed += len(step.rewards) * settings.updates_per_step
        before = self._updates
        while self._owed >= 1:
            self._owed -= 1
            figures = self.update(settings.learning_rate * (1 - 0.9 * progress))
        if self._updates // UPDATES_PER_REPORT == before // UPDATES_PER_REPORT:
            return None
        self.actor.normaliser.follow(torch.cat(self._recent), progress)
        self._recent.clear()
        return {name: value.item() for name, value in figures.items()}

    def update(self, rate: float) -> dict[str, Tensor]:
        """Learn from one batch."""
        batch = self._sample()
        figures = self._update(batch._replace(rewards=self._rewards(batch.rewards, batch.terminated)), rate)
        with torch.no_grad():
            for target, source in self._followed:
                target.lerp_(source, self.settings.target_rate)
        self._updates += 1
        return figures

    def _sample(self) -> Transitions:
        """A batch whose observations are ready for the networks."""
        batch, normaliser = self._replay.sample(self.settings.batch), self.actor.normaliser
        return batch._replace(
            observations=normaliser(batch.observations), next_observations=normaliser(batch.next_observations)
        )

    def _target_of[Network: nn.Module](self, network: Network) -> Network:
        """A copy that follows the network slowly."""
        target = copy.deepcopy(network).requires_grad_(False)
        self._targets.append(target)
        self._followed += zip(target.parameters(), network.parameters(), strict=True)
        return target

    def _value_loss(self, values: Tensor, batch: Transitions, future: Tensor) -> Tensor:
        """The mean square of r + discount * future - value. `values` may have a row for each critic."""
        targets = torch.addcmul(batch.rewards, 1 - batch.terminated, future, value=self.settings.discount)
        if limit := self.settings.huber:
            return 2 * nn.functional.huber_loss(values, targets.expand_as(values), delta=limit)
        return nn.functional.mse_loss(values, targets.expand_as(values))

    @abstractmethod
    def _act(self, normalised: Tensor, masks: Tensor, progress: float) -> Tensor:
        """Explore, once the warm-up is over."""

    @abstractmethod
    def _update(self, batch: Transitions, rate: float) -> dict[str, Tensor]:
        """The batch's observations and rewards are scaled."""


class RewardScale(nn.Module):
    """Gives rewards a deviation of one, and takes the same usual value off every state's.

    Neither changes the best policy: a step that ends its episode for good gives up the whole usual value.
    """

    usual_value: Tensor

    def __init__(self, discount: float) -> None:
        super().__init__()
        self._discount, self._seen = discount, Normaliser(1)
        self.register_buffer("usual_value", torch.zeros(1))

    @property
    def is_set(self) -> bool:
        return bool(self._seen.count)

    def set(self, steps: Transitions) -> None:
        self._seen.update(steps.rewards[:, None])
        fading = 1 - self._discount * (1 - steps.terminated.mean())
        self.usual_value.copy_(self._seen.mean / fading.clamp(min=1e-3))

    def forward(self, rewards: Tensor, terminated: Tensor) -> Tensor:
        fading = 1 - self._discount + self._discount * terminated
        return (rewards - self.usual_value * fading) / self._seen.scale
