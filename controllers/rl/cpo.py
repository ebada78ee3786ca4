"""Constrained policy optimisation (Achiam et al. 2017). Each breach of the task's limits costs one."""

import math
from collections.abc import Callable
from typing import Any

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from fmu_env.controllers.agent import Share
from fmu_env.controllers.rl.common.adam import Adam
from fmu_env.controllers.rl.common.collector import Transitions
from fmu_env.controllers.rl.common.learner import Count, Figures
from fmu_env.controllers.rl.common.on_policy import (
    ADAM_EPSILON,
    BootstrapSettings,
    OnPolicy,
    StateValues,
    standardised,
)
from fmu_env.task.task import Task

CONJUGATE_STEPS, DAMPING, CURVATURE_ROWS = 10, 0.03, 1_024
BACKTRACKS, SHRINK = 10, 0.7
# The weight that the count of steps and episodes gives to all earlier rollouts.
MEMORY = 0.95


class CpoSettings(BootstrapSettings):
    steps: PositiveInt = 1_000_000
    cost_limit: Share = 0.01
    """Breaches for each episode, on average, while it explores."""
    kl: PositiveFloat = 0.02
    """The size of the trust region. It falls linearly to zero."""
    epochs: Count = 4
    """These, the minibatches and the learning rate are the critics'."""
    minibatches: Count = 8


def constrained_step(
    gain: Tensor, cost: Tensor, solve: Callable[[Tensor], Tensor], excess: float, radius: float
) -> Tensor:
    """The x with the most gain @ x, where excess + cost @ x <= 0 and x @ H @ x / 2 <= radius.

    `solve` applies the inverse of H. If no x meets both, it is the one in the region with the least cost.
    """
    uphill = solve(gain)
    free = uphill * math.sqrt(2 * radius / max(float(gain @ uphill), 1e-30))
    if excess + cost @ free <= 0:
        return free
    costly = solve(cost)
    reach = max(float(cost @ costly), 1e-30)
    if (room := 2 * radius - excess**2 / reach) <= 0:
        return -costly * math.sqrt(2 * radius / reach)
    along = uphill - costly * (cost @ uphill) / reach
    slope = float(gain @ along)
    # Where the two gradients are parallel, nothing is gained along the boundary.
    length = math.sqrt(room / slope) if slope > 1e-5 * gain @ uphill else 0.0
    return along * length - costly * excess / reach


def conjugate_gradients(product: Callable[[Tensor], Tensor], target: Tensor) -> Tensor:
    solution, residual, direction = torch.zeros_like(target), target, target
    for _ in range(CONJUGATE_STEPS):
        if (size := residual @ residual) <= 1e-10 * (target @ target):
            break
        image = product(direction)
        length = size / (direction @ image)
        solution, residual = solution + length * direction, residual - length * image
        direction = residual + (residual @ residual) / size * direction
    return solution


class Cpo(OnPolicy):
    settings_type = CpoSettings
    settings: CpoSettings
    inherited_settings = ("discount", "gae_lambda")

    def __init__(self, task: Task, settings: CpoSettings) -> None:
        super().__init__(task, settings)
        self._cost_critic = StateValues(len(task.observations), settings.hidden)
        self._cost_optimiser = Adam(self._cost_critic.parameters(), epsilon=ADAM_EPSILON)
        self._weights = [each for each in self.actor.parameters() if each.numel()]
        self._recent_steps = self._recent_episodes = 0.0

    def parts(self) -> dict[str, Any]:
        return super().parts() | {"cost_critic": self._cost_critic, "cost_optimiser": self._cost_optimiser}

    def _update(self, rollout: Transitions, remaining: float) -> Figures:
        settings, valid = self.settings, rollout.valid
        gains = standardised(self._fit(self._critic, self._critic_optimiser, rollout, remaining))
        costs = torch.zeros_like(gains)
        if self._cost_critic.scale.count or rollout.costs.any():
            as_rewards = rollout._replace(rewards=rollout.costs)
            costs = self._fit(self._cost_critic, self._cost_optimiser, as_rewards, remaining)

        # The bound is on episodes, and the gradients are means over steps.
        self._recent_steps = MEMORY * self._recent_steps + valid.numel()
        self._recent_episodes = MEMORY * self._recent_episodes + float(rollout.over.sum())
        length, cost_rate = (
            self._recent_steps / max(self._recent_episodes, 1),
            float(rollout.costs[valid].mean()),
        )
        excess = cost_rate - settings.cost_limit / length
        steps = (rollout.observations[valid], rollout.masks[valid], rollout.actions[valid])
        kl = self._step(*steps, torch.stack([gains, costs - costs.mean()]), excess, settings.kl * remaining)
        return {"kl": kl, "breaches_per_episode": cost_rate * length}

    def _fit(self, critic: StateValues, optimiser: Adam, rollout: Transitions, remaining: float) -> Tensor:
        """Returns the advantages, as the critic saw them before."""
        settings, observations = self.settings, rollout.observations[rollout.valid]
        estimate = critic.estimate(rollout, settings.discount, settings.gae_lambda)
        for _ in range(settings.epochs):
            critic.fit(
                optimiser,
                observations,
                estimate.targets,
                settings.minibatches,
                settings.learning_rate * remaining,
            )
        return estimate.advantages

    def _step(
        self,
        observations: Tensor,
        masks: Tensor,
        actions: Tensor,
        advantages: Tensor,
        excess: float,
        radius: float,
    ) -> float:
        """`advantages` has a row for the reward and one for the cost. Returns the divergence of the step."""
        with torch.no_grad():
            old = self.actor.distribution(observations, masks)
            before = old.log_probability(actions)

        def changes() -> tuple[Tensor, Tensor, Tensor]:
            new = self.actor.distribution(observations, masks)
            gain, cost = advantages @ (new.log_probability(actions) - before).expm1() / len(actions)
            return gain, cost, old.divergence(new).mean()

        uphill, costly = map(self._gradient, changes()[:2])
        step = constrained_step(uphill, costly, self._inverse_curvature(observations, masks), excess, radius)
        with torch.no_grad():
            start = parameters_to_vector(self._weights)
            for backtrack in range(BACKTRACKS):
                self._set_weights(start + SHRINK**backtrack * step)
                gain, cost, kl = changes()
                if kl <= radius and cost <= max(-excess, 0) and (gain >= 0 or excess > 0):
                    return float(kl)
            self._set_weights(start)
        return 0.0

    def _inverse_curvature(self, observations: Tensor, masks: Tensor) -> Callable[[Tensor], Tensor]:
        """Of the divergence from the present policy, on a sample of the steps."""
        rows = torch.randperm(len(observations))[:CURVATURE_ROWS]
        with torch.no_grad():
            fixed = self.actor.distribution(observations[rows], masks[rows])
        divergence = fixed.divergence(self.actor.distribution(observations[rows], masks[rows])).mean()
        slope = self._gradient(divergence, create_graph=True)
        return lambda target: conjugate_gradients(lambda x: self._gradient(slope @ x) + DAMPING * x, target)

    def _gradient(self, value: Tensor, create_graph: bool = False) -> Tensor:
        parts = torch.autograd.grad(value, self._weights, retain_graph=True, create_graph=create_graph)
        return torch.cat([each.flatten() for each in parts])

    def _set_weights(self, vector: Tensor) -> None:
        for weight, part in zip(self._weights, vector.split([w.numel() for w in self._weights]), strict=True):
            weight.copy_(part.view_as(weight))
