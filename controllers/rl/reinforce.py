"""REINFORCE (Williams 1992) with a learned baseline: the policy gradient from Monte Carlo returns."""

import math

import torch

from fmu_env.controllers.rl.common.collector import Transitions
from fmu_env.controllers.rl.common.learner import Figures
from fmu_env.controllers.rl.common.plain_gradient import PlainGradient, PlainGradientSettings
from fmu_env.task.task import Task

NEGLIGIBLE_WEIGHT = 0.01
MAX_HORIZON = 1_000


class Reinforce(PlainGradient):
    """A step waits until its return is known: its episode is over, or the discount leaves little of the rest.

    The baseline stands in only for that rest, and for what a time limit cuts off.
    """

    settings_type = PlainGradientSettings

    def __init__(self, task: Task, settings: PlainGradientSettings) -> None:
        super().__init__(task, settings)
        weights = (settings.discount**ticks for ticks in range(MAX_HORIZON))
        self._horizon = sum(weight > NEGLIGIBLE_WEIGHT for weight in weights)
        self._waiting: Transitions | None = None

    @classmethod
    def default_envs(cls, steps: int) -> int:
        return min(max(math.isqrt(steps) // 32, 8), 256)

    def _update(self, rollout: Transitions, remaining: float) -> Figures:
        if self._waiting:
            rollout = Transitions(*map(torch.cat, zip(self._waiting, rollout, strict=True)))
        known = rollout.over.flip(0).cumsum(0).flip(0) > 0
        known[: max(len(known) - self._horizon + 1, 0)] = True
        settled = int(known.all(1).sum())
        self._waiting = Transitions(
            *(field[settled:] for field in rollout._replace(valid=rollout.valid & ~known))
        )
        rows = rollout.valid & known
        return self._step(rollout, rows, 1.0, remaining) if rows.sum() > 1 else {}
