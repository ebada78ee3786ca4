"""The two entry points of the core: initialise one instance, and step many."""

import math
from typing import NamedTuple

import numpy as np

from fmu_env.fmi.exchange import BUSY, ENDED, FAILED, RUNNING, Exchange
from fmu_env.fmi.kernel.co_simulation import co_simulate
from fmu_env.fmi.kernel.events import settle_event
from fmu_env.fmi.kernel.instance import (
    Call,
    Fault,
    Instance,
    fail,
    healthy,
    invoke,
    running,
    time_at,
)
from fmu_env.fmi.kernel.model_exchange import integrate, reset_solver, resume
from fmu_env.fmi.kernel.states import copy
from fmu_env.fmi.kernel.values import Transfer, get_values, set_values
from fmu_env.jit import entry_point, inlined

# Single precision, in which FMI 3 may store a parameter.
READ_BACK_TOLERANCE = 2e-7


class Memory(NamedTuple):
    """What a batch keeps to itself. Each array but `pulse` has a row for each instance."""

    instances: np.ndarray
    work: np.ndarray
    indicators: np.ndarray
    held_inputs: np.ndarray
    selected: np.ndarray
    pulse: np.ndarray
    set_inputs: Transfer
    get_outputs: Transfer


@inlined
def _report(fmu: Instance, memory: Memory, exchange: Exchange) -> int:
    """Publish an instance's outputs and status. Returns 1 if it failed."""
    outputs = exchange.outputs[fmu.row]
    get_values(fmu, memory.get_outputs, outputs)
    for column in range(len(outputs)):
        if not math.isfinite(outputs[column]):
            fail(fmu, Fault.NOT_FINITE, column)
    exchange.status[fmu.row] = FAILED if not healthy(fmu) else ENDED if fmu.ended else RUNNING
    return 0 if healthy(fmu) else 1


@entry_point
def initialise(
    memory: Memory,
    exchange: Exchange,
    set_parameters: Transfer,
    get_parameters: Transfer,
    read_back: np.ndarray,
    chosen_row: np.ndarray,
) -> int:
    """Take a new or reset instance to the start of its first step. Returns 1 if it failed."""
    row = chosen_row[0]
    fmu, parameters = memory.instances[row], exchange.parameters[row]
    fmu.tick, fmu.ended, fmu.fault = exchange.ticks[row], False, Fault.NONE.value
    fmu.time = time_at(fmu, 0)

    experiment = (1, fmu.tolerance, fmu.time, 0, 0.0)
    if not fmu.fmi3:
        invoke(fmu, Call.SETUP_EXPERIMENT, experiment)
    set_values(fmu, set_parameters, parameters)
    invoke(fmu, Call.ENTER_INITIALIZATION, experiment)
    set_values(fmu, memory.set_inputs, exchange.inputs[row])
    copy(memory.held_inputs[row], exchange.inputs[row])
    invoke(fmu, Call.EXIT_INITIALIZATION, ())

    get_values(fmu, get_parameters, read_back)
    for column in range(len(parameters)):
        if not abs(read_back[column] - parameters[column]) <= READ_BACK_TOLERANCE * abs(parameters[column]):
            fail(fmu, Fault.PARAMETER_IGNORED, column)

    if fmu.event_mode:
        settle_event(fmu)
    if fmu.model_exchange:
        reset_solver(fmu, memory.work[row])
        resume(fmu, memory.work[row], memory.indicators[row])
        if running(fmu):
            # Also refreshes OpenModelica's outputs after the indicators.
            invoke(fmu, Call.SET_TIME, (fmu.time,))
    return _report(fmu, memory, exchange)


@inlined
def _apply_inputs(fmu: Instance, memory: Memory, inputs: np.ndarray) -> None:
    """An input that jumps is an event."""
    held = memory.held_inputs[fmu.row]
    changed = False
    for column in range(len(inputs)):
        changed |= inputs[column] != held[column]
    if not changed:
        return
    copy(held, inputs)
    if fmu.event_mode:
        invoke(fmu, Call.ENTER_EVENT_MODE, ())
    set_values(fmu, memory.set_inputs, inputs)
    if fmu.event_mode:
        settle_event(fmu)
    if fmu.model_exchange:
        resume(fmu, memory.work[fmu.row], memory.indicators[fmu.row])


@entry_point
def step(memory: Memory, exchange: Exchange) -> int:
    """Advance the selected instances by one tick. Returns how many failed."""
    failures = 0
    for row in range(len(memory.instances)):
        if not memory.selected[row]:
            continue
        fmu = memory.instances[row]
        exchange.status[row] = BUSY
        memory.pulse[0] += 1
        if running(fmu):
            _apply_inputs(fmu, memory, exchange.inputs[row])
        if fmu.model_exchange:
            integrate(fmu, memory.work[row], memory.indicators[row])
        else:
            co_simulate(fmu)
        failed = _report(fmu, memory, exchange)
        memory.pulse[0] += 1
        fmu.tick += 1 - failed
        exchange.ticks[row] = fmu.tick
        failures += failed
    return failures
