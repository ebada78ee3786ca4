"""Parsing the expressions of a task file. They look like Python, but only the forms listed here exist."""

import ast
import itertools
import math
import warnings
from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import NamedTuple

from fmu_env.errors import TaskError, suggest
from fmu_env.task.expressions.tree import Constant, Node, any_of, apply, clip, negation, node, total, where

MAX_CHARACTERS = 4_000
MAX_NESTING = 150
MAX_NODES = 20_000


class Past(NamedTuple):
    """How many `prev` and `delta` calls put a name into the past."""

    prevs: int = 0
    deltas: int = 0


class Scope:
    """What the names in an expression mean. This one knows only the names that it is given."""

    def __init__(self, names: Mapping[str, Node], definitions: Mapping[str, str] | None = None) -> None:
        self.names = names
        self.definitions = definitions or {}

    def name(self, name: str, past: Past) -> Node:
        if name not in self.names:
            raise TaskError(f"'{name}' is unknown.{suggest(name, [*self.names, *self.definitions])}")
        if past != Past():
            raise TaskError("prev() and delta() are not available here.")
        return self.names[name]

    def variable(self, name: str, past: Past) -> Node:
        return self.name(name, past)

    def preview(self, name: str, seconds: float, past: Past) -> Node:
        raise TaskError("preview() is not available here.")

    def measured(self, name: str, past: Past) -> Node | None:
        """A sensor's reading. None where there are no sensors, so that the true value serves."""
        return None

    def dwell_left(self, name: str, past: Past) -> Node:
        raise TaskError("dwell_left() is not available here.")

    def random(self) -> Node:
        """A number in [0, 1) that is drawn at each reset."""
        raise TaskError("uniform() is only available for parameters.")


def _power(base: Node, exponent: Node) -> Node:
    is_square = isinstance(exponent, Constant) and exponent.value == 2
    return base * base if is_square else apply("power", base, exponent)


BINARY: dict[type, Callable[[Node, Node], Node]] = {
    ast.Add: Node.__add__,
    ast.Sub: Node.__sub__,
    ast.Mult: Node.__mul__,
    ast.Div: Node.__truediv__,
    ast.FloorDiv: lambda a, b: apply("floor", a / b),
    ast.Mod: lambda a, b: a - apply("floor", a / b) * b,
    ast.Pow: _power,
    ast.Lt: Node.__lt__,
    ast.LtE: Node.__le__,
    ast.Gt: Node.__gt__,
    ast.GtE: Node.__ge__,
    ast.Eq: partial(apply, "equal"),
    ast.NotEq: lambda a, b: negation(apply("equal", a, b)),
}
# The number of arguments and the builder of each function.
FUNCTIONS: dict[str, tuple[int, Callable[..., Node]]] = {
    **{
        name: (1, partial(apply, name))
        for name in ("abs", "sqrt", "exp", "log", "sin", "cos", "tanh", "floor", "round")
    },
    "ceil": (1, lambda x: 0 - apply("floor", 0 - x)),
    "log10": (1, lambda x: apply("log", x) / math.log(10)),
    "tan": (1, lambda x: apply("sin", x) / apply("cos", x)),
    "sign": (1, lambda x: (x > 0) - (x < 0)),
    "clip": (3, clip),
    "where": (3, where),
}
SPECIAL_FORMS = (
    *("min", "max", "prev", "delta", "preview", "var", "der", "interp", "uniform"),
    *("measured", "dwell_left"),
)


def parse(text: str, scope: Scope) -> Node:
    return _Parser(scope).text(text, Past(), 0)


class _Parser:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._nodes = 0
        self._expanding: list[str] = []

    def text(self, text: str, past: Past, depth: int) -> Node:
        if len(text) > MAX_CHARACTERS:
            raise TaskError(f"the expression is longer than {MAX_CHARACTERS:,} characters.")
        try:
            with warnings.catch_warnings(action="ignore"):
                syntax = ast.parse(" ".join(text.strip().splitlines()), mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            reason = getattr(error, "msg", "it cannot be parsed")
            raise TaskError(f"'{text[:80]}' is not an expression: {reason}.") from None
        return self._visit(syntax.body, past, depth)

    def _visit(self, syntax: ast.expr, past: Past, depth: int) -> Node:
        self._nodes += 1
        if depth > MAX_NESTING or self._nodes > MAX_NODES:
            raise TaskError(f"the expression is over {MAX_NESTING} levels deep or {MAX_NODES:,} parts long.")
        visit = partial(self._visit, past=past, depth=depth + 1)
        match syntax:
            case ast.Constant():
                return node(_number(syntax))
            case ast.Name() | ast.Attribute() | ast.Subscript():
                return self._name(_dotted(syntax), past, depth)
            case ast.UnaryOp(ast.USub(), operand):
                return 0 - visit(operand)
            case ast.UnaryOp(ast.UAdd(), operand):
                return visit(operand)
            case ast.UnaryOp(ast.Not(), operand):
                return negation(visit(operand))
            case ast.BinOp(left, operator, right) if type(operator) in BINARY:
                return BINARY[type(operator)](visit(left), visit(right))
            case ast.BinOp(op=ast.BitXor()):
                raise TaskError("write a power as x**2, not x^2.")
            case ast.Compare(left, operators, others) if all(type(each) in BINARY for each in operators):
                pairs = itertools.pairwise(map(visit, [left, *others]))
                tests = (BINARY[type(each)](*pair) for each, pair in zip(operators, pairs, strict=True))
                return reduce(Node.__mul__, tests)
            case ast.BoolOp(ast.Or(), values):
                return any_of(map(visit, values))
            case ast.BoolOp(ast.And(), values):
                return negation(total(negation(visit(value)) for value in values))
            case ast.IfExp(condition, chosen, otherwise):
                return where(visit(condition), visit(chosen), visit(otherwise))
            case ast.Call(ast.Name(function), arguments, []):
                return self._call(function, arguments, past, depth + 1)
        raise _not_allowed(syntax)

    def _name(self, name: str, past: Past, depth: int) -> Node:
        if name not in self._scope.definitions:
            return self._scope.name(name, past)
        if name in self._expanding:
            raise TaskError(f"the definition of '{name}' depends on itself.")
        self._expanding.append(name)
        expanded = self.text(self._scope.definitions[name], past, depth + 1)
        self._expanding.pop()
        return expanded

    def _call(self, function: str, arguments: list[ast.expr], past: Past, depth: int) -> Node:
        visit = partial(self._visit, past=past, depth=depth)
        match function, arguments:
            case "min" | "max", [_, _, *_]:
                return reduce(partial(apply, function), map(visit, arguments))
            case "prev", [argument]:
                return visit(argument, past=past._replace(prevs=past.prevs + 1))
            case "prev", [argument, ast.Constant(int(ticks))] if ticks > 0:
                return visit(argument, past=past._replace(prevs=past.prevs + ticks))
            case "delta", [argument]:
                return visit(argument) - visit(argument, past=past._replace(deltas=past.deltas + 1))
            case "preview", [signal, seconds]:
                return self._scope.preview(_dotted(signal), _number(seconds), past)
            case "var", [ast.Constant(str(name))]:
                return self._scope.variable(name, past)
            case "measured", [sensor]:
                name = _quoted_or_dotted(sensor)
                return self._scope.measured(name, past) or self._name(name, past, depth)
            case "dwell_left", [action]:
                return self._scope.dwell_left(_quoted_or_dotted(action), past)
            case "der", [state]:
                return self._scope.variable(f"der({_dotted(state)})", past)
            case "interp", [argument, ast.List(xs), ast.List(ys)]:
                return _interpolation(visit(argument), [*map(_number, xs)], [*map(visit, ys)])
            case "uniform", [lowest, highest]:
                return visit(lowest) + self._scope.random() * (visit(highest) - visit(lowest))
            case _ if function in FUNCTIONS and len(arguments) == FUNCTIONS[function][0]:
                return FUNCTIONS[function][1](*map(visit, arguments))
        known = [*FUNCTIONS, *SPECIAL_FORMS]
        if function in known:
            raise TaskError(f"{function}() does not take these arguments.")
        raise TaskError(f"there is no function '{function}'.{suggest(function, known)}")


def _interpolation(x: Node, xs: list[float], ys: list[Node]) -> Node:
    if len(xs) != len(ys) or len(xs) < 2 or xs != sorted(set(xs)):
        raise TaskError("interp() takes a value, a list of rising numbers, and a list of the same length.")
    segments = itertools.pairwise(zip(xs, ys, strict=True))
    return ys[0] + total(clip((x - x0) / (x1 - x0), 0, 1) * (y1 - y0) for (x0, y0), (x1, y1) in segments)


def _number(syntax: ast.expr) -> float:
    match syntax:
        case ast.UnaryOp(ast.USub(), ast.Constant() as operand):
            return -_number(operand)
        case ast.Constant(int(value) | float(value)) if abs(value) < 1e308:
            return float(value)
    raise TaskError(f"'{ast.unparse(syntax)[:80]}' is not a finite number.")


def _quoted_or_dotted(syntax: ast.expr) -> str:
    return (
        syntax.value
        if isinstance(syntax, ast.Constant) and isinstance(syntax.value, str)
        else _dotted(syntax)
    )


def _dotted(syntax: ast.expr) -> str:
    """A Modelica-style name, such as `pack.cell[1,2].soc`."""
    parts = []
    while not isinstance(syntax, ast.Name):
        match syntax:
            case ast.Attribute(inner, attribute):
                parts.append(f".{attribute}")
            case ast.Subscript(inner, index):
                indices = index.elts if isinstance(index, ast.Tuple) else [index]
                parts.append(f"[{','.join(f'{_number(each):.0f}' for each in indices)}]")
            case _:
                raise _not_allowed(syntax)
        syntax = inner
    return syntax.id + "".join(reversed(parts))


def _not_allowed(syntax: ast.expr) -> TaskError:
    return TaskError(f"this kind of expression ({type(syntax).__name__}) is not allowed in a task.")
