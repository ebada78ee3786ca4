"""A whole control loop in a supervised worker, for loops too fast to send each step through a pipe."""

import os
import weakref
from collections.abc import Callable
from typing import Any

from fmu_env.envs.problem import Problem
from fmu_env.errors import PlantError
from fmu_env.workers.remote import WorkerDied
from fmu_env.workers.scratch import Scratch
from fmu_env.workers.supervised import Supervised


class LoopWorker:
    """Builds `factory(problem, *arguments)` in a worker. A plant's crash or hang there is a PlantError."""

    def __init__(self, factory: Callable[..., Any], problem: Problem, *arguments: Any) -> None:
        scratch = Scratch()
        self._worker = Supervised(scratch.path, problem.timeout, factory, problem, *arguments)
        self.close = weakref.finalize(self, _close, self._worker, scratch, os.getpid())

    def call(self, method: str, *arguments: Any) -> Any:
        """Any error ends the worker."""
        try:
            return self._worker.call(method, *arguments)
        except BaseException as error:
            self.close()
            if isinstance(error, WorkerDied):
                raise PlantError("\n".join([f"The plant failed: {error.cause}.", *error.output])) from None
            raise


def _close(worker: Supervised, scratch: Scratch, owner: int) -> None:
    if os.getpid() == owner:
        worker.close()
        scratch.close()
