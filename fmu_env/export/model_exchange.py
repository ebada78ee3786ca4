"""A controller FMU that offers only Model Exchange, integrated as a plant is."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from fmu_env.errors import FmuEnvError
from fmu_env.fmi.failure import Failure
from fmu_env.fmi.load.description import Description
from fmu_env.fmi.plants import Plants
from fmu_env.fmi.probe.search import Experiment
from fmu_env.fmi.setup import Choices, SteppingPlan, Wiring


class IntegratedFmu:
    """Used like `ControllerFmu`. Its inputs hold over each step."""

    is_ours, agent, step = False, None, None

    def __init__(self, path: Path, step: float) -> None:
        self.path, self._step, self._description = path, step, Description.read(path)
        variables = [each for each in self._description.variables.values() if each.is_number]
        self.inputs, self.parameters, self.outputs = (
            [each.name for each in variables if each.causality == causality]
            for causality in ("input", "parameter", "output")
        )
        self.units = {each.name: each.unit for each in variables}
        self._plants: Plants | None = None

    def close(self) -> None:
        if self._plants:
            self._plants.close()

    def start(self, values: Mapping[str, float]) -> None:
        """Each start names the same values."""
        parameters = [name for name in self.parameters if name in values]
        if not self._plants:
            variables = self._description.variables
            groups = [tuple(variables[x] for x in each) for each in (parameters, self.inputs, self.outputs)]
            wiring = Wiring(self._step, groups[0], groups[1], groups[2])
            unprobed = Experiment(wiring, Choices(), [], lambda index: [], len)
            self._plants = Plants(self._description, wiring, unprobed, 1, 1, SteppingPlan("me"))
        exchange = self._plants.exchange
        exchange.active[0], exchange.ticks[0] = True, 0
        exchange.parameters[0] = [values[name] for name in parameters]
        exchange.inputs[0] = [values[name] for name in self.inputs]
        self._check(self._plants.reset())

    def sample(self, inputs: np.ndarray, time: float, step: float) -> np.ndarray:
        assert self._plants
        self._plants.exchange.inputs[0] = inputs
        self._check(self._plants.step())
        return self._plants.exchange.outputs[0].copy()

    def _check(self, failures: dict[int, Failure]) -> None:
        if failures:
            raise FmuEnvError(f"The controller {self.path} failed. {failures[0]}")
