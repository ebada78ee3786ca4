"""The explicit Dormand-Prince 5(4) method, with error control, dense output and a stiffness test.

The coefficients and the test are those of Hairer, Norsett and Wanner, Solving Ordinary Differential
Equations I (II.5, II.6) and II (IV.2).
"""

import math

import numpy as np

from fmu_env.fmi.kernel.instance import Instance, address, healthy
from fmu_env.fmi.kernel.states import NEXT, NOW, SLOPE, TOLERANCE, TRIAL, try_derivatives
from fmu_env.jit import compiled

NODES = np.array([0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1])
WEIGHTS = np.array(
    [
        [0, 0, 0, 0, 0, 0],
        [1 / 5, 0, 0, 0, 0, 0],
        [3 / 40, 9 / 40, 0, 0, 0, 0],
        [44 / 45, -56 / 15, 32 / 9, 0, 0, 0],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84],
    ]
)
ERROR_WEIGHTS = np.array([71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40])
DENSE_WEIGHTS = np.array(
    [
        -12715105075 / 11282082432,
        0,
        87487479700 / 32700410799,
        -10690763975 / 1880347072,
        701980252875 / 199316789632,
        -1453857185 / 822651844,
        69997945 / 29380423,
    ]
)
LAST_SLOPE = SLOPE + 6
# The method is stable up to a step times eigenvalue of 3.3.
STABILITY_BOUND = 2.5
MAX_REJECTIONS = 40


@compiled
def _mix(work: np.ndarray, weights: np.ndarray, stages: int, index: int) -> float:
    total = 0.0
    for stage in range(stages):
        total += weights[stage] * work[SLOPE + stage, index]
    return total


@compiled
def _attempt(fmu: Instance, work: np.ndarray, end: float) -> float:
    """Step into the row NEXT. Returns the worst state's error over its tolerance."""
    length = end - fmu.time
    for stage in range(1, 7):
        row = NEXT if stage == 6 else TRIAL
        for index in range(fmu.state_count):
            work[row, index] = work[NOW, index] + length * _mix(work, WEIGHTS[stage], stage, index)
        time = end if stage >= 5 else fmu.time + NODES[stage] * length
        if not try_derivatives(fmu, time, address(work[row]), address(work[SLOPE + stage])):
            return math.inf
    worst = 0.0
    for index in range(fmu.state_count):
        allowed = work[TOLERANCE, index] + fmu.tolerance * abs(work[NEXT, index])
        error = abs(length * _mix(work, ERROR_WEIGHTS, 7, index)) / allowed
        if not math.isfinite(error + allowed):
            return math.inf
        worst = max(worst, error)
    return worst


@compiled
def _limited_by_stability(fmu: Instance, work: np.ndarray, length: float) -> bool:
    """The last two stages share a time, so their difference estimates the largest eigenvalue."""
    slopes, states = 0.0, 0.0
    for index in range(fmu.state_count):
        slopes += ((work[LAST_SLOPE, index] - work[LAST_SLOPE - 1, index]) / work[TOLERANCE, index]) ** 2
        states += ((work[NEXT, index] - work[TRIAL, index]) / work[TOLERANCE, index]) ** 2
    return length**2 * slopes > STABILITY_BOUND**2 * states


@compiled
def explicit_step(fmu: Instance, work: np.ndarray, stop: float) -> float:
    """Take one accepted step towards `stop`, leaving the FMU there. Returns the time reached, or NaN."""
    if fmu.restart and not try_derivatives(fmu, fmu.time, address(work[NOW]), address(work[SLOPE])):
        return math.nan
    period = fmu.step_numerator / fmu.step_denominator
    if fmu.restart:
        # After a jump, the step that suited the last jump is a better guess than the one that followed it.
        fmu.solver_step = min(fmu.solver_step, fmu.restart_step)
    growth = 5.0
    for _ in range(MAX_REJECTIONS):
        # Equal steps up to `stop` leave no short one at the end.
        steps = np.ceil((stop - fmu.time) / min(1.05 * fmu.solver_step, period / fmu.substeps) - 1e-6)
        end = stop if steps <= 1 else fmu.time + (stop - fmu.time) / steps
        length = end - fmu.time
        if length <= 0 or not healthy(fmu):
            break
        error = _attempt(fmu, work, end)
        proposal = length * min(growth, max(0.1, 0.9 * error**-0.2))
        if error <= 1:
            # A step that `stop` cut short says little about the next one.
            fmu.solver_step = max(proposal, fmu.solver_step) if proposal > length else proposal
            if fmu.restart:
                fmu.restart_step = fmu.solver_step
            # Restarting CVODE at each tick costs about as much as this many explicit steps.
            if period > (50 + fmu.state_count) * length and _limited_by_stability(fmu, work, length):
                fmu.stiffness += 1
            return end
        fmu.solver_step, growth = proposal, 1.0
    return math.nan


@compiled
def explicit_interpolate(fmu: Instance, work: np.ndarray, end: float, time: float) -> None:
    """Fill the row TRIAL with the states at a time within the step that reached `end`."""
    length = end - fmu.time
    share = (time - fmu.time) / length
    for index in range(fmu.state_count):
        change = work[NEXT, index] - work[NOW, index]
        first = length * work[SLOPE, index] - change
        second = change - length * work[LAST_SLOPE, index] - first
        third = length * _mix(work, DENSE_WEIGHTS, 7, index)
        bend = first + share * (second + (1 - share) * third)
        work[TRIAL, index] = work[NOW, index] + share * (change + (1 - share) * bend)
