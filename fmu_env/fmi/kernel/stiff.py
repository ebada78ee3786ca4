"""Steps of CVODE's BDF method, for plants that prove stiff."""

import math
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from fmu_env.fmi.kernel.instance import INSTANCE, Instance, address, call, call_for_address
from fmu_env.fmi.kernel.states import NOW, TRIAL, copy, try_derivatives
from fmu_env.jit import OPTIONS, compiled, keyed_on_package

ONE_STEP = 2
RECOVERABLE = 1


@compiled
def implicit_step(fmu: Instance, work: np.ndarray, stop: float) -> float:
    """Take one step towards `stop` into the row TRIAL. Returns the time reached, or NaN."""
    cvode = fmu.cvode
    if fmu.restart:
        copy(work[TRIAL], work[NOW])
        call(cvode.re_init, (cvode.memory, fmu.time, cvode.states))
        # CVODE takes new tolerances only before its first step.
        call(cvode.set_tolerances, (cvode.memory, fmu.tolerance, cvode.tolerances))
    call(cvode.set_stop_time, (cvode.memory, stop))
    status = call(cvode.advance, (cvode.memory, stop, cvode.states, address(fmu.result_time), ONE_STEP))
    return fmu.result_time[0] if status >= 0 else math.nan


@compiled
def implicit_interpolate(fmu: Instance, time: float) -> None:
    """Fill the row TRIAL with the states at a time within the last step."""
    call(fmu.cvode.interpolate, (fmu.cvode.memory, time, 0, fmu.cvode.states))


@keyed_on_package
def _derivatives(time: float, states: int, derivatives: int, fmu: Instance) -> int:
    source = call_for_address(fmu.cvode.vector_data, (states,))
    target = call_for_address(fmu.cvode.vector_data, (derivatives,))
    return 0 if try_derivatives(fmu, time, source, target) else RECOVERABLE


@cache
def right_hand_side() -> Any:
    """CVODE's callback, whose user data is an instance's record. Numba passes records by address."""
    signature = types.int32(types.float64, types.intp, types.intp, numba.from_dtype(INSTANCE))
    return numba.cfunc(signature, cache=True, **OPTIONS)(_derivatives)
