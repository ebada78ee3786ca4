"""Reading a task file, over the files that it `extends`."""

from pathlib import Path
from typing import Any

from fmu_env.catalog import builtin_tasks
from fmu_env.errors import TaskError, suggest
from fmu_env.task.cycles import builtin_cycles
from fmu_env.task.overrides import Tables
from fmu_env.task.rewards.preset_terms import names_presets
from fmu_env.task.schema import TaskFile
from fmu_env.task.tables import read_toml, validate

MAX_CHAIN = 50
FILE_KEYS = (("plant", "fmu"), ("plant", "files"), ("scenario", "cycle"), ("training", "cycle"))


def read_task_file(path: Path) -> TaskFile:
    folders = tuple(dict.fromkeys(each.resolve().parent for each in _chain(path)))
    file = validate(TaskFile, read_task_tables(path), f"{path}: ")
    return file.changed(path=path.resolve(), name=path.stem, folders=folders)


def read_task_tables(path: Path, reward: Any = None) -> Tables:
    """`reward` is the one that the task will have, if that is not its own."""
    chain = _chain(path)
    reward = reward or next((each["reward"] for each in chain.values() if "reward" in each), None)
    tables: Tables = {}
    for source, own in reversed(chain.items()):
        if source != path:
            anchor_files(own, {}, source.resolve().parent)
        tables = _merged(tables, own, ("reward", "conversion"))
        # A built-in task's discounts are tuned for its own reward. Presets are made for the default.
        if source in builtin_tasks().values() and names_presets(reward) > names_presets(tables["reward"]):
            for settings in tables.get("agents", {}).values():
                settings.pop("discount", None)
    return tables


def anchor_files(tables: Tables, original: Tables, folder: Path) -> None:
    """Make the paths that differ from the original's absolute, as seen from a folder."""
    for section, key in FILE_KEYS:
        given = tables[section].get(key) if isinstance(tables.get(section), dict) else None
        if not given or given == original.get(section, {}).get(key):
            continue
        names = given if isinstance(given, list | dict) else [given]
        if key == "files":
            paths = given if isinstance(given, dict) else {str(name): name for name in names}
            tables[section][key] = {name: anchored(each, folder) for name, each in paths.items()}
        elif not isinstance(given, dict):
            moved = [anchored(name, folder) for name in names]
            tables[section][key] = moved if isinstance(given, list) else moved[0]


def anchored(name: Any, folder: Path) -> Any:
    if not isinstance(name, str) or name.lower() in builtin_cycles():
        return name
    path = folder / name.replace("\\", "/")
    return str(path) if path.exists() else name


def _chain(path: Path) -> dict[Path, Tables]:
    """The file, the one that it extends, and so on."""
    chain = {path: read_toml(path)}
    while (name := chain[path].pop("extends", None)) is not None:
        base = builtin_tasks().get(str(name)) or path.parent / str(name).replace("\\", "/")
        if not base.is_file():
            known = [*builtin_tasks(), *(each.name for each in path.parent.glob("*.toml"))]
            hint = suggest(str(name), known) or f" The built-in tasks are {', '.join(builtin_tasks())}."
            raise TaskError(f"{path}: extends: there is no built-in task or file '{name}'.{hint}")
        if any(base.samefile(each) for each in chain):
            raise TaskError(
                f"{path}: extends: this is a circle: {' -> '.join(x.name for x in [*chain, base])}."
            )
        if len(chain) == MAX_CHAIN:
            raise TaskError(f"{path}: extends: a chain may have {MAX_CHAIN} files.")
        path, chain[base] = base, read_toml(base)
    return chain


def _merged(base: Tables, changes: Tables, whole: tuple[str, ...]) -> Tables:
    """Tables gain entries, and each agent's gains settings. Any other entry is replaced."""
    merged = base | changes
    for key in base.keys() & changes.keys() - set(whole):
        if isinstance(base[key], dict) and isinstance(changes[key], dict):
            is_agents = key == "agents"
            merged[key] = _merged(base[key], changes[key], ()) if is_agents else base[key] | changes[key]
    return merged
