"""The continuous states of a Model Exchange FMU, as both solvers use them."""

import numpy as np

from fmu_env.fmi.kernel.instance import Call, Fault, Instance, address, healthy, invoke
from fmu_env.jit import compiled

# The rows of an instance's work array. Seven stage derivatives start at SLOPE.
NOW, NEXT, TRIAL, NOMINAL, DECLARED_NOMINAL, PEAK, TOLERANCE, SLOPE = range(8)
WORK_ROWS = SLOPE + 7

SMALLEST_SCALE = 1e-6


@compiled
def copy(target: np.ndarray, source: np.ndarray) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@compiled
def place(fmu: Instance, time: float, states: int) -> None:
    """Put the FMU at a time, with the states at an address."""
    invoke(fmu, Call.SET_TIME, (time,))
    if fmu.state_count:
        invoke(fmu, Call.SET_STATES, (states, fmu.state_count))


@compiled
def try_derivatives(fmu: Instance, time: float, states: int, derivatives: int) -> bool:
    """Evaluate a trial point. It may lie outside the model's range, so a refusal is not yet a fault."""
    if not healthy(fmu):
        return False
    place(fmu, time, states)
    invoke(fmu, Call.GET_DERIVATIVES, (derivatives, fmu.state_count))
    accepted = healthy(fmu)
    if not accepted and fmu.fmi_status <= fmu.forgiven_status:
        fmu.fault = Fault.NONE.value
    return accepted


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
