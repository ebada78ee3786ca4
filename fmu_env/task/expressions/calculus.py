"""Derivatives of expression trees, and their values at given points."""

from collections.abc import Sequence

import numpy as np

from fmu_env.task.expressions.tree import (
    Constant,
    Node,
    Operation,
    Signal,
    apply,
    in_numpy,
    node,
    ordered,
    total,
    where,
)


def values_at(trees: Sequence[Node], leaves: Sequence[Node], points: np.ndarray) -> np.ndarray:
    """`points` has a column for each leaf, and the result has one for each tree."""
    values: dict[Node, np.ndarray] = dict(zip(leaves, points.T, strict=True))
    with np.errstate(all="ignore"):
        for part in ordered(trees):
            if isinstance(part, Constant):
                values[part] = np.full(len(points), part.value)
            elif isinstance(part, Operation):
                function = in_numpy(part)
                values[part] = function(*(values[operand] for operand in part.operands)).astype(float)
    return np.column_stack([values[tree] for tree in trees])


def derivative(tree: Node, by: Signal) -> Node:
    """The partial derivative. Steps and conditions count as flat."""
    slopes: dict[Node, Node] = {by: node(1)}
    for part in ordered([tree]):
        if not (isinstance(part, Operation) and any(operand in slopes for operand in part.operands)):
            continue
        if part.name == "where":
            condition, *branches = part.operands
            slopes[part] = where(condition, *(slopes.get(branch, 0.0) for branch in branches))
        else:
            pairs = zip(_partials(part), part.operands, strict=False)
            slopes[part] = total(slopes[operand] * partial for partial, operand in pairs if operand in slopes)
    return slopes.get(tree, node(0))


def _partials(result: Operation) -> tuple[Node | float, ...]:
    """The derivative of an operation by each of its operands."""
    a, b = result.operands[0], result.operands[-1]
    rules: dict[str, tuple[Node | float, ...]] = {
        "add": (1, 1),
        "subtract": (1, -1),
        "multiply": (b, a),
        "divide": (node(1) / b, 0 - result / b),
        "min": (a <= b, a > b),
        "max": (a >= b, a < b),
        "abs": ((a > 0) - (a < 0),),
        "sqrt": (node(0.5) / result,),
        "power": (b * apply("power", a, b - 1), result * apply("log", a)),
        "exp": (result,),
        "log": (node(1) / a,),
        "sin": (apply("cos", a),),
        "cos": (0 - apply("sin", a),),
        "tanh": (1 - result * result,),
    }
    return rules.get(result.name, ())
