"""Finding the coarsest sub-step at which a plant's trajectory is the converged one."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fmu_env.fmi.setup import Handling
from fmu_env.fmi.trials import FEWEST_TICKS, Episode, Script, Trajectory

# Half of the 0.1 % that is promised, since training brings other inputs than the probe's.
ALLOWED_ERROR = 5e-4
REFINEMENT = 4
SLOWEST_TICK = 1.0
# Where a nudge of the inputs has grown to this, the plant is chaotic and no two solvers would agree.
NUDGE, CHAOS = 1e-7, 1e-4


@dataclass(frozen=True)
class Convergence:
    handling: Handling | None
    """None if no level can be trusted."""
    error: float
    """The last difference between two levels; infinite if fewer than two ran."""
    refused: bool
    """Whether the plant failed at some level."""


def deviations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each common tick, the largest difference of any output as a share of that output's range."""
    ticks = min(len(first), len(second))
    first, second = first[:ticks], second[:ticks]
    scale = np.maximum(np.ptp(second, axis=0), 0.1 * np.abs(second).max(axis=0)) + 1e-12
    return np.max(np.abs(first - second) / scale, axis=1, initial=0.0)


def converge(
    run: Callable[[Handling, Script], Trajectory], levels: Sequence[Handling], script: Script, ticks: int
) -> Convergence:
    """Refine until two levels agree over an episode of so many ticks, then pick the cheapest good one."""
    results: list[tuple[Handling, np.ndarray]] = []
    error, refused, horizon = math.inf, False, None

    def difference(first: np.ndarray, second: np.ndarray) -> float:
        return _extrapolate(deviations(first[:horizon], second[:horizon]), horizon or ticks)

    for level in levels:
        trajectory = run(level, script)
        if trajectory.died or (trajectory.failure and trajectory.ticks < min(FEWEST_TICKS, ticks)):
            refused = True
            if results:
                break
            continue
        results.append((level, trajectory.outputs))
        if len(results) >= 2:
            error = difference(results[-2][1], results[-1][1])
        if len(results) == 3 and error > ALLOWED_ERROR:
            horizon = _predictable_ticks(run(level, _nudged(script)), trajectory)
            error = difference(results[-2][1], results[-1][1])
        # Two coarse levels can agree by chance, as when both put an event at the end of its tick.
        settled = len(results) >= 3 and error <= 2 * ALLOWED_ERROR
        if settled or (len(results) >= 2 and trajectory.seconds > SLOWEST_TICK * trajectory.ticks):
            break

    if error > 2 * ALLOWED_ERROR:
        return Convergence(None, error, refused)
    finest = results[-1][1]
    remaining = error / (REFINEMENT - 1)  # of the finest level itself, if the method is of first order
    good = (level for level, outputs in results if difference(outputs, finest) + remaining <= ALLOWED_ERROR)
    return Convergence(next(good), error, refused)


def _extrapolate(errors: np.ndarray, ticks: int) -> float:
    """The error over a whole episode, if it goes on growing as it did. Growth is at most linear."""
    worst, early = errors.max(), errors[: (len(errors) + 1) // 2].max()
    growth = min(2.0, worst / early) if early > 0 else 2.0
    return float(worst * growth ** max(0.0, math.log2(ticks / len(errors))))


def _nudged(script: Script) -> Script:
    parameters, inputs = script.episode
    return script._replace(episode=Episode(parameters, inputs * (1 + NUDGE)))


def _predictable_ticks(nudged: Trajectory, plain: Trajectory) -> int | None:
    if not len(nudged.outputs):
        return None
    chaotic = np.flatnonzero(deviations(nudged.outputs, plain.outputs) > CHAOS)
    return max(int(chaotic[0]), FEWEST_TICKS) if len(chaotic) else None
