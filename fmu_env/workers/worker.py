"""The program of a worker process: it builds one object and serves calls to its methods.

It runs as `python -m`, so it never imports the user's script. Whatever a plant prints or writes
lands in the worker's own folder.
"""

import os
import pickle
import shutil
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, NoReturn

import psutil

from fmu_env.errors import FmuEnvError
from fmu_env.workers import pulse
from fmu_env.workers.pulse import BEATS, PATIENCE, PULSE
from fmu_env.workers.remote import HUNG, OUTPUT_FILE, Inbox

WATCH_PERIOD = 0.1
MAX_OUTPUT_BYTES = 1_000_000


def main(folder: Path, parent: int, timeout: float) -> NoReturn:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    pulse.in_worker = True
    os.chdir(folder)
    threading.Thread(target=_watch, args=(folder, parent, timeout), daemon=True).start()
    try:
        _serve(requests, replies)
    except EOFError, BrokenPipeError:
        _leave_orphaned(folder)
    _leave(0)


def _serve(requests: BinaryIO, replies: BinaryIO) -> None:
    served: Any = None
    inbox = Inbox(requests)
    while request := inbox.take():
        target, arguments = request
        try:
            if served is None:
                served, reply = target(*arguments), None
            else:
                reply = getattr(served, target)(*arguments)
        except FmuEnvError as error:
            reply = error
        pickle.dump(reply, replies)
        replies.flush()
    served.close()


def _watch(folder: Path, parent_id: int, timeout: float) -> NoReturn:
    """End the process if the FMU hangs or the parent is gone. It counts naps, so a suspend is no hang."""
    beats, stuck_for = 0, 0.0
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_id)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(WATCH_PERIOD)
            stuck_for = stuck_for + WATCH_PERIOD if PULSE[BEATS] == beats and beats % 2 else 0.0
            beats = PULSE[BEATS]
            if stuck_for > timeout * PULSE[PATIENCE]:
                _leave(HUNG)
            with suppress(OSError):
                if (folder / OUTPUT_FILE).stat().st_size > MAX_OUTPUT_BYTES:
                    os.ftruncate(2, 0)
                    os.lseek(2, 0, os.SEEK_SET)  # On Windows, an inherited file does not append.
    _leave_orphaned(folder)


def _leave_orphaned(folder: Path) -> NoReturn:
    scratch = folder.parent
    os.chdir(scratch.parent)
    shutil.rmtree(scratch, ignore_errors=True)
    _leave(1)


def _leave(status: int) -> NoReturn:
    """Skips exit handlers, in which some FMUs crash or hang."""
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            child.kill()
    os._exit(status)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]))
