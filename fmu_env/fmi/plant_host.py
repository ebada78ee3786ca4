"""A node's part of a pool: supervised workers of one FMU, as a pool has them on its own machine."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fmu_env.fmi.exchange import Exchange, allocate
from fmu_env.fmi.failure import Failure
from fmu_env.fmi.load.description import Description
from fmu_env.fmi.load.unpacked import Unpacked
from fmu_env.fmi.pool import Shard
from fmu_env.fmi.setup import SteppingPlan, Wiring
from fmu_env.workers.file_transfer import Files, write_files
from fmu_env.workers.remote import Remote, WorkerDied
from fmu_env.workers.scratch import Scratch

type Rows = list[np.ndarray]
"""Some rows of each array of an exchange."""


class Result(NamedTuple):
    rows: Rows
    death: WorkerDied | None
    failures: dict[int, Failure] = {}
    libraries_loaded: int = 0
    memory: int = 0


def take_rows(exchange: Exchange, rows: np.ndarray) -> Rows:
    return [array[rows] for array in exchange]


def put_rows(exchange: Exchange, rows: np.ndarray, values: Rows) -> None:
    for array, given in zip(exchange, values, strict=True):
        array[rows] = given


class _HostedWorker(NamedTuple):
    remote: Remote
    exchange: Exchange
    file: Path


class PlantHost:
    def __init__(self, name: str, files: Files) -> None:
        self._scratch = Scratch()
        write_files(files.items(), self._scratch.path)
        self._plant = Unpacked(Description.read(self._scratch.path / name))
        self._workers: dict[int, _HostedWorker] = {}

    def hire(
        self, key: int, number: int, timeout: float, size: int, wiring: Wiring, plan: SteppingPlan
    ) -> WorkerDied | None:
        scratch, binary = self._plant.scratch.path, self._plant.binary(plan)
        file = scratch / f"exchange-{key}"
        exchange = allocate(size, wiring.widths, file)
        remote = Remote(scratch, timeout, Shard, number, False, file, size, binary, wiring, plan)
        self._workers[key] = _HostedWorker(remote, exchange, file)
        try:
            remote.receive()
        except WorkerDied as death:
            return death
        return None

    def run(self, key: int, reset: bool, rows: np.ndarray, values: Rows) -> Result:
        """The rows come back after a death too, since they tell which instance was at work."""
        remote, exchange, _ = self._workers[key]
        exchange.active[:] = False
        put_rows(exchange, rows, values)
        try:
            reported, libraries_loaded = remote.call("run", reset)
        except WorkerDied as death:
            return Result(take_rows(exchange, rows), death)
        failures = {row: failure.or_log(remote.last_output) for row, failure in reported.items()}
        return Result(take_rows(exchange, rows), None, failures, libraries_loaded, remote.memory())

    def dismiss(self, key: int) -> None:
        if worker := self._workers.pop(key, None):
            worker.remote.close()
            with suppress(OSError):  # Windows keeps a file that is mapped.
                worker.file.unlink()

    def close(self) -> None:
        for key in list(self._workers):
            self.dismiss(key)
        self._plant.scratch.close()
        self._scratch.close()
