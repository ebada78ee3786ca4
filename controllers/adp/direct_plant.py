"""A plant under plain commands, for laws that learn in continuous time."""

from collections.abc import Callable, Sequence

import numpy as np

from fmu_env.envs.batch import EnvBatch
from fmu_env.envs.problem import Problem
from fmu_env.errors import PlantError
from fmu_env.task.evaluator import TERMINATED
from fmu_env.task.expressions.names import Moment
from fmu_env.task.expressions.tree import Node


class DirectPlant:
    """Write `commands`, in the plant's units, and read `signals`, the float64 values of the `watched` trees.

    The plant runs in this process. An episode has no time limit and no reward, and each one draws the same
    parameters, so that every reset gives the same plant.
    """

    def __init__(self, problem: Problem, watched: Sequence[Node], seed: int) -> None:
        task = problem.task()
        task.terms, task.hooks[Moment.REWARD] = {}, []
        self.step, self._seed = task.step, seed
        self._states = [*task.file.regulation.states] if task.file.regulation else []
        self._batch = EnvBatch(problem, task, 1, 0, watched, direct=[*task.file.actions])
        evaluator = self._batch.evaluator
        self.commands, self.signals = evaluator.actions[0], evaluator.watched[0]

    def reset(self, state: np.ndarray | None = None, commands: np.ndarray | None = None) -> None:
        """Without a state, the episode starts where the task says."""
        self._batch.active[0] = True
        named = None if state is None else dict(zip(self._states, state, strict=True))
        self._batch.reset(lambda row: np.random.default_rng(self._seed), named, commands)

    def run(self, steps: int, decide: Callable[[], object]) -> bool:
        """Call `decide` before each step. Returns False if a limit or an ending stopped the episode."""
        step, report = self._batch.step, self._batch.evaluator.report[0]
        for _ in range(steps):
            decide()
            if failures := step():
                raise PlantError(str(failures[0]))
            if report[TERMINATED]:
                return False
        return True

    def close(self) -> None:
        self._batch.close()
