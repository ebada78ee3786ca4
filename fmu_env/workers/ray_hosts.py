"""The caller's side of objects that live on a cluster, each on one CPU that Ray chooses."""

import logging
import pickle
import time
from collections.abc import Callable, Sequence
from typing import Any

from fmu_env.errors import FmuEnvError
from fmu_env.workers.ray_actor import ClusterError, Resident, installation

QUIET_WAIT = 30.0
FAREWELL_SECONDS = 5.0

logger = logging.getLogger(__name__)


class HostLost(Exception):
    """Its node or its process is gone, or it was closed."""


class Cluster:
    """Nothing may call Ray after `close`: without a connection, Ray would start a cluster of its own."""

    def __init__(self, ray: Any) -> None:
        self.ray, self.resident = ray, ray.remote(Resident)
        self.hosts: list[Host] = []
        self._has_warned = False

    def cpus(self) -> int:
        return int(self.ray.cluster_resources().get("CPU", 0))

    def free_cpus(self) -> int:
        return int(self.ray.available_resources().get("CPU", 0))

    def parcel(self, target: str | Callable[..., Any], *arguments: Any) -> Any:
        """A large request, which Ray stores once however often it is sent."""
        return self.ray.put(pickle.dumps((target, arguments)))

    def placed(self, hosts: Sequence[Host], grace: float, at_least_one: bool) -> list[Host]:
        """The hosts that answer within `grace` seconds, which may count from the first answer."""
        greetings, since = [host.greeting for host in hosts], time.monotonic()
        while at_least_one and not self.ray.wait(greetings, timeout=1)[0]:
            self.note_waiting(since)
        answered = self.ray.wait(greetings, num_returns=len(greetings), timeout=grace)[0]
        return [host for host in hosts if host.greeting in answered]

    def note_waiting(self, since: float) -> None:
        if time.monotonic() - since > QUIET_WAIT and not self._has_warned:
            self._has_warned = True
            logger.warning("Some work is waiting for a free CPU or free memory on the cluster.")

    def close(self) -> None:
        for host in self.hosts:
            host.close()
        if farewells := [host.farewell for host in self.hosts if host.farewell]:
            self.ray.wait(farewells, num_returns=len(farewells), timeout=FAREWELL_SECONDS)
        for host in self.hosts:
            self.ray.kill(host.actor)


class Host:
    """An object on a node. Call `build` before any other method."""

    def __init__(self, cluster: Cluster, memory: float = 0) -> None:
        self._cluster = cluster
        options = {"num_cpus": 1, "memory": int(memory) or None, "scheduling_strategy": "SPREAD"}
        self.actor = cluster.resident.options(**options).remote()
        self.greeting, self.farewell = self.actor.greet.remote(), None
        self.is_closed = self._has_answered = False
        cluster.hosts.append(self)

    def build(self, parcel: Any) -> Any:
        """Waits until Ray has placed the host. Returns a ticket, as `send` does."""
        node, theirs = self._get(self.greeting)
        self._has_answered = True
        if theirs != (ours := installation()):
            raise ClusterError(f"The node {node} has {theirs}, and this is {ours}. They must be the same.")
        return self.send_parcel(parcel)

    def send(self, method: str, *arguments: Any) -> Any:
        """Returns a ticket for `receive`."""
        return self.send_parcel(pickle.dumps((method, arguments)))

    def send_parcel(self, parcel: Any) -> Any:
        return None if self.is_closed else self.actor.serve.remote(parcel)

    def receive(self, ticket: Any) -> Any:
        reply = pickle.loads(self._get(ticket))
        if isinstance(reply, FmuEnvError):
            raise reply
        return reply

    def close(self) -> None:
        """Does not wait, so that many hosts can clean up at once."""
        if self.is_closed:
            return
        self.is_closed = True
        if self._has_answered:
            self.farewell = self.actor.leave.remote()
        else:
            self._cluster.ray.kill(self.actor)

    def _get(self, ticket: Any) -> Any:
        ray, since = self._cluster.ray, time.monotonic()
        while not self.is_closed:
            try:
                return ray.get(ticket, timeout=1)
            except ray.exceptions.GetTimeoutError:
                if not self._has_answered:
                    self._cluster.note_waiting(since)
            except ray.exceptions.RayError as error:
                if isinstance(error, ray.exceptions.RayTaskError) or getattr(
                    error, "actor_init_failed", False
                ):
                    raise self._failure(error) from None
                # A node that is only cut off must not go on with work that is given to another.
                self.is_closed = True
                ray.kill(self.actor)
        raise HostLost

    def _failure(self, error: Exception) -> ClusterError:
        reason = str(error).strip().splitlines()[-1]
        if self._has_answered:
            return ClusterError(f"A node of the cluster failed: {reason}")
        return ClusterError(
            f"A node of the cluster cannot start {installation()}. Install it there. {reason}"
        )
