"""Actor-critic-identifier (Bhasin et al., 2013). It needs g, and estimates f with a RISE observer.

The identifier, with the error x~ = x - x^ and s = tanh(Vf' x^):

    f^ = Wf's + k x~ + v    dx^/dt = f^ + g u    dv/dt = (k alpha + gamma) x~ + beta sign(x~)

The critic is least squares with forgetting, on w = J (f^ + g û) and d = Wc'w + Q + U(û).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fmu_env.controllers.adp.features import Features
from fmu_env.controllers.adp.kernel import (
    NOW,
    OLDEST,
    Loop,
    add,
    applied,
    assign,
    bellman_error,
    column,
    dot,
    follow_critic,
    has_window,
)
from fmu_env.controllers.adp.laws.law import Gains, Law, NonNegative
from fmu_env.jit import bind, compiled, entry_point
from fmu_env.task.expressions.tree import Node
from fmu_env.task.tables import Positive

HIDDEN_UNITS = 5


class AciGains(Gains):
    critic_rate: Positive = 20.0
    actor_rate: Positive = 0.5
    bellman_rate: NonNegative = 0.1
    """Of the actor's term that follows the Bellman error."""
    normalisation: Positive = 0.005
    forgetting: NonNegative = 0.5
    covariance: Positive = 5000.0
    """At the start. Forgetting pauses while its mean eigenvalue is larger."""
    identifier_rate: NonNegative = 0.1
    k: Positive = 800.0
    alpha: NonNegative = 300.0
    gamma: NonNegative = 5.0
    beta: NonNegative = 0.2


class _Rates(NamedTuple):
    critic_rate: float
    actor_rate: float
    bellman_rate: float
    normalisation: float
    forgetting: float
    covariance: float
    identifier_rate: float
    k: float
    alpha: float
    gamma: float
    beta: float


class _Identifier(NamedTuple):
    """The network's weights have a row for each hidden unit, and g one for each input."""

    state: np.ndarray
    g: np.ndarray
    inner: np.ndarray
    outer: np.ndarray
    hidden: np.ndarray
    estimate: np.ndarray
    integral: np.ndarray
    error: np.ndarray
    f: np.ndarray
    rate: np.ndarray


class _Critic(NamedTuple):
    slopes: np.ndarray
    covariance: np.ndarray
    omega: np.ndarray
    direction: np.ndarray


class Aci(Law):
    longest_step = 1e-4
    gains: AciGains

    def watch(self, features: Features) -> list[Node]:
        return [*features.slopes(), *features.g()]

    def bind(self, state: np.ndarray, watched: np.ndarray) -> Callable[[], object]:
        size, weights = len(state), len(self.loop.critic)
        slopes, g = np.split(watched.reshape(-1, size), [weights])
        inner, outer = self.random.uniform(-1, 1, (2, HIDDEN_UNITS, size))
        identifier = _Identifier(state, g, inner, outer, np.zeros(HIDDEN_UNITS), *np.zeros((5, size)))
        critic = _Critic(slopes, self.gains.covariance * np.eye(weights), *np.zeros((2, weights)))
        rates = _Rates(*(getattr(self.gains, name) for name in _Rates._fields))
        return bind(_learn, self.loop, identifier, critic, rates)


@compiled
def _identify(loop: Loop, model: _Identifier, rates: _Rates) -> None:
    """Estimate f at the present state, and advance the identifier by a step."""
    step, row = loop.step, loop.rows[loop.cursor[NOW]]
    if loop.cursor[NOW] == loop.cursor[OLDEST]:
        assign(model.estimate, model.state)
        add(model.integral, -1.0, model.integral)
    for index in range(len(model.state)):
        error = model.error[index] = model.state[index] - model.estimate[index]
        model.f[index] = rates.k * error + model.integral[index]
        model.integral[index] += step * ((rates.k * rates.alpha + rates.gamma) * error)
        model.integral[index] += step * rates.beta * np.sign(error)
    for unit in range(len(model.hidden)):
        model.hidden[unit] = math.tanh(dot(model.inner[unit], model.estimate))
        add(model.f, model.hidden[unit], model.outer[unit])
    assign(model.rate, model.f)
    for channel in range(len(model.g)):
        add(model.rate, applied(loop, row, channel), model.g[channel])
    for unit in range(len(model.hidden)):
        gain = step * rates.identifier_rate * (1 - model.hidden[unit] ** 2)
        forward, backward = dot(model.inner[unit], model.rate), dot(model.outer[unit], model.error)
        add(model.outer[unit], gain * forward, model.error)
        add(model.inner[unit], gain * backward, model.rate)
    add(model.estimate, step, model.rate)


@entry_point
def _learn(loop: Loop, model: _Identifier, critic: _Critic, rates: _Rates) -> None:
    _identify(loop, model, rates)
    if not has_window(loop):  # The identifier is still settling, and least squares would keep its errors.
        return
    step, row, omega, direction = loop.step, loop.rows[loop.cursor[NOW]], critic.omega, critic.direction
    for index in range(len(omega)):
        omega[index] = dot(critic.slopes[index], model.f)
    error = bellman_error(loop, omega)

    # D = J g g' J' = 4 A A'
    pull = 4 * step * rates.bellman_rate * error / math.sqrt(1 + dot(omega, omega))
    for channel in range(len(loop.bounds)):
        regressor = row[column(loop, channel)]
        add(loop.actor, -pull * (dot(regressor, loop.actor) - dot(regressor, loop.critic)), regressor)
    follow_critic(loop, rates.actor_rate)

    trace = 0.0
    for index in range(len(omega)):
        direction[index] = dot(critic.covariance[index], omega)
        trace += critic.covariance[index, index]
    gain = step * rates.critic_rate / (1 + rates.normalisation * dot(omega, direction))
    add(loop.critic, -gain * error, direction)
    growth = 1 + step * rates.forgetting * (trace < len(omega) * rates.covariance)
    # Symmetric to the last bit, since forgetting would make any difference grow without bound.
    for first in range(len(omega)):
        for second in range(len(omega)):
            outer = direction[first] * direction[second]
            critic.covariance[first, second] = growth * critic.covariance[first, second] - gain * outer
