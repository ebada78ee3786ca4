"""Synchronous policy iteration on integrals over a window, which need g but not f.

Plain (Vamvoudakis, Vrabie and Lewis, 2014), and with experience replay (Modares, Lewis and
Naghibi-Sistani, 2014), where stored windows add their terms to the latest one's:

    r = Δφ - ∫ J g (u - û)    e = Wc'r + ∫ Q + U(û)
    dWc/dt = -a1 Σ r e / (1 + r'r)²    dWa/dt = -a2 (Wa - Wc)
"""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from fmu_env.controllers.adp.kernel import Loop, add, dot, follow_critic, has_window, integrate, latest_window
from fmu_env.controllers.adp.laws.law import Gains, Law
from fmu_env.jit import bind, compiled, entry_point
from fmu_env.task.tables import Positive

STORE_EVERY = 5


class IrlGains(Gains):
    critic_rate: Positive = 100.0
    actor_rate: Positive = 0.2


class ReplayGains(IrlGains):
    probe_for: Positive | None = 10.0
    stored: Annotated[int, Field(ge=1, le=1000)] = 20
    """How many windows are replayed. Every fifth is stored, until there are so many."""

    @property
    def stored_windows(self) -> int:
        return self.stored


class _Memory(NamedTuple):
    windows: np.ndarray
    filled: np.ndarray
    rho: np.ndarray
    offset: np.ndarray
    gradient: np.ndarray


class Irl(Law):
    gains: IrlGains

    def bind(self, state: np.ndarray, watched: np.ndarray) -> Callable[[], object]:
        loop, gains = self.loop, self.gains
        windows = np.zeros((gains.stored_windows, loop.window + 1, loop.rows.shape[1]))
        self._memory = _Memory(windows, np.zeros(1, np.int64), *np.zeros((3, len(loop.critic))))
        return bind(_learn, loop, self._memory, gains.critic_rate, gains.actor_rate)

    def after_round(self, new: np.ndarray, recent: np.ndarray | None) -> None:
        windows, filled = self._memory.windows, self._memory.filled
        for window in new[::STORE_EVERY][: len(windows) - filled[0]]:
            windows[filled[0]] = window
            filled[0] += 1


@compiled
def _add_gradient(loop: Loop, window: np.ndarray, memory: _Memory) -> None:
    rho = memory.rho
    cost = integrate(loop, window, rho, memory.offset)
    add(rho, 1.0, memory.offset)
    add(memory.gradient, (dot(loop.critic, rho) + cost) / (1 + dot(rho, rho)) ** 2, rho)


@entry_point
def _learn(loop: Loop, memory: _Memory, critic_rate: float, actor_rate: float) -> None:
    for index in range(len(memory.gradient)):
        memory.gradient[index] = 0.0
    if has_window(loop):
        _add_gradient(loop, loop.rows[latest_window(loop)], memory)
    for index in range(memory.filled[0]):
        _add_gradient(loop, memory.windows[index], memory)
    follow_critic(loop, actor_rate)
    add(loop.critic, -loop.step * critic_rate, memory.gradient)
