"""The entry points of the core: initialise one instance, and step many."""

import math
from typing import NamedTuple

import numpy as np

from fmu_env.fmi.exchange import BUSY, ENDED, FAILED, RUNNING, Exchange
from fmu_env.fmi.kernel.co_simulation import co_simulate
from fmu_env.fmi.kernel.events import enter_event_mode, settle_event, start_clocks
from fmu_env.fmi.kernel.inputs import move_inputs
from fmu_env.fmi.kernel.instance import (
    Call,
    Fault,
    Instance,
    address,
    fail,
    healthy,
    invoke,
    period,
    running,
    time_at,
)
from fmu_env.fmi.kernel.model_exchange import integrate, reset_solver, resume
from fmu_env.fmi.kernel.states import NOW, copy, place
from fmu_env.fmi.kernel.values import Transfer, get_values, set_values
from fmu_env.jit import entry_point, inlined, merged
from fmu_env.waveform import END

# Single precision, in which FMI 3 may store a parameter.
READ_BACK_TOLERANCE = 2e-7


class Memory(NamedTuple):
    """What a batch keeps to itself. Each array up to `selected` has a row for each instance."""

    instances: np.ndarray
    work: np.ndarray
    indicators: np.ndarray
    held_inputs: np.ndarray
    history: np.ndarray
    """For each tick of the episode, as far as there is room: the tolerance, and then the inputs."""
    history_ticks: np.ndarray
    selected: np.ndarray
    is_held: np.ndarray
    """For each of the plant's inputs, whether it changes only at ticks."""
    pulse: np.ndarray
    set_inputs: Transfer
    get_outputs: Transfer


@inlined
def _report(fmu: Instance, memory: Memory, exchange: Exchange) -> int:
    """Publish an instance's outputs and status. Returns 1 if it failed."""
    outputs = exchange.outputs[fmu.row]
    if fmu.model_exchange and running(fmu) and not fmu.in_event_mode:
        # OpenModelica's outputs are stale after derivatives or indicators, until states are set again.
        place(fmu, fmu.time, address(memory.work[fmu.row, NOW]))
    get_values(fmu, memory.get_outputs, outputs)
    for column in range(len(outputs)):
        if not math.isfinite(outputs[column]):
            fail(fmu, Fault.NOT_FINITE, column)
    exchange.status[fmu.row] = FAILED if not healthy(fmu) else ENDED if fmu.ended else RUNNING
    return 0 if healthy(fmu) else 1


@inlined
def _take_event(fmu: Instance, memory: Memory) -> None:
    settle_event(fmu)
    if fmu.model_exchange:
        resume(fmu, memory.work[fmu.row], memory.indicators[fmu.row])


@inlined
def _remember(fmu: Instance, memory: Memory, inputs: np.ndarray) -> None:
    history, count = memory.history[fmu.row], memory.history_ticks[fmu.row]
    if count < len(history):
        history[count, 0] = fmu.tolerance
        copy(history[count, 1:], inputs)
    memory.history_ticks[fmu.row] = count + 1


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
    fmu.first_tick = 0 if fmu.late_start else fmu.tick
    fmu.time, fmu.next_event, fmu.announced_event = time_at(fmu, 0), math.inf, math.inf
    fmu.moving.piece = memory.history_ticks[row] = 0
    _remember(fmu, memory, exchange.inputs[row])

    experiment = (1, fmu.tolerance, fmu.time, 0, 0.0)
    if not fmu.fmi3:
        invoke(fmu, Call.SETUP_EXPERIMENT, experiment)
    set_values(fmu, set_parameters, parameters)
    invoke(fmu, Call.ENTER_INITIALIZATION, experiment)
    set_values(fmu, memory.set_inputs, exchange.inputs[row])
    copy(memory.held_inputs[row], exchange.inputs[row])
    start_clocks(fmu)
    invoke(fmu, Call.EXIT_INITIALIZATION, ())

    get_values(fmu, get_parameters, read_back)
    for column in range(len(parameters)):
        if not abs(read_back[column] - parameters[column]) <= READ_BACK_TOLERANCE * abs(parameters[column]):
            fail(fmu, Fault.PARAMETER_IGNORED, column)

    reset_solver(fmu, memory.work[row])
    fmu.in_event_mode = fmu.event_waits = fmu.event_mode
    if fmu.event_mode and not fmu.commands_first:
        _take_event(fmu, memory)
    return _report(fmu, memory, exchange)


@inlined
def _hold(memory: Memory, held: np.ndarray, inputs: np.ndarray) -> bool:
    """Take over the tick's held inputs. Returns whether any has changed."""
    changed = False
    for column in range(len(memory.is_held)):
        if memory.is_held[column]:
            changed |= inputs[column] != held[column]
            held[column] = inputs[column]
    return changed


@merged
def _advance(fmu: Instance, memory: Memory, jumps: bool, end: float) -> None:
    """Up to a share of the tick. An input that jumps is an event, and joins one that waits."""
    if running(fmu) and (jumps or fmu.event_waits):
        if fmu.event_mode:
            enter_event_mode(fmu)
        set_values(fmu, memory.set_inputs, memory.held_inputs[fmu.row])
        if fmu.event_mode:
            _take_event(fmu, memory)
    until = time_at(fmu, 0) + end * period(fmu) if end < 1 else time_at(fmu, fmu.substeps)
    event_may_wait = end < 1 or fmu.commands_first
    if fmu.model_exchange:
        integrate(fmu, memory.work[fmu.row], memory.indicators[fmu.row], until, event_may_wait)
    else:
        co_simulate(fmu, until, event_may_wait)


@entry_point
def step(memory: Memory, exchange: Exchange, pieces: np.ndarray) -> int:
    """Advance the selected instances by one tick. Returns how many failed."""
    failures = piece = 0
    for row in range(len(memory.instances)):
        if not memory.selected[row]:
            continue
        fmu = memory.instances[row]
        exchange.status[row], fmu.steps = BUSY, 0
        memory.pulse[0] += 1
        _remember(fmu, memory, exchange.inputs[row])
        jumps, start = _hold(memory, memory.held_inputs[row], exchange.inputs[row]), 0.0
        while start < 1:
            end = 1.0
            if fmu.moving.count:
                fmu.moving.piece, end = address(pieces[piece]), pieces[piece, END]
                piece += 1
                jumps |= move_inputs(fmu, time_at(fmu, 0) + start * period(fmu))
            _advance(fmu, memory, jumps, end)
            if fmu.moving.count:
                move_inputs(fmu, time_at(fmu, 0) + end * period(fmu))
            jumps, start = False, end
        failed = _report(fmu, memory, exchange)
        memory.pulse[0] += 1
        fmu.tick += 1 - failed
        exchange.ticks[row] = fmu.tick
        failures += failed
    return failures


@entry_point
def take_waiting_events(memory: Memory, exchange: Exchange) -> int:
    """Publish the outputs as they are after the events that wait for the next inputs."""
    for fmu in memory.instances:
        if memory.selected[fmu.row] and fmu.event_waits and running(fmu):
            _take_event(fmu, memory)
            if fmu.model_exchange:
                place(fmu, fmu.time, address(memory.work[fmu.row, NOW]))
            get_values(fmu, memory.get_outputs, exchange.outputs[fmu.row])
    return 0
