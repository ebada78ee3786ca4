"""A register machine that runs a task's trees for each row of a batch.

It is compiled once for all tasks, so a new task starts without a wait for the compiler. A register holds a
value for each row, so that an instruction is decoded once and runs as a vectorised loop.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fmu_env.jit import entry_point, inlined
from fmu_env.task.cycles.trip import CycleTable

OPERATIONS = (
    *("add", "subtract", "multiply", "divide", "less", "less_equal", "equal", "min", "max", "where", "abs"),
    *("floor", "round", "sqrt", "power", "exp", "log", "sin", "cos", "tanh"),
    *("cycle_length", "cycle_value", "cycle_distance", "cycle_slope", "cycle_row", "noise"),
    *("copy", "read_output", "read_ended", "write_input", "write_parameter", "require"),
)
(
    (ADD, SUBTRACT, MULTIPLY, DIVIDE, LESS, LESS_EQUAL, EQUAL, MIN, MAX, WHERE, ABS),
    (FLOOR, ROUND, SQRT, POWER, EXP, LOG, SIN, COS, TANH),
    (CYCLE_LENGTH, CYCLE_VALUE, CYCLE_DISTANCE, CYCLE_SLOPE, CYCLE_ROW, NOISE),
    (COPY, READ_OUTPUT, READ_ENDED, WRITE_INPUT, WRITE_PARAMETER, REQUIRE),
) = range(11), range(11, 20), range(20, 26), range(26, 32)

INSTRUCTION = np.dtype([(name, np.uint32) for name in ("operation", "target", "a", "b", "c")])
UNMET = 0
"""The register that holds the number of the requirement at which a row stopped, or 0."""


class Ports(NamedTuple):
    """The plant's side of the machine. Each array has a row for each environment."""

    parameters: np.ndarray
    inputs: np.ndarray
    outputs: np.ndarray
    ended: np.ndarray
    active: np.ndarray


@inlined
def _segment(table: CycleTable, cycle: int, time: float) -> int:
    """The sample that starts the segment in which a time lies."""
    low, high = table.starts[cycle], table.starts[cycle + 1] - 1
    # Most cycles are sampled evenly, which spares the search.
    share = time / table.times[high]
    guess = low + int(share * (high - low) + 1e-6) if 0 <= share < 1 else low
    if guess < high and table.times[guess] <= time < table.times[guess + 1]:
        return guess
    while high - low > 1:
        middle = (low + high) // 2
        if table.times[middle] <= time:
            low = middle
        else:
            high = middle
    return low


@inlined
def _interpolate(table: CycleTable, column: int, sample: int, time: float) -> float:
    share = (time - table.times[sample]) / (table.times[sample + 1] - table.times[sample])
    before, after = table.columns[column, sample], table.columns[column, sample + 1]
    return after if share >= 1 else before + share * (after - before)


@inlined
def _slope(table: CycleTable, column: int, sample: int) -> float:
    rise = table.columns[column, sample + 1] - table.columns[column, sample]
    return rise / (table.times[sample + 1] - table.times[sample])


@inlined
def _distance(table: CycleTable, cycle: int, time: float) -> float:
    sample = _segment(table, cycle, time)
    mean_speed = (table.columns[0, sample] + _interpolate(table, 0, sample, time)) / 2
    return table.distances[sample] + mean_speed * (time - table.times[sample])


@inlined
def _noise(key: float, tick: float) -> float:
    """A standard normal number for each tick of a key in [0, 1): SplitMix64, then Box and Muller."""
    bits = np.uint64(key * 2.0**53) + np.uint64(tick + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    high, low = float(bits >> np.uint64(32)), float(bits & np.uint64(0xFFFFFFFF))
    return math.sqrt(-2 * math.log((high + 0.5) / 2.0**32)) * math.cos(2 * math.pi * low / 2.0**32)


@inlined
def _either(condition: bool, first: float, second: float) -> float:
    """Both values are loaded beforehand, so a loop needs no branch."""
    return first if condition else second


@inlined
def _access(operation: int, a: float, b: float, c: float, table: CycleTable, ports: Ports, row: int) -> float:
    if operation == CYCLE_LENGTH:
        return table.times[table.starts[int(a) + 1] - 1]
    if operation == CYCLE_VALUE:
        return _interpolate(table, int(c), _segment(table, int(a), b), b)
    if operation == CYCLE_DISTANCE:
        return _distance(table, int(a), b)
    if operation == CYCLE_SLOPE:
        return _slope(table, int(c), _segment(table, int(a), b))
    if operation == CYCLE_ROW:
        return _segment(table, int(a), b)
    if operation == NOISE:
        return _noise(a, b)
    if operation == READ_OUTPUT:
        return ports.outputs[row, int(a)]
    if operation == READ_ENDED:
        return 1.0 if ports.ended[row] else 0.0
    if operation == WRITE_INPUT:
        ports.inputs[row, int(b)] = a
    else:
        ports.parameters[row, int(b)] = a
    return a


@inlined
def _execute(
    program: np.ndarray, registers: np.ndarray, table: CycleTable, ports: Ports, rows: Iterable[Any]
) -> None:
    """A row that has stopped goes on calculating, but looks nothing up and stores nothing."""
    unmet = registers[UNMET]
    for row in rows:
        unmet[row] = 0
    for instruction in program:
        operation, out = instruction.operation, registers[instruction.target]
        a, b, c = registers[instruction.a], registers[instruction.b], registers[instruction.c]
        if operation == ADD:
            for row in rows:
                out[row] = a[row] + b[row]
        elif operation == SUBTRACT:
            for row in rows:
                out[row] = a[row] - b[row]
        elif operation == MULTIPLY:
            for row in rows:
                out[row] = a[row] * b[row]
        elif operation == DIVIDE:
            for row in rows:
                out[row] = a[row] / b[row]
        elif operation == LESS:
            for row in rows:
                out[row] = a[row] < b[row]
        elif operation == LESS_EQUAL:
            for row in rows:
                out[row] = a[row] <= b[row]
        elif operation == EQUAL:
            for row in rows:
                out[row] = a[row] == b[row]
        elif operation == MIN:
            for row in rows:
                out[row] = _either((a[row] <= b[row]) | math.isnan(a[row]), a[row], b[row])
        elif operation == MAX:
            for row in rows:
                out[row] = _either((a[row] >= b[row]) | math.isnan(a[row]), a[row], b[row])
        elif operation == WHERE:
            for row in rows:
                out[row] = _either(a[row] != 0, b[row], c[row])
        elif operation == ABS:
            for row in rows:
                out[row] = abs(a[row])
        elif operation == FLOOR:
            for row in rows:
                out[row] = np.floor(a[row])
        elif operation == ROUND:
            for row in rows:
                out[row] = np.rint(a[row])
        elif operation == SQRT:
            for row in rows:
                out[row] = np.sqrt(a[row])
        elif operation == POWER:
            for row in rows:
                out[row] = np.power(a[row], b[row])
        elif operation == EXP:
            for row in rows:
                out[row] = np.exp(a[row])
        elif operation == LOG:
            for row in rows:
                out[row] = np.log(a[row])
        elif operation == SIN:
            for row in rows:
                out[row] = np.sin(a[row])
        elif operation == COS:
            for row in rows:
                out[row] = np.cos(a[row])
        elif operation == TANH:
            for row in rows:
                out[row] = np.tanh(a[row])
        elif operation == COPY:
            for row in rows:
                out[row] = _either(unmet[row] == 0, a[row], out[row])
        elif operation == REQUIRE:
            for row in rows:
                unmet[row] = _either((unmet[row] == 0) & (a[row] == 0), b[row], unmet[row])
        else:
            for row in rows:
                if unmet[row] == 0:
                    out[row] = _access(operation, a[row], b[row], c[row], table, ports, row)


@entry_point
def run(program: np.ndarray, registers: np.ndarray, table: CycleTable, ports: Ports) -> int:
    """Run a program on the active rows. Returns how many stopped at a requirement."""
    size, first, stopped = len(ports.active), 0, 0
    while first < size:
        end = first
        while end < size and ports.active[end]:
            end += 1
        # Unsigned, an index needs no test for being negative. A lone row gets code without loops.
        if end == first + 1:
            _execute(program, registers, table, ports, (np.uintp(first),))
        elif end > first:
            _execute(program, registers, table, ports, range(np.uintp(first), np.uintp(end)))
        for row in range(first, end):
            stopped += registers[UNMET, row] != 0
        first = end + 1
    return stopped
