"""The linearly implicit method ROS34PW2 (Rang and Angermann, BIT 45, 2005), for stiff plants.

It is a Rosenbrock-W method of order 3(2), whose order holds with any approximation of the Jacobian. So one
Jacobian serves many ticks. As a one-step method, it loses nothing at a new command, where BDF starts over.
The coefficients are transformed as in Hairer and Wanner, Solving Ordinary Differential Equations II (IV.7).
"""

import math

import numpy as np

from fmu_env.fmi.kernel.band import around, factorise, substitute
from fmu_env.fmi.kernel.instance import Instance, address, floats_at, integers_at
from fmu_env.fmi.kernel.jacobian import FACTORS, INDICES, JACOBIAN, MATRICES, ORDER, PIVOTS
from fmu_env.fmi.kernel.states import (
    DRIFT,
    LAST_SLOPE,
    NEXT,
    NOW,
    SLOPE,
    TRIAL,
    Weights,
    can_go_on,
    mix,
    scaled_error,
    try_derivatives,
)
from fmu_env.jit import compiled, inlined, keep_as_call

GAMMA = 0.435866521508459
# For each later stage: its time, and the weights of the earlier ones in its states and in its right side.
SECOND = 0.871733043016918, (2.0,), (-2.0,)
THIRD = (
    0.7315799577888524,
    (1.4192173174557652, -0.2592322116729698),
    (-1.823996994774514, 0.1243056525667201),
)
FOURTH = (
    1.0,
    (4.184760482319161, -0.285192017355496, 2.2942803602790423),
    (-2.775676116302469, -2.961983662554789, 1.2509798950560602),
)
SOLUTION = (*FOURTH[1], 1.0)
ERROR = (0.2777499476479681, -1.4032398951759995, 1.772630127667551, 0.5)
# The curvature of a dense output of order 2, which integrates a parabola exactly at the step's middle.
DENSE = (2.7677600884869857, 4.128621140795742, -1.4350493021655248, 2.3462002177373122)
# Time's own increment in each stage, as a share of the step.
TIME_SHARES = (GAMMA, -GAMMA, -0.4133333762338865, 0.0)
STAGE, SORTED = SLOPE + 1, SLOPE + 5
# The factors of a step that differs by less than this share are those of a slightly wrong Jacobian.
SAME_STEP = 0.1


@compiled
def _factorise(fmu: Instance, length: float) -> bool:
    """I - gamma * length * J, in the band's order."""
    implicit, size = fmu.implicit, fmu.state_count
    if abs(length - implicit.factorised_step) <= SAME_STEP * length:
        return True
    matrices = floats_at(implicit.matrices, (len(MATRICES), size, size))
    indices = integers_at(implicit.indices, (len(INDICES), size))
    order = indices[ORDER]
    for place in range(size):
        column, slopes = matrices[FACTORS, place], matrices[JACOBIAN, order[place]]
        column[max(place - 2 * implicit.width, 0) : place] = 0
        for near in around(place, implicit.width, size):
            column[near] = (near == place) - GAMMA * length * slopes[order[near]]
    regular = factorise(matrices[FACTORS], indices[PIVOTS], implicit.width)
    implicit.factorised_step = length if regular else 0.0
    return regular


@compiled
def _solve(fmu: Instance, work: np.ndarray, row: int) -> None:
    keep_as_call()
    implicit, size = fmu.implicit, fmu.state_count
    factors = floats_at(implicit.matrices, (len(MATRICES), size, size))[FACTORS]
    indices = integers_at(implicit.indices, (len(INDICES), size))
    for place in range(size):
        work[SORTED, place] = work[row, indices[ORDER, place]]
    substitute(factors, indices[PIVOTS], implicit.width, work[SORTED])
    for place in range(size):
        work[row, indices[ORDER, place]] = work[SORTED, place]


@inlined
def _stage(fmu: Instance, work: np.ndarray, stage: tuple[float, Weights, Weights], length: float) -> bool:
    share, in_states, in_right_side = stage
    row = STAGE + len(in_states)
    for index in range(fmu.state_count):
        work[TRIAL, index] = work[NOW, index] + mix(work, STAGE, in_states, index)
    if not try_derivatives(fmu, fmu.time + share * length, address(work[TRIAL]), address(work[LAST_SLOPE])):
        return False
    for index in range(fmu.state_count):
        slope = work[LAST_SLOPE, index] + TIME_SHARES[len(in_states)] * length * work[DRIFT, index]
        work[row, index] = GAMMA * length * slope + mix(work, STAGE, in_right_side, index)
    _solve(fmu, work, row)
    return True


@compiled
def implicit_attempt(fmu: Instance, work: np.ndarray, end: float) -> float:
    """Step into the row NEXT. Returns the worst state's error over its tolerance."""
    keep_as_call()
    length = end - fmu.time
    if not _factorise(fmu, length):
        return math.inf
    for index in range(fmu.state_count):
        work[STAGE, index] = (
            GAMMA * length * (work[SLOPE, index] + TIME_SHARES[0] * length * work[DRIFT, index])
        )
    _solve(fmu, work, STAGE)
    if not (
        _stage(fmu, work, SECOND, length)
        and _stage(fmu, work, THIRD, length)
        and _stage(fmu, work, FOURTH, length)
    ):
        return math.inf
    worst = 0.0
    for index in range(fmu.state_count):
        work[NEXT, index] = work[NOW, index] + mix(work, STAGE, SOLUTION, index)
        worst = max(worst, scaled_error(fmu, work, index, mix(work, STAGE, ERROR, index)))
    return worst if worst > 1 or can_go_on(fmu, work, end) else math.inf


@compiled
def implicit_interpolate(fmu: Instance, work: np.ndarray, end: float, time: float) -> None:
    """Fill the row TRIAL with the states at a time within the step that reached `end`."""
    share = (time - fmu.time) / (end - fmu.time)
    for index in range(fmu.state_count):
        change = work[NEXT, index] - work[NOW, index] + (share - 1) * mix(work, STAGE, DENSE, index)
        work[TRIAL, index] = work[NOW, index] + share * change
