"""Synchronous policy iteration (Vamvoudakis and Lewis, 2010). It needs f and g.

s = J (f + g û)    e = Wc's + Q + U(û)    dWc/dt = -a1 s e / (1 + s's)²    dWa/dt = -a2 (Wa - Wc)
"""

from collections.abc import Callable

import numpy as np

from fmu_env.controllers.adp.features import Features
from fmu_env.controllers.adp.kernel import Loop, add, assign, bellman_error, dot, follow_critic
from fmu_env.controllers.adp.laws.law import Gains, Law, NonNegative
from fmu_env.jit import bind, entry_point
from fmu_env.task.expressions.tree import Node
from fmu_env.task.tables import Positive


class SpiGains(Gains):
    probe: NonNegative = 0.5
    critic_rate: Positive = 50.0
    actor_rate: Positive = 0.2


class Spi(Law):
    needs_f = True
    gains: SpiGains

    def watch(self, features: Features) -> list[Node]:
        return features.drift()

    def bind(self, state: np.ndarray, watched: np.ndarray) -> Callable[[], object]:
        rates = self.gains.critic_rate, self.gains.actor_rate
        return bind(_learn, self.loop, watched, np.zeros_like(watched), *rates)


@entry_point
def _learn(loop: Loop, drift: np.ndarray, sigma: np.ndarray, critic_rate: float, actor_rate: float) -> None:
    assign(sigma, drift)
    error = bellman_error(loop, sigma)
    follow_critic(loop, actor_rate)
    add(loop.critic, -loop.step * critic_rate * error / (1 + dot(sigma, sigma)) ** 2, sigma)
