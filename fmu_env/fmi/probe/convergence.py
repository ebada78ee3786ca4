"""Finding the coarsest sub-step at which a plant's trajectory is the converged one."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fmu_env.fmi.probe.trials import FEWEST_TICKS, Script, Trajectory
from fmu_env.fmi.setup import SteppingPlan

PROMISED_ERROR = 1e-3
# Training brings other inputs than the probe's.
ALLOWED_ERROR = PROMISED_ERROR / 2
REFINEMENT = 4
SLOWEST_TICK = 1.0
# A plant that makes a nudge of its inputs a hundred times larger is chaotic: no two solvers would agree.
NUDGE, CHAOS = 1e-7, 1e-5
# Below this, differences shrink in step with the sub-step.
SMALL_ERROR = 0.1


@dataclass(frozen=True)
class Convergence:
    plan: SteppingPlan | None
    """None if no level can be trusted."""
    error: float
    """The last difference between two levels; infinite if fewer than two ran."""
    horizon: int | None = None
    """For a chaotic plant, the ticks over which levels were compared."""
    reference: np.ndarray | None = None
    """The outputs of the finest level, as far as they were compared."""


def deviations(first: np.ndarray, second: np.ndarray, least_range: np.ndarray | float = 0.0) -> np.ndarray:
    """For each common tick and each output, the difference as a share of that output's range, at most 1."""
    ticks = min(len(first), len(second))
    first, second = first[:ticks] / 2, second[:ticks] / 2  # so that no difference overflows
    scale = np.maximum(np.ptp(second, axis=0), 1e-3 * np.abs(second).max(axis=0))
    scale = np.maximum(scale, least_range / 2) + 1e-12
    return np.minimum(np.abs(first - second), scale) / scale


def difference(first: np.ndarray, second: np.ndarray, least_range: np.ndarray | float = 0.0) -> float:
    """The largest of the deviations."""
    if not (len(first) and len(second)):
        return math.inf
    return float(deviations(first, second, least_range).max(initial=0))


def converge(
    run: Callable[[SteppingPlan, Script], Trajectory], levels: Sequence[SteppingPlan], script: Script
) -> Convergence:
    """Refine until two levels agree over the episode, then pick the cheapest good one."""
    tried: list[SteppingPlan] = []
    runs: list[np.ndarray] = []
    errors: list[float] = []
    horizon, ticks = None, script.episode.ticks
    for level in levels:
        trajectory = run(level, script)
        if trajectory.failure and trajectory.ticks < min(FEWEST_TICKS, script.episode.ticks):
            if runs:
                break
            continue
        ticks = min(ticks, trajectory.ticks) if trajectory.ended else ticks
        tried.append(level)
        runs.append(trajectory.outputs)
        errors = _errors(runs, horizon, ticks)
        if len(runs) == 3 and errors[-1] > ALLOWED_ERROR:
            horizon = _predictable_ticks(run(level, script.scaled(1 + NUDGE)).outputs, runs[-1])
            errors = _errors(runs, horizon, ticks)
        # Two coarse levels can agree by chance, as when both put an event at the end of its tick.
        settled = len(runs) >= 3 and errors[-1] <= PROMISED_ERROR
        if settled or (errors and trajectory.seconds > SLOWEST_TICK * trajectory.ticks):
            break

    if len(runs) >= 3 and errors[-1] > PROMISED_ERROR and (agreeing := _agreeing_ticks(runs)):
        horizon = agreeing
        errors = _errors(runs, horizon, ticks)
    if not errors or errors[-1] > PROMISED_ERROR:
        return Convergence(None, errors[-1] if errors else math.inf)
    remaining = errors[-1] / (REFINEMENT - 1)  # of the finest level itself, if the method is of first order
    good = (level for index, level in enumerate(tried) if sum(errors[index:]) + remaining <= ALLOWED_ERROR)
    return Convergence(next(good), errors[-1], horizon, runs[-1][:horizon])


def _worst_so_far(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.maximum.accumulate(deviations(first, second).max(axis=1, initial=0.0))


def _errors(runs: list[np.ndarray], horizon: int | None, ticks: int) -> list[float]:
    """The difference of each level from the next over a whole episode, although fine runs are cut short."""
    errors: list[float] = []
    for index, (coarse, fine) in enumerate(itertools.pairwise(runs)):
        curve = _worst_so_far(coarse[:horizon], fine[:horizon])
        error = _extrapolate(curve, horizon or ticks)
        if index and len(curve) < min(len(runs[index - 1]), len(coarse), horizon or ticks):
            # The pair before saw more of the episode. Its error shrinks as it does on the common part.
            before = _worst_so_far(runs[index - 1][: len(curve)], coarse[: len(curve)])[-1]
            inherited = errors[-1] * (curve[-1] / before if before > 1e-12 else 1 / REFINEMENT)
            error = inherited if errors[-1] < SMALL_ERROR else max(error, inherited)
        errors.append(min(float(error), 1.0))
    return errors


def _extrapolate(curve: np.ndarray, ticks: int) -> float:
    """The error after so many ticks, if it goes on growing as it did. Growth is at most linear."""
    worst, early = curve[-1], curve[(len(curve) - 1) // 2]
    growth = min(2.0, worst / early) if early > 0 else 2.0
    return float(worst * growth ** max(0.0, math.log2(ticks / len(curve))))


def _predictable_ticks(nudged: np.ndarray, plain: np.ndarray) -> int | None:
    if not len(nudged):
        return None
    curve = _worst_so_far(nudged, plain)
    tick = int(np.searchsorted(curve, CHAOS))
    # A nudge that flips a switch makes a jump, and one that is merely magnified stops growing.
    chaotic = curve[-1] > 10 * CHAOS and curve[tick] < 10 * CHAOS
    return max(tick, FEWEST_TICKS) if chaotic else None


def stable_ticks(nudged: np.ndarray, plain: np.ndarray) -> int:
    """For how long commands can be replayed without the feedback that chose them."""
    curve = _worst_so_far(nudged, plain) if len(nudged) else np.zeros(1)
    return (
        max(int(np.searchsorted(curve, CHAOS)), FEWEST_TICKS) if curve[-1] >= SMALL_ERROR else len(plain) - 1
    )


def _agreeing_ticks(runs: list[np.ndarray]) -> int | None:
    """Chaos that no input stirs: fine levels start as one, and part gradually but completely."""
    for fine, coarse in itertools.pairwise(reversed(runs)):
        curve = _worst_so_far(coarse, fine)
        together, apart = np.searchsorted(curve, [ALLOWED_ERROR / 100, SMALL_ERROR]).tolist()
        if apart < len(curve):
            gradual = apart - together >= FEWEST_TICKS and apart < 10 * together
            return max(together // 2, FEWEST_TICKS) if gradual else None
        if len(curve) == len(runs[0]):
            break  # Only a pair that was cut short may have missed the parting.
    return None
