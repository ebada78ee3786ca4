"""The record that compiled code keeps for each FMU instance, and calls through its function table."""

from enum import IntEnum
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from fmu_env.jit import compiled

type Instance = Any
"""One record of the dtype `INSTANCE`."""

FMI_WARNING, FMI_DISCARD, FMI_ERROR, FMI_FATAL = range(1, 5)


class Call(IntEnum):
    """Places in an instance's function table. The getters and setters of each type follow them."""

    SETUP_EXPERIMENT = 0
    ENTER_INITIALIZATION = 1
    EXIT_INITIALIZATION = 2
    ENTER_EVENT_MODE = 3
    UPDATE_DISCRETE_STATES = 4
    LEAVE_EVENT_MODE = 5
    DO_STEP = 6
    GET_BOOLEAN_STATUS = 7
    SET_TIME = 8
    SET_STATES = 9
    GET_STATES = 10
    GET_NOMINALS = 11
    GET_DERIVATIVES = 12
    GET_INDICATORS = 13
    COMPLETED_STEP = 14


class Fault(IntEnum):
    NONE = 0
    CALL_FAILED = 1
    NOT_FINITE = 2
    SOLVER_STUCK = 3
    TOO_MANY_STEPS = 4
    ENDLESS_EVENT = 5
    PARAMETER_IGNORED = 6


CVODE = np.dtype(
    [
        (name, np.intp)
        for name in (
            "prepare",  # a Python callback that fills in the rest when the plant proves stiff
            "memory",
            "states",
            "tolerances",
            "re_init",
            "set_tolerances",
            "set_stop_time",
            "advance",
            "interpolate",
            "vector_data",
        )
    ]
)

INSTANCE = np.dtype(
    [
        ("component", np.intp),
        ("functions", np.intp, (len(Call) + 24,)),
        ("row", np.intp),
        ("fmi3", np.bool_),
        ("model_exchange", np.bool_),
        ("event_mode", np.bool_),
        ("reports_steps", np.bool_),
        ("forgiven_status", np.intp),  # the worst status that a trial point of the solver may return
        ("state_count", np.intp),
        ("indicator_count", np.intp),
        # The control period is a fraction, so that time is a rounded product and never a sum.
        ("step_numerator", np.float64),
        ("step_denominator", np.float64),
        ("substeps", np.intp),
        ("tolerance", np.float64),
        ("tick", np.intp),
        ("ended", np.bool_),
        ("fault", np.intp),
        ("culprit", np.intp),  # the function or column that the fault is about
        ("fmi_status", np.intp),
        # Room for the results that FMI and CVODE return through pointers.
        ("results", np.int32, (6,)),
        ("result_time", np.float64, (1,)),
        # The Model Exchange solver.
        ("time", np.float64),
        ("next_event", np.float64),
        ("solver_step", np.float64),
        ("restart_step", np.float64),
        ("restart", np.bool_),
        ("stiffness", np.intp),
        ("stiff", np.bool_),
        ("cvode", CVODE),
    ],
    align=True,
)


def _caller(result: Any) -> Any:
    @intrinsic
    def call_address(typing_context: Any, address: Any, arguments: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            passed = cgutils.unpack_tuple(builder, values[1])
            function = ir.FunctionType(context.get_value_type(result), [value.type for value in passed])
            return builder.call(builder.inttoptr(values[0], function.as_pointer()), passed)

        return result(address, arguments), generate

    return call_address


# Call a C function by address. Integers, flags and pointers all travel as 64-bit words, which every
# 64-bit calling convention accepts in registers.
call = _caller(types.int32)
call_for_address = _caller(types.intp)


@compiled
def address(array: np.ndarray) -> int:
    return np.intp(array.ctypes.data)  # type: ignore[return-value]


@compiled
def healthy(fmu: Instance) -> bool:
    return fmu.fault == 0


@compiled
def running(fmu: Instance) -> bool:
    return fmu.fault == 0 and not fmu.ended


@compiled
def fail(fmu: Instance, fault: Fault, culprit: int) -> None:
    """Record the first fault of an episode."""
    if healthy(fmu):
        fmu.fault = fault.value
        fmu.culprit = culprit


@compiled
def invoke(fmu: Instance, function: int, arguments: tuple[Any, ...]) -> None:
    """Call an FMI function, unless an earlier one failed. Callers check for a fault where they loop."""
    if healthy(fmu):
        place = np.intp(function + 0)
        status = call(fmu.functions[place], (fmu.component,) + arguments)  # noqa: RUF005
        if status > FMI_WARNING:
            fmu.fault, fmu.culprit, fmu.fmi_status = Fault.CALL_FAILED.value, place, status


@compiled
def clear_results(fmu: Instance) -> int:
    """Zero the room for returned flags, and give its address."""
    for index in range(6):
        fmu.results[index] = 0
    return address(fmu.results)


@compiled
def flag(fmu: Instance, index: int) -> bool:
    """A returned flag. Each has four bytes, of which FMI 3 writes the first."""
    return fmu.results[index] != 0


@compiled
def time_at(fmu: Instance, substep: int) -> float:
    """The time after so many sub-steps of the present tick."""
    return (fmu.tick * fmu.substeps + substep) * fmu.step_numerator / (fmu.step_denominator * fmu.substeps)
