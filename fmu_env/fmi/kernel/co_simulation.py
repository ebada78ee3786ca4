"""The steps of a Co-Simulation FMU within a tick."""

import numpy as np

from fmu_env.fmi.kernel.events import MAX_EVENT_ITERATIONS, settle_event
from fmu_env.fmi.kernel.inputs import set_moving_inputs
from fmu_env.fmi.kernel.instance import (
    FMI_DISCARD,
    Call,
    Fault,
    Instance,
    address,
    call,
    clear_results,
    fail,
    flag,
    healthy,
    invoke,
    period,
    rounding,
    running,
    time_at,
)
from fmu_env.jit import compiled

FMI2_TERMINATED = 3
EVENT_NEEDED, TERMINATE, EARLY_RETURN = range(3)


@compiled
def _forgive_an_ending(fmu: Instance) -> None:
    """A discarded step is no fault if the FMU asked to end the run."""
    if healthy(fmu) or fmu.fmi_status != FMI_DISCARD:
        return
    if not fmu.fmi3:
        get_status = fmu.functions[Call.GET_BOOLEAN_STATUS.value]
        call(get_status, (fmu.component, FMI2_TERMINATED, clear_results(fmu)))
        fmu.ended = flag(fmu, 0)
    if fmu.ended:
        fmu.fault = Fault.NONE.value


@compiled
def _do_step(fmu: Instance, end: float, length: float) -> bool:
    """Returns whether the FMU asks for an event. It may then have stopped early."""
    if fmu.moving.count:
        # The value at the middle is of second order. A fixed step samples its input, as in its own simulator.
        set_moving_inputs(fmu, fmu.time if fmu.fixed_step else fmu.time + length / 2)
    flags = clear_results(fmu)
    # FMI 2 ignores the last four arguments.
    invoke(fmu, Call.DO_STEP, (fmu.time, length, 1, flags, flags + 4, flags + 8, address(fmu.result_time)))
    fmu.ended |= flag(fmu, TERMINATE)
    event_needed, early = flag(fmu, EVENT_NEEDED), flag(fmu, EARLY_RETURN)
    _forgive_an_ending(fmu)
    fmu.time = fmu.result_time[0] if early else end
    return fmu.event_mode and event_needed


@compiled
def co_simulate(fmu: Instance, until: float, event_may_wait: bool) -> None:
    """Sub-steps end early at `until` and at time events, unless their length is fixed."""
    start, instant = time_at(fmu, 0), rounding(fmu)
    whole = fmu.step_numerator / (fmu.step_denominator * fmu.substeps)
    for _ in range(fmu.substeps + 100 * MAX_EVENT_ITERATIONS):
        if not running(fmu) or fmu.time >= until - instant:
            return
        end = time_at(fmu, int(np.floor((fmu.time + instant - start) / period(fmu) * fmu.substeps)) + 1)
        if not fmu.fixed_step:
            end = until if until < end - instant else end
            end = fmu.next_event if fmu.next_event <= end + instant else end
        length = whole if abs(end - fmu.time - whole) <= instant else end - fmu.time
        if (_do_step(fmu, end, length) or fmu.next_event <= fmu.time + instant) and running(fmu):
            fmu.event_waits = True
            if not (event_may_wait and fmu.time >= until - instant):
                settle_event(fmu)
    fail(fmu, Fault.TOO_MANY_STEPS, 0)
