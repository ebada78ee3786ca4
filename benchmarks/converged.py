"""A plant's converged trajectory from FMPy and SciPy alone, as the reference for errors."""

import hashlib
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import fmpy
import numpy as np
from fmpy.fmi2 import FMU2Model
from scipy.integrate import odeint

from fmu_env.cache import cache_folder
from fmu_env.storage import replacing

TOLERANCE = 1e-11


def converged(
    fmu: Path, parameters: Mapping[str, float], inputs: Mapping[str, np.ndarray], outputs: Sequence[str]
) -> np.ndarray:
    """The outputs at the end of each second, for inputs that hold for a second. The result is cached.

    It integrates Model Exchange by LSODA, and suits only a plant whose events all come from its inputs.
    """
    columns = {name: column.tolist() for name, column in inputs.items()}
    key = hashlib.sha256(fmu.read_bytes() + repr((parameters, columns, outputs, TOLERANCE)).encode())
    path = cache_folder("converged") / f"{key.hexdigest()}.npy"
    if not path.exists():
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, replacing(path) as draft:
            np.save(draft, _simulate(fmpy.extract(fmu, folder), parameters, columns, outputs))
    return np.load(path)


def _simulate(
    folder: str, parameters: Mapping[str, float], inputs: Mapping[str, list[float]], outputs: Sequence[str]
) -> list[list[float]]:
    description = fmpy.read_model_description(folder)
    variables = {variable.name: variable for variable in description.modelVariables}
    identifier = description.modelExchange.modelIdentifier
    model = FMU2Model(guid=description.guid, modelIdentifier=identifier, unzipDirectory=folder)
    count = description.numberOfContinuousStates
    states, slopes = np.zeros(count), np.zeros(count)
    at_states, at_slopes = np.ctypeslib.as_ctypes(states), np.ctypeslib.as_ctypes(slopes)

    def write(name: str, value: float) -> None:
        kind = variables[name].type
        getattr(model, f"set{kind}")(
            [variables[name].valueReference], [value if kind == "Real" else int(value)]
        )

    def slope(trial: np.ndarray, time: float) -> np.ndarray:
        states[:] = trial
        model.setContinuousStates(at_states, count)
        model.getDerivatives(at_slopes, count)
        return slopes

    model.instantiate()
    model.setupExperiment()
    for name, value in parameters.items():
        write(name, value)
    model.enterInitializationMode()
    model.exitInitializationMode()
    rows = []
    for second, values in enumerate(zip(*inputs.values(), strict=True)):
        for name, value in zip(inputs, values, strict=True):
            write(name, value)
        while model.newDiscreteStates()[0]:
            pass
        model.enterContinuousTimeMode()
        model.getContinuousStates(at_states, count)
        start, allowed = states.copy(), TOLERANCE * np.maximum(np.abs(states), 1)
        states[:] = odeint(slope, start, [0, 1], rtol=TOLERANCE, atol=allowed, tcrit=[1], mxstep=10**5)[1]
        model.setTime(second + 1)
        model.setContinuousStates(at_states, count)
        rows.append(model.getReal([variables[name].valueReference for name in outputs]))
        model.enterEventMode()
    model.freeInstance()
    return rows
