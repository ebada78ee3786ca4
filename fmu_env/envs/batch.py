"""A batch of episodes: a task's evaluator joined to its plants. Every environment is a view of this."""

import logging
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from fmu_env.envs.problem import Problem
from fmu_env.envs.scripts import Scripts
from fmu_env.errors import PlantError, TaskError
from fmu_env.fmi.failure import Failure, culprit
from fmu_env.fmi.plants import Plants, stepping_plan
from fmu_env.fmi.pool import MAX_WORKERS
from fmu_env.fmi.probe.search import Experiment
from fmu_env.fmi.setup import Choices, Wiring
from fmu_env.task.evaluator import NOW, TRUNCATED, Evaluator
from fmu_env.task.expressions.machine import Ports
from fmu_env.task.expressions.tree import Node
from fmu_env.task.migrations import STEPPING
from fmu_env.task.rewards.hooks import load_hooks
from fmu_env.task.task import Task
from fmu_env.workers.cores import usable_cores

RESET_ATTEMPTS = 5
MAX_ENVS = 65_536
# Single precision, in which a plant may keep a state.
STATE_TOLERANCE = 1e-6

logger = logging.getLogger("fmu_env")


def wiring(problem: Problem, task: Task, trees: list[Node]) -> Wiring:
    return Wiring(
        step=task.step,
        parameters=tuple(task.variables[name] for name in task.parameters),
        inputs=tuple(task.driven),
        outputs=tuple(task.read_by(trees)),
        texts=tuple((task.variables[name], text) for name, text in task.texts.items()),
        files=problem.files,
        waveforms=task.waveforms(),
        start_time=problem.start_time,
        episode_ticks=task.longest_episode,
    )


def experiment(problem: Problem) -> Experiment:
    """The probe sees the task as its file gives it, so all variants of a task handle the plant alike."""
    task, plant = Task(problem.probed or problem.file, problem.variables), problem.file.plant
    probed = wiring(problem, task, task.accurate_trees)
    scripts, timeout, may_loosen = (
        Scripts(task, probed.outputs),
        problem.timeout,
        not task.needs_tight_tolerance,
    )
    return Experiment(
        wiring=probed,
        choices=Choices(
            plant.interface, plant.substep, plant.tolerance, plant.repeatable, timeout, may_loosen
        ),
        scripts=scripts.starts,
        whole_episodes=scripts.whole_episodes,
        ticks_within_limits=scripts.ticks_within_limits,
        kept_plan=task.file.path.with_name(STEPPING) if task.file.run_format else None,
    )


def most_envs(problem: Problem) -> int:
    """How many environments an agent may choose to have. Probes the plant, if that has not been done."""
    needs_processes = stepping_plan(problem.plant, experiment(problem)).isolation == "process"
    return min(2 * usable_cores(), MAX_WORKERS) if needs_processes else MAX_ENVS


class EnvBatch:
    """Write `evaluator.actions`, mark the `active` rows and step. Results are views of the evaluator."""

    def __init__(
        self,
        problem: Problem,
        task: Task,
        size: int,
        workers: int | None,
        watched: Sequence[Node] = (),
        direct: Sequence[str] | None = None,
        most_steps: int | None = None,
    ) -> None:
        if not 1 <= size <= MAX_ENVS:
            raise TaskError(f"The number of environments must be from 1 to {MAX_ENVS:,}, not {size}.")
        load_hooks([hook for hooks in task.hooks.values() for hook in hooks])
        self.task = task
        self._wiring = wiring(problem, task, [*task.trees, *watched])
        self.plants = Plants(problem.plant, self._wiring, experiment(problem), size, workers)
        if task.window and not self.plants.plan.late_start:
            logger.warning(
                "%s cannot start late, so its own clock starts over in each window.", problem.plant.path.name
            )
        self._exchange = exchange = self.plants.exchange
        self.active = exchange.active
        ports = Ports(
            exchange.parameters, exchange.inputs, exchange.outputs, exchange.status, exchange.active
        )
        self.evaluator = Evaluator(task, self._wiring.outputs, ports, watched, direct, most_steps)

    def reset(
        self,
        generator: Callable[[int], np.random.Generator],
        state: Mapping[str, ArrayLike] | None = None,
        commands: np.ndarray | None = None,
    ) -> None:
        """Start a new episode in the active rows, each from its own generator. Changes `active`.

        `state` has values for some of the plant's states, one for all rows or one for each.
        `commands` are what the plant is initialised with, in place of its inputs' start values.
        """
        evaluator, active = self.evaluator, self.active
        placed = [self._placement(name, value) for name, value in (state or {}).items()]
        for _ in range(RESET_ATTEMPTS):
            rows = np.flatnonzero(active)
            for row in rows.tolist() if evaluator.randoms.size else ():
                evaluator.randoms[row] = generator(row).random(evaluator.randoms.shape[1])
            if evaluator.draw():
                row = rows[evaluator.unmet[rows].argmax()]
                raise TaskError(f"{self.task.file.path}: {evaluator.complaint(row)}.")
            self._exchange.ticks[rows] = evaluator.ticks[rows]
            for _, parameter, values in placed:
                self._exchange.parameters[rows, parameter] = values[rows]
            if commands is not None:
                self._exchange.inputs[rows, : len(commands)] = commands
            failures = self._conclude(self.plants.reset(), evaluator.begin)
            for name, _, values in placed:
                self._check_placed(name, values)
            if not failures:
                return
            active[:] = False
            active[list(failures)] = True
            failure = culprit(map(str, failures.values()))
            logger.debug("%s", failure)
        raise PlantError(f"No episode could be started in {RESET_ATTEMPTS} attempts. {failure}")

    def step(self) -> dict[int, Failure]:
        """A row that fails is truncated, with no reward and its last good observation. Changes `active`."""
        evaluator = self.evaluator
        if evaluator.decode():
            row = int((evaluator.unmet * self.active).argmax())
            raise ValueError(f"Bad action: {evaluator.complaint(row)}.")
        evaluator.command()
        failures = self._conclude(self.plants.step(), evaluator.advance)
        for row in failures:
            evaluator.report[row, np.arange(evaluator.report.shape[1]) != NOW] = 0
            evaluator.report[row, TRUNCATED] = 1
        return failures

    def close(self) -> None:
        self.plants.close()

    def _placement(self, name: str, value: ArrayLike) -> tuple[str, int, np.ndarray]:
        """A state's name, the column of the parameter that sets it, and its value in each row."""
        task, start = self.task, self.task.start_parameter(name)
        values, variable = np.asarray(value, float), task.variables[start]
        if values.shape not in ((), self.active.shape):
            raise ValueError(f"The state '{name}' takes one value, or one for each environment.")
        if not (np.isfinite(values) & (values >= variable.minimum) & (values <= variable.maximum)).all():
            raise ValueError(f"The state '{name}' is not a number within the declared range of '{start}'.")
        return name, [*task.parameters].index(start), np.broadcast_to(values, self.active.shape)

    def _check_placed(self, name: str, values: np.ndarray) -> None:
        column = self._wiring.outputs.index(self.task.variables[name])
        found, wanted = self._exchange.outputs[self.active, column], values[self.active]
        if (wrong := ~np.isclose(found, wanted, STATE_TOLERANCE, 1e-12)).any():
            raise TaskError(
                f"{self.task.file.path}: regulation.states.{name}.start: this parameter was set to"
                f" {wanted[wrong][0]:g}, but the state starts at {found[wrong][0]:g}."
            )

    def _conclude(self, failures: dict[int, Failure], phase: Callable[[], int]) -> dict[int, Failure]:
        """Evaluate the rows whose plant is well. A value that is not finite is a failure too."""
        for row in failures:
            self.active[row] = False
        if phase():
            for row in np.flatnonzero(self.active & (self.evaluator.unmet > 0)).tolist():
                cause = f"in {self.task.file.path.name}, {self.evaluator.complaint(row)}"
                failures[row] = Failure.at(row, self._exchange, self._wiring, cause)
        return failures
