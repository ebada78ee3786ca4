"""What the compiled laws share: the policy, the record of samples, and integrals over a window of it.

Everything is in the units of `Features`, where R = I. A row of the record holds the cost Q, the critic's
basis, the regressor A column by column, and the input that is held until the next row.
"""

import math
from typing import NamedTuple

import numpy as np

from fmu_env.jit import compiled, entry_point

COST, BASIS = 0, 1
NOW, OLDEST = range(2)


class Loop(NamedTuple):
    """What a law reads, and the weights that it moves."""

    critic: np.ndarray
    actor: np.ndarray
    bounds: np.ndarray
    rows: np.ndarray
    cursor: np.ndarray
    """The present row, and the oldest that belongs to the same trajectory."""
    step: float
    window: int
    """In steps."""


class Drive(NamedTuple):
    """How the plant is driven. `commands`, `trim`, `unit` and the limits are in the plant's units."""

    weights: np.ndarray
    sample: np.ndarray
    state: np.ndarray
    peaks: np.ndarray
    probe: np.ndarray
    commands: np.ndarray
    trim: np.ndarray
    unit: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray


@compiled
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for index in range(len(a)):
        total += a[index] * b[index]
    return total


@compiled
def add(target: np.ndarray, factor: float, values: np.ndarray) -> None:
    for index in range(len(target)):
        target[index] += factor * values[index]


@compiled
def assign(target: np.ndarray, values: np.ndarray) -> None:
    for index in range(len(values)):
        target[index] = values[index]


@compiled
def column(loop: Loop, channel: int) -> slice:
    """Where a row has the regressor's column for one input."""
    start = BASIS + len(loop.critic) + channel * len(loop.actor)
    return slice(start, start + len(loop.actor))


@compiled
def applied(loop: Loop, row: np.ndarray, channel: int) -> float:
    return float(row[len(row) - len(loop.bounds) + channel])


@compiled
def policy(regressor: np.ndarray, weights: np.ndarray, bound: float) -> tuple[float, float]:
    """One input of the policy, and its cost U."""
    free = dot(regressor, weights)
    if bound == math.inf:
        return free, free * free
    z = abs(free) / bound
    tanh = math.tanh(z)
    log_cosh = z - math.log1p(tanh)
    return math.copysign(bound * tanh, free), 2 * bound**2 * (z * tanh - log_cosh)


@compiled
def bellman_error(loop: Loop, rate: np.ndarray) -> float:
    """At the present state, under the actor. `rate` comes as J f, and leaves as J (f + g û)."""
    row = loop.rows[loop.cursor[NOW]]
    cost = row[COST]
    for channel in range(len(loop.bounds)):
        regressor = row[column(loop, channel)]
        wanted, effort = policy(regressor, loop.actor, loop.bounds[channel])
        add(rate, -2 * wanted, regressor)  # J g = -2 A
        cost += effort
    return float(dot(loop.critic, rate) + cost)


@compiled
def follow_critic(loop: Loop, rate: float) -> None:
    for index in range(len(loop.actor)):
        loop.actor[index] -= loop.step * rate * (loop.actor[index] - loop.critic[index])


@compiled
def has_window(loop: Loop) -> bool:
    return bool(loop.cursor[NOW] - loop.window >= loop.cursor[OLDEST])


@compiled
def latest_window(loop: Loop) -> slice:
    return slice(loop.cursor[NOW] - loop.window, loop.cursor[NOW] + 1)


@compiled
def integrate(loop: Loop, window: np.ndarray, change: np.ndarray, offset: np.ndarray) -> float:
    """The integral of Q + U under the present actor. Fills in the basis' change, and G = 2 ∫ A (u - û).

    Each step is a trapezoid, with the input held.
    """
    last, cost = len(window) - 1, 0.0
    for index in range(len(change)):
        change[index] = window[last, BASIS + index] - window[0, BASIS + index]
    for index in range(len(offset)):
        offset[index] = 0.0
    for place in range(last + 1):
        row, before = window[place], window[max(place - 1, 0)]
        earlier, later = loop.step / 2 * (place > 0), loop.step / 2 * (place < last)
        cost += (earlier + later) * row[COST]
        for channel in range(len(loop.bounds)):
            regressor = row[column(loop, channel)]
            wanted, effort = policy(regressor, loop.actor, loop.bounds[channel])
            cost += (earlier + later) * effort
            excess = earlier * (applied(loop, before, channel) - wanted)
            excess += later * (applied(loop, row, channel) - wanted)
            add(offset, 2 * excess, regressor)
    return cost


@entry_point
def integrate_all(
    loop: Loop, windows: np.ndarray, changes: np.ndarray, offsets: np.ndarray, costs: np.ndarray
) -> None:
    for index in range(len(windows)):
        costs[index] = integrate(loop, windows[index], changes[index], offsets[index])


@entry_point
def act(loop: Loop, drive: Drive) -> None:
    """Record the next sample, and command the policy plus the probe."""
    loop.cursor[NOW] += 1
    now = loop.cursor[NOW]
    row = loop.rows[now]
    assign(row, drive.sample)
    for index in range(len(drive.state)):
        drive.peaks[index] = max(drive.peaks[index], abs(drive.state[index]))
    for channel in range(len(loop.bounds)):
        wanted, _ = policy(row[column(loop, channel)], drive.weights, loop.bounds[channel])
        # The caller looks at the weights only now and then. Until then, the plant gets no NaN.
        wanted = wanted if math.isfinite(wanted) else 0.0
        command = drive.trim[channel] + drive.unit[channel] * (wanted + drive.probe[now, channel])
        command = min(max(command, drive.lowest[channel]), drive.highest[channel])
        drive.commands[channel] = command
        row[len(drive.sample) + channel] = (command - drive.trim[channel]) / drive.unit[channel]
