"""The run folder: everything that a training produced, and everything that it needed."""

import json
import logging
import pickle
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from fmu_env import task
from fmu_env.controllers.registry import agent_type
from fmu_env.envs.episodes import experiment
from fmu_env.envs.problem import Problem
from fmu_env.errors import RunError
from fmu_env.export.graph import Graph
from fmu_env.fmi.plants import stepping_plan
from fmu_env.fmi.verdicts import keep_with_run
from fmu_env.jit import sources_digest
from fmu_env.storage import cache_folder, replacing
from fmu_env.task.migrations import FORMAT, RECORD, STEPPING, TASK_FILE
from fmu_env.task.tables import validate
from fmu_env.workflow.closed_loop import first_signals
from fmu_env.workflow.fitting import new_agent
from fmu_env.workflow.snapshot import Snapshot

if TYPE_CHECKING:
    from fmu_env.controllers.agent import Agent
    from fmu_env.controllers.policy import Actor, Policy

METRICS, CHECKPOINT, POLICY = "metrics.csv", "checkpoint.pt", "policy.onnx"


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
    code_folder: str
    """Where the task's Python functions are. Empty if it has none."""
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
        snapshot = Snapshot(problem)
        snapshot.save(folder)
        plan = stepping_plan(problem.plant, experiment(problem))
        keep_with_run(folder / STEPPING, plan, problem.origin.file.plant.step)
        if checkpoint:
            _write_checkpoint(folder, checkpoint)
        record = Record(
            version=version("fmu-env"),
            task=problem.origin.name,
            task_sha256=snapshot.digest,
            plant_sha256=problem.plant.digest,
            files_sha256={each.name: each.digest for each in problem.files},
            code_folder=str(problem.origin.code_folder) if any(problem.task().hooks.values()) else "",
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
        stored = Problem.load(self.folder / TASK_FILE).origin
        code_folder = Path(self.record.code_folder)
        if not self.record.code_folder or not code_folder.is_dir():
            code_folder = stored.code_folder
        problem = Problem(replace(stored, name=self.record.task, code_folder=code_folder))
        if problem.plant.digest != self.record.plant_sha256:
            raise RunError(f"{problem.plant.path} is not the plant that this run was trained on.")
        for each in problem.files:
            if self.record.files_sha256.get(each.name) != each.digest:
                raise RunError(
                    f"The copy of {each.name} in {self.folder} is not what this run was trained on."
                )
        return problem

    def new_agent(self) -> Agent:
        kind = agent_type(self.record.agent)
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

        if not agent_type(self.record.agent).deployable:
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
        from fmu_env.export.policy_graph import write_graph

        record = self.record
        origin = {"task": record.task, "agent": record.agent, "seed": str(record.seed)}
        origin |= {"plant": self.problem.plant.path.name, "plant SHA-256": record.plant_sha256}
        write_graph(self.policy(), self._start_values(), origin, path or self.folder / POLICY)

    def _start_values(self) -> dict[str, float]:
        """Kept for the task, since finding them takes a worker of its own."""
        code = sources_digest(Path(task.__file__).parent)
        kept = cache_folder("starts") / f"{Snapshot(self.problem).digest[:32]}-{code[:16]}.json"
        if not kept.exists():
            with replacing(kept) as draft:
                draft.write_text(json.dumps(first_signals(self.problem)), encoding="utf-8")
        values: dict[str, float] = json.loads(kept.read_bytes())
        return values


type RunLike = Run | str | PathLike[str]


def _write_checkpoint(folder: Path, state: dict[str, Any]) -> None:
    import torch

    with replacing(folder / CHECKPOINT) as draft, draft.open("wb") as file:
        torch.save(state, file)


def _write_record(folder: Path, record: Record) -> None:
    with replacing(folder / RECORD) as draft:
        draft.write_text(record.text(), encoding="utf-8")
