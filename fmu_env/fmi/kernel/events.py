"""Event iteration and periodic input clocks, as Model Exchange and FMI 3 Co-Simulation both need them."""

import math

import numpy as np

from fmu_env.fmi.kernel.instance import (
    Call,
    Fault,
    Instance,
    address,
    clear_results,
    fail,
    flag,
    invoke,
    rounding,
    running,
)
from fmu_env.jit import compiled, keep_as_call

MAX_EVENT_ITERATIONS = 10_000
# The order of fmi2EventInfo's flags, which FMI 3 returns through separate pointers.
UPDATE_AGAIN, TERMINATE, NOMINALS_CHANGED, STATES_CHANGED, HAS_NEXT_EVENT = range(5)


@compiled
def start_clocks(fmu: Instance) -> None:
    """In Initialization Mode. The clocks keep the phase that they have in a run from the start time."""
    for index in range(fmu.clock_count):
        clock = fmu.clocks[index]
        reference, interval = address(clock.reference), address(clock.interval)
        if not clock.is_declared:
            invoke(fmu, Call.GET_INTERVAL, (reference, 1, interval, clear_results(fmu)))
            invoke(fmu, Call.GET_SHIFT, (reference, 1, address(clock.shift)))
        elif not clock.is_constant:
            invoke(fmu, Call.SET_INTERVAL, (reference, 1, interval))
        if not clock.interval[0] > 0:
            fail(fmu, Fault.NO_CLOCK_INTERVAL, index)
        elapsed = fmu.time - rounding(fmu) - fmu.start_time - clock.shift[0]
        clock.count = max(np.ceil(elapsed / clock.interval[0]), 0.0)


@compiled
def _activate_clocks(fmu: Instance) -> float:
    """Activate those that are due. Returns the time of the next activation."""
    earliest = math.inf
    for index in range(fmu.clock_count):
        clock = fmu.clocks[index]
        first = fmu.start_time + clock.shift[0]
        if first + clock.count * clock.interval[0] <= fmu.time + rounding(fmu):
            fmu.results[0] = 1
            invoke(fmu, Call.SET_CLOCK, (address(clock.reference), 1, address(fmu.results)))
            clock.count += 1
        earliest = min(earliest, first + clock.count * clock.interval[0])
    return earliest


@compiled
def enter_event_mode(fmu: Instance) -> None:
    if not fmu.in_event_mode:
        invoke(fmu, Call.ENTER_EVENT_MODE, ())
    fmu.in_event_mode = True


@compiled
def settle_event(fmu: Instance) -> None:
    """Update discrete states until they rest, and leave event mode."""
    keep_as_call()
    next_clock, fmu.event_waits = _activate_clocks(fmu), False
    for _ in range(MAX_EVENT_ITERATIONS):
        enter_event_mode(fmu)
        info = clear_results(fmu)
        # `result_time` follows `results` in the record, so together they are an fmi2EventInfo.
        pointers = (info, info + 4, info + 8, info + 12, info + 16, address(fmu.result_time))
        invoke(fmu, Call.UPDATE_DISCRETE_STATES, pointers)
        fmu.ended |= flag(fmu, TERMINATE)
        if not running(fmu):
            return
        if flag(fmu, UPDATE_AGAIN):
            continue
        announced = fmu.result_time[0] if flag(fmu, HAS_NEXT_EVENT) else math.inf
        invoke(fmu, Call.LEAVE_EVENT_MODE, ())
        # An event that is announced for now is taken once: some FMUs go on naming one that has passed.
        is_new, fmu.in_event_mode = announced != fmu.announced_event, False
        fmu.announced_event = announced
        if announced > fmu.time or not is_new:
            fmu.next_event = min(announced if announced > fmu.time else math.inf, next_clock)
            fmu.has_time_events |= fmu.next_event < math.inf
            return
    fail(fmu, Fault.ENDLESS_EVENT, 0)
