"""Run any controller FMU in Co-Simulation, through FMPy."""

import importlib
import json
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import fmpy
import numpy as np
from fmpy.fmi1 import FMICallException

from fmu_env.compiler import host_platform, platform_name
from fmu_env.errors import FmuEnvError, suggest
from fmu_env.export.archive import ORIGIN_FILE
from fmu_env.export.native_fmu import compile_controller
from fmu_env.export.variables import accessor, is_discrete
from fmu_env.fmi.load.binaries import suits
from fmu_env.variables import TEXT_TYPES
from fmu_env.workers.scratch import Scratch


class ControllerFmu:
    """A controller FMU of either kind, FMI 2 or 3, loaded into this process."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._description = description = controller_description(path)
        if description.coSimulation is None:
            raise FmuEnvError(f"{path} does not offer Co-Simulation.")
        self.is_ours = (description.generationTool or "").startswith("fmu-env")
        self._version = int(description.fmiVersion[0])
        self._variables = {
            variable.name: variable
            for variable in description.modelVariables
            if variable.type not in TEXT_TYPES and not variable.dimensions
        }
        self.inputs = self._having("input")
        self.parameters = self._having("parameter")
        self.outputs = self._having("output", *["local"] * self.is_ours)
        """With the commands that are internal to one of ours."""
        self.units = {name: variable.unit or "" for name, variable in self._variables.items()}
        step = description.defaultExperiment and description.defaultExperiment.stepSize
        self.step: float | None = float(step) if step else None
        self._input_groups, self._output_groups = self._by_type(self.inputs), self._by_type(self.outputs)

        self._scratch = Scratch()
        self._folder = self._scratch.path
        self._fmu: Any = None
        self._started = False
        directory = Path.cwd()
        try:
            self._fmu = self._instantiate()
        except Exception as error:  # FMPy raises nothing more specific.
            os.chdir(directory)  # FMPy stays in the library's folder when it cannot load the library.
            self.close()
            raise FmuEnvError(f"Cannot load the controller {path}: {error}") from error

    @property
    def agent(self) -> str | None:
        """The name of the agent that made the controller, if the FMU says."""
        origin = self._folder / ORIGIN_FILE
        return json.loads(origin.read_bytes()).get("agent") if self.is_ours and origin.is_file() else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if self._fmu is not None:
            # The library stays loaded: pythonfmu's and some exporters' do not survive being unloaded.
            with suppress(FMICallException):
                if self._started:
                    self._fmu.terminate()
            getattr(self._fmu, f"fmi{self._version}FreeInstance")(self._fmu.component)
            self._fmu = None
        resources = self._folder / "resources"
        sys.path[:] = [entry for entry in sys.path if Path(entry) != resources]  # pythonfmu adds it.
        self._scratch.close()

    def start(self, values: Mapping[str, float]) -> None:
        """Initialise afresh at time zero, with these inputs and parameters."""
        known = self.inputs + self.parameters
        for name in values:
            if name not in known:
                raise FmuEnvError(f"{self.path} has no input or parameter '{name}'.{suggest(name, known)}")
        with self._reporting("during initialisation"):
            if self._started:
                self._fmu.reset()
            self._started = True
            if self._version == 2:
                self._fmu.setupExperiment(startTime=0.0)
            self._set_some(values, self.parameters)
            self._fmu.enterInitializationMode()
            self._set_some(values, self.inputs)
            self._fmu.exitInitializationMode()

    def sample(self, inputs: np.ndarray, time: float, step: float) -> np.ndarray:
        """Set the inputs, step from `time`, and return the outputs."""
        outputs = np.empty(len(self.outputs))
        with self._reporting(f"at t = {time:g} s"):
            self._set(self._input_groups, inputs.tolist())
            self._fmu.doStep(time, step)
            for fmi_type, (positions, references) in self._output_groups.items():
                outputs[positions] = getattr(self._fmu, f"get{fmi_type}")(references)
        return outputs

    def _set_some(self, values: Mapping[str, float], among: list[str]) -> None:
        names = [name for name in among if name in values]
        self._set(self._by_type(names), [values[name] for name in names])

    def _set(self, groups: dict[str, tuple[list[int], list[int]]], values: list[float]) -> None:
        for fmi_type, (positions, references) in groups.items():
            chosen = [round(values[index]) if is_discrete(fmi_type) else values[index] for index in positions]
            getattr(self._fmu, f"set{fmi_type}")(references, chosen)

    def _having(self, *causalities: str) -> list[str]:
        return [name for name, variable in self._variables.items() if variable.causality in causalities]

    def _by_type(self, names: list[str]) -> dict[str, tuple[list[int], list[int]]]:
        """For each FMI accessor, the positions in `names` that it serves and their value references."""
        groups: dict[str, tuple[list[int], list[int]]] = {}
        for position, name in enumerate(names):
            variable = self._variables[name]
            positions, references = groups.setdefault(accessor(variable.type, self._version), ([], []))
            positions.append(position)
            references.append(variable.valueReference)
        return groups

    @contextmanager
    def _reporting(self, when: str) -> Iterator[None]:
        try:
            yield
        except (FMICallException, ValueError, OverflowError) as error:
            raise FmuEnvError(f"The controller {self.path} failed {when}: {error}") from error

    def _instantiate(self) -> Any:
        fmpy.extract(self.path, self._folder)
        platform = host_platform()
        name = self._description.coSimulation.modelIdentifier + platform.suffix
        library = self._folder / "binaries" / platform.folder(self._version) / name
        if not (library.is_file() and suits(library, platform)):
            if not self.is_ours:
                raise FmuEnvError(f"it has no binary for {platform_name()}.")
            if not (self._folder / "sources").is_dir():
                return _SlaveWithoutLibrary(self._folder / "resources")
            compile_controller(self._folder / "sources", library)
        logging = self._version == 3  # Without it, an FMI 3 FMU may not say why it warns or fails.
        return fmpy.instantiate_fmu(
            str(self._folder),
            self._description,
            "CoSimulation",
            debug_logging=logging,
            library_path=str(library),
        )


def controller_description(path: Path) -> Any:
    if not path.is_file():
        raise FmuEnvError(f"There is no controller FMU at {path}.")
    try:
        description = fmpy.read_model_description(path, validate=False)
    except Exception as error:
        raise FmuEnvError(f"{path} is not an FMU that can be read: {error}") from error
    if not (description.coSimulation or description.modelExchange) or description.fmiVersion[0] not in "23":
        raise FmuEnvError(f"{path} offers neither Co-Simulation nor Model Exchange in FMI 2 or 3.")
    return description


class _SlaveWithoutLibrary:
    """Our pythonfmu FMU's script behind FMPy's method names, where pythonfmu has no binary (macOS, ARM)."""

    component = None

    def __init__(self, resources: Path) -> None:
        self._resources = resources
        sys.path.insert(0, str(resources))
        self._module = importlib.import_module((resources / "slavemodule.txt").read_text())
        self.reset()

    def reset(self) -> None:
        slave = self._module.Controller(instance_name="controller", resources=self._resources)
        self.getReal, self.getInteger, self.getBoolean = slave.get_real, slave.get_integer, slave.get_boolean
        self.setReal, self.setInteger, self.setBoolean = slave.set_real, slave.set_integer, slave.set_boolean
        self.exitInitializationMode, self.doStep = slave.exit_initialization_mode, slave.do_step

    def _ignore(self, *arguments: object, **options: object) -> None:
        """The script has no use for these calls."""

    setupExperiment = enterInitializationMode = terminate = fmi2FreeInstance = _ignore
