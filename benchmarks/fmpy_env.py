"""The peer of every benchmark: a lean Gymnasium environment written by hand on FMPy's co-simulation."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import fmpy
import gymnasium
import numpy as np
from fmpy.fmi2 import FMU2Slave


class FmpyEnv(gymnasium.Env[np.ndarray, np.ndarray]):
    """The FMU is unpacked and instantiated once, and each step makes the fewest calls that it can.

    `inputs(action, tick)` gives the values of the real, the Boolean and then the integer inputs, and
    `reward(outputs)` the reward. The observation is the outputs.
    """

    def __init__(
        self,
        fmu: Path,
        *,
        step: float,
        ticks: int,
        action_size: int,
        real_inputs: Sequence[str],
        boolean_inputs: Sequence[str] = (),
        integer_inputs: Sequence[str] = (),
        outputs: Sequence[str],
        inputs: Callable[[np.ndarray, int], list[float]] = lambda action, tick: action.tolist(),
        reward: Callable[[list[float]], float],
    ) -> None:
        description = fmpy.read_model_description(fmu)
        references = {variable.name: variable.valueReference for variable in description.modelVariables}
        self._reals, self._booleans, self._integers, self._outputs = (
            [references[name] for name in names]
            for names in (real_inputs, boolean_inputs, integer_inputs, outputs)
        )
        self._references = references
        self.parameters: dict[str, float] = {}
        self._step, self._ticks, self._inputs, self._reward = step, ticks, inputs, reward
        self._folder = fmpy.extract(fmu)
        identifier = description.coSimulation.modelIdentifier
        self._fmu = FMU2Slave(guid=description.guid, modelIdentifier=identifier, unzipDirectory=self._folder)
        self._fmu.instantiate()
        self.action_space = gymnasium.spaces.Box(-1.0, 1.0, (action_size,), np.float32)
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (len(outputs),), np.float32)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._fmu.reset()
        self._fmu.setupExperiment(startTime=0.0)
        if self.parameters:
            self._fmu.setReal(
                [self._references[name] for name in self.parameters], [*self.parameters.values()]
            )
        self._fmu.enterInitializationMode()
        self._fmu.exitInitializationMode()
        self._tick = 0
        self.outputs = self._fmu.getReal(self._outputs)
        return np.array(self.outputs, np.float32), {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        values = self._inputs(action, self._tick)
        if self._integers:
            self._fmu.setInteger(self._integers, values[-len(self._integers) :])
            values = values[: -len(self._integers)]
        if self._booleans:
            self._fmu.setBoolean(self._booleans, values[len(self._reals) :])
            values = values[: len(self._reals)]
        self._fmu.setReal(self._reals, values)
        self._fmu.doStep(self._tick * self._step, self._step)
        self._tick += 1
        self.outputs = outputs = self._fmu.getReal(self._outputs)
        return np.array(outputs, np.float32), self._reward(outputs), False, self._tick >= self._ticks, {}

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


@contextmanager
def without_chatter() -> Iterator[None]:
    """Drop standard output, where OpenModelica's CVODE prints its settings at each reset."""
    sys.stdout.flush()
    with os.fdopen(os.dup(1), "wb") as kept, Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(kept.fileno(), 1)
