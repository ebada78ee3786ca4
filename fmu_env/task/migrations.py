"""The copy of a task in a run folder, which keeps the defaults of the format that it was trained with."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from fmu_env.task.actuator import first_command
from fmu_env.task.schema import TaskFile
from fmu_env.variables import Variable

FORMAT = 2
TASK_FILE, RECORD, STEPPING = "task.toml", "run.json", "stepping.json"


def run_format(task: Path) -> int | None:
    """The format of the run that a task file belongs to, if any."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return (
            int(json.loads(task.with_name(RECORD).read_bytes())["format"]) if task.name == TASK_FILE else None
        )
    return None


def with_format_1_defaults(file: TaskFile, variables: Mapping[str, Variable]) -> TaskFile:
    """Held inputs, a start at time 0 and at the FMU's own values, no further files, and plain penalties."""
    actions = dict(file.actions)
    for name, action in file.actions.items():
        variable = variables.get(name)
        if variable and action.start is None and first_command(action, variable) != variable.start:
            actions[name] = action.model_copy(update={"start": variable.start})
    plant = {"start_time": file.plant.start_time or 0.0, "files": {}}
    changes = {
        "plant": file.plant.model_copy(update=plant),
        "inputs": {name: each.model_copy(update={"hold": True}) for name, each in file.inputs.items()},
        "actions": actions,
        "limits": {key: each.model_copy(update={"surcharge": False}) for key, each in file.limits.items()},
    }
    return file.model_copy(update=changes)
