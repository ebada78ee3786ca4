"""An object in a worker that is started when it is first needed, and again after it has died."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from fmu_env.workers.remote import Remote, WorkerDied


class Supervised:
    """Builds `factory(*arguments)`. A call that a crash or a hang ends raises WorkerDied."""

    def __init__(self, scratch: Path, timeout: float, factory: Callable[..., Any], *arguments: Any) -> None:
        self._new_remote = partial(Remote, scratch, timeout, factory, *arguments)
        self._remote: Remote | None = None

    def start(self) -> Remote:
        """Does not wait for the process."""
        self._remote = self._remote or self._new_remote()
        return self._remote

    def call(self, method: str, *arguments: Any) -> Any:
        remote = self.start()
        try:
            if remote.waiting:
                remote.receive()
            return remote.call(method, *arguments)
        except WorkerDied:
            self._remote = None
            raise

    def close(self) -> None:
        """A later call gets a new process."""
        remote, self._remote = self._remote, None
        if remote:
            remote.close()
