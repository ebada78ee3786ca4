"""A node's part of a study: jobs run one after another, each among its files, in a supervised worker."""

import math
import pickle
import shutil
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

from fmu_env.errors import FmuEnvError
from fmu_env.workers.file_transfer import File, Files, listed, write_files
from fmu_env.workers.remote import WorkerDied
from fmu_env.workers.scratch import Scratch
from fmu_env.workers.supervised import Supervised

POLL_SECONDS = 1.0


class JobStatus(NamedTuple):
    folder: str
    files: Files
    """Those that have changed since they were last sent, in either direction."""
    is_done: bool = False
    reply: Any = None
    """What the job returned, or the FmuEnvError or WorkerDied that ended it."""


class JobHost:
    def __init__(self) -> None:
        self._scratch, self._thread = Scratch(), ThreadPoolExecutor(1)
        self._folder = self._scratch.path / "job"
        self._folder.mkdir()
        self._worker = Supervised(self._scratch.path, math.inf, _Runner)

    def start(self, job: bytes, files: Files) -> None:
        """`job` is a pickled function of the folder. Only the worker loads it, and what it imports."""
        for path in self._folder.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        write_files(files.items(), self._folder)
        self._sent = {name: _stamp(self._folder / name) for name in files}
        self._worker.start()
        self._running = self._thread.submit(self._run, job)

    def poll(self, wanted: Collection[str]) -> JobStatus:
        """Until the job is done, only `wanted` files are sent, which it must replace in one step."""
        is_done = bool(wait([self._running], POLL_SECONDS).done)
        paths = listed(self._folder, "") if is_done else {name: self._folder / name for name in wanted}
        stamps = {name: _stamp(path) for name, path in paths.items() if path.exists()}
        files = {name: File.read(paths[name]) for name in stamps if stamps[name] != self._sent.get(name)}
        self._sent |= stamps
        return JobStatus(str(self._folder), files, is_done, self._running.result() if is_done else None)

    def close(self) -> None:
        self._worker.close()
        self._scratch.close()

    def _run(self, job: bytes) -> Any:
        try:
            return self._worker.call("run", job, self._folder)
        except (FmuEnvError, WorkerDied) as error:
            return error


class _Runner:
    def run(self, job: bytes, folder: Path) -> Any:
        return pickle.loads(job)(folder)

    def close(self) -> None:
        """It holds nothing."""


def _stamp(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_size
