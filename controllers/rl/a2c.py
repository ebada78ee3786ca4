"""Advantage actor-critic (Mnih et al. 2016), synchronous: one gradient step for each short rollout."""

from pydantic import PositiveFloat, PositiveInt

from fmu_env.controllers.rl.collector import Transitions
from fmu_env.controllers.rl.learner import Count, Figures
from fmu_env.controllers.rl.on_policy import BootstrapSettings, GradientSettings, PolicyGradient


class A2cSettings(GradientSettings, BootstrapSettings):
    steps: PositiveInt = 1_000_000
    rollout: Count = 8
    learning_rate: PositiveFloat = 3e-3


class A2c(PolicyGradient):
    settings_type = A2cSettings
    settings: A2cSettings
    inherited_settings = ("discount", "gae_lambda")

    @classmethod
    def default_envs(cls, steps: int) -> int:
        return min(max(steps // 16_000, 8), 256)

    def _update(self, rollout: Transitions, remaining: float) -> Figures:
        return self._plain_step(rollout, rollout.valid, self.settings.gae_lambda, remaining)
