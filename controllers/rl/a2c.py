"""Advantage actor-critic (Mnih et al. 2016), synchronous: one gradient step for each short rollout."""

from fmu_env.controllers.rl.common.collector import Transitions
from fmu_env.controllers.rl.common.learner import Count, Figures
from fmu_env.controllers.rl.common.on_policy import BootstrapSettings
from fmu_env.controllers.rl.common.plain_gradient import PlainGradient, PlainGradientSettings


class A2cSettings(PlainGradientSettings, BootstrapSettings):
    rollout: Count = 8
    minibatches: Count = 1


class A2c(PlainGradient):
    settings_type = A2cSettings
    settings: A2cSettings
    inherited_settings = ("discount", "gae_lambda")

    @classmethod
    def default_envs(cls, steps: int) -> int:
        return min(max(steps // 16_000, 8), 256)

    def _update(self, rollout: Transitions, remaining: float) -> Figures:
        return self._step(rollout, rollout.valid, self.settings.gae_lambda, remaining)
