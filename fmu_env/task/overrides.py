"""Changing the tables of a task file at dotted paths."""

from typing import Any

FORM_KEYS = {"reward": "preset", "conversion": "kind"}
"""The key for which a plain value of these tables stands."""

type Tables = dict[str, Any]


def find(table: Tables, path: str) -> tuple[Tables, str]:
    """The table that holds a dotted path's end, and its key there. Keys that exist may have dots too."""
    parts = path.split(".")
    prefixes = (".".join(parts[:count]) for count in range(len(parts), 0, -1))
    key = next((prefix for prefix in prefixes if prefix in table), parts[0])
    return (table, key) if key == path else find(opened(table, key), path[len(key) + 1 :])


def opened(table: Tables, key: str) -> Tables:
    """The table at `key`, which is made if there is none."""
    if not isinstance(table.get(key), dict):
        table[key] = {FORM_KEYS[key]: table[key]} if key in FORM_KEYS and key in table else {}
    inner: Tables = table[key]
    return inner


def put(table: Tables, key: str, value: Any, replace: bool = False) -> None:
    """Tables merge key by key, unless the new one names another preset or conversion."""
    if replace or not isinstance(value, dict) or value.keys() & FORM_KEYS.values():
        table[key] = value
        return
    inner = opened(table, key)
    for name, each in value.items():
        # TOML reads an unquoted battery.soc as a table in a table.
        if name not in inner and isinstance(each, dict) and any(old.startswith(f"{name}.") for old in inner):
            put(table, key, {f"{name}.{part}": deeper for part, deeper in each.items()})
        else:
            put(inner, name, each)
