"""Soft actor-critic with tuned entropy (Haarnoja et al. 2018, arXiv 1812.05905), on any mix of actions.

The critics give one value for each combination of the discrete choices, so expectations over them are exact.
"""

import copy
import math
from typing import Any

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from fmu_env.controllers.agent import Agent, MakeEnvs, Settings, Share
from fmu_env.controllers.rl.collector import Collector, Transitions
from fmu_env.controllers.rl.networks import Normaliser, StochasticActor, TwinCritics
from fmu_env.controllers.rl.replay import Replay
from fmu_env.errors import TaskError
from fmu_env.task.task import Task

MAX_COMBINATIONS = 4_096
UPDATES_PER_REPORT = 100


class SacSettings(Settings):
    steps: PositiveInt = 100_000
    updates_per_step: PositiveFloat = 0.25
    batch: PositiveInt = 256
    warm_up: PositiveInt = 2_000
    """Steps of random actions. They also fix the scaling of observations and rewards."""
    capacity: PositiveInt = 500_000
    discount: Share = 0.99
    learning_rate: PositiveFloat = 1e-3
    """It falls linearly to a tenth."""
    target_rate: Share = 0.01
    hidden: tuple[PositiveInt, ...] = (128, 128)
    temperature: PositiveFloat = 0.1
    """The first weight of the entropy, in units of the rewards' deviation."""
    choice_entropy: Share = 0.2
    """The target for the discrete choices, as a share of the most that their masks allow."""


class Sac(Agent):
    settings_type = SacSettings
    settings: SacSettings
    actor: StochasticActor

    def __init__(self, task: Task, settings: SacSettings) -> None:
        super().__init__(task, settings)
        choices = task.actions.choices
        if math.prod(choices) > MAX_COMBINATIONS:
            raise TaskError(
                f"sac takes {MAX_COMBINATIONS:,} combinations of discrete values at most. Use ppo."
            )
        self.actor = StochasticActor(task, settings.hidden, squashed=True)
        inputs = len(task.observations) + self.actor.continuous
        self._critics = TwinCritics(inputs, settings.hidden, math.prod(choices))
        self._targets = copy.deepcopy(self._critics).requires_grad_(False)
        # One temperature for the continuous actions and one for the discrete ones.
        self._temperatures = torch.nn.ParameterList([torch.full((2,), math.log(settings.temperature))])
        self._reward_scale = Normaliser(1)
        self._replay = Replay(settings.capacity)
        self._strides = torch.tensor(
            [float(math.prod(choices[index + 1 :])) for index in range(len(choices))]
        )
        self._actor_parameters = [*self.actor.parameters(), *self._temperatures]
        self._optimisers = [
            torch.optim.Adam(parameters, settings.learning_rate, fused=True)
            for parameters in (self._actor_parameters, self._critics.parameters())
        ]

    @classmethod
    def conversion_for(cls, task: Task) -> Any:
        return task.file.conversion

    @classmethod
    def default_envs(cls, steps: int) -> int:
        return min(max(steps // 4_000, 4), 64)

    def parts(self) -> dict[str, Any]:
        return {
            "actor": self.actor,
            "critics": self._critics,
            "targets": self._targets,
            "temperatures": self._temperatures,
            "reward_scale": self._reward_scale,
            "replay": self._replay,
            "actor_optimiser": self._optimisers[0],
            "critic_optimiser": self._optimisers[1],
        }

    def connect(self, make_envs: MakeEnvs, seed: int) -> None:
        self._collector = Collector(make_envs, self.settings.num_envs or 1, seed)

    def improve(self, progress: float) -> dict[str, float]:
        settings, figures, updates = self.settings, {}, 0
        if not self._reward_scale.count:
            self._warm_up()
        for optimiser in self._optimisers:
            optimiser.param_groups[0]["lr"] = settings.learning_rate * (1 - 0.9 * progress)
        while updates < UPDATES_PER_REPORT:
            done = int(self.steps * settings.updates_per_step)
            self._explore()
            for _ in range(done, int(self.steps * settings.updates_per_step)):
                figures = self._update(self._replay.sample(settings.batch))
                updates += 1
        return self._collector.figures() | {name: value.item() for name, value in figures.items()}

    def _warm_up(self) -> None:
        while len(self._replay) < min(self.settings.warm_up, self.settings.capacity):
            self._explore()
        seen = self._replay.everything()
        self.actor.normaliser.update(seen.observations)
        self._reward_scale.update(seen.rewards)

    @torch.no_grad()
    def _explore(self) -> None:
        collector = self._collector
        choice = self.actor.distribution(self.actor.normaliser(collector.observations), collector.masks)
        actions = torch.cat([choice.sample_gaussian().tanh(), *choice.sample_choices()], dim=1)
        self._replay.add(collector.step(actions))
        self.steps += len(actions)

    def _soft_value(self, critics: TwinCritics, observations: Tensor, masks: Tensor) -> tuple[Tensor, Tensor]:
        """The value of acting by the policy, with its entropy bonus; and the two entropies."""
        choice = self.actor.distribution(observations, masks)
        unsquashed = choice.sample_gaussian()
        stretch = 2 * (math.log(2) - unsquashed - torch.nn.functional.softplus(-2 * unsquashed))
        gaussian_entropy = (stretch - choice.gaussian_log_density(unsquashed)).sum(-1)
        values = torch.minimum(*critics(torch.cat([observations, unsquashed.tanh()], dim=1)))
        for log_probabilities in reversed(choice.log_probabilities):
            grouped = values.view(len(values), -1, log_probabilities.shape[1])
            values = (grouped * log_probabilities.exp()[:, None]).sum(-1)
        entropies = torch.stack([gaussian_entropy, choice.choice_entropy()], dim=1)
        return values + entropies @ self._temperatures[0].detach().exp()[:, None], entropies

    def _target_entropies(self, masks: Tensor) -> Tensor:
        choices = self.actor.choices
        if masks.shape[1]:
            most = sum(float(mask.sum(1).log().mean()) for mask in masks.split(list(choices), dim=1))
        else:
            most = math.log(math.prod(choices))
        return torch.tensor([-float(self.actor.continuous), self.settings.choice_entropy * most])

    def _update(self, batch: Transitions) -> dict[str, Tensor]:
        settings, continuous = self.settings, self.actor.continuous
        actor_optimiser, critic_optimiser = self._optimisers
        observations = self.actor.normaliser(batch.observations)
        with torch.no_grad():
            following = self.actor.normaliser(batch.next_observations)
            future, _ = self._soft_value(self._targets, following, batch.next_masks)
            rewards = batch.rewards / self._reward_scale.scale
            targets = rewards + settings.discount * (1 - batch.terminated) * future

        values = self._critics(torch.cat([observations, batch.actions[:, :continuous]], dim=1))
        if self.actor.choices:
            combination = (batch.actions[:, continuous:] @ self._strides).long()
            values = values.gather(2, combination.expand(2, -1)[..., None])
        critic_loss = ((values - targets) ** 2).mean()
        critic_optimiser.zero_grad()
        critic_loss.backward()
        critic_optimiser.step()

        value, entropies = self._soft_value(self._critics, observations, batch.masks)
        surplus = entropies.detach().mean(0) - self._target_entropies(batch.masks)
        actor_optimiser.zero_grad()
        (self._temperatures[0] @ surplus - value.mean()).backward(inputs=self._actor_parameters)
        actor_optimiser.step()

        with torch.no_grad():
            for target, source in zip(self._targets.parameters(), self._critics.parameters(), strict=True):
                target.lerp_(source, settings.target_rate)
        return {"critic_loss": critic_loss, "entropy": entropies.sum(1).mean()}
