"""Applying a study's overrides to the tables of a task file."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

from fmu_env.errors import TaskError, suggest
from fmu_env.studies.schema import Choice
from fmu_env.task.overrides import Tables, find, opened, put
from fmu_env.task.tables import Names, Table, validate


class _Removal(Table):
    remove: Names


def overridden(table: Tables, choices: Sequence[Choice]) -> Tables:
    """In the order of the choices, but weights last, when the reward is known."""
    table = copy.deepcopy(table)
    for choice in choices:
        override = copy.deepcopy(dict(choice.override))
        if "remove" in override:
            for path in validate(_Removal, {"remove": override.pop("remove")}, "").remove:
                _remove(table, path)
        for path, value in override.items():
            holder, key = find(table, path)
            put(holder, key, value, choice.replaces)
    if not isinstance(weights := table.pop("weights", {}), dict):
        raise TaskError("weights: give a table of names and values.")
    for name, value in _flattened(weights):
        _weigh(table, name, value)
    return table


def _remove(table: Tables, path: str) -> None:
    holder, key = find(table, path)
    if key not in holder:
        raise TaskError(f"remove: the task has no '{path}'.{suggest(key, holder)}")
    del holder[key]


def _flattened(table: Tables, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from (
            _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]
        )


def _weigh(table: Tables, name: str, value: Any) -> None:
    """Sets a weight of the reward's preset or of a term's, as `term.weight`, or scales a term."""
    reward = opened(table, "reward")
    if "preset" in reward:
        reward[name] = value
        return
    term, _, weight = (name, "", "") if name in reward else name.partition(".")
    match reward.get(term):
        case {"preset": _}:
            reward[term][weight or "weight"] = value
        case str() | int() | float() as expression if not weight:
            reward[term] = f"({value}) * ({expression})"
        case {"expr": expression} if not weight:
            reward[term]["expr"] = f"({value}) * ({expression})"
        case _:
            hint = suggest(name, reward) or f" Its terms are {', '.join(reward)}."
            raise TaskError(f"weights.{name}: the reward has no such term or weight.{hint}")
