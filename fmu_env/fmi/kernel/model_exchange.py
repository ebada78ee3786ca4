"""One tick of a Model Exchange FMU: solver steps, and the events between them."""

import math

import numpy as np

from fmu_env.fmi.kernel.events import settle_event
from fmu_env.fmi.kernel.instance import (
    Call,
    Fault,
    Instance,
    address,
    call,
    clear_results,
    fail,
    flag,
    invoke,
    running,
    time_at,
)
from fmu_env.fmi.kernel.runge_kutta import LAST_SLOPE, explicit_interpolate, explicit_step
from fmu_env.fmi.kernel.states import (
    NEXT,
    NOW,
    PEAK,
    SLOPE,
    TRIAL,
    copy,
    place,
    read_states,
    update_tolerances,
)
from fmu_env.fmi.kernel.stiff import implicit_interpolate, implicit_step
from fmu_env.jit import compiled

MAX_SOLVER_STEPS = 1_000_000
STIFF_STEPS = 15
# The rows of an instance's event indicators.
BEFORE, AFTER = range(2)
STEP_EVENT, TERMINATE = range(2)


@compiled
def reset_solver(fmu: Instance, work: np.ndarray) -> None:
    fmu.solver_step = fmu.restart_step = math.inf
    fmu.stiffness, fmu.stiff = 0, False
    for index in range(fmu.state_count):
        work[PEAK, index] = 0.0


@compiled
def resume(fmu: Instance, work: np.ndarray, indicators: np.ndarray) -> None:
    """Take up integration after an event."""
    if running(fmu):
        read_states(fmu, work)
        if fmu.indicator_count:
            invoke(fmu, Call.GET_INDICATORS, (address(indicators[BEFORE]), fmu.indicator_count))
        fmu.restart = True


@compiled
def _crossed(fmu: Instance, indicators: np.ndarray) -> bool:
    if fmu.indicator_count:
        invoke(fmu, Call.GET_INDICATORS, (address(indicators[AFTER]), fmu.indicator_count))
    for index in range(fmu.indicator_count):
        if (indicators[BEFORE, index] > 0) != (indicators[AFTER, index] > 0):
            return True
    return False


@compiled
def _place_within_step(fmu: Instance, work: np.ndarray, end: float, time: float) -> None:
    if fmu.stiff:
        implicit_interpolate(fmu, time)
    else:
        explicit_interpolate(fmu, work, end, time)
    place(fmu, time, address(work[TRIAL]))


@compiled
def _locate_event(fmu: Instance, work: np.ndarray, indicators: np.ndarray, end: float) -> float:
    """Leave the FMU just past the first crossing. Bisects, as OpenModelica's indicators are only signs."""
    early, late = fmu.time, end
    precision = max(1e-3 * fmu.tolerance * (late - early), 1e-15 * abs(late))
    while late - early > precision:
        middle = (early + late) / 2
        _place_within_step(fmu, work, end, middle)
        if _crossed(fmu, indicators):
            late = middle
        else:
            early = middle
    if late < end:
        _place_within_step(fmu, work, end, late)
        copy(work[NEXT], work[TRIAL])
    else:
        place(fmu, end, address(work[NEXT]))
    return late


@compiled
def _turn_stiff(fmu: Instance) -> None:
    fmu.stiffness = 0
    fmu.stiff = call(fmu.cvode.prepare, (fmu.row,)) != 0
    fmu.restart = True


@compiled
def _solver_step(fmu: Instance, work: np.ndarray, stop: float) -> float:
    """Step into the row NEXT and leave the FMU there. Returns the time reached, or NaN."""
    update_tolerances(fmu, work)
    if fmu.stiffness >= STIFF_STEPS:
        _turn_stiff(fmu)
    if not fmu.stiff:
        reached = explicit_step(fmu, work, stop)
        if not math.isnan(reached):
            return reached
        _turn_stiff(fmu)
        if not fmu.stiff:
            return math.nan
    reached = implicit_step(fmu, work, stop)
    if not math.isnan(reached):
        copy(work[NEXT], work[TRIAL])
        place(fmu, reached, address(work[NEXT]))
    return reached


@compiled
def integrate(fmu: Instance, work: np.ndarray, indicators: np.ndarray) -> None:
    tick_end = time_at(fmu, fmu.substeps)
    period = fmu.step_numerator / fmu.step_denominator
    sliver = 1e-9 * period + 1e-14 * abs(tick_end)
    for _ in range(MAX_SOLVER_STEPS):
        # A time event within rounding of the tick's end belongs to this tick.
        stop = fmu.next_event if fmu.next_event <= tick_end + sliver else tick_end
        if not running(fmu):
            return
        if fmu.time >= tick_end - sliver and fmu.next_event > stop:
            # OpenModelica's outputs are stale after derivatives or indicators, until states are set again.
            place(fmu, fmu.time, address(work[NOW]))
            return

        solved = fmu.state_count > 0 and stop - fmu.time > 1e-14 * abs(stop)
        if solved:
            reached = _solver_step(fmu, work, stop)
            if math.isnan(reached):
                fail(fmu, Fault.SOLVER_STUCK, 0)
                return
        else:
            reached = min(stop, fmu.time + period / fmu.substeps + sliver)
            copy(work[NEXT], work[NOW])
            place(fmu, reached, address(work[NEXT]))

        state_event = _crossed(fmu, indicators)
        if state_event:
            reached = _locate_event(fmu, work, indicators, reached)
        fmu.time, fmu.restart = reached, not solved
        copy(work[NOW], work[NEXT])
        copy(work[SLOPE], work[LAST_SLOPE])
        copy(indicators[BEFORE], indicators[AFTER])

        flags = clear_results(fmu)
        if fmu.reports_steps:
            invoke(fmu, Call.COMPLETED_STEP, (1, flags, flags + 4))
        fmu.ended |= flag(fmu, TERMINATE)
        if running(fmu) and (state_event or flag(fmu, STEP_EVENT) or reached >= fmu.next_event):
            invoke(fmu, Call.ENTER_EVENT_MODE, ())
            settle_event(fmu)
            resume(fmu, work, indicators)
    fail(fmu, Fault.TOO_MANY_STEPS, 0)
