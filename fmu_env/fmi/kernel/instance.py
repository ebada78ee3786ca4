"""The record that compiled code keeps for each FMU instance, and calls through its function table."""

from enum import IntEnum
from typing import Any

import numba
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
    SET_CLOCK = 15
    SET_INTERVAL = 16
    GET_INTERVAL = 17
    GET_SHIFT = 18


class Fault(IntEnum):
    NONE = 0
    CALL_FAILED = 1
    NOT_FINITE = 2
    SOLVER_STUCK = 3
    TOO_MANY_STEPS = 4
    ENDLESS_EVENT = 5
    PARAMETER_IGNORED = 6
    NO_CLOCK_INTERVAL = 7


MAX_CLOCKS = 16
CLOCK = np.dtype(
    [
        ("reference", np.uint32, (1,)),
        ("is_declared", np.bool_),  # whether the description gives the interval, or else the FMU does
        ("is_constant", np.bool_),
        ("interval", np.float64, (1,)),
        ("shift", np.float64, (1,)),
        ("count", np.float64),  # of intervals up to its next activation
    ],
    align=True,
)
# The addresses and lengths of what sets the inputs that move within a tick.
MOVING = np.dtype(
    [(name, np.intp) for name in ("count", "columns", "piece", "held", "width")]
    + [(name, np.intp, (2,)) for name in ("groups", "references", "slots", "buffer")]
)
# The state of the implicit solver. Its matrices are allocated when an instance first needs them.
IMPLICIT = np.dtype(
    [
        *((name, np.intp) for name in ("allocate", "matrices", "indices")),
        ("width", np.intp),  # of the band, on each side of the diagonal; 0 until the couplings are measured
        ("colours", np.intp),
        ("age", np.intp),  # of the Jacobian, in steps
        ("factorised_step", np.float64),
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
        ("fixed_step", np.bool_),
        ("commands_first", np.bool_),  # a time event at a tick waits for that tick's inputs
        ("late_start", np.bool_),
        ("start_time", np.float64),
        ("tick", np.intp),
        ("first_tick", np.intp),  # at which the FMU's clock shows `start_time`
        ("calls", np.intp),  # of FMI functions, as a measure of cost
        ("ended", np.bool_),
        ("fault", np.intp),
        ("culprit", np.intp),  # the function or column that the fault is about
        ("fmi_status", np.intp),
        # Room for the results that FMI returns through pointers.
        ("results", np.int32, (6,)),
        ("result_time", np.float64, (1,)),
        ("time", np.float64),
        ("next_event", np.float64),
        ("announced_event", np.float64),
        ("has_time_events", np.bool_),
        ("event_waits", np.bool_),
        ("in_event_mode", np.bool_),
        ("clock_count", np.intp),
        ("clocks", CLOCK, (MAX_CLOCKS,)),
        ("moving", MOVING),
        # The Model Exchange solver.
        ("solver_step", np.float64),
        ("restart_step", np.float64),
        ("restart", np.bool_),
        ("steps", np.intp),  # in the present tick
        ("stiffness", np.intp),
        ("stiff", np.bool_),
        ("starts_stiff", np.bool_),
        ("implicit", IMPLICIT),
    ],
    align=True,
)


@intrinsic
def call(typing_context: Any, address: Any, arguments: Any) -> Any:
    """Call a C function by address.

    Integers, flags and pointers all travel as 64-bit words, which every 64-bit calling convention accepts.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        passed = cgutils.unpack_tuple(builder, values[1])
        function = ir.FunctionType(context.get_value_type(types.int32), [value.type for value in passed])
        return builder.call(builder.inttoptr(values[0], function.as_pointer()), passed)

    return types.int32(address, arguments), generate


def viewer(dtype: Any) -> Any:
    """`numba.carray(address, shape)` for one dtype, in code that counts no references."""

    @intrinsic
    def view(typing_context: Any, address: Any, shape: Any) -> Any:
        result = types.Array(numba.from_dtype(np.dtype(dtype)), len(shape), "C")

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            array = context.make_array(result)(context, builder)
            sizes = cgutils.unpack_tuple(builder, values[1])
            strides = [context.get_constant(types.intp, np.dtype(dtype).itemsize)]
            for size in reversed(sizes[1:]):
                strides.insert(0, builder.mul(strides[0], size))
            data = builder.inttoptr(values[0], array.data.type)
            context.populate_array(
                array, data=data, shape=sizes, strides=strides, itemsize=strides[-1], meminfo=None
            )
            return array._getvalue()

        return result(address, shape), generate

    return view


floats_at, integers_at = viewer(np.float64), viewer(np.intp)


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
        fmu.calls += 1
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
    count = (fmu.tick - fmu.first_tick) * fmu.substeps + substep
    return fmu.start_time + count * fmu.step_numerator / (fmu.step_denominator * fmu.substeps)


@compiled
def period(fmu: Instance) -> float:
    return fmu.step_numerator / fmu.step_denominator


@compiled
def rounding(fmu: Instance) -> float:
    """Two times that lie closer than this are one instant."""
    return 1e-9 * period(fmu) + 1e-14 * abs(fmu.time)
