"""The run folder: everything that a training produced, and everything that it needed."""

import io
import json
import logging
import pickle
import shutil
from functools import cached_property
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from fmu_env.cache import Entry
from fmu_env.controllers.registry import agent_type
from fmu_env.envs.batch import experiment
from fmu_env.envs.problem import Problem
from fmu_env.errors import RunError
from fmu_env.export.graphs.graph import Graph
from fmu_env.fmi.plants import stepping_plan
from fmu_env.fmi.probe.stored_plans import keep_with_run
from fmu_env.runs.agent_setup import new_agent
from fmu_env.runs.closed_loop import first_signals
from fmu_env.runs.task_copy import TaskCopy, code_digests, code_files
from fmu_env.storage import replacing
from fmu_env.task.migrations import CODE, FORMAT, RECORD, STEPPING, TASK_FILE
from fmu_env.task.tables import validate

if TYPE_CHECKING:
    from fmu_env.controllers.agent import Agent
    from fmu_env.controllers.policy import Actor, Policy

METRICS, CHECKPOINT, POLICY = "metrics.csv", "checkpoint.pt", "policy.onnx"
CHANGEABLE_SETTINGS = ("device", "tensorboard")


class Start(BaseModel):
    """The run whose networks a training began with."""

    folder: str
    checkpoint_sha256: str


class Record(BaseModel):
    format: int = FORMAT
    version: str
    task: str
    task_sha256: str
    plant_sha256: str
    files_sha256: dict[str, str] = {}
    """Of the files that the plant opens, by the names that it uses."""
    code_sha256: dict[str, str] = {}
    """Of the user's Python files, by their paths under code/."""
    code_folder: str = ""
    """In format 1, where those files are."""
    agent: str
    seed: int
    settings: dict[str, Any]
    steps: int | None
    minutes: float | None
    start_from: Start | None = None
    finished: bool = False

    def text(self) -> str:
        return self.model_dump_json(indent=2) + "\n"


class Run:
    """A trained or calibrated controller on disk, with its own copy of the task, plant and cycles."""

    def __init__(self, folder: str | PathLike[str]) -> None:
        self.folder = Path(folder)
        path = self.folder / RECORD
        if not path.is_file():
            raise RunError(f"{self.folder} is not a run folder: it has no {RECORD}.")
        try:
            stored = json.loads(path.read_text(encoding="utf-8"))
            if stored["format"] > FORMAT:
                raise RunError(f"{self.folder} needs a newer fmu-env: it has the format {stored['format']}.")
            self.record = Record.model_validate(stored)
        except (ValueError, KeyError, TypeError) as error:
            raise RunError(f"{path} is damaged: {error}") from None

    @classmethod
    def create(
        cls, folder: Path, problem: Problem, checkpoint: dict[str, Any] | None = None, **facts: Any
    ) -> Run:
        """The record is written last, so a folder that has one is whole."""
        copy, code = TaskCopy(problem), code_files(problem, facts["agent"])
        copy.save(folder)
        for name, path in code.items():
            (folder / CODE / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / CODE / name)
        plan = stepping_plan(problem.plant, experiment(problem))
        keep_with_run(folder / STEPPING, plan, problem.file.plant.step)
        if checkpoint:
            _write_checkpoint(folder, checkpoint)
        record = Record(
            version=version("fmu-env"),
            task=problem.file.name,
            task_sha256=copy.digest,
            plant_sha256=problem.plant.digest,
            files_sha256={each.name: each.digest for each in problem.files},
            code_sha256=code_digests(code),
            **facts,
        )
        _write_record(folder, record)
        return cls(folder)

    def __fspath__(self) -> str:
        return str(self.folder)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"

    def update(self, **changes: Any) -> None:
        self.record = self.record.model_copy(update=changes)
        _write_record(self.folder, self.record)

    @cached_property
    def problem(self) -> Problem:
        problem = Problem.load(self.folder / TASK_FILE).changed(name=self.record.task)
        if problem.plant.digest != self.record.plant_sha256:
            raise RunError(f"{problem.plant.path} is not the plant that this run was trained on.")
        code = {
            name: path for name in self.record.code_sha256 if (path := self.folder / CODE / name).is_file()
        }
        found = {each.name: each.digest for each in problem.files} | code_digests(code)
        for name, digest in (self.record.files_sha256 | self.record.code_sha256).items():
            if found.get(name) != digest:
                raise RunError(f"The copy of {name} in {self.folder} is not what this run was trained on.")
        return problem

    @property
    def agent_type(self) -> type[Agent]:
        return agent_type(self.record.agent, self.problem.file.folders)

    @property
    def identity(self) -> str:
        """Tells this run from every other, wherever it lies and however far it has come."""
        facts = self.record.model_dump(include={"task_sha256", "code_sha256", "agent", "seed", "start_from"})
        settings = {
            key: value for key, value in self.record.settings.items() if key not in CHANGEABLE_SETTINGS
        }
        return repr((self.folder.resolve().name, facts, settings))

    def new_agent(self) -> Agent:
        kind = self.agent_type
        settings = validate(kind.settings_type, self.record.settings, f"{self.folder / RECORD}: settings.")
        return new_agent(self.problem, self.record.agent, settings)

    def save_checkpoint(self, state: dict[str, Any]) -> None:
        _write_checkpoint(self.folder, state)

    def checkpoint(self) -> dict[str, Any] | None:
        """Only tensors and plain values are read, never code."""
        import torch

        path = self.folder / CHECKPOINT
        try:
            return torch.load(path, map_location="cpu", weights_only=True) if path.exists() else None
        except pickle.UnpicklingError, RuntimeError, EOFError, OSError:
            raise RunError(f"{path} is damaged, or holds more than tensors and plain values.") from None

    def agent(self) -> Agent:
        """The agent as it was at the last checkpoint."""
        agent, state = self._untrained_agent()
        self.restore(agent, state)
        return agent

    def _untrained_agent(self) -> tuple[Agent, dict[str, Any]]:
        """With its state at the last checkpoint."""
        import torch

        if (checkpoint := self.checkpoint()) is None:
            raise RunError(f"{self.folder} has no checkpoint yet. Go on with `fmu-env train --resume`.")
        with torch.random.fork_rng(devices=[]):
            return self.new_agent(), checkpoint["agent"]

    def restore(self, part: Agent | Actor, state: dict[str, Any]) -> None:
        try:
            part.load_state_dict(state)
        except KeyError, RuntimeError, ValueError:
            raise RunError(f"{self.folder / CHECKPOINT} does not fit the run's task and settings.") from None

    def policy(self) -> Policy:
        """The controller in torch. Its `act` takes the observations of `make(run)`."""
        from fmu_env.controllers.policy import Policy

        if not self.agent_type.deployable:
            raise RunError(
                f"{self.folder} is a run of {self.record.agent}, a reference that only evaluates:"
                " it has no policy to export."
            )
        agent, state = self._untrained_agent()
        self.restore(agent.actor, state["actor"])
        return Policy(agent.task, agent.actor).eval()

    def graph(self) -> Graph:
        """The controller as ONNX. An unfinished run gives that of its last checkpoint."""
        path = self.folder / POLICY
        if not self.record.finished:
            logging.getLogger("fmu_env").warning(
                "%s is unfinished: this is its last checkpoint.", self.folder
            )
        if not (self.record.finished and path.exists()):
            self.write_policy()
        try:
            return Graph(path)
        except Exception as error:  # ONNX Runtime's errors have no common base.
            raise RunError(f"{path} is damaged. Delete it to have it written again. {error}") from None

    def write_policy(self, path: Path | None = None) -> None:
        from fmu_env.export.graphs.policy_graph import write_graph

        record = self.record
        origin = {"task": record.task, "agent": record.agent, "seed": str(record.seed)}
        origin |= {"plant": self.problem.plant.path.name, "plant SHA-256": record.plant_sha256}
        write_graph(self.policy(), self._start_values(), origin, path or self.folder / POLICY)

    def _start_values(self) -> dict[str, float]:
        """Kept for the task, since finding them takes a worker of its own."""
        return Entry("starts", TaskCopy(self.problem).digest).get(lambda: first_signals(self.problem))


type RunLike = Run | str | PathLike[str]


def _write_checkpoint(folder: Path, state: dict[str, Any]) -> None:
    import torch

    # Written by torch itself, a full disk would show as an error about positions in a zip file.
    torch.save(state, content := io.BytesIO())
    with replacing(folder / CHECKPOINT) as draft:
        draft.write_bytes(content.getbuffer())


def _write_record(folder: Path, record: Record) -> None:
    with replacing(folder / RECORD) as draft:
        draft.write_text(record.text(), encoding="utf-8")
