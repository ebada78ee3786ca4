"""Proximal policy optimisation (Schulman et al. 2017, arXiv 1707.06347), on any mix of actions."""

import math
from typing import Any

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from fmu_env.controllers.agent import Agent, MakeEnvs, Settings, Share
from fmu_env.controllers.rl.collector import Collector, Transitions
from fmu_env.controllers.rl.networks import Distribution, Normaliser, StochasticActor, perceptron
from fmu_env.task.task import Task


class PpoSettings(Settings):
    steps: PositiveInt = 500_000
    rollout: PositiveInt = 32
    """Steps of each environment between updates."""
    epochs: PositiveInt = 6
    minibatches: PositiveInt = 8
    discount: Share = 0.99
    gae_lambda: Share = 0.95
    learning_rate: PositiveFloat = 2e-3
    """It falls linearly to zero, as does the entropy bonus."""
    entropy_bonus: NonNegativeFloat = 0.003
    clip: PositiveFloat = 0.2
    gradient_norm: PositiveFloat = 0.5
    hidden: tuple[PositiveInt, ...] = (64, 64)
    log_std: float = -0.7


def advantages(
    errors_t: Tensor, over_t: Tensor, valid_t: Tensor, discount: float, gae_lambda: float
) -> Tensor:
    """Generalised advantage estimates from temporal-difference errors, with time along the first axis.

    A_t = error_t + discount * lambda * A_(t+1) within an episode. A failed step adds nothing, so the step
    before it bootstraps from its own next observation.
    """
    result = errors_t * valid_t
    carried = discount * gae_lambda * ~over_t
    for tick in range(len(result) - 2, -1, -1):
        result[tick] += carried[tick] * result[tick + 1]
    return result


class Ppo(Agent):
    settings_type = PpoSettings
    settings: PpoSettings
    actor: StochasticActor

    def __init__(self, task: Task, settings: PpoSettings) -> None:
        super().__init__(task, settings)
        self.actor = StochasticActor(task, settings.hidden, squashed=False, log_std=settings.log_std)
        self._critic = perceptron(len(task.observations), settings.hidden, 1)
        self._value_scale = Normaliser(1, limit=math.inf)
        parameters = [*self.actor.parameters(), *self._critic.parameters()]
        self._optimiser = torch.optim.Adam(parameters, settings.learning_rate, eps=1e-5, fused=True)

    @classmethod
    def conversion_for(cls, task: Task) -> Any:
        return task.file.conversion

    @classmethod
    def default_envs(cls, steps: int) -> int:
        """Leaves room for a hundred updates or more."""
        return min(max(steps // 4_000, 8), 256)

    def parts(self) -> dict[str, Any]:
        return {
            "actor": self.actor,
            "critic": self._critic,
            "value_scale": self._value_scale,
            "optimiser": self._optimiser,
        }

    def connect(self, make_envs: MakeEnvs, seed: int) -> None:
        self._collector = Collector(make_envs, self.settings.num_envs or 1, seed)

    def improve(self, progress: float) -> dict[str, float]:
        if not self.actor.normaliser.count:
            self.actor.normaliser.update(self._collect().observations.flatten(0, 1))
        rollout = self._collect()
        figures = self._update(rollout, remaining=1 - progress) if rollout.valid.sum() > 1 else {}
        # Scaling changes between rollouts, not within them. It rests at the end, so the last update fits it.
        if progress < 0.5:
            self.actor.normaliser.update(rollout.observations.flatten(0, 1))
        return self._collector.figures() | figures

    @torch.no_grad()
    def _collect(self) -> Transitions:
        collector, steps = self._collector, []
        for _ in range(self.settings.rollout):
            choice = self.actor.distribution(self.actor.normaliser(collector.observations), collector.masks)
            steps.append(
                collector.step(torch.cat([choice.sample_gaussian(), *choice.sample_choices()], dim=1))
            )
        rollout = Transitions(*map(torch.stack, zip(*steps, strict=True)))
        self.steps += rollout.rewards.numel()
        return rollout

    def _values(self, observations: Tensor) -> Tensor:
        scaled = self._critic(self.actor.normaliser(observations))
        values: Tensor = (scaled * self._value_scale.scale + self._value_scale.mean).squeeze(-1)
        return values if self._value_scale.count else torch.zeros_like(values)

    def _log_probability(self, choice: Distribution, actions: Tensor) -> Tensor:
        continuous = self.actor.continuous
        result = choice.gaussian_log_density(actions[:, :continuous]).sum(-1)
        for column, log_probabilities in enumerate(choice.log_probabilities, continuous):
            result = result + log_probabilities.gather(1, actions[:, column, None].long()).squeeze(1)
        return result

    def _update(self, rollout: Transitions, remaining: float) -> dict[str, float]:
        settings, valid = self.settings, rollout.valid
        with torch.no_grad():
            values = self._values(rollout.observations)
            future = self._values(rollout.next_observations) * ~rollout.terminated
            errors = rollout.rewards + settings.discount * future - values
            gains = advantages(errors, rollout.over, valid, settings.discount, settings.gae_lambda)[valid]
            returns = gains + values[valid]
            explained = 1 - gains.var() / returns.var()
            self._value_scale.update(returns[:, None])
            targets = self._value_scale(returns[:, None])
            gains = (gains - gains.mean()) / (gains.std() + 1e-30)
            observations = self.actor.normaliser(rollout.observations[valid])
            masks, actions = rollout.masks[valid], rollout.actions[valid]
            before = self._log_probability(self.actor.distribution(observations, masks), actions)

        self._optimiser.param_groups[0]["lr"] = settings.learning_rate * remaining
        actor_parameters = list(self.actor.parameters())
        for _ in range(settings.epochs):
            for rows in torch.randperm(len(gains)).chunk(settings.minibatches):
                choice = self.actor.distribution(observations[rows], masks[rows])
                change = self._log_probability(choice, actions[rows]) - before[rows]
                ratio = change.clamp(max=20).exp()
                clipped = ratio.clamp(1 - settings.clip, 1 + settings.clip)
                gain = torch.minimum(ratio * gains[rows], clipped * gains[rows]).mean()
                entropy = choice.choice_entropy().mean() + choice.log_std.sum()
                value_loss = torch.nn.functional.mse_loss(self._critic(observations[rows]), targets[rows])
                self._optimiser.zero_grad()
                (value_loss - gain - settings.entropy_bonus * remaining * entropy).backward()
                torch.nn.utils.clip_grad_norm_(actor_parameters, settings.gradient_norm, foreach=True)
                self._optimiser.step()
        return {
            "kl": (ratio - 1 - change).mean().item(),
            "clipped_share": (ratio != clipped).float().mean().item(),
            "entropy": entropy.item(),
            "explained_variance": explained.item(),
        }
