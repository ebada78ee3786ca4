"""One tick of a Co-Simulation FMU."""

from fmu_env.fmi.kernel.events import MAX_EVENT_ITERATIONS, settle_event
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
def _substep(fmu: Instance, start: float, length: float) -> None:
    end = start + length
    for _ in range(MAX_EVENT_ITERATIONS):
        flags = clear_results(fmu)
        # FMI 2 ignores the last four arguments.
        invoke(fmu, Call.DO_STEP, (start, length, 1, flags, flags + 4, flags + 8, address(fmu.result_time)))
        fmu.ended |= flag(fmu, TERMINATE)
        event_needed, early = flag(fmu, EVENT_NEEDED), flag(fmu, EARLY_RETURN)
        _forgive_an_ending(fmu)
        start = fmu.result_time[0] if early else end
        if running(fmu) and fmu.event_mode and event_needed:
            invoke(fmu, Call.ENTER_EVENT_MODE, ())
            settle_event(fmu)
        if not running(fmu) or end - start <= 1e-9 * length:
            return
        length = end - start
    fail(fmu, Fault.TOO_MANY_STEPS, 0)


@compiled
def co_simulate(fmu: Instance) -> None:
    length = fmu.step_numerator / (fmu.step_denominator * fmu.substeps)
    for substep in range(fmu.substeps):
        if running(fmu):
            _substep(fmu, time_at(fmu, substep), length)
