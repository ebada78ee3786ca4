"""The copy of a task in a run folder, which keeps the defaults of the format that it was trained with."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from fmu_env.task.actions.actuator import first_command
from fmu_env.task.schema import TaskFile
from fmu_env.variables import Variable

FORMAT = 2
TASK_FILE, RECORD, STEPPING, CODE = "task.toml", "run.json", "stepping.json", "code"


def as_stored(file: TaskFile) -> TaskFile:
    """If the file lies in a run: with the run's format and modules."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        if file.path.name == TASK_FILE:
            record = json.loads(file.path.with_name(RECORD).read_bytes())
            # Format 1 only points at the folder of the task's modules.
            code = Path(record["code_folder"]) if record.get("code_folder") else file.path.with_name(CODE)
            return file.changed(run_format=int(record["format"]), folders=(code, *file.folders))
    return file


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
