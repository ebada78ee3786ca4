"""The machine runs a batch one instruction at a time. Rows must not notice each other."""

import numpy as np

from fmu_env.task.cycles.trip import CycleTable
from fmu_env.task.expressions import machine
from fmu_env.task.expressions.assembler import Program, Registers
from fmu_env.task.expressions.tree import apply, slot

X, BEFORE, AFTER = map(slot, ("x", "before", "after"))
TIMES, SPEEDS = np.array([0, 1, 1.5, 2, 7, 8, 9.5, 10]), np.array([3.0, 1, 4, 1, 5, 9, 2, 6])
UNEVEN_CYCLE = CycleTable(np.array([0, len(TIMES)]), TIMES, SPEEDS[None], np.zeros(len(TIMES)))


def test_only_active_rows_change_and_each_stops_at_its_first_unmet_requirement():
    registers = Registers()
    program = Program(registers)
    program.assign({BEFORE: X * X + 1})
    program.require(X >= 0, "negative")
    program.require(X >= -0.5, "very negative")
    program.assign({AFTER: apply("cycle_value", 0, X, 0) + (X * X + 1)})
    program.do("write_input", X, 0)
    code, values = program.code(), registers.for_rows(300)
    random = np.random.default_rng(0)
    x = values[registers.of(X)] = random.uniform(-1, 10, 300)
    active = random.random(300) < np.repeat([0.3, 1, 0.9], 100)
    inputs, nothing = np.zeros((300, 1)), np.zeros((300, 0))
    ports = machine.Ports(nothing, inputs, nothing, np.zeros(300, np.int64), active)

    assert machine.run(code, values, UNEVEN_CYCLE, ports) == (active & (x < 0)).sum() > 0

    finished = active & (x >= 0)
    np.testing.assert_array_equal(values[machine.UNMET], active & ~finished)
    np.testing.assert_array_equal(values[registers.of(BEFORE)], active * (x * x + 1))
    np.testing.assert_allclose(
        values[registers.of(AFTER)], finished * (np.interp(x, TIMES, SPEEDS) + x * x + 1)
    )
    np.testing.assert_array_equal(inputs[:, 0], finished * x)
