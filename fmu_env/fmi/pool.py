"""A batch spread over supervised worker processes, which are replaced when they die or leak."""

import itertools
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from fmu_env.errors import FmuEnvError, PlantError
from fmu_env.fmi.exchange import BUSY, FAILED, Exchange, allocate
from fmu_env.fmi.failure import BYSTANDER, Failure
from fmu_env.fmi.setup import MAX_LIBRARY_COPIES, Binary, SteppingPlan, Wiring
from fmu_env.workers.cores import usable_cores
from fmu_env.workers.remote import Inbox, Remote, WorkerDied

NOBODY = 0
MAX_WORKERS = 64
MAX_CRASHES_IN_A_RESET = 10
# A worker retires when it has grown by this share since its instances were first reset...
LEAK_SHARE = 0.05
# ...but not before this age, so that starting workers stays a small cost, unless it has grown by this much.
RETIREMENT_AGE = 10.0
URGENT_LEAK_BYTES = 200_000_000
MEMORY_CHECK_PERIOD = 0.05


class Shard:
    """The part of a pool's batch that one worker holds. It lives in the worker."""

    def __init__(
        self,
        number: int,
        has_own_core: bool,
        file: Path,
        size: int,
        binary: Binary,
        wiring: Wiring,
        plan: SteppingPlan,
    ) -> None:
        from fmu_env.fmi.batch import Batch, with_staged_files

        self._number, Inbox.has_own_core = number, has_own_core
        self._exchange = allocate(size, wiring.widths, file)
        self._selected = np.zeros(size, np.bool_)
        self._batch = Batch(binary, with_staged_files(wiring), plan, self._exchange, self._selected)

    def run(self, reset: bool) -> tuple[dict[int, Failure], int]:
        np.logical_and(self._exchange.active, self._exchange.owners == self._number, out=self._selected)
        return self._batch.reset() if reset else self._batch.step(), self._batch.libraries_loaded

    def close(self) -> None:
        self._batch.close()


class ShardHandle(Protocol):
    """What a pool needs of a `Remote`."""

    waiting: bool

    def send(self, target: str, *arguments: Any) -> None: ...
    def receive(self) -> Any: ...
    def memory(self) -> int: ...
    def last_output(self) -> list[str]: ...
    def close(self) -> None: ...


class WorkerProvider(Protocol):
    """Other machines, on which a pool can have its workers."""

    def reserve(self, wanted: int) -> int:
        """How many workers can run at once."""

    def hire(
        self, exchange: Exchange, number: int, timeout: float, wiring: Wiring, plan: SteppingPlan
    ) -> ShardHandle: ...


_provider: ContextVar[WorkerProvider | None] = ContextVar("provider", default=None)


@contextmanager
def workers_on(provider: WorkerProvider | None) -> Iterator[None]:
    """The pools that are made in this context have their workers there, for as long as they live."""
    token = _provider.set(provider)
    try:
        yield
    finally:
        _provider.reset(token)


@dataclass
class _Worker:
    number: int
    remote: ShardHandle
    born: float = field(default_factory=time.monotonic)
    resets: int = 0
    libraries_loaded: int = 0
    settled_memory: int = 0
    memory_checked: float = 0.0


class Pool:
    """Each share of the rows has one worker that takes their resets.

    A worker that retires keeps its running episodes, and hands each row to its successor at the row's
    next reset. So recycling costs no episode and changes no result.
    """

    def __init__(
        self, binary: Binary, wiring: Wiring, plan: SteppingPlan, size: int, workers: int, timeout: float
    ) -> None:
        self._provider, self._wanted_workers = _provider.get(), workers
        self._scratch, self._timeout, self._wiring = binary.folder.parent, timeout, wiring
        self._file = self._scratch / "exchange"
        self.exchange = allocate(size, wiring.widths, self._file)
        self._numbers = itertools.count(NOBODY + 1)
        self._workers: dict[int, _Worker] = {}
        self.adopt(binary, plan)
        self._lost: dict[int, Failure] = {}
        self._interrupted = False

    def adopt(self, binary: Binary, plan: SteppingPlan) -> None:
        """Each row follows the plan from its next reset on."""
        size = len(self.exchange.active)
        if plan.isolation == "process" and size > MAX_WORKERS:
            raise PlantError(
                f"{binary.name} needs a process for each instance, which allows {MAX_WORKERS} environments"
                f" and not {size}."
            )
        rows_each = {"process": 1, "library": MAX_LIBRARY_COPIES}.get(plan.isolation, size)
        self._fewest_shares = math.ceil(size / rows_each)
        workers = self._provider.reserve(size) if self._provider else self._wanted_workers
        self._plan, self._shard_arguments = plan, (self._file, size, binary, self._wiring, plan)
        self._shares = np.array_split(np.arange(size), min(max(workers, self._fewest_shares), size))
        self._current = [self._hire().number for _ in self._shares]

    def reset(self) -> dict[int, Failure]:
        """Rows that only shared a worker with a crash start again as they were drawn."""
        if self._interrupted:
            for interrupted in list(self._workers.values()):
                self._bury(interrupted, WorkerDied("it was interrupted", []))
        active = self.exchange.active
        wanted, failures = active.copy(), self._reset_active()
        for _ in range(MAX_CRASHES_IN_A_RESET):
            bystanders = [row for row, failure in failures.items() if BYSTANDER in failure.cause]
            if not bystanders:
                break
            active[:], active[bystanders] = False, True
            failures = {row: each for row, each in failures.items() if not active[row]} | self._reset_active()
        active[:] = wanted
        return failures

    def _reset_active(self) -> dict[int, Failure]:
        active, owners = self.exchange.active, self.exchange.owners
        if self._provider:
            self._hand_out_lost_shares(self._provider)
        for index, share in enumerate(self._shares):
            rows = share[active[share]]
            if len(rows):
                worker = self._workers.get(self._current[index])
                if worker is None or self._should_retire(worker, len(share), rows):
                    worker = self._hire()
                self._current[index] = owners[rows] = worker.number
                worker.resets += len(rows)
        for number in self._workers.keys() - {*self._current, *np.unique(owners).tolist()}:
            self._workers.pop(number).remote.close()
        self._lost = {row: failure for row, failure in self._lost.items() if not active[row]}
        return self._run(reset=True)

    def _hand_out_lost_shares(self, provider: WorkerProvider) -> None:
        """Where no CPU takes the place of a lost one, each of the other workers takes some of its rows."""
        alive = [index for index, number in enumerate(self._current) if number in self._workers]
        lost = [share for index, share in enumerate(self._shares) if index not in alive]
        if lost and len(alive) >= max(provider.reserve(len(self._shares)), self._fewest_shares):
            extras = zip(alive, np.array_split(np.concatenate(lost), len(alive)), strict=True)
            self._shares = [np.concatenate([self._shares[index], extra]) for index, extra in extras]
            self._current = [self._current[index] for index in alive]

    def step(self) -> dict[int, Failure]:
        if self._interrupted:
            raise FmuEnvError("The last call was interrupted. Reset the environment before stepping it.")
        return self._run(reset=False)

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].remote.close()

    def _hire(self) -> _Worker:
        number = next(self._numbers)
        remote: ShardHandle
        if self._provider:
            remote = self._provider.hire(self.exchange, number, self._timeout, self._wiring, self._plan)
        else:
            has_own_core = len(self._workers) < usable_cores() - 1
            remote = Remote(self._scratch, self._timeout, Shard, number, has_own_core, *self._shard_arguments)
        worker = self._workers[number] = _Worker(number, remote)
        return worker

    def _should_retire(self, worker: _Worker, share: int, rows: np.ndarray) -> bool:
        if worker.resets < share:
            return False
        plan = self._plan
        renewals = int((self.exchange.status[rows] == FAILED).sum()) if plan.resets else len(rows)
        if renewals and plan.renewal == "restart":
            return True
        if worker.libraries_loaded + renewals > 2 * MAX_LIBRARY_COPIES:
            return True
        now = time.monotonic()
        if now - worker.memory_checked < MEMORY_CHECK_PERIOD:
            return False
        worker.memory_checked, memory = now, worker.remote.memory()
        worker.settled_memory = worker.settled_memory or memory
        growth = memory - worker.settled_memory
        old = now - worker.born > RETIREMENT_AGE
        return growth > URGENT_LEAK_BYTES or (old and growth > LEAK_SHARE * worker.settled_memory)

    def _run(self, reset: bool) -> dict[int, Failure]:
        self._interrupted = True
        for worker in list(self._workers.values()):
            if worker.remote.waiting:
                self._await_start(worker)
            worker.remote.send("run", reset)
        failures: dict[int, Failure] = {}
        for worker in list(self._workers.values()):
            try:
                reported, worker.libraries_loaded = worker.remote.receive()
                for row, failure in reported.items():
                    failures[row] = failure.or_log(worker.remote.last_output)
            except WorkerDied as death:
                self._bury(worker, death)
        self._interrupted = False
        for row in [row for row in self._lost if self.exchange.active[row]]:
            failures[row] = self._lost.pop(row)
        return failures

    def _await_start(self, worker: _Worker) -> None:
        try:
            worker.remote.receive()
        except WorkerDied as death:
            raise PlantError("\n".join([f"A worker did not start: {death.cause}.", *death.output])) from None

    def _bury(self, worker: _Worker, death: WorkerDied) -> None:
        """The worker's rows fail when they are next active."""
        exchange = self.exchange
        self._workers.pop(worker.number).remote.close()
        rows = np.flatnonzero(exchange.owners == worker.number)
        busy = rows[exchange.status[rows] == BUSY]
        culprits = (busy if len(busy) else rows[:1]).tolist()
        for row in rows.tolist():
            cause = death.cause if row in culprits else f"{BYSTANDER} ({death.cause})"
            self._lost[row] = Failure.at(row, exchange, self._wiring, cause, death.output)
        exchange.owners[rows], exchange.status[rows] = NOBODY, FAILED
