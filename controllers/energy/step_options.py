"""What the model says of each action at a tick, and of each change of action."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fmu_env.controllers.energy import observed
from fmu_env.controllers.energy.candidates import Candidates
from fmu_env.controllers.energy.constraints import LevelLimits, readiness
from fmu_env.controllers.energy.surrogate import Surrogate, with_history
from fmu_env.task.task import Task

ROWS_IN_BATCH = 4_096


class Holding(NamedTuple):
    """What each action does when it is held, by tick, mode and level."""

    cost: Tensor
    penalty: Tensor
    flow: Tensor
    fastest: Tensor
    """By tick: the speed that an action should gain."""
    levels: Tensor
    """By tick, level and action: as the bounds leave them."""


class Switching(NamedTuple):
    """What a change of action adds to holding the new one, by tick, held action and new action."""

    cost: Tensor
    penalty: Tensor
    flow: Tensor


def _batches(rows_in_tick: int, *fields: Tensor) -> Iterator[tuple[Tensor, ...]]:
    return zip(*(each.split(max(1, ROWS_IN_BATCH // rows_in_tick)) for each in fields), strict=True)


def holding(
    surrogate: Surrogate, task: Task, candidates: Candidates, observations: Tensor, reachable: Tensor
) -> Holding:
    """`reachable` is by tick and mode."""
    features = observations[:, observed.columns(task, observed.feature_names(task))]
    grid, flags = torch.from_numpy(candidates.levels).float()[None], torch.from_numpy(candidates.flags)
    limits, parts = LevelLimits(task, candidates), []
    for rows, seen in _batches(len(flags) * grid.shape[1], features, observations):
        parts.append(surrogate(rows[:, None, None], steady_codes(limits.bounded(grid, seen), flags)))
    cost, flow, speed = map(torch.cat, zip(*parts, strict=True))
    fastest = surrogate.wanted_speed(features, speed.amax(dim=2).where(reachable, -torch.inf).amax(dim=1))
    penalty = surrogate.shortfall_cost(fastest[:, None, None] - speed)
    if limits.has_rates:
        penalty += readiness(cost - surrogate.price * flow, reachable)
    return Holding(cost, penalty, flow, fastest, limits.bounded(grid, observations).expand(len(cost), -1, -1))


def steady_codes(levels: Tensor, flags: Tensor) -> Tensor:
    """By row, mode and level, for actions that have been held."""
    shape = len(levels), len(flags), levels.shape[1]
    return torch.cat([levels[:, None].expand(*shape, -1), flags[None, :, None].expand(*shape, -1)], dim=3)


def switching(
    surrogate: Surrogate, features: Tensor, later: Tensor, fastest: Tensor, held: Tensor, new: Tensor
) -> Switching:
    """`held` and `new` are codes, by tick and action. A change acts on its step, and on the `later` one."""
    batches = _batches(2 * held.shape[1] * new.shape[1], features, later, fastest, held, new)
    return Switching(*map(torch.cat, zip(*(_switching(surrogate, *each) for each in batches), strict=True)))


def _switching(
    surrogate: Surrogate, features: Tensor, later: Tensor, fastest: Tensor, held: Tensor, new: Tensor
) -> Switching:
    old, now = held[:, :, None].numpy(), new[:, None].numpy()
    both = torch.stack([features, later])[:, :, None, None]
    histories = np.stack([with_history(now, old, old), with_history(now, now, old)])
    switched = surrogate(both, torch.from_numpy(histories))
    kept_on = surrogate(both, new[:, None])
    changes = torch.from_numpy((old != now).any(axis=-1))
    cost, flow, speed = ((a - b).sum(0) * changes for a, b in zip(switched, kept_on, strict=True))
    shortfall = fastest[:, None, None] - kept_on.speed[0]
    penalty = surrogate.shortfall_cost(shortfall - speed) - surrogate.shortfall_cost(shortfall)
    return Switching(cost, penalty.clamp(min=0), flow)


def shared_costs(net_costs: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """A stop returns what a start put into a flywheel. So each switch and its reverse share their cost.

    None is below zero, or a controller that does not look ahead would switch back and forth.
    """
    both = allowed & allowed.transpose(0, 2, 1)
    means = (net_costs * both).sum(axis=0) / np.maximum(both.sum(axis=0), 1)
    return np.maximum(net_costs - (means - means.T) / 2, 0, dtype=np.float32)
