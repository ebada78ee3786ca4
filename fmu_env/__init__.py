"""Train a controller on an FMU through Gymnasium, and get it back as an FMU.

Importing this package loads neither torch nor numba. Each function brings what it needs on first use.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

from fmu_env.catalog import builtin_tasks
from fmu_env.errors import FmuEnvError, PlantError, RunError, TaskError

if TYPE_CHECKING:
    from fmu_env.controllers.agent import Agent, Settings
    from fmu_env.controllers.policy import Actor
    from fmu_env.runs.run import Run
    from fmu_env.studies.study import study
    from fmu_env.workflow.cosim import cosim
    from fmu_env.workflow.evaluate import evaluate
    from fmu_env.workflow.export import export_controller
    from fmu_env.workflow.make import make, make_sb3, make_vec
    from fmu_env.workflow.train import train

__all__ = [
    "Actor",
    "Agent",
    "FmuEnvError",
    "PlantError",
    "Run",
    "RunError",
    "Settings",
    "TaskError",
    "cosim",
    "evaluate",
    "export_controller",
    "make",
    "make_sb3",
    "make_vec",
    "study",
    "train",
]

_MODULES = {
    "make": "workflow.make",
    "make_vec": "workflow.make",
    "make_sb3": "workflow.make",
    "train": "workflow.train",
    "evaluate": "workflow.evaluate",
    "export_controller": "workflow.export",
    "cosim": "workflow.cosim",
    "study": "studies.study",
    "Run": "runs.run",
    "Agent": "controllers.agent",
    "Settings": "controllers.agent",
    "Actor": "controllers.policy",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fmu_env' has no attribute '{name}'")
    return getattr(import_module(f"fmu_env.{_MODULES[name]}"), name)


# Unless this is set when it is loaded, ONNX Runtime reports its use to its maker. Workers inherit it.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

for _task in builtin_tasks():
    gymnasium.register(
        f"fmu_env/{_task.title().replace('-', '')}-v0",
        entry_point="fmu_env.envs.env:Env",
        vector_entry_point="fmu_env.envs.vector:VectorEnv",
        kwargs={"task": _task},
    )
