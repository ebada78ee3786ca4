"""The tasks and plants that ship with the package. Listing them imports nothing heavy."""

from importlib.resources import files
from pathlib import Path


def builtin_tasks() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("fmu_env.models")), "tasks").glob("*.toml"))}


def builtin_plants() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(str(files("fmu_env.fmus"))).glob("*.fmu"))}
