"""The Jacobian of a Model Exchange FMU, by differences.

The couplings between states are measured, since descriptions often lack them. States that act on no common
derivative have one colour, and are moved together (Curtis, Powell and Reid, 1974). One more evaluation shows
whether a coupling has appeared since, as when a clutch closes.
"""

import math

import numpy as np

from fmu_env.fmi.kernel.band import around, sort_states
from fmu_env.fmi.kernel.instance import Instance, address, floats_at, integers_at, rounding
from fmu_env.fmi.kernel.states import (
    DRIFT,
    LAST_SLOPE,
    NEXT,
    NOMINAL,
    NOW,
    PEAK,
    SLOPE,
    TRIAL,
    copy,
    try_derivatives,
)
from fmu_env.jit import compiled, keep_as_call

# Matrices are indexed by column and then row. FACTORS alone is in the sorted order.
JACOBIAN, COUPLED, FACTORS = MATRICES = (0, 1, 2)
ORDER, PIVOTS, COLOURS, SPARE = INDICES = (0, 1, 2, 3)
# The work rows that are free before a step.
INCREMENT, CHANGED = NEXT, LAST_SLOPE

ROUNDING = float(np.finfo(float).eps)
RELATIVE_INCREMENT = 1e-7
# The couplings are measured anew if they miss this share of a derivative's change.
MOST_MISSED = 0.05
GOLDEN_RATIO = (1 + math.sqrt(5)) / 2


@compiled
def _evaluate(fmu: Instance, work: np.ndarray) -> bool:
    return try_derivatives(fmu, fmu.time, address(work[TRIAL]), address(work[CHANGED]))


@compiled
def _measure_all(fmu: Instance, work: np.ndarray, matrices: np.ndarray) -> None:
    """One state at a time. At the edge of the model's range, a state moves the other way."""
    copy(work[TRIAL], work[NOW])
    for state in range(fmu.state_count):
        matrices[JACOBIAN, state] = 0
        for move in (work[INCREMENT, state], -work[INCREMENT, state]):
            work[TRIAL, state] = work[NOW, state] + move
            sound = _evaluate(fmu, work)
            for row in range(fmu.state_count):
                sound &= math.isfinite(work[CHANGED, row])
            if sound:
                for row in range(fmu.state_count):
                    slope = matrices[JACOBIAN, state, row] = (work[CHANGED, row] - work[SLOPE, row]) / move
                    matrices[COUPLED, state, row] = matrices[COUPLED, state, row] or slope != 0
                break
        work[TRIAL, state] = work[NOW, state]


@compiled
def _colour(matrices: np.ndarray, indices: np.ndarray, width: int) -> int:
    """Greedily, in the band's order. Returns the number of colours."""
    order, colours, taken = indices[ORDER], indices[COLOURS], indices[SPARE]
    size, count = len(order), 0
    colours[:], taken[:], left = -1, -1, size
    while left:
        for place in range(size):
            state, free = order[place], colours[order[place]] < 0
            for near in around(place, width if free else 0, size):
                free &= not (matrices[COUPLED, state, order[near]] and taken[near] == count)
            if free:
                colours[state], left = count, left - 1
                for near in around(place, width, size):
                    taken[near] = count if matrices[COUPLED, state, order[near]] else taken[near]
        count += 1
    return count


@compiled
def _measure_by_colour(fmu: Instance, work: np.ndarray, matrices: np.ndarray, indices: np.ndarray) -> bool:
    order, colours, size = indices[ORDER], indices[COLOURS], fmu.state_count
    for colour in range(fmu.implicit.colours):
        for state in range(size):
            work[TRIAL, state] = work[NOW, state] + work[INCREMENT, state] * (colours[state] == colour)
        if not _evaluate(fmu, work):
            return False
        for place in range(size):
            state = order[place]
            if colours[state] == colour:
                for near in around(place, fmu.implicit.width, size):
                    row = order[near]
                    slope = (work[CHANGED, row] - work[SLOPE, row]) / work[INCREMENT, state]
                    matrices[JACOBIAN, state, row] = slope if matrices[COUPLED, state, row] else 0.0
    return True


@compiled
def _predicts(fmu: Instance, work: np.ndarray, matrices: np.ndarray, order: np.ndarray) -> bool:
    """Whether the Jacobian explains a move of all states, each by another share of its increment."""
    size = fmu.state_count
    for state in range(size):
        work[TRIAL, state] = work[NOW, state] + work[INCREMENT, state] * (0.5 + state * GOLDEN_RATIO % 1)
    if not _evaluate(fmu, work):
        return False
    for place in range(size):
        row = order[place]
        missed, allowed = work[CHANGED, row] - work[SLOPE, row], 100 * ROUNDING * abs(work[SLOPE, row])
        for near in around(place, fmu.implicit.width, size):
            state = order[near]
            slope, move = matrices[JACOBIAN, state, row], work[TRIAL, state] - work[NOW, state]
            missed -= slope * move
            allowed += abs(slope) * (MOST_MISSED * move + 100 * ROUNDING * abs(work[NOW, state]))
        if not abs(missed) <= allowed:
            return False
    return True


@compiled
def update_drift(fmu: Instance, work: np.ndarray) -> None:
    """Without it, a fast state that follows a moving input would cost the method its order."""
    later = fmu.time + 1e3 * rounding(fmu)
    sound = try_derivatives(fmu, later, address(work[NOW]), address(work[CHANGED]))
    for row in range(fmu.state_count):
        drift = (work[CHANGED, row] - work[SLOPE, row]) / (later - fmu.time)
        work[DRIFT, row] = drift if sound and math.isfinite(drift) else 0.0


@compiled
def update_jacobian(fmu: Instance, work: np.ndarray) -> None:
    """At the row NOW, whose derivatives are in the row SLOPE."""
    keep_as_call()
    implicit, size = fmu.implicit, fmu.state_count
    matrices = floats_at(implicit.matrices, (len(MATRICES), size, size))
    indices = integers_at(implicit.indices, (len(INDICES), size))
    implicit.age, implicit.factorised_step = 0, 0.0
    for state in range(size):
        scale = max(abs(work[NOW, state]), 0.1 * work[PEAK, state], 0.01 * work[NOMINAL, state])
        work[INCREMENT, state] = RELATIVE_INCREMENT * scale
    if not implicit.width:
        matrices[COUPLED] = 0
    elif (
        implicit.colours + 1 < size
        and _measure_by_colour(fmu, work, matrices, indices)
        and _predicts(fmu, work, matrices, indices[ORDER])
    ):
        return
    _measure_all(fmu, work, matrices)
    implicit.width = sort_states(matrices[COUPLED], indices[ORDER], indices[SPARE])
    implicit.colours = _colour(matrices, indices, implicit.width)
