"""A whole control loop in a supervised worker, for loops too fast to send each step through a pipe."""

import os
import weakref
from collections.abc import Callable
from typing import Any

from fmu_env.envs.problem import Problem
from fmu_env.errors import PlantError
from fmu_env.fmi.remote import Remote, WorkerDied
from fmu_env.fmi.scratch import Scratch
from fmu_env.fmi.setup import DEFAULT_TIMEOUT


class Supervised:
    """Builds `factory(problem, *arguments)` in a worker. A plant's crash or hang there is a PlantError."""

    def __init__(self, factory: Callable[..., Any], problem: Problem, *arguments: Any) -> None:
        scratch, timeout = Scratch(), problem.origin.file.plant.timeout or DEFAULT_TIMEOUT
        self._remote = Remote(scratch.path, timeout, factory, problem, *arguments)
        self.close = weakref.finalize(self, _close, self._remote, scratch, os.getpid())
        self._receive()

    def call(self, method: str, *arguments: Any) -> Any:
        """Any error ends the worker."""
        self._remote.send(method, *arguments)
        return self._receive()

    def _receive(self) -> Any:
        try:
            return self._remote.receive()
        except BaseException as error:
            self.close()
            if isinstance(error, WorkerDied):
                raise PlantError("\n".join([f"The plant failed: {error.cause}.", *error.output])) from None
            raise


def _close(remote: Remote, scratch: Scratch, owner: int) -> None:
    if os.getpid() == owner:
        remote.close()
        scratch.close()
