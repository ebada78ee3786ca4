"""The solver's steps within a tick of a Model Exchange FMU, and the events between them."""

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
    healthy,
    invoke,
    period,
    rounding,
    running,
)
from fmu_env.fmi.kernel.jacobian import update_drift, update_jacobian
from fmu_env.fmi.kernel.rosenbrock import implicit_attempt, implicit_interpolate
from fmu_env.fmi.kernel.runge_kutta import explicit_attempt, explicit_interpolate
from fmu_env.fmi.kernel.states import (
    LAST_SLOPE,
    NEXT,
    NOW,
    PEAK,
    SLOPE,
    TRIAL,
    copy,
    place,
    read_states,
    try_derivatives,
    update_tolerances,
)
from fmu_env.jit import compiled, merged

MAX_SOLVER_STEPS = 1_000_000
MAX_REJECTIONS = 40
STIFF_STEPS = 15
# In steps, plus two for each evaluation that a new one costs. A rejected step renews it at once.
OLDEST_JACOBIAN, OUTDATED = 4, 2**30
# The rows of an instance's event indicators.
BEFORE, AFTER = range(2)
STEP_EVENT, TERMINATE = range(2)


@compiled
def reset_solver(fmu: Instance, work: np.ndarray) -> None:
    fmu.solver_step = fmu.restart_step = math.inf
    fmu.stiffness, fmu.stiff = STIFF_STEPS * fmu.starts_stiff, False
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
        implicit_interpolate(fmu, work, end, time)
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
    """Each episode measures its own couplings, so that no result depends on an earlier one."""
    implicit = fmu.implicit
    if not implicit.matrices:
        call(implicit.allocate, (fmu.row,))
    fmu.stiff, implicit.width, implicit.age = True, 0, OUTDATED


@merged
def _controlled_step(fmu: Instance, work: np.ndarray, stop: float) -> float:
    """Take one accepted step towards `stop`. Returns the time reached, or NaN."""
    implicit, growth = fmu.implicit, 5.0
    if fmu.restart:
        # After a jump, the step that suited the last jump is a better guess than the one that followed it.
        fmu.solver_step = min(fmu.solver_step, fmu.restart_step)
    if fmu.stiff:
        update_drift(fmu, work)
    for _ in range(MAX_REJECTIONS):
        # Equal steps up to `stop` leave no short one at the end.
        steps = np.ceil((stop - fmu.time) / min(1.05 * fmu.solver_step, period(fmu) / fmu.substeps) - 1e-6)
        end = stop if steps <= 1 else fmu.time + (stop - fmu.time) / steps
        length = end - fmu.time
        if length <= 0 or not healthy(fmu):
            break
        if fmu.stiff and implicit.age >= OLDEST_JACOBIAN + 2 * implicit.colours:
            update_jacobian(fmu, work)
        error = implicit_attempt(fmu, work, end) if fmu.stiff else explicit_attempt(fmu, work, end)
        # A step mostly fails at a kink, where the error shrinks more slowly than the order promises.
        order = (3 if fmu.stiff else 5) if error <= 1 else (2 if fmu.stiff else 3)
        proposal = length * min(growth, max(0.1, 0.9 * error ** (-1 / order)))
        if error <= 1:
            # A step that `stop` cut short says little about the next one.
            fmu.solver_step = max(proposal, fmu.solver_step) if proposal > length else proposal
            if fmu.restart:
                fmu.restart_step = fmu.solver_step
            implicit.age += 1
            fmu.steps += 1
            return end
        fmu.solver_step, growth = proposal, 1.0
        implicit.age = OUTDATED if implicit.age else 0
    return math.nan


@merged
def _solver_step(fmu: Instance, work: np.ndarray, stop: float) -> float:
    """Step into the row NEXT and leave the FMU there. Returns the time reached, or NaN."""
    update_tolerances(fmu, work)
    if fmu.restart and not try_derivatives(fmu, fmu.time, address(work[NOW]), address(work[SLOPE])):
        return math.nan
    while True:
        if fmu.stiffness >= STIFF_STEPS and not fmu.stiff:
            _turn_stiff(fmu)
        reached = _controlled_step(fmu, work, stop)
        if fmu.stiff or not math.isnan(reached):
            return reached
        fmu.stiffness, fmu.solver_step, fmu.restart_step = STIFF_STEPS, math.inf, math.inf


@merged
def integrate(
    fmu: Instance, work: np.ndarray, indicators: np.ndarray, until: float, event_may_wait: bool
) -> None:
    instant = rounding(fmu)
    for _ in range(MAX_SOLVER_STEPS):
        # A time event within rounding of `until` takes its place.
        stop = fmu.next_event if fmu.next_event <= until + instant else until
        if not running(fmu) or fmu.event_waits or (fmu.time >= until - instant and fmu.next_event > stop):
            return

        solved = fmu.state_count > 0 and stop - fmu.time > 1e-14 * abs(stop)
        if solved:
            reached = _solver_step(fmu, work, stop)
            if math.isnan(reached):
                fail(fmu, Fault.SOLVER_STUCK, 0)
                return
        else:
            reached = min(stop, fmu.time + period(fmu) / fmu.substeps + instant)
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
        time_event = reached >= fmu.next_event
        fmu.event_waits = time_event and event_may_wait and reached >= until - instant
        if running(fmu) and not fmu.event_waits and (time_event or state_event or flag(fmu, STEP_EVENT)):
            settle_event(fmu)
            resume(fmu, work, indicators)
    fail(fmu, Fault.TOO_MANY_STEPS, 0)
