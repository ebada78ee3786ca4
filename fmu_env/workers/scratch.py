"""Temporary folders that do not outlive their process."""

import os
import platform
import shutil
import tempfile
import weakref
from pathlib import Path

import psutil

PREFIX = "fmu-env-scratch-"


class Scratch:
    """A folder that goes on `close`, on garbage collection or at exit. Workers remove it after a kill."""

    def __init__(self) -> None:
        _sweep()
        self.path = Path(tempfile.mkdtemp(prefix=f"{_family()}{os.getpid()}-"))
        self.close = weakref.finalize(self, _remove, self.path, os.getpid())


def _family() -> str:
    """Process numbers mean nothing on another machine or in another container that shares the folder."""
    namespace = Path("/proc/self/ns/pid")
    return f"{PREFIX}{platform.node()}-{namespace.stat().st_ino if namespace.exists() else 0}-"


def _remove(folder: Path, owner: int) -> None:
    # A forked child inherits the finalizer, but not the folder.
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


def _sweep() -> None:
    """Remove what killed processes left behind when they had no worker to clean up after them."""
    family = _family()
    for folder in Path(tempfile.gettempdir()).glob(f"{family}*"):
        owner = folder.name.removeprefix(family).partition("-")[0]
        if owner.isdigit() and not psutil.pid_exists(int(owner)):
            shutil.rmtree(folder, ignore_errors=True)
