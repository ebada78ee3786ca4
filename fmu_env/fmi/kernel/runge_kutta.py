"""The explicit Cash-Karp 5(4) method, with error control, dense output and a stiffness test.

Its stages spread evenly over a step, so it notices a limiter's kink that Dormand-Prince's would miss. On the
built-in vehicles it needs a quarter fewer evaluations for the same error. The coefficients are those of
Cash and Karp (ACM TOMS 16, 1990), and the test is that of Hairer and Wanner, Solving Ordinary Differential
Equations II (IV.2).
"""

import math

import numpy as np

from fmu_env.fmi.kernel.instance import Instance, address
from fmu_env.fmi.kernel.states import (
    LAST_SLOPE,
    NEXT,
    NOW,
    SLOPE,
    TOLERANCE,
    TRIAL,
    Weights,
    can_go_on,
    mix,
    scaled_error,
    try_derivatives,
)
from fmu_env.jit import compiled, inlined

SECOND = (1 / 5,)
THIRD = (3 / 40, 9 / 40)
FOURTH = (3 / 10, -9 / 10, 6 / 5)
FIFTH = (-11 / 54, 5 / 2, -70 / 27, 35 / 27)
SIXTH = (1631 / 55296, 175 / 512, 575 / 13824, 44275 / 110592, 253 / 4096)
SOLUTION = (37 / 378, 0.0, 250 / 621, 125 / 594, 0.0, 512 / 1771)
ERROR = (-277 / 64512, 0.0, 6925 / 370944, -6925 / 202752, -277 / 14336, 277 / 7084)
# With the slope at the step's end, these raise Hermite's cubic to order 4, at nearly the least error.
DENSE = (-1543 / 1536, 0.0, 6175 / 2688, -425 / 1024, 877 / 7168, -7 / 2, 5 / 2)
FIFTH_SLOPE = SLOPE + 4
# The method is stable up to a step times eigenvalue of 3.7.
STABILITY_BOUND = 2.5
# After so many steps in a tick, the implicit method may take over, even if the probe found it dearer.
MANY_STEPS = 200


@inlined
def _stage(fmu: Instance, work: np.ndarray, weights: Weights, length: float, time: float) -> bool:
    for index in range(fmu.state_count):
        work[TRIAL, index] = work[NOW, index] + length * mix(work, SLOPE, weights, index)
    return try_derivatives(fmu, time, address(work[TRIAL]), address(work[SLOPE + len(weights)]))


@compiled
def explicit_attempt(fmu: Instance, work: np.ndarray, end: float) -> float:
    """Step into the row NEXT. Returns the worst state's error over its tolerance."""
    start, length = fmu.time, end - fmu.time
    if not (
        _stage(fmu, work, SECOND, length, start + 1 / 5 * length)
        and _stage(fmu, work, THIRD, length, start + 3 / 10 * length)
        and _stage(fmu, work, FOURTH, length, start + 3 / 5 * length)
        and _stage(fmu, work, FIFTH, length, end)
        and _stage(fmu, work, SIXTH, length, start + 7 / 8 * length)
    ):
        return math.inf
    worst = 0.0
    for index in range(fmu.state_count):
        work[NEXT, index] = work[NOW, index] + length * mix(work, SLOPE, SOLUTION, index)
        worst = max(worst, scaled_error(fmu, work, index, length * mix(work, SLOPE, ERROR, index)))
    if worst > 1:
        return worst
    if not can_go_on(fmu, work, end):
        return math.inf
    if fmu.steps > MANY_STEPS and _limited_by_stability(fmu, work, length):
        fmu.stiffness += 1
    return worst


@compiled
def _limited_by_stability(fmu: Instance, work: np.ndarray, length: float) -> bool:
    """The fifth stage lies at the step's end too, so the difference estimates the largest eigenvalue."""
    slopes, states = 0.0, 0.0
    for index in range(fmu.state_count):
        apart = length * (mix(work, SLOPE, SOLUTION, index) - mix(work, SLOPE, FIFTH, index))
        slopes += ((work[LAST_SLOPE, index] - work[FIFTH_SLOPE, index]) / work[TOLERANCE, index]) ** 2
        states += (apart / work[TOLERANCE, index]) ** 2
    return length**2 * slopes > STABILITY_BOUND**2 * states


@compiled
def explicit_interpolate(fmu: Instance, work: np.ndarray, end: float, time: float) -> None:
    """Fill the row TRIAL with the states at a time within the step that reached `end`."""
    length = end - fmu.time
    share = (time - fmu.time) / length
    for index in range(fmu.state_count):
        change = work[NEXT, index] - work[NOW, index]
        first = length * work[SLOPE, index] - change
        second = change - length * work[LAST_SLOPE, index] - first
        third = length * mix(work, SLOPE, DENSE, index)
        curvature = first + share * (second + (1 - share) * third)
        work[TRIAL, index] = work[NOW, index] + share * (change + (1 - share) * curvature)
