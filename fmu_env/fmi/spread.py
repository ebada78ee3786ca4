"""A pool's workers on the CPUs of a cluster. To the pool, a lost node is a worker that died."""

import itertools
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from fmu_env.fmi.exchange import Exchange
from fmu_env.fmi.plant_host import PlantHost, Result, put_rows, take_rows
from fmu_env.fmi.setup import SteppingPlan, Wiring
from fmu_env.workers.file_transfer import listed, read_files
from fmu_env.workers.ray_actor import ClusterError
from fmu_env.workers.ray_hosts import Cluster, Host, HostLost
from fmu_env.workers.remote import WorkerDied

LOST = "its node of the cluster was lost"
LATECOMER_SECONDS = 20.0
MAX_STARTS = 3


class Spread:
    """The hosts of one FMU, which all pools of a training share."""

    def __init__(self, cluster: Cluster, plant: Path) -> None:
        self._cluster, self._plant = cluster, plant
        self._workers: Counter[Host] = Counter()
        self._keys = itertools.count()

    @property
    def hosts_started(self) -> int:
        return len(self._workers)

    def reserve(self, wanted: int) -> int:
        """Takes free CPUs up to `wanted`, and waits only if it has none. Returns how many it has."""
        for _ in range(MAX_STARTS):
            held = len(self._hosts())
            if held < wanted and (count := min(wanted - held, max(self._cluster.free_cpus(), not held))):
                self._start(count, wait=not held)
            if hosts := self._hosts():
                return len(hosts)
        raise ClusterError(f"Work could not be started on the cluster: a node was lost {MAX_STARTS} times.")

    def hire(
        self, exchange: Exchange, number: int, timeout: float, wiring: Wiring, plan: SteppingPlan
    ) -> FarWorker:
        arguments = (timeout, len(exchange.active), wiring, plan)
        return FarWorker(self, exchange, next(self._keys), number, arguments)

    def take_seat(self) -> Host:
        if not self._hosts():
            self.reserve(1)
        host = min(self._hosts(), key=self._workers.__getitem__)
        self._workers[host] += 1
        return host

    def leave_seat(self, host: Host) -> None:
        self._workers[host] -= 1

    def _hosts(self) -> list[Host]:
        return [host for host in self._workers if not host.is_closed]

    @cached_property
    def _parcel(self) -> Any:
        name = self._plant.resolve().name
        return self._cluster.parcel(PlantHost, name, read_files(listed(self._plant, name)))

    def _start(self, count: int, wait: bool) -> None:
        """Another job may take a CPU first, so hosts that come late are given up."""
        parcel, asked = self._parcel, [Host(self._cluster) for _ in range(count)]
        tickets = {}
        for host in self._cluster.placed(asked, LATECOMER_SECONDS, at_least_one=wait):
            with suppress(HostLost):
                tickets[host] = host.build(parcel)
        for host in asked:
            if host not in tickets:
                host.close()
        for host, ticket in tickets.items():
            with suppress(HostLost):
                host.receive(ticket)
                self._workers[host] = 0


class FarWorker:
    """Stands in for a worker on this machine: the rows that it runs go to its node and back."""

    def __init__(
        self, spread: Spread, exchange: Exchange, key: int, number: int, arguments: tuple[Any, ...]
    ) -> None:
        self._spread, self._exchange, self._arguments = spread, exchange, arguments
        self._key, self._number = key, number
        self._rows: np.ndarray | None = None
        self._last = Result([], None)
        self._seat()

    def send(self, target: str | Callable[..., Any], *arguments: Any) -> None:
        exchange = self._exchange
        self._rows = rows = np.flatnonzero(exchange.active & (exchange.owners == self._number))
        if len(rows):
            self._ticket = self._host.send("run", self._key, *arguments, rows, take_rows(exchange, rows))

    def receive(self) -> Any:
        if self._rows is None:
            return self._await_start()
        if not len(self._rows):
            return {}, self._last.libraries_loaded
        try:
            self._last = result = self._host.receive(self._ticket)
        except HostLost:
            raise WorkerDied(LOST, []) from None
        put_rows(self._exchange, self._rows, result.rows)
        if result.death:
            raise result.death
        return result.failures, result.libraries_loaded

    def memory(self) -> int:
        return self._last.memory

    def last_output(self) -> list[str]:
        """The node has put it into the failures."""
        return []

    def close(self) -> None:
        self._spread.leave_seat(self._host)
        self._host.send("dismiss", self._key)

    def _seat(self) -> None:
        self._host, self.waiting = self._spread.take_seat(), True
        self._ticket = self._host.send("hire", self._key, self._number, *self._arguments)

    def _await_start(self) -> None:
        """A lost node takes many hosts along, and each shows it only when it is tried."""
        for _ in range(self._spread.hosts_started + MAX_STARTS):
            try:
                if death := self._host.receive(self._ticket):
                    raise death
                self.waiting = False
                return
            except HostLost:
                self._seat()
        raise WorkerDied(LOST, [])
