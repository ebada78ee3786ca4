"""Any controller FMU, with its ports connected to a task's signals and commands of the same names."""

import logging
import math
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from fmu_env.controllers.registry import short_name
from fmu_env.errors import FmuEnvError
from fmu_env.export.model_exchange import IntegratedFmu
from fmu_env.export.runner import ControllerFmu, controller_description
from fmu_env.runs.closed_loop import ClosedLoopController, mismatch
from fmu_env.task.expressions.tree import Node
from fmu_env.task.signals import find_signal
from fmu_env.task.task import Task
from fmu_env.variables import units_differ


class FmuController(ClosedLoopController):
    def __init__(self, path: Path, step: float) -> None:
        is_stepped = controller_description(path).coSimulation
        self._fmu = ControllerFmu(path) if is_stepped else IntegratedFmu(path, step)
        self.name = short_name(self._fmu.agent or "") or path.stem
        self._warn_once = cache(logging.getLogger("fmu_env").warning)

    def close(self) -> None:
        self._fmu.close()

    def connect(self, task: Task) -> Sequence[Node]:
        fmu = self._fmu
        if fmu.step and not math.isclose(fmu.step, task.step) and fmu.is_ours:
            raise FmuEnvError(f"{fmu.path} samples every {fmu.step:g} s, but plant.step is {task.step:g} s.")
        # Another tool's parameter, such as `gain`, is not the plant's of the same name.
        parameters = [name for name in fmu.parameters if fmu.is_ours or name in task.file.calibration]
        found = {name: find_signal(task, name) for name in (*fmu.inputs, *parameters)}
        unknown, given = [name for name in fmu.inputs if not found[name]], self.gives(task)
        has_actions = task.file.actions.keys() <= {*given}
        if unknown or not (has_actions or {each.name for each in task.outputs} <= {*given}):
            raise mismatch(str(fmu.path), fmu.inputs, fmu.outputs, task, unknown)
        for name in (*fmu.inputs, *given):
            channel = task.sensors.channels.get(name)
            variable = channel.variable if channel else task.variables.get(name)
            if variable and units_differ(fmu.units[name], variable.unit):
                text = "%s has '%s' in %s, and the task in %s. Nothing is converted."
                self._warn_once(text, fmu.path.name, name, fmu.units[name], variable.unit)
        signals = {name: signal for name, signal in found.items() if signal}
        self.takes, self._step, self._started = list(signals), task.step, False
        self._given = [fmu.outputs.index(name) for name in given]
        return list(signals.values())

    def gives(self, task: Task) -> list[str]:
        return [each.name for each in task.commands if each.name in self._fmu.outputs]

    def command(self, signals: np.ndarray, time: float) -> np.ndarray:
        if not self._started:
            self._fmu.start(dict(zip(self.takes, signals.tolist(), strict=True)))
            self._started = True
        return self._fmu.sample(signals[: len(self._fmu.inputs)], time, self._step)[self._given]
