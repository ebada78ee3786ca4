"""What the model says of each action at a tick, and of each change of action."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fmu_env.controllers.energy.candidates import Candidates
from fmu_env.controllers.energy.surrogate import Surrogate, with_history

ROWS_IN_BATCH = 4_096


class Holding(NamedTuple):
    """What each action does when it is held, by tick, mode and level."""

    cost: Tensor
    penalty: Tensor
    flow: Tensor
    fastest: Tensor
    """By tick: the speed that an action should gain."""


class Switching(NamedTuple):
    """What a change of action adds to holding the new one, by tick, held action and new action."""

    cost: Tensor
    penalty: Tensor
    flow: Tensor


def _batches(rows_in_tick: int, *fields: Tensor) -> Iterator[tuple[Tensor, ...]]:
    return zip(*(each.split(max(1, ROWS_IN_BATCH // rows_in_tick)) for each in fields), strict=True)


def holding(surrogate: Surrogate, candidates: Candidates, features: Tensor, reachable: Tensor) -> Holding:
    """`reachable` is by tick and mode."""
    codes = candidates.codes(*candidates.every()).reshape(len(candidates.modes), len(candidates.levels), -1)
    histories = torch.from_numpy(with_history(codes, codes, codes))
    parts = [surrogate(rows[:, None, None], histories) for (rows,) in _batches(codes[..., 0].size, features)]
    cost, flow, speed = map(torch.cat, zip(*parts, strict=True))
    fastest = surrogate.wanted_speed(features, speed.amax(dim=2).where(reachable, -torch.inf).amax(dim=1))
    return Holding(cost, surrogate.shortfall_cost(fastest[:, None, None] - speed), flow, fastest)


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
    kept_on = surrogate(both, torch.from_numpy(with_history(now, now, now)))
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
