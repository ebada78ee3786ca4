"""Values that are fixed, or drawn from the seed at each reset."""

import math

from fmu_env.errors import TaskError, suggest
from fmu_env.task.expressions.parsing import Scope, parse
from fmu_env.task.expressions.tree import Node, apply, node, select, truth
from fmu_env.task.schema import Draw
from fmu_env.variables import Variable


def drawn(draw: Draw, scope: Scope, variable: Variable) -> Node:
    """The tree of a draw for a variable, whose declared range it must respect."""
    if draw.uniform:
        lowest, highest = (literal(bound, variable) for bound in draw.uniform)
        if variable.is_real:
            return lowest + scope.random() * (highest - lowest)
        return lowest + apply("floor", scope.random() * (highest - lowest + 1))
    if draw.normal:
        # The Box-Muller transform, cut to the variable's range.
        radius = apply("sqrt", -2 * apply("log", 1 - scope.random()))
        value = draw.normal[0] + draw.normal[1] * radius * apply("cos", 2 * math.pi * scope.random())
        return typed(apply("min", apply("max", value, variable.minimum), variable.maximum), variable)
    if draw.choice:
        return select(scope.random() * len(draw.choice), [literal(each, variable) for each in draw.choice])
    if isinstance(draw.value, str) and not variable.items:
        return typed(parse(draw.value, scope), variable)
    if draw.value is None or isinstance(draw.value, list):
        raise TaskError(f"'{variable.name}' takes one value, not a list.")
    return node(literal(draw.value, variable))


def literal(value: bool | float | str, variable: Variable) -> float:
    """A value as the task file gives it: a number, true or false, or an enumeration's item."""
    if isinstance(value, str):
        if value not in variable.items:
            raise TaskError(f"'{value}' is not a value of '{variable.name}'.{suggest(value, variable.items)}")
        return float(variable.items[value])
    if not variable.minimum <= value <= variable.maximum:
        declared = f"{variable.minimum:g} to {variable.maximum:g}"
        raise TaskError(f"{value:g} is outside the range of '{variable.name}', {declared}.")
    if (not variable.is_real and value % 1) or (variable.items and value not in variable.items.values()):
        raise TaskError(f"{value:g} is not a value of '{variable.name}', whose type is {variable.type}.")
    return float(value)


def typed(value: Node, variable: Variable) -> Node:
    """The value that a variable of this type would hold."""
    if variable.is_real:
        return value
    return truth(value) if variable.type == "Boolean" else apply("round", value)
