"""The continuous states of a Model Exchange FMU, as both solvers use them."""

import math

import numpy as np

from fmu_env.fmi.kernel.inputs import set_moving_inputs
from fmu_env.fmi.kernel.instance import Call, Fault, Instance, address, healthy, invoke
from fmu_env.jit import compiled, inlined, keep_as_call

# The rows of an instance's work array. DRIFT has the derivatives' own rate of change with time, and seven
# stage derivatives start at SLOPE.
NOW, NEXT, TRIAL, NOMINAL, DECLARED_NOMINAL, PEAK, TOLERANCE, DRIFT, SLOPE = range(9)
LAST_SLOPE = SLOPE + 6
WORK_ROWS = LAST_SLOPE + 1

type Weights = tuple[float, ...]
"""One for each stage. As a tuple, it has its loop unrolled."""

SMALLEST_SCALE = 1e-6


@compiled
def copy(target: np.ndarray, source: np.ndarray) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@compiled
def place(fmu: Instance, time: float, states: int) -> None:
    """Put the FMU at a time, with the states at an address."""
    invoke(fmu, Call.SET_TIME, (time,))
    if fmu.moving.count and fmu.moving.piece:
        set_moving_inputs(fmu, time)
    if fmu.state_count:
        invoke(fmu, Call.SET_STATES, (states, fmu.state_count))


@compiled
def try_derivatives(fmu: Instance, time: float, states: int, derivatives: int) -> bool:
    """Evaluate a trial point. It may lie outside the model's range, so a refusal is not yet a fault."""
    keep_as_call()
    if not healthy(fmu):
        return False
    place(fmu, time, states)
    invoke(fmu, Call.GET_DERIVATIVES, (derivatives, fmu.state_count))
    accepted = healthy(fmu)
    if not accepted and fmu.fmi_status <= fmu.forgiven_status:
        fmu.fault = Fault.NONE.value
    return accepted


@compiled
def can_go_on(fmu: Instance, work: np.ndarray, end: float) -> bool:
    """Whether a step ends within the model's range. The slope there begins the next step."""
    sound = try_derivatives(fmu, end, address(work[NEXT]), address(work[LAST_SLOPE]))
    for index in range(fmu.state_count):
        sound &= math.isfinite(work[LAST_SLOPE, index])
    return sound


@inlined
def mix(work: np.ndarray, first: int, weights: Weights, index: int) -> float:
    """A state's weighted sum over the rows from `first` on."""
    total = weights[0] * work[first, index]
    for stage in range(1, len(weights)):
        total += weights[stage] * work[first + stage, index]
    return total


@compiled
def scaled_error(fmu: Instance, work: np.ndarray, index: int, error: float) -> float:
    """A state's error in the row NEXT over its tolerance. Infinite if either is not finite."""
    allowed = work[TOLERANCE, index] + fmu.tolerance * abs(work[NEXT, index])
    return abs(error) / allowed if math.isfinite(error + allowed) else math.inf


@compiled
def update_tolerances(fmu: Instance, work: np.ndarray) -> None:
    """Absolute tolerances follow the nominal values, or a state's largest value so far if that is less.

    Many FMUs leave every nominal at 1, which would hide all error in a state of a few micrometres.
    """
    for index in range(fmu.state_count):
        nominal = work[NOMINAL, index]
        peak = work[PEAK, index] = max(work[PEAK, index], abs(work[NOW, index]))
        work[TOLERANCE, index] = fmu.tolerance * min(nominal, max(peak, SMALLEST_SCALE * nominal))


@compiled
def read_states(fmu: Instance, work: np.ndarray) -> None:
    if fmu.state_count:
        invoke(fmu, Call.GET_STATES, (address(work[NOW]), fmu.state_count))
        invoke(fmu, Call.GET_NOMINALS, (address(work[NOMINAL]), fmu.state_count))
    for index in range(fmu.state_count):
        nominal = abs(work[NOMINAL, index])
        # OpenModelica answers 1 for every state, whatever its description declares.
        informative = 0 < nominal < np.inf and nominal != 1
        work[NOMINAL, index] = nominal if informative else work[DECLARED_NOMINAL, index]
