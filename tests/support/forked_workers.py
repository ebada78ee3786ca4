"""The workers that step plants, forked from a process that has loaded numba and no plant.

The tests start hundreds of them, and a new Python needs most of a second to come that far. They run the
worker's own program. Commands and scripts that a test starts, and tests that use `real_workers`, are
left as they are.
"""

import multiprocessing
import os
import subprocess
import threading
from contextlib import contextmanager
from multiprocessing import forkserver, spawn
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

from fmu_env.workers import remote, worker

FACTORIES = ("Player", "Shard")
_START, _ONE_AT_A_TIME = remote.Remote.__init__, threading.Lock()


@contextmanager
def forked_workers():
    if "forkserver" not in multiprocessing.get_all_start_methods():
        yield
        return
    paths = filter(None, [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")])
    as_in_a_worker = dict.fromkeys(["PYTHONSAFEPATH", "PYTHONUNBUFFERED", "OPENBLAS_NUM_THREADS"], "1")
    with patch.dict(os.environ, as_in_a_worker, PYTHONPATH=os.pathsep.join(paths)):
        forkserver.set_forkserver_preload([__name__, "support.warm_numba"])
        forkserver.ensure_running()
    owner, forking = os.getpid(), SimpleNamespace(**vars(subprocess) | {"Popen": _Forked})

    def start(self, scratch, timeout, factory, *arguments):
        forks = getattr(factory, "__name__", "") in FACTORIES and os.getpid() == owner
        with _ONE_AT_A_TIME, patch.object(remote, "subprocess", forking if forks else subprocess):
            _START(self, scratch, timeout, factory, *arguments)

    with patch.object(remote.Remote, "__init__", start):
        yield


def real_workers():
    return patch.object(remote.Remote, "__init__", _START)


class _Forked:
    """As much of Popen as a Remote uses."""

    def __init__(self, command, stderr, env, **_):
        (requests, to_worker), (from_worker, replies) = (multiprocessing.Pipe(duplex=False) for _ in "io")
        self._process = multiprocessing.get_context("forkserver").Process(
            target=_work, args=(requests, replies, stderr.name, env, *command[-3:]), daemon=True
        )
        with requests, replies, to_worker, from_worker:
            # A worker gets neither the caller's import path nor its script.
            with patch.object(spawn, "get_preparation_data", lambda name: {}):
                self._process.start()
            self.stdin = os.fdopen(os.dup(to_worker.fileno()), "wb")
            self.stdout = os.fdopen(os.dup(from_worker.fileno()), "rb")
        self.pid, self.kill = self._process.pid, self._process.kill

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        return self.poll()


def _work(requests, replies, output, environment, folder, parent, timeout):
    os.setsid()
    os.environ.clear()
    os.environ.update(environment)
    os.dup2(requests.fileno(), 0)
    os.dup2(replies.fileno(), 1)
    os.dup2(os.open(output, os.O_WRONLY | os.O_APPEND), 2)
    worker.main(Path(folder), int(parent), float(timeout))
