"""Learning from rollouts of the present policy."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn

from fmu_env.controllers.agent import Share
from fmu_env.controllers.rl.common.adam import Adam
from fmu_env.controllers.rl.common.collector import Transitions
from fmu_env.controllers.rl.common.learner import Count, Figures, Hidden, Learner, LearnerSettings
from fmu_env.controllers.rl.common.networks import Normaliser, StochasticActor, perceptron
from fmu_env.task.task import Task

ADAM_EPSILON = 1e-5


class OnPolicySettings(LearnerSettings):
    steps: PositiveInt = 500_000
    rollout: Count = 32
    """Steps of each environment between updates."""
    learning_rate: PositiveFloat = 2e-3
    """It falls linearly to zero, as does the entropy bonus."""
    hidden: Hidden = (64, 64)
    log_std: float = -0.7


class GradientSettings(OnPolicySettings):
    entropy_bonus: NonNegativeFloat = 0.003
    gradient_norm: PositiveFloat = 0.5


class BootstrapSettings(OnPolicySettings):
    gae_lambda: Share = 0.95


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


def standardised(values: Tensor) -> Tensor:
    return (values - values.mean()) / (values.std() + 1e-30)


class Estimate(NamedTuple):
    """A row for each valid step of a rollout."""

    advantages: Tensor
    targets: Tensor
    """The returns, as the network is to give them."""
    explained_variance: float


class StateValues(nn.Module):
    """A critic of states. Its network works in units of the returns' deviation."""

    def __init__(self, inputs: int, hidden: Sequence[int]) -> None:
        super().__init__()
        self.network, self.scale = perceptron(inputs, hidden, 1), Normaliser(1, limit=math.inf)

    def forward(self, normalised: Tensor) -> Tensor:
        values: Tensor = (self.network(normalised) * self.scale.scale + self.scale.mean).squeeze(-1)
        return values if self.scale.count else torch.zeros_like(values)

    @torch.no_grad()
    def estimate(
        self, rollout: Transitions, discount: float, gae_lambda: float, rows: Tensor | None = None
    ) -> Estimate:
        """For the steps in `rows`, by default the valid ones."""
        rows = rollout.valid if rows is None else rows
        values = self(rollout.observations)
        errors = rollout.rewards + discount * self(rollout.next_observations) * ~rollout.terminated - values
        gains = advantages(errors, rollout.over, rollout.valid, discount, gae_lambda)[rows]
        returns = (gains + values[rows])[:, None]
        self.scale.update(returns)
        return Estimate(gains, self.scale(returns), float(1 - gains.var() / returns.var()))

    def loss(self, normalised: Tensor, targets: Tensor) -> Tensor:
        return nn.functional.mse_loss(self.network(normalised), targets)

    def fit(
        self, optimiser: Adam, normalised: Tensor, targets: Tensor, minibatches: int, rate: float
    ) -> None:
        """One pass over the steps."""
        for rows in torch.randperm(len(targets)).chunk(minibatches):
            optimiser.descend(self.loss(normalised[rows], targets[rows]), rate)


class OnPolicy(Learner):
    settings: OnPolicySettings
    actor: StochasticActor

    def __init__(self, task: Task, settings: OnPolicySettings) -> None:
        super().__init__(task, settings)
        self.actor = StochasticActor(task, settings.hidden, squashed=False, log_std=settings.log_std)
        self._critic = StateValues(len(task.observations), settings.hidden)
        self._critic_optimiser = Adam(self._critic.parameters(), epsilon=ADAM_EPSILON)
        self._steps: list[Transitions] = []

    def parts(self) -> dict[str, Any]:
        return {"actor": self.actor, "critic": self._critic, "critic_optimiser": self._critic_optimiser}

    def explore(self, observations: Tensor, masks: Tensor, progress: float) -> Tensor:
        return self.actor.sample(self.actor.normaliser(observations), masks)

    def learn(self, step: Transitions, progress: float) -> Figures | None:
        self._steps.append(step)
        if len(self._steps) < self.settings.rollout:
            return None
        rollout, normaliser = (
            Transitions(*map(torch.stack, zip(*self._steps, strict=True))),
            self.actor.normaliser,
        )
        self._steps.clear()
        seen = rollout.observations.flatten(0, 1)
        if not normaliser.count:
            normaliser.update(seen)
            return None
        scaled = rollout._replace(
            observations=normaliser(rollout.observations),
            next_observations=normaliser(rollout.next_observations),
        )
        figures = self._update(scaled, 1 - progress) if rollout.valid.sum() > 1 else {}
        normaliser.follow(seen, progress)
        return figures

    @abstractmethod
    def _update(self, rollout: Transitions, remaining: float) -> Figures:
        """Time is the first axis, and observations are scaled. `remaining` is a share of the budget."""


class PolicyGradient(OnPolicy):
    """The actor is updated with Adam."""

    settings: GradientSettings

    def __init__(self, task: Task, settings: GradientSettings) -> None:
        super().__init__(task, settings)
        self._actor_optimiser = Adam(self.actor.parameters(), settings.gradient_norm, ADAM_EPSILON)

    def parts(self) -> dict[str, Any]:
        return super().parts() | {"actor_optimiser": self._actor_optimiser}

    def _climb(self, gain: Tensor, entropy: Tensor, remaining: float) -> None:
        rate = self.settings.learning_rate * remaining
        self._actor_optimiser.descend(-gain - self.settings.entropy_bonus * remaining * entropy, rate)
