"""Finding a task and its plant, by path or by a built-in name."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from fmu_env.catalog import builtin_plants, builtin_tasks
from fmu_env.errors import TaskError, suggest
from fmu_env.fmi.load.description import Description
from fmu_env.fmi.load.plant_files import PlantFile, find_files, read_files
from fmu_env.fmi.setup import DEFAULT_TIMEOUT
from fmu_env.task.cycles import builtin_cycles
from fmu_env.task.migrations import as_stored, with_format_1_defaults
from fmu_env.task.reading import read_task_file
from fmu_env.task.regulator import Regulator
from fmu_env.task.schema import Scenario, TaskFile
from fmu_env.task.tables import validate
from fmu_env.task.task import Task
from fmu_env.variables import Variable

OUTPUT_STATE = "_D_outputAlias_"
"""How OpenModelica renames a state that is also an output."""


@dataclass(frozen=True)
class Problem:
    """A task file with its plant. It is small and can be pickled."""

    file: TaskFile
    scenario: Scenario | None = None
    """Another trip than the file's."""
    probed: TaskFile | None = None
    """Another file than this one, with which the plant is probed."""

    @classmethod
    def load(cls, task: TaskLike) -> Problem:
        if isinstance(task, Problem):
            return task
        path = builtin_tasks().get(task, Path(task)) if isinstance(task, str) else Path(task)
        if path.is_dir() and (path / "task.toml").is_file():
            path = path / "task.toml"
        if not path.is_file():
            known = [*builtin_tasks(), *map(str, path.parent.glob("*.toml"))]
            hint = suggest(str(task), known) or f" The built-in tasks are: {', '.join(builtin_tasks())}."
            raise TaskError(f"There is no task file '{task}'.{hint}")
        if path.suffix.lower() == ".fmu":
            raise TaskError(f"{path} is a plant, not a task. `fmu-env init {path}` writes a task for it.")
        file = as_stored(read_task_file(path))
        return cls(file).as_of_format(file.run_format)

    def as_of_format(self, stored: int | None) -> Problem:
        """The task with the defaults that runs of this format were trained with."""
        return (
            self._with(self.scenario, with_format_1_defaults(self.file, self.variables))
            if stored == 1
            else self
        )

    def changed(self, **tables: Any) -> Problem:
        """The task with other tables, on the same FMU."""
        return self._with(self.scenario, self.file.changed(**tables))

    def with_plant(self, **keys: Any) -> Problem:
        return self.changed(plant=self.file.plant.changed(**keys))

    def __getstate__(self) -> dict[str, Any]:
        return {"file": self.file, "scenario": self.scenario, "probed": self.probed}

    @cached_property
    def plant(self) -> Description:
        try:
            return Description.read(find_plant(self.file.plant.fmu, self.file.path.parent))
        except TaskError as error:
            raise TaskError(f"{self.file.path}: plant.fmu: {error}") from None

    @cached_property
    def variables(self) -> dict[str, Variable]:
        """The plant's variables, with `der(x)` for every name that a state goes by."""
        variables = self.plant.variables
        by_name = {rate.state.removeprefix(OUTPUT_STATE): rate for rate in self.plant.rates}
        by_reference = {rate.state_reference: rate for rate in self.plant.rates}
        aliases = {
            f"der({name})": replace(variables[rate.name], name=f"der({name})")
            for name, each in variables.items()
            if each.is_real and (rate := by_name.get(name) or by_reference.get(each.reference))
        }
        return variables | {name: alias for name, alias in aliases.items() if name not in variables}

    @property
    def timeout(self) -> float:
        return self.file.plant.timeout or DEFAULT_TIMEOUT

    @property
    def start_time(self) -> float:
        given = self.file.plant.start_time
        return self.plant.start_time if given is None else given

    @cached_property
    def files(self) -> tuple[PlantFile, ...]:
        """What the plant opens outside its FMU."""
        file, folder = self.file, self.file.path.parent
        if file.plant.files is not None:
            return read_files(
                {name: folder / path.replace("\\", "/") for name, path in file.plant.files.items()}
            )
        texts = {name: each.text for name, each in self.plant.variables.items() if each.text}
        for name, draw in [
            *file.parameters.items(),
            *(file.training.parameters if file.training else {}).items(),
        ]:
            if name in self.variables and self.variables[name].type == "String":
                texts[name] = str(draw.value)
        return read_files(
            find_files(self.plant.path, texts.values(), [*file.folders, self.plant.path.parent, Path()])
        )

    @property
    def sources(self) -> list[Path]:
        """The task's own file, its FMU and its cycles."""
        file = self.file
        trips = [each.cycle for each in (self.scenario, file.scenario) if each]
        names = [name for trip in (*trips, file.training and file.training.cycle) for name in trip or ()]
        cycles = [file.path.parent / name for name in names]
        return [self.file.path, self.plant.path, *cycles]

    def stepped(self, step: float) -> Problem:
        """The same task at another control period, whose episode is as long as whole steps allow."""
        file = self.file
        if step == file.plant.step:
            return self
        duration = file.plant.duration and max(math.floor(file.plant.duration / step + 1e-6), 1) * step
        return self.with_plant(step=step, duration=duration)

    def on(self, cycle: str | PathLike[str] | None = None, repeat: int | None = None) -> Problem:
        """The same task on another trip. A cycle's path is relative to the working directory."""
        if cycle is None and repeat is None:
            return self
        scenario = self.scenario or self.file.scenario
        if scenario is None:
            raise TaskError(f"{self.file.path} has no [scenario], so a cycle or a repeat has no meaning.")
        given = scenario.model_dump() | ({} if repeat is None else {"repeat": repeat})
        if cycle is not None:
            is_name = str(cycle).lower() in builtin_cycles() or not (
                Path(cycle).exists() or Path(cycle).suffix
            )
            given["cycle"] = str(cycle if is_name else Path(cycle).resolve())
        other, file = self._with(validate(Scenario, given, "")), self.file
        if file.training is None:
            return other
        # What the caller names goes before [training], too.
        dropped = ["cycle", "synthetic"] * (cycle is not None) + ["repeat"] * (repeat is not None)
        return other.changed(training=file.training.changed(**dict.fromkeys(dropped)))

    def each_cycle(self) -> list[Problem]:
        """The task on each of its cycles alone."""
        scenario = self.scenario or self.file.scenario
        if scenario is None:
            return [self]
        return [self._with(scenario.model_copy(update={"cycle": [name]})) for name in scenario.cycle]

    def _with(self, scenario: Scenario | None, file: TaskFile | None = None) -> Problem:
        other = Problem(file or self.file, scenario, self.probed)
        other.__dict__.update(plant=self.plant, variables=self.variables)
        return other

    def task(self, training: bool = False, flat: bool = False) -> Task:
        file = self.file
        if self.scenario:
            # The file's duration belongs to the file's trip.
            own = file.scenario
            same_trip = (
                own and own.repeat == self.scenario.repeat and set(self.scenario.cycle) <= set(own.cycle)
            )
            plant = file.plant if same_trip else file.plant.model_copy(update={"duration": None})
            file = file.changed(scenario=self.scenario, plant=plant)
        task = Task(file, self.variables, training, flat)
        if file.regulation:
            Regulator(task)  # Mistakes in the table show at once, whichever agent is used.
        return task


type TaskLike = str | PathLike[str] | Problem


def find_plant(name: str, folder: Path) -> Path:
    """A file or an unpacked folder relative to `folder`, or else a built-in plant."""
    path = folder / name.replace("\\", "/")
    if path.is_file() or (path / "modelDescription.xml").exists():
        return path
    builtin = builtin_plants()
    if name in builtin:
        return builtin[name]
    nearby = [str(Path(name).with_name(other.name)) for other in path.parent.glob("*.fmu")]
    raise TaskError(f"there is no FMU at {path}.{suggest(name, [*nearby, *builtin])}")
