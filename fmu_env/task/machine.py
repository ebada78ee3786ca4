"""A register machine that runs a task's trees for each row of a batch.

It is compiled once for all tasks, so a new task starts without a wait for the compiler.
"""

import math
from typing import NamedTuple

import numpy as np

from fmu_env.jit import compiled, entry_point
from fmu_env.task.trip import CycleTable

OPERATIONS = (
    *("add", "subtract", "multiply", "divide", "less", "less_equal", "equal", "min", "max", "where", "abs"),
    *("floor", "round", "sqrt", "power", "exp", "log", "sin", "cos", "tanh"),
    *("cycle_length", "cycle_value", "cycle_distance"),
    *("copy", "read_output", "read_ended", "write_input", "write_parameter", "require"),
)
(
    (ADD, SUBTRACT, MULTIPLY, DIVIDE, LESS, LESS_EQUAL, EQUAL, MIN, MAX, WHERE, ABS),
    (FLOOR, ROUND, SQRT, POWER, EXP, LOG, SIN, COS, TANH),
    (CYCLE_LENGTH, CYCLE_VALUE, CYCLE_DISTANCE),
    (COPY, READ_OUTPUT, READ_ENDED, WRITE_INPUT, WRITE_PARAMETER, REQUIRE),
) = range(11), range(11, 20), range(20, 23), range(23, 29)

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


@compiled
def _segment(table: CycleTable, cycle: int, time: float) -> int:
    """The sample that starts the segment in which a time lies."""
    low, high = table.starts[cycle], table.starts[cycle + 1] - 1
    while high - low > 1:
        middle = (low + high) // 2
        if table.times[middle] <= time:
            low = middle
        else:
            high = middle
    return low


@compiled
def _interpolate(table: CycleTable, column: int, sample: int, time: float) -> float:
    share = (time - table.times[sample]) / (table.times[sample + 1] - table.times[sample])
    before, after = table.columns[column, sample], table.columns[column, sample + 1]
    return after if share >= 1 else before + share * (after - before)


@entry_point
def run(program: np.ndarray, registers: np.ndarray, table: CycleTable, ports: Ports) -> int:
    """Run a program on the active rows. Returns how many stopped at a requirement."""
    stopped = 0
    for row in range(len(registers)):
        if not ports.active[row]:
            continue
        values = registers[row]
        values[UNMET] = 0
        for instruction in program:
            operation, target = instruction.operation, instruction.target
            a, b, c = values[instruction.a], values[instruction.b], values[instruction.c]
            if operation == ADD:
                result = a + b
            elif operation == SUBTRACT:
                result = a - b
            elif operation == MULTIPLY:
                result = a * b
            elif operation == DIVIDE:
                result = a / b
            elif operation == COPY:
                result = a
            elif operation == LESS:
                result = 1.0 if a < b else 0.0
            elif operation == LESS_EQUAL:
                result = 1.0 if a <= b else 0.0
            elif operation == EQUAL:
                result = 1.0 if a == b else 0.0
            elif operation == MIN:
                result = a if a <= b or math.isnan(a) else b
            elif operation == MAX:
                result = a if a >= b or math.isnan(a) else b
            elif operation == WHERE:
                result = b if a != 0 else c
            elif operation == ABS:
                result = abs(a)
            elif operation == FLOOR:
                result = np.floor(a)
            elif operation == ROUND:
                result = np.rint(a)
            elif operation == SQRT:
                result = np.sqrt(a)
            elif operation == POWER:
                result = np.power(a, b)
            elif operation == EXP:
                result = np.exp(a)
            elif operation == LOG:
                result = np.log(a)
            elif operation == SIN:
                result = np.sin(a)
            elif operation == COS:
                result = np.cos(a)
            elif operation == TANH:
                result = np.tanh(a)
            elif operation == CYCLE_LENGTH:
                result = table.times[table.starts[int(a) + 1] - 1]
            elif operation == CYCLE_VALUE:
                result = _interpolate(table, int(c), _segment(table, int(a), b), b)
            elif operation == CYCLE_DISTANCE:
                sample = _segment(table, int(a), b)
                mean_speed = (table.columns[0, sample] + _interpolate(table, 0, sample, b)) / 2
                result = table.distances[sample] + mean_speed * (b - table.times[sample])
            elif operation == READ_OUTPUT:
                result = ports.outputs[row, int(a)]
            elif operation == READ_ENDED:
                result = 1.0 if ports.ended[row] else 0.0
            elif operation == WRITE_INPUT:
                result = ports.inputs[row, int(b)] = a
            elif operation == WRITE_PARAMETER:
                result = ports.parameters[row, int(b)] = a
            elif a != 0:  # REQUIRE
                result = a
            else:
                values[UNMET] = b
                stopped += 1
                break
            values[target] = result
    return stopped
