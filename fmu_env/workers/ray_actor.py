"""The Ray actor that builds one of our objects on a node, and serves calls to its methods."""

import os
import pickle
import platform
from functools import cache
from importlib.metadata import version
from typing import Any

from fmu_env.cache import code_digest
from fmu_env.errors import FmuEnvError
from fmu_env.workers.cores import CORES_VARIABLE


class ClusterError(FmuEnvError):
    """A cluster cannot be reached, or cannot run this installation's work."""


@cache
def installation() -> str:
    """What a caller and its nodes must have in common. Two checkouts may differ under one version number."""
    code = code_digest()[:10]
    return f"fmu-env {version('fmu-env')} (code {code}) on {platform.system()} {platform.machine()}"


class Resident:
    """Requests and replies are pickled by us, so that nothing of another version is ever unpickled."""

    def __init__(self) -> None:
        self._served: Any = None
        # Ray gave this actor one CPU, without saying which.
        os.environ[CORES_VARIABLE] = "1"

    def greet(self) -> tuple[str, str]:
        return platform.node(), installation()

    def serve(self, request: bytes) -> bytes:
        """The first request names a factory, and each later one a method."""
        target, arguments = pickle.loads(request)
        try:
            if self._served is None:
                self._served, reply = target(*arguments), None
            else:
                reply = getattr(self._served, target)(*arguments)
        except FmuEnvError as error:
            reply = error
        return pickle.dumps(reply)

    def leave(self) -> None:
        import ray

        try:
            if self._served is not None:
                self._served.close()
        finally:
            ray.actor.exit_actor()
