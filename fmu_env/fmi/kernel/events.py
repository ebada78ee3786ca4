"""Event iteration, as Model Exchange and FMI 3 co-simulation both need it."""

import math

from fmu_env.fmi.kernel.instance import (
    Call,
    Fault,
    Instance,
    address,
    clear_results,
    fail,
    flag,
    invoke,
    running,
)
from fmu_env.jit import compiled

MAX_EVENT_ITERATIONS = 10_000
# The order of fmi2EventInfo's flags, which FMI 3 returns through separate pointers.
UPDATE_AGAIN, TERMINATE, NOMINALS_CHANGED, STATES_CHANGED, HAS_NEXT_EVENT = range(5)


@compiled
def settle_event(fmu: Instance) -> None:
    """Update discrete states until they rest, and leave event mode."""
    for _ in range(MAX_EVENT_ITERATIONS):
        info = clear_results(fmu)
        # `result_time` follows `results` in the record, so together they are an fmi2EventInfo.
        pointers = (info, info + 4, info + 8, info + 12, info + 16, address(fmu.result_time))
        invoke(fmu, Call.UPDATE_DISCRETE_STATES, pointers)
        fmu.ended |= flag(fmu, TERMINATE)
        if not running(fmu):
            return
        if not flag(fmu, UPDATE_AGAIN):
            due = flag(fmu, HAS_NEXT_EVENT) and fmu.result_time[0] > fmu.time
            fmu.next_event = fmu.result_time[0] if due else math.inf
            invoke(fmu, Call.LEAVE_EVENT_MODE, ())
            return
    fail(fmu, Fault.ENDLESS_EVENT, 0)
