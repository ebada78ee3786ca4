"""Training an agent into a run folder, so that a stop at any moment loses little."""

import copy
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from fmu_env.catalog import builtin_tasks
from fmu_env.controllers.agent import Agent
from fmu_env.controllers.policy import Policy
from fmu_env.controllers.registry import (
    AGENTS,
    DEFAULT_AGENT,
    agent_name,
    agent_type,
    default_agent,
    short_name,
)
from fmu_env.controllers.torch_state import own_torch_state
from fmu_env.envs.batch import most_envs
from fmu_env.envs.problem import Problem, TaskLike
from fmu_env.envs.vector import VectorEnv
from fmu_env.errors import PlantError, RunError, TaskError
from fmu_env.export.graphs.policy_graph import traced
from fmu_env.fmi.pool import workers_on
from fmu_env.fmi.spread import Spread
from fmu_env.runs.agent_setup import agent_settings, fitted, new_agent
from fmu_env.runs.folders import claimed, latest_run, unused_folder
from fmu_env.runs.metrics import Row, require_tensorboard, tensorboard_log, write_metrics
from fmu_env.runs.resume import reopen
from fmu_env.runs.run import METRICS, RECORD, Run, RunLike
from fmu_env.runs.start import start_of, take_over
from fmu_env.workers.ray_connection import connected
from fmu_env.workflow.audit_schedule import AuditSchedule
from fmu_env.workflow.progress import progress_bar

CHECKPOINT_SECONDS = 10.0
MAX_SEED = 2**32 - 1


def train(
    task: TaskLike,
    agent: str | type[Agent] | None = None,
    *,
    seed: int | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    out: str | PathLike[str] | None = None,
    resume: bool = False,
    settings: Mapping[str, Any] | None = None,
    start_from: RunLike | None = None,
    ray: str | None = None,
    progress: bool = True,
) -> Run:
    """Train or calibrate a controller, and return its run.

    Args:
        agent: by default "ppo", or "sdp" for a hybrid. Your own is a class, or "package.module:Class".
        seed: 0 unless given. The same seed and steps give the same run.
        steps, minutes: the budget, whichever is spent first. With neither, the agent's own steps.
        out: the run folder. By default a new one under ./runs.
        resume: go on with the run in `out`, or start it if there is none. A new budget is the total.
        settings: the agent's settings, over those of the task's [agents] table.
        start_from: a run of the same agent, whose networks this one begins with.
        ray: the address of a Ray cluster, over which the plant's instances are spread.
    """
    options: dict[str, Any] = {"seed": seed, "steps": steps, "minutes": minutes, "out": out, "resume": resume}
    with (
        nullcontext() if ray is None else connected(ray) as cluster,
        opened_run(
            task, agent_name(agent) if agent else None, settings=settings, start_from=start_from, **options
        ) as run,
    ):
        if not run.record.finished:
            _Training(run).finish(progress, Spread(cluster, run.problem.plant.path) if cluster else None)
    return run


@contextmanager
def opened_run(
    task: TaskLike,
    agent: str | None,
    *,
    seed: int | None,
    steps: int | None,
    minutes: float | None,
    out: str | PathLike[str] | None,
    resume: bool,
    settings: Mapping[str, Any] | None,
    start_from: RunLike | None,
) -> Iterator[Run]:
    """Begin or reopen the run that `train` would finish, and hold its folder."""
    if (steps is not None and steps < 1) or (minutes is not None and not minutes > 0):
        raise RunError("The steps and minutes of a training must be more than zero.")
    if not 0 <= (seed or 0) <= MAX_SEED:
        raise RunError(f"The seed must be from 0 to {MAX_SEED}.")
    problem = Problem.load(task)
    chosen = agent or default_agent(problem.file)
    stem = f"{problem.file.name}-{short_name(chosen)}"
    folder = Path(out) if out else latest_run(stem) if resume else unused_folder(stem)
    with claimed(folder, resume), own_torch_state():
        if (folder / RECORD).exists():
            run = reopen(folder, problem, agent, seed, settings or {})
            _check_start(run, start_from)
            if (steps or minutes) and (steps, minutes) != (run.record.steps, run.record.minutes):
                run.update(steps=steps, minutes=minutes, finished=False)
        else:
            if not agent:
                _say_what_is_unused(problem, chosen)
            source = Run(start_from) if start_from else None
            run = _begin(folder, problem, chosen, seed or 0, steps, minutes, settings or {}, source)
        yield run


def _say_what_is_unused(problem: Problem, default: str) -> None:
    file = problem.file
    if default != DEFAULT_AGENT and file.reward and file.name not in builtin_tasks():
        logging.getLogger("fmu_env").warning(
            "A hybrid's default agent, %s, minimises fuel or energy. To train on [reward], give --agent %s.",
            *(default, DEFAULT_AGENT),
        )


def _begin(
    folder: Path,
    problem: Problem,
    agent: str,
    seed: int,
    steps: int | None,
    minutes: float | None,
    given: Mapping[str, Any],
    source: Run | None,
) -> Run:
    """Mistakes in the task, the settings and the plant show before anything is written."""
    problem = fitted(problem, agent)
    kind, task = agent_type(agent, problem.file.folders), problem.task()
    settings = agent_settings(problem, agent, given)
    for section in ("actions", "observations", *["reward"] * kind.needs_reward(task)):
        if not getattr(task.file, section):
            raise TaskError(f"{task.file.path}: {section}: training needs at least one.")
    problem.task(training=True)
    suitable = min(kind.default_envs(steps or settings.steps), most_envs(problem))
    settings = settings.model_copy(update={"num_envs": settings.num_envs or suitable})
    torch.manual_seed(seed)
    _check(untrained := new_agent(problem, agent, settings))
    if agent not in AGENTS:  # A policy that cannot be exported shows now, and not after its training.
        traced(Policy(untrained.task, copy.deepcopy(untrained.actor)))
    start: dict[str, Any] = {}
    if source:
        start["start_from"] = start_of(source)
        take_over(source, untrained, agent)
        start["checkpoint"] = _checkpoint(untrained, 0.0, [])
    budget: dict[str, Any] = {"steps": steps or (None if minutes else settings.steps), "minutes": minutes}
    return Run.create(
        folder, problem, agent=agent, seed=seed, settings=settings.model_dump(mode="json"), **budget, **start
    )


def _check_start(run: Run, source: RunLike | None) -> None:
    """A run goes on without its source, which may be gone."""
    began = run.record.start_from
    if not source or (began and Path(began.folder) == Path(source).resolve()):
        return
    if not began or began.checkpoint_sha256 != start_of(Run(source)).checkpoint_sha256:
        raise RunError(f"{run.folder} did not start from {Path(source)}. Choose another --out for a new run.")


def _checkpoint(agent: Agent, seconds: float, metrics: list[Row]) -> dict[str, Any]:
    return {
        "agent": agent.state_dict(),
        "seconds": seconds,
        "metrics": metrics,
        "random": torch.get_rng_state(),
    }


def _check(agent: Agent) -> None:
    agent.check()
    if agent.settings.tensorboard:
        require_tensorboard()


class _Diverged(RunError):
    """The last checkpoint is better than the present state, and stays."""


class _Training:
    def __init__(self, run: Run) -> None:
        self._run = run
        torch.manual_seed(run.record.seed)
        self._agent: Agent = run.new_agent()
        _check(self._agent)
        self._seconds = 0.0
        self._metrics: list[Row] = []
        if checkpoint := run.checkpoint():
            run.restore(self._agent, checkpoint["agent"])
            self._seconds, self._metrics = checkpoint["seconds"], checkpoint["metrics"]
            torch.set_rng_state(checkpoint["random"])

    def finish(self, progress: bool, spread: Spread | None) -> None:
        run, record = self._run, self._run.record
        with ExitStack() as stack:
            report = stack.enter_context(progress_bar(f"{record.agent} on {record.task}", progress))

            audits = AuditSchedule(self._agent.steps)

            def make_envs(num_envs: int, task: Problem = run.problem, **options: Any) -> Any:
                with workers_on(spread):
                    envs = stack.enter_context(closing(VectorEnv(task, num_envs, **options)))
                audits.watch(envs.plants)
                return envs

            # A plant's state cannot be saved, so a resumed run starts new episodes, from new seeds.
            seed = int(np.random.SeedSequence([record.seed, self._agent.steps]).generate_state(1)[0])
            self._agent.budget = record.steps
            self._agent.connect(make_envs, seed)
            logs = (
                [tensorboard_log(run.folder, self._agent.steps)] if self._agent.settings.tensorboard else []
            )
            writers = [stack.enter_context(log) for log in logs]
            try:
                for row in self._iterations():
                    report(self._progress(), self._agent.steps, row["return"])
                    for write in writers:
                        write(row)
                    audits.tick(self._agent.steps)
                self._agent.conclude()
            except (KeyboardInterrupt, PlantError, RunError) as error:
                if not isinstance(error, _Diverged):
                    self._save()
                raise
        self._save()
        if spread and not spread.hosts_started:
            logging.getLogger("fmu_env").warning(
                "%s has no batch of plants to spread, and ran here.", record.agent
            )
        if self._agent.deployable:
            run.write_policy()
        run.update(finished=True)

    def _iterations(self) -> Iterator[Row]:
        agent, last_saved = self._agent, time.monotonic()
        while self._progress() < 1:
            started, steps = time.monotonic(), agent.steps
            # A checkpoint holds plain values, and none of numpy's.
            reported = {"return": np.nan} | agent.improve(self._progress())
            figures = {name: np.asarray(value).item() for name, value in reported.items()}
            if agent.deployable and not all(each.isfinite().all() for each in agent.actor.parameters()):
                raise _Diverged("Training diverged: the weights are not finite. Lower the learning rate.")
            seconds = time.monotonic() - started
            self._seconds += seconds
            agent.steps = int(agent.steps)
            speed = (agent.steps - steps) / max(seconds, 1e-9)
            self._metrics.append(
                {"steps": agent.steps, "seconds": self._seconds, "steps_per_second": speed} | figures
            )
            if len(self._metrics) == 1 or time.monotonic() - last_saved > CHECKPOINT_SECONDS:
                self._save()
                last_saved = time.monotonic()
            yield self._metrics[-1]

    def _progress(self) -> float:
        if self._agent.done:
            return 1.0
        steps, minutes = self._run.record.steps, self._run.record.minutes
        by_steps = self._agent.steps / steps if steps else 0.0
        return min(1.0, max(by_steps, self._seconds / (60 * minutes) if minutes else 0.0))

    def _save(self) -> None:
        self._run.save_checkpoint(_checkpoint(self._agent, self._seconds, self._metrics))
        write_metrics(self._metrics, self._run.folder / METRICS)
