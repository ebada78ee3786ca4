"""The cases of an evaluation: its task with other values, such as another mass."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fmu_env.envs.problem import Problem
from fmu_env.errors import FmuEnvError
from fmu_env.report.figures import Figures
from fmu_env.task.overrides import find, put
from fmu_env.task.schema import TaskFile
from fmu_env.task.tables import validate

MAX_CASES = 1_000
# With other values in these tables, the plant is stepped as before, and its audit catches what that misses.
SAME_STEPPING = {"parameters", "calibration", "sensors"}


class Case(NamedTuple):
    values: dict[str, Any]
    """By their keys in the task."""
    problem: Problem


def cases(problem: Problem, changes: Mapping[str, Any], sweep: Mapping[str, Sequence[Any]]) -> list[Case]:
    """Every combination of the swept values, each with all `changes`."""
    for key, values in sweep.items():
        if key in changes or isinstance(values, str) or not len(values):
            raise FmuEnvError(f"The sweep of {key} needs a list of values, and no other change of that key.")
    if (count := math.prod(map(len, sweep.values()))) > MAX_CASES:
        raise FmuEnvError(f"The sweep has {count:,} cases, and the limit is {MAX_CASES:,}.")
    combinations = (
        {**changes, **dict(zip(sweep, each, strict=True))} for each in itertools.product(*sweep.values())
    )
    plain = ({key: x.item() if hasattr(x, "item") else x for key, x in each.items()} for each in combinations)
    return [Case(values, _changed(problem, values)) for values in plain]


def _changed(problem: Problem, values: Mapping[str, Any]) -> Problem:
    if not values:
        return problem
    file, touched = problem.file, set()
    tables = file.model_dump(mode="json", exclude_defaults=True)
    for key, value in values.items():
        table, _, name = key.partition(".")
        if table not in TaskFile.known_keys() or not name:
            example = (
                f"calibration.{key}" if key in file.calibration else f"parameters.{key.rpartition('.')[2]}"
            )
            raise FmuEnvError(f"'{key}' is no key of a task. Name its table too, as in {example}.")
        if key == "plant.fmu":
            raise FmuEnvError("Another plant needs another task. Name that with --task.")
        put(
            *find(tables, f"{key}.value" if table == "calibration" and name in file.calibration else key),
            value,
        )
        touched.add(table)
    new = validate(TaskFile, tables, f"{file.path}: ")
    changed = file.changed(**{table: getattr(new, table) for table in touched})
    return Problem(changed, problem.scenario, file if touched <= SAME_STEPPING else None)


def mark_worst(results: Sequence[Figures]) -> None:
    """Of one controller on one cycle: a failed run, else the largest gap or cost, else the least return."""
    keys = ("gap_to_dp_percent", "fuel_corrected_g", "energy_corrected_j", "fuel_g", "energy_j")
    failed = [each for each in results if each["limit_violations"] or each.get("valid") is False]
    among = failed or results
    key = next((key for key in keys if all(each.get(key) is not None for each in among)), None)
    worst = max(among, key=lambda each: each[key] if key else -(each["return"] or 0))
    for each in results:
        each["worst_case"] = each is worst
