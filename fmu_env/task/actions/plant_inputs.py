"""The plant's inputs that a task drives: directly, or mapped from actions that the plant does not have."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

from fmu_env.errors import TaskError, suggest
from fmu_env.task.actions.actuator import first_command
from fmu_env.task.expressions.names import Moment, Vocabulary, pending
from fmu_env.task.expressions.parsing import parse
from fmu_env.task.expressions.tree import Constant, Node, Source, folded, node, signals, substitute
from fmu_env.task.schema import Action, TaskFile
from fmu_env.variables import Variable


def internal_variable(name: str, action: Action) -> Variable:
    is_switch = bool(action.values) and all(isinstance(each, bool) for each in action.values or ())
    return Variable(name, -1, "Boolean" if is_switch else "Real", "local", "discrete")


def as_driven(file: TaskFile, variables: Mapping[str, Variable]) -> Mapping[str, Variable]:
    """An action's first value replaces the FMU's, in the plant's initialisation and in the policy."""
    changed = {}
    for name, action in file.actions.items():
        with file.at(f"actions.{name}.start"):
            changed[name] = replace(variables[name], start=first_command(action, variables[name]))
    if any(variables[name].is_tunable for name in (*file.actions, *file.inputs) if name in variables):
        derived = (each for each in variables.values() if each.causality == "calculatedParameter")
        changed |= {x.name: replace(x, variability="discrete") for x in derived if x.variability == "tunable"}
    changed = {name: variable for name, variable in changed.items() if variable != variables[name]}
    return {**variables, **changed} if changed else variables


def plant_input(vocabulary: Vocabulary, name: str, parameters: Collection[str]) -> Variable:
    variable = vocabulary.find(name)
    if name in parameters and variable.is_tunable:
        raise TaskError(f"'{name}' is set under [parameters] too. Give an action's first value as `start`.")
    if variable.causality == "parameter" and not variable.is_tunable:
        raise TaskError(
            f"the parameter '{name}' is {variable.variability}, so it cannot change during an episode."
            " Set it under [parameters], or export it as a tunable parameter or an input."
        )
    if not (variable.causality == "input" or variable.is_tunable) or not variable.is_number:
        inputs = [
            n for n, each in vocabulary.variables.items() if each.causality == "input" and each.is_number
        ]
        raise TaskError(
            f"'{name}' is not a numeric input. The plant's are: {', '.join(inputs[:20]) or 'none'}."
        )
    return variable


def mapped_inputs(vocabulary: Vocabulary, internal: Collection[str]) -> list[str]:
    """Those that use a present command, or any command of an internal action."""
    file, variables, commands = vocabulary.file, vocabulary.variables, {}
    for name, each in file.inputs.items():
        if not (name in variables and each.expr in variables[name].items):
            with file.at(f"inputs.{name}"):
                commands[name] = signals([parse(each.expr, vocabulary.scope(Moment.OUTCOME))], Source.ACTION)
    for name in internal:
        if not any(each.name == name for used in commands.values() for each in used):
            hint = (
                suggest(name, variables.keys() - internal)
                or " An action of your own must be used under [inputs]."
            )
            raise TaskError(f"{file.path}: actions.{name}: the plant has no variable '{name}'.{hint}")
    return [name for name, used in commands.items() if any(not x.lag or x.name in internal for x in used)]


def with_first_values(
    variables: Mapping[str, Variable], actions: Collection[str], mapped: Mapping[str, Node]
) -> Mapping[str, Variable]:
    """A mapped input starts from the actions' first values, unless it needs more."""
    starts: dict[Node, Node] = {pending(name): node(variables[name].start) for name in actions}
    values = zip(mapped, map(folded, substitute([*mapped.values()], starts)), strict=True)
    started = {
        name: replace(variables[name], start=each.value)
        for name, each in values
        if isinstance(each, Constant) and math.isfinite(each.value)
    }
    return {**variables, **started} if started else variables
