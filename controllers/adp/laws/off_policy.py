"""Off-policy synchronous policy iteration (Zhu and Zhao, 2018). It needs no model.

G = 2 ∫ A (u - û)    e = Wc'Δφ + Wa'G + ∫ Q + û'û    m = 1 + |Δφ|² + |G|²
dWc/dt = -a1 Δφ e / m    dWa/dt = -a2 G e / m
"""

from collections.abc import Callable

import numpy as np

from fmu_env.controllers.adp.kernel import Loop, add, dot, has_window, integrate, latest_window
from fmu_env.controllers.adp.laws.law import Gains, Law, NonNegative
from fmu_env.jit import bind, entry_point
from fmu_env.task.tables import Positive


class OffPolicyGains(Gains):
    probe: NonNegative = 2.0
    critic_rate: Positive = 50.0
    actor_rate: Positive = 50.0


class OffPolicyLaw(Law):
    needs_g = False
    gains: OffPolicyGains

    def bind(self, state: np.ndarray, watched: np.ndarray) -> Callable[[], object]:
        loop, rates = self.loop, (self.gains.critic_rate, self.gains.actor_rate)
        return bind(_learn, loop, np.zeros_like(loop.critic), np.zeros_like(loop.actor), *rates)


@entry_point
def _learn(loop: Loop, change: np.ndarray, offset: np.ndarray, critic_rate: float, actor_rate: float) -> None:
    if not has_window(loop):
        return
    cost = integrate(loop, loop.rows[latest_window(loop)], change, offset)
    error = dot(loop.critic, change) + dot(loop.actor, offset) + cost
    share = loop.step * error / (1 + dot(change, change) + dot(offset, offset))
    add(loop.critic, -critic_rate * share, change)
    add(loop.actor, -actor_rate * share, offset)
