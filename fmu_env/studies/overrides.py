"""Applying a study's overrides to the tables of a task file."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

from fmu_env.errors import TaskError, suggest
from fmu_env.studies.schema import FORM_KEYS, Choice
from fmu_env.task.tables import Names, Table, validate

type Tables = dict[str, Any]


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
            holder, key = _find(table, path)
            _put(holder, key, value, choice.replaces)
    if not isinstance(weights := table.pop("weights", {}), dict):
        raise TaskError("weights: give a table of names and values.")
    for name, value in _flattened(weights):
        _weigh(table, name, value)
    return table


def _find(table: Tables, path: str) -> tuple[Tables, str]:
    """The table that holds a dotted path's end, and its key there. Keys that exist may have dots too."""
    parts = path.split(".")
    prefixes = (".".join(parts[:count]) for count in range(len(parts), 0, -1))
    key = next((prefix for prefix in prefixes if prefix in table), parts[0])
    return (table, key) if key == path else _find(_opened(table, key), path[len(key) + 1 :])


def _opened(table: Tables, key: str) -> Tables:
    """The table at `key`, which is made if there is none."""
    if not isinstance(table.get(key), dict):
        table[key] = {FORM_KEYS[key]: table[key]} if key in FORM_KEYS and key in table else {}
    opened: Tables = table[key]
    return opened


def _put(table: Tables, key: str, value: Any, replace: bool = False) -> None:
    """Tables merge key by key, unless the new one names another preset or conversion."""
    if replace or not isinstance(value, dict) or value.keys() & FORM_KEYS.values():
        table[key] = value
        return
    inner = _opened(table, key)
    for name, each in value.items():
        # TOML reads an unquoted battery.soc as a table in a table.
        if name not in inner and isinstance(each, dict) and any(old.startswith(f"{name}.") for old in inner):
            _put(table, key, {f"{name}.{part}": deeper for part, deeper in each.items()})
        else:
            _put(inner, name, each)


def _remove(table: Tables, path: str) -> None:
    holder, key = _find(table, path)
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
    reward = _opened(table, "reward")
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
