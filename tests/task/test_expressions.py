"""Expressions mean the same in Python, in the machine, in torch and in ONNX Runtime."""

import io
import math
import warnings

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import assume, given
from hypothesis import strategies as st

from fmu_env.controllers.trees import Trees
from fmu_env.errors import TaskError
from fmu_env.task.cycles.trip import Trip
from fmu_env.task.expressions import machine
from fmu_env.task.expressions.assembler import Program, Registers
from fmu_env.task.expressions.parsing import Scope, parse
from fmu_env.task.expressions.tree import slot

X, Y = slot("x"), slot("y")
SCOPE = Scope({"x": X, "y": Y, "pack.cell[1,2].soc": X, "der(x)": Y, "odd name": Y})
PYTHON = {
    name: getattr(math, name)
    for name in ["sqrt", "exp", "log", "log10", "sin", "cos", "tan", "tanh", "floor", "ceil"]
} | {
    "sign": lambda x: (x > 0) - (x < 0),
    "clip": lambda x, low, high: min(max(x, low), high),
    "where": lambda condition, a, b: a if condition else b,
    "interp": np.interp,
}
EVERY_FORM = [
    "x + y * 0.1 - 3 / x",
    "-x ** 2 + +y ** 3 + abs(x) ** 1.7",
    "x % 0.7 + y // 0.3 + x % -2",
    "(x < y) + 2 * (x <= y) + 4 * (x > y) + 8 * (x >= y) + 16 * (x == y) + 32 * (x != y)",
    "-1 < x < y",
    "(x > 0 and y > 0) + 2 * (x > 0 or y > 0) + 4 * (not x)",
    "x if y > 0 else 0.1",
    "min(x, y, 0.3) + max(x, y) + clip(x, -0.1, 0.2) + where(x > y, 1, 2) + sign(y)",
    "sqrt(abs(x)) + exp(y) + log(abs(x)) + log10(abs(x))",
    "sin(x) + cos(y) + tan(x) + tanh(y)",
    "floor(x) + 3 * ceil(y) + 9 * round(x)",
    "interp(x, [-1, 0, 2], [5, 1, 2])",
]
POINTS = [(0.5, 0.5), (-1.3, 2.1), (2.5, -0.4), (1e-3, 0.0)]


def in_machine(tree, x, y):
    registers = Registers()
    program = Program(registers)
    program.assign({X: x, Y: y})
    program.assign({slot("result"): tree})
    result = registers.of(slot("result"))
    code, values = program.code(), registers.for_rows(1)
    nothing = np.zeros((1, 0))
    ports = machine.Ports(nothing, nothing, nothing, np.zeros(1, np.int64), np.ones(1, np.bool_))
    machine.run(code, values, Trip([], 1, 1).table(), ports)
    return values[result, 0]


def in_torch(tree, x, y):
    return Trees([tree], [X, Y])(torch.tensor([[x, y]], dtype=torch.float64)).item()


@pytest.mark.parametrize("text", EVERY_FORM)
def test_every_form_is_pythons_in_all_three_runtimes(text):
    tree = parse(text, SCOPE)
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        example = torch.ones(1, 2, dtype=torch.float64)
        torch.onnx.export(Trees([tree], [X, Y]), (example,), graph, input_names=["in"], dynamo=False)
    session = onnxruntime.InferenceSession(graph.getvalue())
    for x, y in POINTS:
        expected = pytest.approx(float(eval(text, PYTHON | {"x": x, "y": y})), rel=1e-12)
        assert in_machine(tree, x, y) == expected
        assert in_torch(tree, x, y) == expected
        assert session.run(None, {"in": np.array([[x, y]])})[0].item() == expected


numbers = st.floats(-50, 50).map(lambda value: round(value, 2))
expressions = st.recursive(
    st.sampled_from(["x", "y"]) | numbers.map(lambda value: f"({value})"),
    lambda inner: (
        st.tuples(inner, st.sampled_from(["+", "-", "*", "/", "<", ">=", "=="]), inner).map(
            lambda parts: "({} {} {})".format(*parts)
        )
        | st.tuples(st.sampled_from(["min", "max"]), inner, inner).map(
            lambda parts: "{}({}, {})".format(*parts)
        )
        | st.tuples(inner, inner, inner).map(lambda parts: "({} if {} else {})".format(*parts))
    ),
    max_leaves=12,
)


@given(expressions, numbers, numbers)
def test_random_expressions_equal_python_bit_for_bit(text, x, y):
    try:
        expected = float(eval(text, {"x": x, "y": y}))
    except ZeroDivisionError:
        assume(False)
    tree = parse(text, SCOPE)
    assert in_machine(tree, x, y) == expected == in_torch(tree, x, y)


def test_names_with_dots_indices_and_odd_characters():
    tree = parse('pack.cell[1, 2].soc + 10 * der(x) + 100 * var("odd name")', SCOPE)
    assert in_machine(tree, 1, 2) == 221


def test_a_value_that_is_not_a_number_survives_min_and_max():
    tree = parse("clip(sqrt(x), 0, 1)", SCOPE)
    assert math.isnan(in_machine(tree, -1, 0))
    assert math.isnan(in_torch(tree, -1, 0))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').system('true')", "not allowed"),
        ("().__class__", "not allowed"),
        ("x.__class__", "unknown"),
        ("[x for x in y]", "not allowed"),
        ("lambda: 1", "not allowed"),
        ("'text'", "not a finite number"),
        ("1e999", "not a finite number"),
        ("9" * 400, "not a finite number"),
        ("open('file')", "no function 'open'"),
        ("sqr(x)", "Did you mean 'sqrt'"),
        ("sqrt(x, y)", "does not take these arguments"),
        ("x ^ 2", r"x\*\*2"),
        ("x +", "not an expression"),
        ("-" * 3000 + "x", "levels deep|not an expression"),
        ("x+" * 3000 + "x", "longer than"),
        ("interp(x, [1, 0], [1, 2])", "rising numbers"),
    ],
)
def test_bad_expressions_are_refused_with_the_cause(text, message):
    with pytest.raises(TaskError, match=message):
        parse(text, SCOPE)


def test_a_tower_of_powers_overflows_at_once():
    assert in_machine(parse("9**9**9**9", SCOPE), 0, 0) == math.inf


def test_definitions_that_explode_or_loop_are_refused():
    doubling = {f"d{level}": f"d{level + 1} + d{level + 1}" for level in range(40)} | {"d40": "x"}
    with pytest.raises(TaskError, match="parts long"):
        parse("d0", Scope(SCOPE.names, doubling))
    with pytest.raises(TaskError, match="depends on itself"):
        parse("a", Scope({}, {"a": "b + 1", "b": "a"}))
