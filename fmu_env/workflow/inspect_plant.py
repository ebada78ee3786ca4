"""What an FMU offers, read from its description alone. None of its code runs."""

import re
from os import PathLike
from pathlib import Path
from typing import Any

from fmu_env.envs.problem import find_plant
from fmu_env.fmi.load import archive
from fmu_env.fmi.load.description import Description
from fmu_env.variables import Variable

INTERFACE_NAMES = {"me": "Model Exchange", "cs": "Co-Simulation"}
# Exporters write 1e60, or the largest number of the type, for a bound that the model does not have.
NO_REAL_BOUND, NO_INTEGER_BOUND = 1e20, 2**31 - 1


def read_plant(plant: str | PathLike[str]) -> Description:
    """An FMU file, an unpacked one, or a built-in plant."""
    return Description.read(Path(plant) if Path(plant).exists() else find_plant(str(plant), Path()))


def inspect_plant(plant: str | PathLike[str]) -> dict[str, Any]:
    """The plant's facts and variables, as plain data."""
    description = read_plant(plant)
    model, members = description.model, archive.members(description.path)
    variables = description.variables
    first = {alias: name for name, aliases in description.aliases.items() for alias in aliases}
    return {
        "model": model.modelName,
        "description": model.description,
        "fmi_version": model.fmiVersion,
        "tool": description.tool,
        "interfaces": {
            INTERFACE_NAMES[name]: [flag for flag in dir(offer) if getattr(offer, flag) is True]
            for name, offer in description.interfaces.items()
        },
        "platforms": sorted({match[1] for name in members if (match := re.match("binaries/([^/]+)/", name))}),
        "has_sources": any(name.startswith("sources/") and name.endswith(".c") for name in members),
        "continuous_states": len(description.state_nominals),
        "fixed_step": description.fixed_step,
        "default_step": description.experiment("stepSize"),
        "default_start_time": description.start_time,
        "default_stop_time": description.experiment("stopTime"),
        "variables": [_facts(each) | {"alias_of": first.get(name)} for name, each in variables.items()],
    }


def declared_range(variable: Variable) -> tuple[float | None, float | None]:
    limit = NO_REAL_BOUND if variable.is_real else NO_INTEGER_BOUND
    lowest, highest = (each if abs(each) < limit else None for each in (variable.minimum, variable.maximum))
    return lowest, highest


def one_line(text: str) -> str:
    """An FMU's own text, with nothing in it that a terminal or a TOML comment would act on."""
    if not text.isprintable():
        text = "".join(letter if letter.isprintable() else " " for letter in text)
    return " ".join(text.split())


def _facts(variable: Variable) -> dict[str, Any]:
    lowest, highest = declared_range(variable)
    has_start = (
        variable.is_number and variable.initial != "calculated" and variable.causality != "independent"
    )
    return {
        "name": variable.name,
        "causality": variable.causality,
        "variability": variable.variability,
        "type": variable.type,
        "unit": variable.unit,
        "start": variable.start if has_start and abs(variable.start) < float("inf") else None,
        "min": lowest,
        "max": highest,
        "items": variable.items,
        "settable": variable.is_settable,
        "description": variable.description,
    }
