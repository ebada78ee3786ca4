"""An object that lives in a supervised worker process, so that its crash cannot harm the caller."""

import os
import pickle
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

import psutil

from fmu_env.errors import FmuEnvError

HUNG = 86
OUTPUT_FILE = "fmu-env-output.log"
REPORTED_LINES = 8
EXIT_WAIT = 3.0
SOON = 300e-6


class WorkerDied(Exception):
    def __init__(self, cause: str, output: list[str]) -> None:
        super().__init__(cause, output)
        self.cause, self.output = cause, output

    def __str__(self) -> str:
        return self.cause


class Inbox:
    """Reads messages from a pipe, one for each that its owner has sent.

    A sleeping core takes longer to wake than a cheap batch takes to step. So while messages come soon, it
    waits for the next one awake, where the system allows that.
    """

    has_own_core = True
    """False in a worker that shares the caller's core, where waiting awake would slow the caller."""

    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe, self._comes_soon = pipe, False
        self._poll = select.poll() if hasattr(select, "poll") else None
        if self._poll:
            self._poll.register(pipe, select.POLLIN)

    def take(self) -> Any:
        deadline = time.perf_counter() + SOON
        while self._comes_soon and self._poll and not self._poll.poll(0) and time.perf_counter() < deadline:
            os.sched_yield()
        message = pickle.load(self._pipe)
        self._comes_soon = self.has_own_core and time.perf_counter() < deadline
        return message


class Remote:
    """Builds `factory(*arguments)` in a new process. Take the first reply before calling a method."""

    def __init__(self, scratch: Path, timeout: float, factory: Callable[..., Any], *arguments: Any) -> None:
        self._timeout = timeout
        self._folder = Path(tempfile.mkdtemp(prefix="worker-", dir=scratch))
        # -u leaves C's standard output unbuffered too, so that a plant's last words survive its crash.
        command = [
            sys.executable,
            "-P",
            "-u",
            "-m",
            "fmu_env.workers.worker",
            self._folder,
            os.getpid(),
            timeout,
        ]
        with (self._folder / OUTPUT_FILE).open("ab") as output:
            # In a session or group of its own, Ctrl-C and a kill of the caller's group leave it to clean up.
            self._process = subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
            )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._inbox = Inbox(self._replies)
        self.waiting = False
        """Whether a reply is outstanding."""
        self.send(factory, *arguments)

    def send(self, target: str | Callable[..., Any], *arguments: Any) -> None:
        self.waiting = True
        with suppress(OSError):  # `receive` reports the death.
            self._requests.write(pickle.dumps((target, arguments)))
            self._requests.flush()

    def receive(self) -> Any:
        try:
            reply = self._inbox.take()
        except EOFError, pickle.UnpicklingError:
            death = WorkerDied(self._cause(self._process.wait()), self.last_output())
            self.close()
            raise death from None
        self.waiting = False
        if isinstance(reply, FmuEnvError):
            raise reply
        return reply

    def call(self, method: str, *arguments: Any) -> Any:
        self.send(method, *arguments)
        return self.receive()

    def memory(self) -> int:
        """Resident bytes, or 0 if the process is gone."""
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(self._process.pid)
            # On Windows, a virtual environment's Python is a launcher with the real one as its child.
            return sum(member.memory_info().rss for member in [process, *_launched(process)])
        return 0

    def close(self) -> None:
        with suppress(OSError, ValueError, subprocess.TimeoutExpired):
            if not self.waiting:
                self._requests.write(pickle.dumps(None))
                self._requests.flush()
                self._process.wait(EXIT_WAIT)
        if self._process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                for child in psutil.Process(self._process.pid).children(recursive=True):
                    child.kill()
            self._process.kill()
            self._process.wait()
        for pipe in (self._requests, self._replies):
            with suppress(OSError):
                pipe.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _cause(self, status: int) -> str:
        if status == HUNG:
            return f"it hung for over {self._timeout:g} s. If it is only slow, raise `timeout` under [plant]"
        if status < 0:
            return f"it crashed with {signal.Signals(-status).name}"
        if status >= 0xC0000000:  # Windows' codes, such as 0xC0000005 for an access violation.
            return f"it crashed with the code 0x{status:X}"
        return f"it ended its process with status {status}"

    def last_output(self) -> list[str]:
        output = (self._folder / OUTPUT_FILE).read_text(encoding="utf-8", errors="replace")
        return [line[:500] for line in output.splitlines() if line.strip()][-REPORTED_LINES:]


def _launched(process: psutil.Process) -> list[psutil.Process]:
    return process.children() if psutil.WINDOWS else []
