"""The actions' constraints, in terms of the candidates' modes and levels."""

import itertools
import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fmu_env.controllers.energy.candidates import Candidates
from fmu_env.errors import TaskError
from fmu_env.task.actions.constraints import LAST, LEAST, MOST
from fmu_env.task.task import Task

MAX_STATES = 4_096
# Where a rate limits the level, a mode's choice of it counts this share of what it would cost in the others.
READINESS = 0.2
# A rate that falls short of a grid point by this share of their spacing counts as reaching it.
GRID_TOLERANCE = 0.25


class Timers:
    """A phase is a combination of the dwell timers, of which the first has none running.

    A change of mode has a code. Its low bits say which timed actions change, and the next bits
    which of those changes `allowed` does not force.
    """

    def __init__(self, task: Task, candidates: Candidates) -> None:
        dwells = np.array([each.constraints.dwell for each in task.actions.discrete], np.int64)
        timed = np.flatnonzero(dwells > 1)
        if math.prod(dwells.tolist()) * len(candidates.modes) > MAX_STATES:
            raise TaskError(
                f"{task.file.path}: actions: for the model-based controllers, the product of the dwell"
                f" times in steps and the combinations of discrete values may be {MAX_STATES:,} at most."
            )
        self.count, bits = len(timed), 1 << np.arange(len(timed))
        self.changed = candidates.modes[:, None, timed] != candidates.modes[:, timed]
        """By held mode, next mode and timed action."""
        waits = np.array([*itertools.product(*map(range, dwells[timed]))], np.int64)
        codes = np.arange(4**self.count)[:, None]
        following = np.where(codes & bits, dwells[timed] - 1, np.maximum(waits[:, None] - 1, 0))
        strides = [math.prod(dwells[timed][index + 1 :]) for index in range(self.count)]
        self.after = following @ np.array(strides, np.int64)
        """The next phase, by phase and code."""
        self.barred = ((waits[:, None] > 0) & (codes >> self.count & bits > 0)).any(axis=2)

    def codes(self, allowed: np.ndarray) -> np.ndarray:
        """By tick, held mode and next mode, like `allowed`."""
        codes = np.zeros(allowed.shape, np.int16)
        for bit, changed in enumerate(np.moveaxis(self.changed, 2, 0)):
            may_hold = (allowed & ~changed).any(axis=2, keepdims=True)
            codes |= changed * (np.int16(1 << bit) | may_hold * np.int16(1 << bit + self.count))
        return codes


class Cells(NamedTuple):
    """Groups of neighbouring levels, between which a plan moves as fast as the rates allow."""

    of_level: np.ndarray
    reachable: np.ndarray
    """By held and next cell."""

    @classmethod
    def whole(cls, candidates: Candidates) -> Cells:
        return cls(np.zeros(len(candidates.levels), np.int64), np.ones((1, 1), np.bool_))

    @classmethod
    def by_rates(cls, candidates: Candidates, hops: int) -> Cells:
        """A step crosses about so many cells."""
        spacing = 2 / (candidates.points - 1)
        reach = np.floor(np.minimum(candidates.reach, 2) / spacing + GRID_TOLERANCE).clip(min=1)
        width = np.where(candidates.reach < 2, np.ceil(reach / hops), np.inf)
        places = np.floor(np.rint((candidates.levels + 1) / spacing) / width)
        cells, of_level = np.unique(places, axis=0, return_inverse=True)
        return cls(of_level, (np.abs(cells[:, None] - cells) <= np.rint(reach / width)).all(axis=2))


class LevelLimits:
    """What bounds and rates leave of a level, from the observations that a task adds for them."""

    def __init__(self, task: Task, candidates: Candidates) -> None:
        seen, names = [*task.observations], [each.variable.name for each in task.actions.continuous]
        limits = [each.constraints for each in task.actions.continuous]

        def columns(prefix: str, given: list[object]) -> list[int | None]:
            return [seen.index(prefix + name) if x else None for name, x in zip(names, given, strict=True)]

        self._least = columns(LEAST, [each.at_least for each in limits])
        self._most = columns(MOST, [each.at_most for each in limits])
        self._last = columns(LAST, [each.reach < math.inf for each in limits])
        self._reach = torch.from_numpy(candidates.reach.clip(max=2)).float()
        self.has_bounds, self.has_rates = any(each.bounds for each in limits), any(candidates.reach < 2)

    def bounded(self, levels: Tensor, observations: Tensor) -> Tensor:
        """`levels` are by row, candidate and action."""
        if not self.has_bounds:
            return levels
        least, most = (_read(observations, *each) for each in ((self._least, -1), (self._most, 1)))
        return torch.minimum(torch.maximum(levels, least), most)

    def permitted(self, levels: Tensor, observations: Tensor) -> Tensor:
        if self.has_rates:
            last = _read(observations, self._last, 0)
            levels = torch.minimum(torch.maximum(levels, last - self._reach), last + self._reach)
        return self.bounded(levels, observations)


def _read(observations: Tensor, columns: list[int | None], default: float) -> Tensor:
    parts = [0 * observations[:, :1] + default if x is None else observations[:, x, None] for x in columns]
    return torch.cat(parts, dim=1).float()[:, None]


def readiness(net_costs: Tensor, reachable: Tensor) -> Tensor:
    """A cost by row, mode and level, so that a level that is idle now waits where it will be needed."""
    excess = (net_costs + (-net_costs).amax(dim=2, keepdim=True)) * reachable[:, :, None]
    others = (reachable.sum(dim=1, keepdim=True) - 1).clamp(min=1)[:, :, None]
    return READINESS * (excess.sum(dim=1, keepdim=True) - excess) / others
