"""A task with its plant, cycles and files, saved so that it depends on no file outside its folder."""

import copy
import hashlib
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

import tomli_w

from fmu_env.envs.problem import Problem
from fmu_env.errors import RunError
from fmu_env.storage import replacing
from fmu_env.task.cycles import Cycle, builtin_cycles, load_cycle, save_cycle
from fmu_env.task.migrations import TASK_FILE
from fmu_env.user_code import needed_files

PLANT_FOLDER, CYCLE_FOLDER, FILE_FOLDER = "plant", "cycles", "files"
REPORTING = ("plot", "metrics")
"""These tables change nothing that a run learns."""


def code_files(problem: Problem, agent: str) -> dict[str, Path]:
    """The user's Python that a run needs. Installed packages and the main script are not among it."""
    hooks = [hook for each in problem.task(training=True).hooks.values() for hook in each]
    own = needed_files([agent], [*problem.file.folders, Path.cwd()]) if ":" in agent else {}
    return own | needed_files([hook.reference for hook in hooks], problem.file.folders)


def code_digests(files: Mapping[str, Path]) -> dict[str, str]:
    return {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()}


class TaskCopy:
    def __init__(self, problem: Problem) -> None:
        self._plant = problem.plant
        file = problem.task().written
        self._cycles: dict[str, Cycle] = {}
        self._table: dict[str, Any] = file.model_dump(mode="json", exclude_defaults=True)
        self._table["plant"]["fmu"] = f"{PLANT_FOLDER}/{self._plant.path.resolve().name}"
        self._files = {
            each: f"{FILE_FOLDER}/{each.digest[:16]}/{PureWindowsPath(each.name).name}"
            for each in problem.files
        }
        self._table["plant"]["files"] = {each.name: path for each, path in self._files.items()}

        unit = self._table.get("scenario", {}).get("speed_unit")
        for section in (self._table.get("scenario", {}), self._table.get("training", {})):
            for index, name in enumerate(section.get("cycle", [])):
                if name.lower() not in builtin_cycles():
                    section["cycle"][index] = self._keep(load_cycle(name, file.path.parent, unit))

    @property
    def digest(self) -> str:
        """The same for the same task, wherever its files lie and whatever its agents' settings are."""
        digest = hashlib.sha256(tomli_w.dumps(self._essentials()).encode())
        for cycle in self._cycles.values():
            digest.update(b"".join(column.tobytes() for column in (cycle.time, *cycle.columns.values())))
        return digest.hexdigest()

    def changes_since(self, earlier: TaskCopy) -> list[str]:
        """The keys at which the two differ."""
        keys = list(_differences(earlier._essentials(), self._essentials(), ""))
        return keys or ["a cycle's values"] * (self.digest != earlier.digest)

    def _essentials(self) -> dict[str, Any]:
        table = {key: value for key, value in self._table.items() if key not in ("agents", *REPORTING)}
        table = _shortened(table, keep_order=False)
        table["plant"] = {
            key: value for key, value in table["plant"].items() if key != "timeout" and value != {}
        }
        table["plant"]["fmu"] = self._plant.digest
        table.get("scenario", {}).pop("speed_unit", None)
        return table

    def save(self, folder: Path) -> None:
        target = folder / self._table["plant"]["fmu"]
        target.parent.mkdir(exist_ok=True)
        if self._plant.path.is_dir():
            if folder.resolve().is_relative_to(self._plant.path.resolve()):
                raise RunError(f"A run cannot be kept inside its unpacked plant, {self._plant.path}.")
            shutil.copytree(self._plant.path, target)
        else:
            shutil.copyfile(self._plant.path, target)
        for file, name in self._files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(file.content)
        for name, cycle in self._cycles.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            save_cycle(cycle, folder / name)
        self.save_table(folder)

    def save_table(self, folder: Path) -> None:
        with replacing(folder / TASK_FILE) as draft:
            draft.write_text(tomli_w.dumps(_shortened(self._table, keep_order=True)), encoding="utf-8")

    def _keep(self, cycle: Cycle) -> str:
        # Two cycles from different folders may have one name.
        name = f"{CYCLE_FOLDER}/{len(self._cycles) + 1}/{cycle.name}.csv"
        self._cycles[name] = cycle
        return name


def _differences(old: Any, new: Any, key: str) -> Iterator[str]:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        yield from [key] * (old != new)
    elif key and old == new and list(old) != list(new):
        yield f"the order of {key}"
    else:
        for name in old | new:
            yield from _differences(old.get(name), new.get(name), f"{key}.{name}" if key else name)


def _shortened(table: dict[str, Any], keep_order: bool) -> dict[str, Any]:
    """Write `{ expr = "x" }` and `{ value = 1 }` as users do.

    TOML writers put plain values before tables, so the order holds only if none follows a table.
    """
    table = copy.deepcopy(table)
    training = table.get("training", {})
    sections = [table.get(name, {}) for name in ("parameters", "inputs", "observations", "reward", "endings")]
    for section in (*sections, training.get("parameters", {})):
        for name, entry in section.items():
            if entry.keys() in ({"expr"}, {"value"}):
                section[name] = next(iter(entry.values()))
            elif keep_order:
                break
    return table
