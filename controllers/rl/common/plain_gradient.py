"""One step along the policy gradient for each rollout, as REINFORCE and A2C take."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor

from fmu_env.controllers.rl.common.collector import Transitions
from fmu_env.controllers.rl.common.learner import Count, Figures
from fmu_env.controllers.rl.common.on_policy import GradientSettings, PolicyGradient, standardised


class PlainGradientSettings(GradientSettings):
    steps: PositiveInt = 1_000_000
    learning_rate: PositiveFloat = 3e-3
    minibatches: Count = 8
    """The critic takes a step for each."""
    choice_bonus: NonNegativeFloat = 0.5
    """A further bonus for the entropy of the discrete choices, which also falls to zero.

    With no bound on its steps, the policy would otherwise settle on a choice before the critic knows better.
    """


class PlainGradient(PolicyGradient):
    settings: PlainGradientSettings

    def _step(self, rollout: Transitions, rows: Tensor, gae_lambda: float, remaining: float) -> Figures:
        """Learn from the steps in `rows`."""
        estimate = self._critic.estimate(rollout, self.settings.discount, gae_lambda, rows)
        observations = rollout.observations[rows]
        policy = self.actor.distribution(observations, rollout.masks[rows])
        gains = policy.log_probability(rollout.actions[rows]) * standardised(estimate.advantages)
        gains += self.settings.choice_bonus * remaining * policy.choice_entropy()
        entropy = policy.entropy().mean()
        self._climb(gains.mean(), entropy, remaining)
        rate = self.settings.learning_rate * remaining
        self._critic.fit(
            self._critic_optimiser, observations, estimate.targets, self.settings.minibatches, rate
        )
        return {"entropy": entropy.item(), "explained_variance": estimate.explained_variance}
