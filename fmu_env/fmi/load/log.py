"""Catching what FMU instances log, so that it reaches failure reports and not the terminal."""

import ctypes
import itertools
import os
import shutil
from collections import deque
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import fmpy
from fmpy import fmi2, fmi3

from fmu_env.cache import cache_folder
from fmu_env.storage import replacing
from fmu_env.workers import pulse

KEPT_MESSAGES = 8

# Keys are passed as pointers, and 0 would be NULL.
_keys = itertools.count(1)
_logs: WeakValueDictionary[int, Log] = WeakValueDictionary()


class Log:
    """The last messages of one instance."""

    def __init__(self) -> None:
        self.key = next(_keys)
        self.messages: deque[str] = deque(maxlen=KEPT_MESSAGES)
        _logs[self.key] = self
        callbacks = fmi2.fmi2CallbackFunctions.from_buffer_copy(_fmi2_callbacks())
        callbacks.componentEnvironment = self.key
        self.callbacks = ctypes.pointer(callbacks)

    def take(self) -> list[str]:
        messages = list(self.messages)
        self.messages.clear()
        return messages


def record(key: int | None, message: str) -> None:
    # A failed FMU may answer every further call alike, which must not push out the cause.
    if key and key in _logs and message not in _logs[key].messages:
        _logs[key].messages.append(message)
    if pulse.in_worker:  # There, messages must survive a crash.
        os.write(2, f"{message}\n".encode(errors="replace"))


def _text(message: bytes | None) -> str:
    return (message or b"").decode(errors="replace").strip()


@fmi3.fmi3LogMessageCallback
def fmi3_logger(key: int | None, status: int, category: bytes, message: bytes) -> None:
    record(key, _text(message))


@fmi2.fmi2CallbackLoggerTYPE
def _fmi2_logger(key: int | None, name: bytes, status: int, category: bytes, message: bytes) -> None:
    record(key, _text(message))


@cache
def _fmi2_callbacks() -> Any:
    callbacks = fmi2.fmi2CallbackFunctions()
    callbacks.logger = _fmi2_logger
    callbacks.allocateMemory = ctypes.cast(fmpy.calloc, fmi2.fmi2CallbackAllocateMemoryTYPE)
    callbacks.freeMemory = ctypes.cast(fmpy.free, fmi2.fmi2CallbackFreeMemoryTYPE)
    # FMI 2 logs in printf's way, which ctypes cannot take. FMPy has no proxy for Linux on Arm.
    proxy = Path(fmpy.__file__).parent / "logging" / fmpy.platform / f"logging{fmpy.sharedLibraryExtension}"
    if proxy.exists():
        _private_copy(proxy).addLoggerProxy(ctypes.byref(callbacks))
    return callbacks


def _private_copy(library: Path) -> ctypes.CDLL:
    """FMPy's proxy has one target. Its next user would take ours, and leave it dangling when done."""
    copy = cache_folder("logging") / f"{fmpy.__version__}-{fmpy.platform}-{library.name}"
    if not copy.exists() or copy.read_bytes() != library.read_bytes():
        # On Windows, a copy that another worker has loaded meanwhile cannot be replaced.
        with suppress(PermissionError), replacing(copy) as draft:
            shutil.copy(library, draft)
    return ctypes.CDLL(str(copy))
