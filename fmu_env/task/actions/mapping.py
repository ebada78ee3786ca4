"""Actions that are no inputs of the plant, and the [inputs] that the controller computes from its actions."""

from collections.abc import Collection, Mapping

from fmu_env.task.draws import typed
from fmu_env.task.expressions.names import pending
from fmu_env.task.expressions.tree import Constant, Node, Source, clip, folded, node, signals, substitute
from fmu_env.task.schema import Action
from fmu_env.variables import Variable


def internal_variable(name: str, action: Action) -> Variable:
    is_switch = bool(action.values) and all(isinstance(each, bool) for each in action.values or ())
    return Variable(name, -1, "Boolean" if is_switch else "Real", "local", "discrete")


def is_mapping(tree: Node, internal: Collection[str]) -> bool:
    """Whether an input uses a present command, or any of an action that the plant does not have."""
    return any(not each.lag or each.name in internal for each in signals([tree], Source.ACTION))


def as_command(tree: Node, variable: Variable) -> Node:
    """As the controller's port gives it."""
    return clip(typed(tree, variable), variable.minimum, variable.maximum)


def first_value(tree: Node, variable: Variable, actions: Mapping[str, Variable]) -> float:
    """From the actions' first values, unless it needs more."""
    starts: dict[Node, Node] = {pending(name): node(each.start) for name, each in actions.items()}
    value = folded(substitute([tree], starts)[0])
    return value.value if isinstance(value, Constant) and abs(value.value) < 1e308 else variable.start
